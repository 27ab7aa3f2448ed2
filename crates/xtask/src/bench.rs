//! Benchmarks `cob` and its peers sequentially, and prints a Markdown table.
//!
//! To add a row, write a function from a [`Harness`] to [`TableLine`]s and list it in [`ROWS`].

mod accuracy;
mod boxes;
mod datalog;
mod harness;
mod hubs;
mod link;
mod lm;
mod load;
mod scale;
mod setup;
mod table;

use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::PossibleValue;

use self::accuracy::{BOXES, DEFAULT, FB15K_TEST, NELL_TEST};
use self::harness::{Harness, Options};
pub use self::hubs::HubGraph;
use self::setup::{CODEX, COMPILED, EAGER, FB15K, NELL, Setup, UMLS};
use self::table::TableLine;

/// A benchmark that can be selected by name.
#[derive(Clone)]
struct Row {
    name: &'static str,
    description: &'static str,
    /// A long row runs only when it is named.
    is_long: bool,
    run: fn(&Harness) -> Result<Vec<TableLine>>,
}

impl Row {
    const fn new(
        name: &'static str,
        description: &'static str,
        run: fn(&Harness) -> Result<Vec<TableLine>>,
    ) -> Self {
        Self { name, description, is_long: false, run }
    }

    const fn mark_long(self) -> Self {
        Self { is_long: true, ..self }
    }
}

impl ValueEnum for Row {
    fn value_variants<'a>() -> &'a [Self] {
        ROWS
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        let suffix = if self.is_long { " (long)" } else { "" };
        Some(PossibleValue::new(self.name).help(format!("{}{suffix}", self.description)))
    }
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    Row::new("update", "One update of the default preset on FB15k-237",
        |h| boxes::time_update(h, Setup::new(FB15K))),
    Row::new("update-paper", "One update of the paper's preset on FB15k-237",
        |h| boxes::time_update(h, Setup::new(FB15K).with_paper_preset())),
    Row::new("rank", "Ranking every entity with filtered metrics, whole command",
        |h| boxes::time_ranking(h, Setup::new(FB15K), 1000)),
    Row::new("sample", "Sampling FB15k-237's test queries with their answers",
        |h| boxes::time_sampling(h, FB15K)),
    Row::new("ask", "One query on FB15k-237, from process start",
        |h| boxes::time_query(h, FB15K)),
    Row::new("memory", "Peak memory of training on NELL, with each preset",
        |h| boxes::measure_memory(h, NELL)),
    Row::new("umls", "An update and ranking on UMLS",
        |h| boxes::time_update_and_ranking(h, Setup::new(UMLS), 2000)),
    Row::new("codex-s", "An update and ranking on CoDEx-S",
        |h| boxes::time_update_and_ranking(h, Setup::new(CODEX), 600)),
    Row::new("odd-dim", "An update and ranking with 397 dimensions",
        |h| boxes::time_update_and_ranking(h, Setup::new(FB15K).with_dim(397), 200)),
    Row::new("one-thread", "An update and ranking on one thread",
        |h| boxes::time_update_and_ranking(h, Setup::new(FB15K).with_threads(1), 200)),
    Row::new("avx2", "An update and ranking with cob and the peer limited to AVX2",
        |h| boxes::time_update_and_ranking(h, Setup::new(FB15K).with_avx2(), 200)),
    Row::new("link-epoch", "An epoch of ComplEx on FB15k-237 and NELL",
        |h| link::time_epochs(h, &[(FB15K, 512), (FB15K, 128), (NELL, 512)])),
    Row::new("link-answer", "The link engine's time for a query on FB15k-237",
        |h| link::time_queries(h, FB15K, 512)),
    Row::new("link-answer-others", "The link engine's time for a query on NELL and CoDEx-S",
        |h| Ok([link::time_queries(h, NELL, 512)?, link::time_queries(h, CODEX, 272)?].into_iter().flatten().collect())),
    Row::new("load", "Loading a generated graph of ten million triples", load::time_loading),
    Row::new("accuracy-fb15k-237", "The boxes' test MRR on FB15k-237 after 20 minutes",
        |h| accuracy::measure_test_mrr(h, &BOXES, &FB15K_TEST)).mark_long(),
    Row::new("accuracy-nell", "The boxes' test MRR on NELL after 20 minutes",
        |h| accuracy::measure_test_mrr(h, &BOXES, &NELL_TEST)).mark_long(),
    Row::new("time-to-published", "Training time to FB15k-237's published 20.1 MRR",
        |h| accuracy::time_to_published(h, &BOXES, &FB15K_TEST)).mark_long(),
    Row::new("default-fb15k-237", "The default engines' test MRR on FB15k-237 after 30 minutes",
        |h| accuracy::measure_test_mrr(h, &DEFAULT, &FB15K_TEST)).mark_long(),
    Row::new("default-nell", "The default engines' test MRR on NELL after 30 minutes",
        |h| accuracy::measure_test_mrr(h, &DEFAULT, &NELL_TEST)).mark_long(),
    Row::new("time-to-qto", "The default engines' training time to FB15k-237's published 33.5 MRR",
        |h| accuracy::time_to_published(h, &DEFAULT, &FB15K_TEST)).mark_long(),
    Row::new("lm", "The language model's fine-tuning and answering, against the paper's form",
        |h| lm::time_language_model(h, FB15K, &lm::DEFAULT, EAGER)).mark_long(),
    Row::new("lm-large", "The `lm` row in batches of 256, which suit a GPU",
        |h| lm::time_language_model(h, FB15K, &lm::LARGE, EAGER)).mark_long(),
    Row::new("lm-tokens", "The language model in the paper's form, in cob and in the peer",
        |h| lm::time_language_model(h, FB15K, &lm::PAPER, EAGER)).mark_long(),
    Row::new("lm-compiled", "The `lm-tokens` row with the peer under torch.compile",
        |h| lm::time_language_model(h, FB15K, &lm::PAPER, COMPILED)).mark_long(),
    Row::new("scale", "Training and asking on generated graphs of 100,000 and a million entities",
        scale::time_scaling).mark_long(),
    Row::new("closure-large", "Datalog: a transitive closure of ten million facts",
        |h| datalog::time_workloads(h, &datalog::LARGE_CLOSURE)).mark_long(),
    Row::new("closure", "Datalog: a sparse, a non-linear and a bound transitive closure",
        |h| datalog::time_workloads(h, &datalog::CLOSURES)).mark_long(),
    Row::new("same-generation", "Datalog: same generation, in full and bound",
        |h| datalog::time_workloads(h, &datalog::GENERATIONS)).mark_long(),
    Row::new("points-to", "Datalog: Andersen's analysis, in full and bound",
        |h| datalog::time_workloads(h, &datalog::ANALYSES)).mark_long(),
    Row::new("horn", "Datalog: every answer to the queries of COB_DATA's horn", datalog::time_horn_programs).mark_long(),
    Row::new("guide", "Datalog: first answers to the horn queries, with and without a guide", datalog::time_guided_search).mark_long(),
];

