//! The `cob` command. Results go to standard output, and progress and logs to standard error.

mod allocator;
mod args;
mod ask;
mod batch;
mod completions;
mod csv;
mod doctor;
mod error;
mod eval;
mod examples;
mod guide;
mod interrupt;
mod libtorch;
mod output;
mod paper;
mod program;
mod progress;
mod prove;
mod rules;
mod sample;
mod stats;
mod train;

use std::io;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::args::CommonArgs;
use crate::error::{CliError, Result};
use crate::output::Output;

/// Answers logical queries over incomplete knowledge graphs.
#[derive(Parser)]
#[command(name = "cob", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Count a graph's entities and triples, and show each relation with an example
    Stats(stats::Args),
    /// Train engines on a graph, and save them as a model
    Train(train::Args),
    /// List a query's known answers, and rank the likely ones that the graph lacks
    Ask(ask::Args),
    /// List the rules that the link engine mined, as Datalog
    Rules(rules::Args),
    /// Sample queries from a graph by the BetaE protocol
    Sample(sample::Args),
    /// Measure how well an engine ranks held-out answers
    Eval(eval::Args),
    /// Run the experiments of the COB-LM paper on a graph, and print its three tables
    Paper(paper::Args),
    /// Answer a query to a Datalog program, with proofs
    Prove(prove::Args),
    /// Train a guide that orders the search for a Datalog program's proofs
    Guide(guide::Args),
    /// Show the vector instructions, GPU and libtorch in use, and check the kernels
    Doctor,
    /// Print a script that completes cob's commands and options in a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let matches = examples::add_examples(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let subscriber =
        tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(tracing::Level::INFO);
    // A dependency of the language model enables colours, which would reach piped logs.
    let subscriber = subscriber.with_ansi(false);
    // Internal errors are not logged, because that panics if standard error is closed.
    subscriber.without_time().with_target(false).log_internal_errors(false).init();
    match run_command(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader closed the pipe, as `head` does.
        Err(CliError::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            error.print_message();
            error.exit_code()
        }
    }
}

fn run_command(Cli { command, common }: Cli) -> Result<()> {
    start_thread_pool(&common)?;
    let mut output = Output::new();
    let result = match command {
        Command::Stats(args) => stats::run_command(&args, &common, &mut output),
        Command::Train(args) => train::run_command(&args, &common, &mut output),
        Command::Ask(args) => ask::run_command(&args, &common, &mut output),
        Command::Rules(args) => rules::run_command(&args, &common, &mut output),
        Command::Sample(args) => sample::run_command(&args, &common, &mut output),
        Command::Eval(args) => eval::run_command(&args, &common, &mut output),
        Command::Paper(args) => paper::run_command(&args, &common, &mut output),
        Command::Prove(args) => prove::run_command(&args, &common, &mut output),
        Command::Guide(args) => guide::run_command(&args, &common, &mut output),
        Command::Completions(args) => completions::run_command(&args, Cli::command(), &mut output),
        Command::Doctor => doctor::run_command(&common, &mut output),
    };
    result.and(output.flush())
}

/// Starts the threads before any work, because `rayon` panics if it cannot start them on demand.
fn start_thread_pool(common: &CommonArgs) -> Result<()> {
    let result = match common.threads.and_then(|threads| NonZeroUsize::new(threads.into())) {
        Some(thread_count) => cob::set_threads(thread_count).map_err(|error| error.to_string()),
        None => rayon::ThreadPoolBuilder::new()
            .build_global()
            .map_err(|error| format!("cannot start the thread pool: {error}")),
    };
    result.map_err(CliError::Incomplete)
}
