//! `cob guide`.

use std::path::{Path, PathBuf};

use cob::DeviceChoice;
use cob::datalog::{
    Embedding, EmbeddingConfig, Guide, GuideConfig, Lessons, Program, Query, Strategy,
};
use serde_json::json;

use crate::args::{CommonArgs, check_parent_directory};
use crate::error::{CliError, Result};
use crate::output::Output;
use crate::program::ProgramArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: ProgramArgs,
    /// The file to save the guide in
    #[arg(long = "out", value_name = "FILE")]
    output_path: PathBuf,
    /// Training queries like those that the guide will serve, in the format of `cob prove`
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// Test queries to exclude from training, whether given or generated
    #[arg(long, value_name = "FILE")]
    hold_out: Option<PathBuf>,
    /// The number of queries to generate besides the given ones [default: 4000 for `tabled`; else 100 if none is given]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    generated: Option<u32>,
    /// Learn no weights for particular constants (`tabled` only)
    #[arg(long)]
    without_constants: bool,
    /// The search strategy that the guide is for
    #[arg(long, value_name = "tabled|previous|new", default_value_t = Strategy::Tabled)]
    strategy: Strategy,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let embedding = match args.strategy {
        Strategy::Auto | Strategy::Tabled => None,
        Strategy::Previous => Some(EmbeddingConfig::previous()),
        Strategy::New => Some(EmbeddingConfig::default()),
        other => return Err(CliError::Usage(format!("--strategy {other} takes no guide"))),
    };
    if args.without_constants && embedding.is_some() {
        return Err(CliError::Usage("--without-constants is for --strategy tabled".into()));
    }
    check_output_path(&args.output_path)?;
    let program = args.source.load_program(&[&args.queries, &args.hold_out])?;
    let queries = read_queries(&program, args.queries.as_deref())?;
    let training_queries =
        Lessons { queries: &queries, held_out: &read_queries(&program, args.hold_out.as_deref())? };
    let seed = common.seed;
    let generated = args.generated.map(|count| count as usize);
    // Training builds several indexes on the derived facts, and those are not counted.
    let max_memory = cob::get_datalog_limits().memory.map(|bytes| bytes / 4);
    let config =
        GuideConfig { seed, generated, without_constants: args.without_constants, max_memory };
    // The networks are so small that the CPU trains them in less time than a GPU takes to start.
    let device =
        if common.device == DeviceChoice::Auto { DeviceChoice::Cpu } else { common.device };
    let device = device.open()?;
    let guide = match embedding {
        None => Guide::train(&program, training_queries, &config, &device)?,
        Some(settings) => {
            let embedding = Embedding::train(&[&program], &settings, seed, &device)?;
            Guide::train_scorer(embedding, &program, training_queries, &config, &device)?
        }
    };
    guide.save(&args.output_path)?;
    let path = args.output_path.to_string_lossy();
    let seconds = common.start_time.elapsed().as_secs_f64();
    if common.json {
        output
            .write_json(&json!({ "guide": path, "strategy": guide.strategy(), "seconds": seconds }))
    } else {
        output.write_line(format_args!("Trained a guide in {seconds:.1} s, and saved it as {path}"))
    }
}

fn read_queries<'p>(program: &'p Program, path: Option<&Path>) -> Result<Vec<Query<'p>>> {
    Ok(path.map(|path| program.read_queries(path)).transpose()?.unwrap_or_default())
}

/// Fails before training if the directory of `path` is missing, or if `path` holds other data.
fn check_output_path(path: &Path) -> Result<()> {
    check_parent_directory("--out", path)?;
    let is_replaceable =
        |file: std::fs::Metadata| file.is_file() && (file.len() == 0 || Guide::is_guide_file(path));
    if path.metadata().is_ok_and(|file| !is_replaceable(file)) {
        let message = format!("{} is not a guide, so it is not replaced", path.display());
        return Err(CliError::Usage(message));
    }
    Ok(())
}
