//! `cob eval`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use cob::kg::{Bin, Calibration, Metrics, SetMetrics};
use cob::{EngineKind, Model, Split};
use cob_eval::{
    EngineEvaluation, OpenBookEvaluation, QueryOptions, evaluate_model, evaluate_open_book,
    format_percent, render_report,
};
use serde::Serialize;

use crate::args::{CommonArgs, check_parent_directory, format_engine_names};
use crate::error::{CliError, Result};
use crate::output::{Output, row};
use crate::progress::create_progress_callback;

#[derive(clap::Args)]
pub struct Args {
    /// A directory that `cob train` wrote
    model: PathBuf,
    /// A query on each line, JSON Lines, or a BetaE pickle [default: sample them]
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// The engine to evaluate [default: the best on validation]
    #[arg(long, value_name = format_engine_names(|_| true))]
    engine: Option<EngineKind>,
    /// The maximum number of queries of each shape
    #[arg(long, value_name = "N")]
    per_shape: Option<NonZeroUsize>,
    /// The split that adds the hard answers [default: test, or valid if there is none]
    #[arg(long, value_name = "valid|test")]
    split: Option<Split>,
    /// Also write an HTML report with the scores of every engine, or of --engine, with charts and examples
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// open-book lets the engine read every split, and serves only to compare with the COB-LM paper
    #[arg(long, default_value = "standard")]
    protocol: ProtocolArg,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ProtocolArg {
    Standard,
    OpenBook,
}

#[derive(Serialize)]
struct StandardRecord<'a> {
    #[serde(flatten)]
    result: &'a EngineEvaluation,
    protocol: &'static str,
    split: Split,
    unseen_only: bool,
    /// The number of validation and test triples with a name that the train split lacks.
    dropped: usize,
    seconds: f64,
}

#[derive(Serialize)]
struct OpenBookRecord<'a> {
    #[serde(flatten)]
    result: &'a OpenBookEvaluation,
    protocol: &'static str,
    seconds: f64,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    args.report.iter().try_for_each(|path| check_report_path(path, args.protocol))?;
    let model = Model::open(&args.model)?.with_device(common.device)?;
    let engine = args.engine.unwrap_or_else(|| model.best_engine());
    let options = QueryOptions {
        path: args.queries.clone(),
        split: args.split,
        per_shape: args.per_shape.map(NonZeroUsize::get),
        seed: common.seed,
    };
    let on_progress = &mut create_progress_callback();
    let get_seconds = || common.start_time.elapsed().as_secs_f64();
    if args.protocol == ProtocolArg::OpenBook {
        let result = &evaluate_open_book(&model, engine, &options, on_progress)?;
        let record = OpenBookRecord { result, protocol: "open-book", seconds: get_seconds() };
        return if common.json {
            output.write_json(&record)
        } else {
            print_open_book(&record, output)
        };
    }

    let mut engines = vec![engine];
    if args.report.is_some() && args.engine.is_none() {
        let trained = model.engines().map(|(kind, _)| kind);
        engines.extend(trained.filter(|&kind| kind != engine && kind.is_available()));
    }
    let evaluation = evaluate_model(&model, &engines, &options, on_progress)?;
    if let Some(path) = &args.report {
        let name = args.model.file_name().map_or(args.model.as_path(), Path::new);
        let page = render_report(&model, &name.to_string_lossy(), &evaluation)?;
        fs::write(path, page).map_err(|cause| cob::Error::Write { path: path.clone(), cause })?;
        tracing::info!("wrote {}", path.display());
    }
    let record = StandardRecord {
        result: &evaluation.engines[0],
        protocol: evaluation.queries.protocol,
        split: evaluation.queries.split,
        unseen_only: evaluation.unseen_only,
        dropped: model.dataset().dropped_count(),
        seconds: get_seconds(),
    };
    if common.json { output.write_json(&record) } else { print_standard(&record, output) }
}

/// Fails before the evaluation if the report could not be written to `path`, or would replace a
/// file of another type.
fn check_report_path(path: &Path, protocol: ProtocolArg) -> Result<()> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let cause = if protocol != ProtocolArg::Standard {
        "only the standard protocol has a report"
    } else if (extension != "html" && extension != "htm") || path.is_dir() {
        "give a file whose name ends in .html"
    } else {
        return check_parent_directory("--report", path);
    };
    Err(CliError::Usage(format!("--report {}: {cause}", path.display())))
}

fn print_standard(record: &StandardRecord, output: &mut Output) -> Result<()> {
    let StandardRecord { result, protocol, split, seconds, .. } = record;
    let EngineEvaluation { engine, report, calibration, .. } = result;
    output.write_line(format_args!(
        "The {engine} engine on the {split} split, by the {protocol} protocol, in {seconds:.1} s"
    ))?;
    output.write_dropped_count(record.dropped)?;
    let format_row = |name: &str, &Metrics { queries, mrr, hits1, hits3, hits10, .. }: &Metrics| {
        [row![name, queries], [mrr, hits1, hits3, hits10].map(format_percent).into()].concat()
    };
    let mut rows = vec![row!["shape", "queries", "MRR", "Hits@1", "Hits@3", "Hits@10"]];
    rows.extend(report.shapes.iter().map(|(name, metrics)| format_row(name, metrics)));
    for (name, mean) in [("positive", report.positive), ("negation", report.negation)] {
        rows.extend(mean.map(|mean| format_row(name, &mean)));
    }
    output.write_table("<>>>>>", rows)?;
    calibration.iter().try_for_each(|calibration| print_calibration(calibration, output))
}

fn print_calibration(calibration: &Calibration, output: &mut Output) -> Result<()> {
    output.write_line(format_args!(
        "The ten best predictions of each calibration query have a mean error of {:.3}",
        calibration.error
    ))?;
    let format_row = |bin: &Bin| {
        row![
            format!("{:.2}", bin.min_score),
            bin.prediction_count,
            format!("{:.3}", bin.mean_score),
            format!("{:.3}", bin.positive_rate)
        ]
    };
    let header = row!["score from", "answers", "mean score", "held out"];
    output.write_table(">>>>", [header].into_iter().chain(calibration.bins.iter().map(format_row)))
}

fn print_open_book(record: &OpenBookRecord, output: &mut Output) -> Result<()> {
    let OpenBookEvaluation { engine, split, report, exact, .. } = record.result;
    output.write_line(format_args!(
        "The {engine} engine on {split} queries, by the open-book protocol, in {:.1} s",
        record.seconds
    ))?;
    output.write_line("It read every split, so these metrics say nothing about missing answers")?;
    let format_row = |name: &str, metrics: &SetMetrics| {
        let SetMetrics { queries, precision, recall, f1, lark, .. } = *metrics;
        [row![name, queries], [precision, recall, f1, lark].map(format_percent).into()].concat()
    };
    let mut rows = vec![row!["shape", "queries", "precision", "recall", "F1", "LARK's score"]];
    rows.extend(report.shapes.iter().map(|(name, metrics)| format_row(name, metrics)));
    for (name, mean) in [
        ("positive", report.positive),
        ("negation", report.negation),
        ("exact engine, positive", exact.positive),
        ("exact engine, negation", exact.negation),
    ] {
        rows.extend(mean.map(|mean| format_row(name, &mean)));
    }
    output.write_table("<>>>>>", rows)
}
