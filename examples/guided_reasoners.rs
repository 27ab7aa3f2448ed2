//! Table 1 of White, Lipsey and Heflin's "An Evaluation of Approaches to Train Embeddings for Logical
//! Inference", with an ablation of each of its improvements, and with rows for tabled resolution.
//! Times are CPU time.
//!
//! `cargo run --release -p cob-examples --example guided_reasoners [-- [--tabled] [CLAUSES...]]`,
//! where `--tabled` omits the depth-first rows.
#![allow(clippy::print_stdout)]

use std::error::Error;
use std::time::Duration;

use cob_compute::Device;
use cob_datalog::generate::{self, ProgramConfig};
use cob_datalog::{
    Embedding, EmbeddingConfig, Guide, GuideConfig, Lessons, Limits, Options, Program, Prover,
    Query, Strategy,
};
use cpu_time::ProcessTime;

const PROGRAM_COUNT: usize = 5;
/// The number of training queries for each program, and also its number of test queries.
const QUERY_COUNT: usize = 100;
const MAX_NODES: u64 = 1_000_000;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Task<'p> {
    program: &'p Program,
    /// The training queries, followed by the test queries.
    queries: Vec<Query<'p>>,
}

impl Task<'_> {
    fn split_queries(&self) -> Lessons<'_> {
        let (queries, held_out) = self.queries.split_at(QUERY_COUNT);
        Lessons { queries, held_out }
    }
}

struct TrainedGuides {
    /// One guide for each task.
    guides: Vec<Guide>,
    /// The mean training time of a guide.
    time: Duration,
}

/// Generates programs from consecutive seeds, and keeps those that have enough distinct queries.
fn generate_programs(clauses: usize) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for seed in 1..=100 {
        let program = Program::parse(&generate::program(&ProgramConfig::of_size(clauses), seed)?)?;
        if generate::queries(&program, 2 * QUERY_COUNT, 1, 0)?.len() == 2 * QUERY_COUNT {
            programs.push(program);
        }
        if programs.len() == PROGRAM_COUNT {
            return Ok(programs);
        }
    }
    Err(format!("programs of {clauses} clauses derive too few facts").into())
}

fn train_guides(
    tasks: &[Task],
    train_guide: impl Fn(&Task) -> cob_datalog::Result<Guide>,
) -> Result<TrainedGuides> {
    let start = ProcessTime::now();
    let guides = tasks.iter().map(train_guide).collect::<cob_datalog::Result<_>>()?;
    Ok(TrainedGuides { guides, time: start.elapsed() / PROGRAM_COUNT as u32 })
}

/// Trains one embedding for all programs, which have the same symbols, and one scorer for each.
fn train_paper_guides(
    tasks: &[Task],
    config: &EmbeddingConfig,
    device: &Device,
) -> Result<TrainedGuides> {
    let start = ProcessTime::now();
    let programs = Vec::from_iter(tasks.iter().map(|task| task.program));
    let embedding = Embedding::train(&programs, config, 0, device)?;
    let embedding_time = start.elapsed();
    let mut trained = train_guides(tasks, |task| {
        let config = &GuideConfig::default();
        Guide::train_scorer(embedding.clone(), task.program, task.split_queries(), config, device)
    })?;
    trained.time += embedding_time;
    Ok(trained)
}

/// Searches for a first answer to every test query, and prints the row.
fn evaluate_strategy(
    name: &str,
    tasks: &[Task],
    strategy: Strategy,
    trained: Option<&TrainedGuides>,
) -> Result<()> {
    let limits = Limits { nodes: Some(MAX_NODES), ..Limits::default() };
    let options = Options { strategy, first: true, limits, ..Options::default() };
    let start = ProcessTime::now();
    let mut nodes = Vec::new();
    let mut failure_count = 0;
    for (index, task) in tasks.iter().enumerate() {
        let mut prover = Prover::new(task.program, options);
        if let Some(TrainedGuides { guides, .. }) = trained {
            prover = prover.with_guide(&guides[index]);
        }
        for query in task.split_queries().held_out {
            let result = prover.prove(query)?;
            nodes.push(result.nodes);
            failure_count += usize::from(result.is_empty());
        }
    }
    let search_millis = 1e3 * start.elapsed().as_secs_f64() / nodes.len() as f64;
    nodes.sort_unstable();
    let mean = nodes.iter().sum::<u64>() as f64 / nodes.len() as f64;
    let median = nodes[nodes.len() / 2];
    let training =
        trained.map(|trained| format!("{:.1} s", trained.time.as_secs_f64())).unwrap_or_default();
    println!(
        "| {name} | {mean:.1} | {median} | {failure_count} | {search_millis:.3} ms | {training} |"
    );
    Ok(())
}

fn print_table(clauses: usize, only_tabled: bool, device: &Device) -> Result<()> {
    let programs = generate_programs(clauses)?;
    let task =
        |program| Ok(Task { program, queries: generate::queries(program, 2 * QUERY_COUNT, 1, 0)? });
    let tasks = &programs.iter().map(task).collect::<Result<Vec<_>>>()?;
    println!("\n| {clauses} clauses | Mean nodes | Median | Failures | A search | Training |");
    println!("|---|--:|--:|--:|--:|--:|");
    let triplets = if clauses <= 250 { 100_000 } else { 200_000 };
    let new = EmbeddingConfig { triplets, ..EmbeddingConfig::default() };
    let paper = train_paper_guides(tasks, &new, device)?;
    if !only_tabled {
        evaluate_strategy("Standard", tasks, Strategy::Standard, None)?;
        let previous = &EmbeddingConfig { triplets, ..EmbeddingConfig::previous() };
        let previous = train_paper_guides(tasks, previous, device)?;
        evaluate_strategy("Previous embeddings", tasks, Strategy::Previous, Some(&previous))?;
        evaluate_strategy("New embeddings", tasks, Strategy::New, Some(&paper))?;
        for (name, config) in [
            ("New, without repeated terms", EmbeddingConfig { repeated: 0.0, ..new }),
            ("New, without mutation", EmbeddingConfig { mutation: false, ..new }),
            ("New, without the hardest half", EmbeddingConfig { hardest_every: None, ..new }),
        ] {
            evaluate_strategy(
                name,
                tasks,
                Strategy::New,
                Some(&train_paper_guides(tasks, &config, device)?),
            )?;
        }
    }

    evaluate_strategy("Tabled, heuristic", tasks, Strategy::Tabled, None)?;
    evaluate_strategy("Tabled, new embeddings", tasks, Strategy::Tabled, Some(&paper))?;
    for (name, without_constants) in
        [("Tabled, default guide", false), ("Tabled, guide without constants", true)]
    {
        let config = &GuideConfig { without_constants, ..GuideConfig::default() };
        let train_guide =
            |task: &Task| Guide::train(task.program, task.split_queries(), config, device);
        evaluate_strategy(name, tasks, Strategy::Tabled, Some(&train_guides(tasks, train_guide)?))?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut sizes = Vec::new();
    let mut only_tabled = false;
    for argument in std::env::args().skip(1) {
        match argument.as_str() {
            "--tabled" => only_tabled = true,
            clauses => sizes.push(clauses.parse()?),
        }
    }
    if sizes.is_empty() {
        sizes = vec![250, 375, 500];
    }
    sizes.into_iter().try_for_each(|clauses| print_table(clauses, only_tabled, &Device::cpu()))
}
