//! `cob train`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use cob::datalog::Program;
use cob::{EngineKind, Length, Outcome, Summary, TrainConfig, Training};
use cob_eval::format_percent;
use serde::Serialize;

use crate::args::{CommonArgs, ReadArgs, format_engine_names};
use crate::error::{CliError, Result};
use crate::interrupt::{install_signal_handler, run_interruptibly};
use crate::output::{Output, row};

#[derive(clap::Args)]
pub struct Args {
    /// A file of triples, or a directory with train.txt and optionally valid.txt and test.txt
    graph: PathBuf,
    /// The model's directory: new, empty, or a model whose triples the graph still has
    #[arg(long = "out", value_name = "MODEL")]
    output_path: PathBuf,
    /// An engine to train; lm also trains what it builds on, if the model lacks it [default: box,link]
    #[arg(long = "engine", value_name = format_engine_names(EngineKind::is_trainable), value_delimiter = ',')]
    engines: Vec<EngineKind>,
    /// Use the COB-LM paper's boxes and language model, which reads and generates ids as text
    #[arg(long)]
    preset: Option<Preset>,
    /// The time limit for the whole command, such as 90s, 10m or 1h30m
    #[arg(long, value_parser = humantime::parse_duration, conflicts_with = "updates")]
    time: Option<Duration>,
    /// The number of updates for each engine [default: chosen from the graph's size]
    #[arg(long, value_name = "N")]
    updates: Option<u64>,
    /// The memory limit, such as 12GB [default: what the machine or container has free]
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<bytesize::ByteSize>,
    /// Resume from the model's checkpoint
    #[arg(long)]
    resume: bool,
    /// Allow removing triples, display names and engines from the model in --out
    #[arg(long)]
    replace: bool,
    /// Display names: a table with an id and a name in each row
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    /// A Datalog program; the binary facts that it derives become known edges
    #[arg(long, value_name = "PROGRAM")]
    rules: Option<PathBuf>,
    /// Train the language model to score by itself, not as a correction to the link engine
    #[arg(long)]
    no_prior: bool,
    /// The T5 to fine-tune: a name on the Hugging Face hub, or a directory [default: google/flan-t5-small]
    #[arg(long, value_name = "NAME|DIRECTORY")]
    base_model: Option<String>,
    /// Change a setting, such as box.dim=200, link.rank=128 or lm.batch=8
    #[arg(long = "set", value_name = "ENGINE.NAME=VALUE")]
    settings: Vec<String>,
    #[command(flatten)]
    read_args: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    Paper,
}

#[derive(Serialize)]
struct TrainRecord<'a> {
    engines: BTreeMap<EngineKind, EngineRecord<'a>>,
    best: EngineKind,
    finished: bool,
    /// The number of validation and test triples with a name that the train split lacks.
    dropped: usize,
    /// The numbers of triples that the model gained and lost, if `--out` held one.
    added: Option<usize>,
    removed: Option<usize>,
    /// The engines that `--replace` removed.
    removed_engines: &'a [EngineKind],
    /// The engines that could not be trained within `--time`.
    skipped: &'a [EngineKind],
    seconds: f64,
}

#[derive(Serialize)]
struct EngineRecord<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    /// The training time, or zero for an engine that was kept.
    seconds: f64,
}

impl Args {
    fn build_config(&self, seed: u64) -> Result<TrainConfig> {
        let mut config =
            self.preset.map_or_else(TrainConfig::default, |Preset::Paper| TrainConfig::paper());
        config = config.with_seed(seed);
        config.engines.clone_from(&self.engines);
        config.length =
            self.time.map(Length::Time).or(self.updates.map(Length::Updates)).unwrap_or_default();
        config.validate()?;

        let base = self.base_model.iter().map(|base| format!("lm.base={base}"));
        let mut settings: Vec<_> =
            base.chain(self.no_prior.then(|| "lm.prior=false".into())).collect();
        settings.extend_from_slice(&self.settings);
        let trains_lm =
            self.engines.contains(&EngineKind::Lm) || self.resume && self.engines.is_empty();
        if !trains_lm && settings.iter().any(|setting| setting.starts_with("lm.")) {
            return Err(CliError::Usage(
                "--no-prior, --base-model and --set lm.… need --engine lm".into(),
            ));
        }
        settings.iter().try_for_each(|setting| config.set(setting))?;
        Ok(config)
    }
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let config = args.build_config(common.seed)?;
    let mut dataset = args.read_args.open_dataset(&args.graph)?;
    if let Some(names) = &args.names {
        dataset.read_names(names)?;
    }

    install_signal_handler()?;
    let mut training =
        Training::new(dataset, config).into_folder(&args.output_path).resume(args.resume);
    if let Some(memory) = args.max_memory {
        training = training.with_memory_limit(memory.0);
    }
    if let Some(rules) = &args.rules {
        training = training.with_rules(Program::read(rules)?);
    }
    let training = training.replace(args.replace).with_start_time(common.start_time);
    let outcome = run_interruptibly(training, common.device)?;

    print_outcome(&outcome, args, common, output)?;
    if outcome.finished {
        return Ok(());
    }
    Err(CliError::Incomplete(
        "interrupted; the checkpoint is saved, and --resume continues from it".into(),
    ))
}

fn print_outcome(
    Outcome { model, stage_times, finished, skipped, difference, .. }: &Outcome,
    args: &Args,
    common: &CommonArgs,
    output: &mut Output,
) -> Result<()> {
    let get_seconds = |kind| stage_times.get(&kind).map_or(0.0, Duration::as_secs_f64);
    let engines = model
        .engines()
        .map(|(kind, summary)| (kind, EngineRecord { summary, seconds: get_seconds(kind) }));
    let record = TrainRecord {
        engines: engines.collect(),
        best: model.best_engine(),
        finished: *finished,
        dropped: model.dataset().dropped_count(),
        added: difference.as_ref().map(|difference| difference.added_triple_count),
        removed: difference.as_ref().map(|difference| difference.removed_triple_count),
        removed_engines: difference.as_ref().map_or(&[], |difference| &difference.removed_engines),
        skipped,
        seconds: common.start_time.elapsed().as_secs_f64(),
    };
    if common.json {
        return output.write_json(&record);
    }
    let rows = record.engines.iter().map(|(kind, EngineRecord { summary, seconds })| {
        let mrr = summary.mrr().map_or("-".into(), format_percent);
        match kind {
            _ if kind.is_derived() => row![kind, "", "", mrr],
            _ if stage_times.contains_key(kind) => {
                row![kind, summary.updates, format!("{seconds:.1}"), mrr]
            }
            _ => row![kind, summary.updates, "kept", mrr],
        }
    });
    output.write_table(
        "<>>>",
        [row!["engine", "updates", "seconds", "validation MRR"]].into_iter().chain(rows),
    )?;
    output.write_dropped_count(record.dropped)?;
    for kind in skipped {
        output.write_line(format_args!("The {kind} engine could not be trained within --time."))?;
    }
    if !finished {
        return Ok(());
    }
    if let Some(difference) = difference {
        let count = difference.added_triple_count;
        if count > 0 {
            output.write_line(format_args!(
                "Added {count} triple{}.",
                if count == 1 { "" } else { "s" }
            ))?;
        }
        if let Some(removals) = difference.describe_removals() {
            output.write_line(format_args!("Removed {removals}."))?;
        }
    }
    output.write_line(format_args!(
        "Saved {} after {:.1} s. It answers with {}.",
        args.output_path.display(),
        record.seconds,
        record.best
    ))
}
