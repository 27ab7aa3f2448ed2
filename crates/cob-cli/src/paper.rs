//! `cob paper`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use cob::kg::Shape;
use cob::{Length, TrainConfig};
use cob_eval::{
    PAPER_TABLES, PaperConfig, PaperResults, PaperTable, QueryOptions, format_percent,
    run_paper_experiments,
};

use crate::args::{CommonArgs, ReadArgs};
use crate::error::Result;
use crate::interrupt::{install_signal_handler, run_interruptibly};
use crate::output::{Output, row};
use crate::progress::create_progress_callback;

#[derive(clap::Args)]
pub struct Args {
    /// A file of triples, or a directory with train.txt, valid.txt and test.txt
    graph: PathBuf,
    /// The directory for the models and their results; the same command resumes from it
    #[arg(long = "out", value_name = "DIRECTORY")]
    output_path: PathBuf,
    /// The time limit for each of the four trainings [default: the paper's lengths]
    #[arg(long, value_parser = humantime::parse_duration, conflicts_with = "updates")]
    time: Option<Duration>,
    /// The number of updates for each training
    #[arg(long, value_name = "N")]
    updates: Option<u64>,
    /// The test queries, as for `cob eval` [default: sample them]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// The maximum number of queries of each shape
    #[arg(long, value_name = "N")]
    per_shape: Option<NonZeroUsize>,
    /// Train cob's own boxes, which need far fewer updates than the paper's
    #[arg(long)]
    default_boxes: bool,
    /// Table 3's other T5 [default: allenai/unifiedqa-t5-small, or else google-t5/t5-small]
    #[arg(long, value_name = "NAME|DIRECTORY")]
    other_base: Option<String>,
    /// Change a setting, such as lm.batch=8 or lm.base=google/flan-t5-base
    #[arg(long = "set", value_name = "ENGINE.NAME=VALUE")]
    settings: Vec<String>,
    #[command(flatten)]
    read_args: ReadArgs,
}

impl Args {
    fn build_config(&self, seed: u64) -> Result<PaperConfig> {
        let mut training = PaperConfig::default().training;
        if self.default_boxes {
            training.boxes = TrainConfig::default().boxes;
        }
        training.length =
            self.time.map(Length::Time).or(self.updates.map(Length::Updates)).unwrap_or_default();
        training = training.with_seed(seed);
        training.validate()?;
        self.settings.iter().try_for_each(|setting| training.set(setting))?;
        let per_shape = self.per_shape.map(NonZeroUsize::get);
        let queries = QueryOptions { path: self.queries.clone(), split: None, per_shape, seed };
        Ok(PaperConfig { training, queries, other_base: self.other_base.clone() })
    }
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let config = args.build_config(common.seed)?;
    let dataset = args.read_args.open_dataset(&args.graph)?;
    install_signal_handler()?;
    let results = run_paper_experiments(
        &dataset,
        &config,
        &args.output_path,
        |training| run_interruptibly(training, common.device),
        &mut create_progress_callback(),
    )?;
    if common.json {
        return output.write_json(&results);
    }
    output.write_line(format_args!(
        "{} queries of the {} split",
        results.query_count, results.split
    ))?;
    PAPER_TABLES.iter().try_for_each(|table| print_table(table, &results, output))
}

/// Prints `table` once for each protocol.
fn print_table(table: &PaperTable, results: &PaperResults, output: &mut Output) -> Result<()> {
    let shapes = Shape::POSITIVE.map(|shape| shape.to_string());
    let format_cell = |metric: Option<f64>| metric.map_or("-".into(), format_percent);
    let mut standard_rows =
        vec![row![format!("MRR, {} protocol", results.protocol), "examples", "mean"]];
    let mut open_book_rows =
        vec![row!["LARK's score, open-book protocol", "precision", "recall", "F1", "mean"]];
    standard_rows[0].extend_from_slice(&shapes);
    open_book_rows[0].extend_from_slice(&shapes);
    for &variant in table.variants {
        let Some(result) = results.rows.iter().find(|row| row.variant == variant) else { continue };
        let label = variant.label();
        let label = result.base.as_ref().map_or(label.into(), |base| format!("{label}, {base}"));

        let report = &result.standard;
        let mut row =
            row![label, result.example_count, format_cell(report.positive.map(|m| m.mrr))];
        row.extend(shapes.iter().map(|shape| format_cell(report.shapes.get(shape).map(|m| m.mrr))));
        standard_rows.push(row);

        let report = &result.open_book;
        let means = report.positive.map(|mean| [mean.precision, mean.recall, mean.f1, mean.lark]);
        let mut row = row![label];
        row.extend(means.map_or([None; 4], |means| means.map(Some)).map(format_cell));
        row.extend(
            shapes.iter().map(|shape| format_cell(report.shapes.get(shape).map(|m| m.lark))),
        );
        open_book_rows.push(row);
    }
    output.write_line(table.title)?;
    for rows in [standard_rows, open_book_rows] {
        output.write_table(&format!("<{}", ">".repeat(rows[0].len() - 1)), rows)?;
        output.write_line("")?;
    }
    Ok(())
}