const AFTER_HELP: &str = "\
COB_DATA is the directory that holds fb15k-237, nell-betae, codex-s and umls.
COB_PYTHON is a Python with PyTorch, NumPy, safetensors, pandas, pyarrow and
transformers. If it is unset, one is installed.
Keep the machine idle: other load slows PyTorch's threads far more than cob's.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The rows to run. The default is every row that is not marked as long
    #[arg(value_name = "ROW")]
    rows: Vec<Row>,
    /// The device for cob and its peers
    #[arg(long, default_value = "cpu", value_parser = ["cpu", "cuda"])]
    device: String,
    /// Check the set-up with tiny workloads, whose timings are meaningless
    #[arg(long)]
    quick: bool,
}

impl Args {
    fn select_rows(&self) -> Vec<&Row> {
        if self.rows.is_empty() {
            ROWS.iter().filter(|row| !row.is_long).collect()
        } else {
            self.rows.iter().collect()
        }
    }
}

/// Runs the selected rows and prints their table.
pub fn run(args: &Args) -> Result<ExitCode> {
    let mut rows = args.select_rows();
    // On Linux a child's peak RSS includes that of its parent, and the `sample` row raises this
    // process's RSS far above cob's. It therefore runs last.
    rows.sort_by_key(|row| row.name == "sample");
    let harness = Harness::set_up(Options { quick: args.quick, cuda: args.device == "cuda" })?;
    println!("{}\n\n{}", harness.describe_environment()?, table::HEADER);
    let mut status = ExitCode::SUCCESS;
    for row in rows {
        match (row.run)(&harness) {
            Ok(lines) => lines.iter().for_each(|line| println!("{line}")),
            // One failed row does not stop the others.
            Err(error) => {
                eprintln!("error: row {}: {error:#}", row.name);
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Task, parse_task};

    fn parse_args(line: &str) -> Result<Args, clap::Error> {
        match parse_task(format!("xtask bench {line}").split(' ').map(Into::into).collect())? {
            Task::Bench(args) => Ok(args),
            _ => panic!("`bench` parsed as another task"),
        }
    }

    fn row_names(args: &Args) -> Vec<&'static str> {
        args.select_rows().iter().map(|row| row.name).collect()
    }

    #[test]
    fn long_rows_run_only_when_named() {
        let args = parse_args("--quick").unwrap();
        assert!(row_names(&args).contains(&"rank") && !row_names(&args).contains(&"accuracy-nell"));
        assert!(args.quick && args.device == "cpu");

        let args = parse_args("accuracy-nell --device=cuda ask").unwrap();
        assert_eq!(row_names(&args), ["accuracy-nell", "ask"]);
        assert!(args.device == "cuda" && !args.quick);
    }

    #[test]
    fn usage_errors_name_the_invalid_argument() {
        for (line, expected) in
            [("rnak", "rnak"), ("--fast", "--fast"), ("--device tpu", "cpu, cuda")]
        {
            let error = parse_args(line).err().unwrap();
            assert!(error.to_string().contains(expected) && error.exit_code() == 2, "{error}");
        }
    }
}
