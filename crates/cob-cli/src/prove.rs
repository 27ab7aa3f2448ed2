//! `cob prove`.

mod print;

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use cob::datalog::{Error, Guide, Limits, Options, Program, Prover, Query, StopReason, Strategy};
use cob::kg::{QueryEntry, QueryError, read_query_entries};

use crate::args::CommonArgs;
use crate::batch::Batch;
use crate::error::{CliError, Result};
use crate::output::Output;
use crate::program::{MAX_WARNINGS, ProgramArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: ProgramArgs,
    /// A body, such as 'path(a, X), edge(X, b)'
    #[arg(required_unless_present = "queries", conflicts_with = "queries")]
    query: Option<String>,
    /// A query on each line, or JSON Lines with a `query` field; `-` is standard input
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// Stop at the first answer
    #[arg(long)]
    first: bool,
    /// Let a guide from `cob guide` order backward chaining
    #[arg(long, value_name = "FILE")]
    guide: Option<PathBuf>,
    /// Give a proof of each answer
    #[arg(long)]
    explain: bool,
    /// Print the answers as CSV, for a spreadsheet
    #[arg(long, conflicts_with_all = ["json", "queries", "explain"])]
    csv: bool,
    /// The search strategy; the last three are depth-first, and the last two need a guide trained for them
    #[arg(long, value_name = "auto|forward|tabled|standard|previous|new", default_value_t)]
    strategy: Strategy,
    /// The maximum number of nodes for a query [default: none, or a million for a depth-first search]
    #[arg(long, value_name = "N")]
    max_nodes: Option<u64>,
    /// The time limit for a query, such as 500ms or 2m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    max_time: Option<Duration>,
    /// The memory limit for derived facts and tables, such as 500MB [default: a quarter of the available memory, at most 4GiB]
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<ByteSize>,
    /// The maximum number of distinct integers that a query may compute [default: 10000000]
    #[arg(long, value_name = "N")]
    max_integers: Option<u64>,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let &Args { strategy, first, explain, .. } = args;
    let guide = args.guide.as_ref().map(Guide::open).transpose()?;
    if matches!(strategy, Strategy::Previous | Strategy::New)
        && guide.as_ref().map(Guide::strategy) != Some(strategy)
    {
        return Err(CliError::Usage(format!(
            "--strategy {strategy} needs --guide, with a file from `cob guide --strategy {strategy}`"
        )));
    }
    let program = args.source.load_program(&[&args.queries])?;
    let mut prover =
        Prover::new(&program, Options { strategy, first, explain, limits: get_limits(args) });
    if let Some(guide) = &guide {
        prover = prover.with_guide(guide);
    }
    if let Some(path) = &args.queries {
        return prove_file(path, &program, &mut prover, args, common, output);
    }
    let query = program.query(args.query.as_deref().unwrap_or_default())?;
    query.collect_warnings().take(MAX_WARNINGS).for_each(|warning| tracing::warn!("{warning}"));
    let outcome = prover.prove(&query)?;
    if common.json {
        print::write_json(&query, &outcome, explain, output)?;
    } else if args.csv {
        print::write_csv(&query, &outcome, output)?;
    } else {
        print::write_text(&program, &query, &outcome, output)?;
    }
    output.flush()?;
    check_completion(outcome.stop_reason.as_slice(), 1)
}

fn get_limits(args: &Args) -> Limits {
    let defaults = cob::get_datalog_limits();
    Limits {
        nodes: args.max_nodes,
        time: args.max_time,
        memory: args.max_memory.map(|size| size.as_u64()).or(defaults.memory),
        integers: args.max_integers.or(defaults.integers),
    }
}

/// Prints a result for each query of the file `path`. A query that fails does not stop the others.
fn prove_file(
    path: &Path,
    program: &Program,
    prover: &mut Prover,
    args: &Args,
    common: &CommonArgs,
    output: &mut Output,
) -> Result<()> {
    let entries = read_query_entries(path)?;
    let mut batch = Batch::new(Some(path), entries.len());
    let mut stops = Vec::new();
    let mut warning_count = 0;
    for entry in &entries {
        let result = parse_entry(program, path, entry).and_then(|query| {
            for warning in query.collect_warnings().take(MAX_WARNINGS - warning_count) {
                tracing::warn!("{warning}");
                warning_count += 1;
            }
            let outcome = prover.prove(&query)?;
            stops.extend(outcome.stop_reason);
            if common.json {
                return print::write_json(&query, &outcome, args.explain, output);
            }
            output.write_line(&entry.text)?;
            print::write_text(program, &query, &outcome, output)?;
            output.write_line("")
        });
        match result {
            Err(CliError::Datalog(error @ Error::Clause { .. })) => {
                batch
                    .record_failure(entry.text.clone(), error.into())
                    .print(common.json, output)?;
            }
            result => result?,
        }
    }
    output.flush()?;
    batch.check_failures()?;
    check_completion(&stops, entries.len())
}

fn parse_entry<'p>(program: &'p Program, path: &Path, entry: &QueryEntry) -> Result<Query<'p>> {
    let Some(cause) = &entry.json_error else {
        return Ok(program.parse_query_at(&entry.text, path, entry.line)?);
    };
    let error =
        QueryError::new(&entry.text, 0..entry.text.len(), cause).starting_at_line(entry.line);
    Err(Error::Clause { path: Some(path.into()), error }.into())
}

/// Fails if any of `query_count` searches reached a limit, and names the option that sets it.
fn check_completion(stops: &[StopReason], query_count: usize) -> Result<()> {
    let Some(&stop) = stops.first() else { return Ok(()) };
    let hint = match stop {
        StopReason::Nodes => "--max-nodes sets it",
        StopReason::Time => "--max-time sets it",
        StopReason::Memory => "--max-memory sets it",
        StopReason::Integers => {
            "check that each recursion through arithmetic has a bound, or raise --max-integers"
        }
        StopReason::Depth => "the default strategy has none",
    };
    let subject = match query_count {
        1 => "the search is".into(),
        _ => format!("{} of {query_count} searches are", stops.len()),
    };
    Err(CliError::Incomplete(format!("{subject} incomplete: {stop}; {hint}")))
}
