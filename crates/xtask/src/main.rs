//! Set-up and automation for the workspace, run as `cargo xtask TASK`.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod bench;
mod cargo;
mod cob;
mod demo;
mod install;
mod libtorch;
mod plots;
mod process;
mod release;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cargo::Workspace;
use crate::cob::Cob;
use crate::libtorch::Libtorch;

const AFTER_HELP: &str = "\
Tasks install their dependencies with pip, under ~/.cache/cob (or $XDG_CACHE_HOME/cob).
Set LIBTORCH to use your own libtorch 2.16.0.";

/// Set-up and automation for the cob workspace
#[derive(Parser)]
#[command(bin_name = "cargo xtask", after_help = AFTER_HELP)]
enum Task {
    /// Train on the bundled graph and show held-out facts being recovered
    Demo,
    /// Run every test with every feature; ARGS go to `cargo test`
    Test { args: Vec<OsString> },
    /// Run cob with the language model built in; ARGS go to cob
    Cob { args: Vec<OsString> },
    /// Benchmark cob against its peers (`bench --help` lists the rows)
    Bench(bench::Args),
    /// Run the Criterion benchmarks; ARGS go to Criterion
    Criterion { args: Vec<OsString> },
    /// Write the benchmarks' generated graph, with ten triples for each entity
    Graph {
        /// The number of entities, a multiple of 100
        entities: u64,
        /// The TSV file to write
        file: PathBuf,
    },
    /// Render docs/plots from the tables in docs/benchmarks.md
    Plots,
    /// Install the last commit from git and from its packages, and run each crate's doc example
    ReleaseCheck {
        /// Skip the language model
        #[arg(long)]
        no_lm: bool,
    },
    /// Print libtorch's directory, for LIBTORCH in your own cargo commands
    Libtorch,
}

fn main() -> ExitCode {
    let task = parse_task(env::args_os().collect()).unwrap_or_else(|error| error.exit());
    run_task(task).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn parse_task(mut args: Vec<OsString>) -> Result<Task, clap::Error> {
    // These tasks forward their arguments verbatim. Without an inserted `--`, clap would consume
    // `--help` and the user's own first `--`.
    if matches!(args.get(1).and_then(|task| task.to_str()), Some("test" | "cob" | "criterion")) {
        args.insert(2, "--".into());
    }
    Task::try_parse_from(args)
}

fn run_task(task: Task) -> Result<ExitCode> {
    match task {
        Task::Demo => demo::run()?,
        Task::Test { args } => run_tests(&args)?,
        Task::Cob { args } => return process::exec_command(Cob::build()?.command().args(args)),
        Task::Bench(args) => return bench::run(&args),
        Task::Criterion { args } => run_criterion(&args)?,
        Task::Graph { entities, file } => bench::HubGraph::new(entities, 0)?.save(&file)?,
        Task::Plots => plots::write_plots()?,
        Task::ReleaseCheck { no_lm } => release::check_release(!no_lm)?,
        Task::Libtorch => println!("{}", Libtorch::set_up()?.directory().display()),
    }
    Ok(ExitCode::SUCCESS)
}

fn run_tests(args: &[OsString]) -> Result<()> {
    let mut libtorch = Libtorch::set_up()?;
    let mut cargo = Workspace::locate()?.cargo_command("test", "all-features");
    cargo.args(["--workspace", "--all-features"]).args(args);
    // The tests on published data are the only ignored ones.
    if env::var_os("COB_DATA").is_some_and(|directory| !directory.is_empty()) {
        cargo.args((!args.contains(&"--".into())).then_some("--")).arg("--include-ignored");
    }
    // Tests run in parallel, so more libtorch threads would oversubscribe the cores.
    cargo.env("OMP_NUM_THREADS", "1");
    if cfg!(target_os = "linux") {
        // NVRTC needs no GPU, so the tests can always check that the CUDA kernels compile.
        libtorch.add_nvrtc()?;
        cargo.env("COB_REQUIRE_NVRTC", "1");
    }
    process::run(libtorch.configure_library_path(libtorch.configure_build(&mut cargo)))
}

fn run_criterion(args: &[OsString]) -> Result<()> {
    let libtorch = Libtorch::set_up()?;
    let mut cargo = Workspace::locate()?.cargo_command("bench", "lm");
    cargo.args(["--package", "cob-benches", "--features", "lm", "--"]).args(args);
    process::run(libtorch.configure_library_path(libtorch.configure_build(&mut cargo)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forwarding_tasks_keep_every_argument() {
        for task in ["test", "cob", "criterion"] {
            for expected in [&[][..], &["--help"], &["--", "-h"], &["help", "-p", "", "--", "--"]] {
                let line = ["xtask", task].into_iter().chain(expected.iter().copied());
                let parsed = parse_task(line.map(OsString::from).collect()).unwrap();
                let (Task::Test { args } | Task::Cob { args } | Task::Criterion { args }) = parsed
                else {
                    panic!("`{task}` parsed as another task");
                };
                assert_eq!(args, expected);
            }
        }
    }
}
