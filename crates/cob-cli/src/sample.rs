//! `cob sample`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use cob::Split;
use cob::kg::{Case, Protocol, Shape};
use cob_eval::select_split;
use rayon::prelude::*;
use serde::Serialize;

use crate::args::{CommonArgs, ReadArgs};
use crate::error::Result;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Args {
    /// A file of triples, a directory of splits, or a model
    graph: PathBuf,
    /// The split that adds the hard answers [default: the last that has triples]
    #[arg(long, value_name = "train|valid|test")]
    split: Option<Split>,
    /// The number of queries of each shape [default: every 1p, and 5000 of each other shape]
    #[arg(long, value_name = "N")]
    per_shape: Option<NonZeroUsize>,
    /// Some of 1p, 2p, 3p, 2i, 3i, pi, ip, 2u, up, 2in, 3in, inp, pin, pni [default: all]
    #[arg(long, value_delimiter = ',', value_name = "1p,2p,...")]
    shapes: Vec<Shape>,
    #[command(flatten)]
    read_args: ReadArgs,
}

#[derive(Serialize)]
struct SampleRecord<'a> {
    shape: &'a str,
    query: String,
    easy: usize,
    hard: usize,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let model = args.read_args.open_model(&args.graph)?;
    let sampler = Protocol::new(model.dataset(), select_split(&model, args.split)?);
    let shapes = if args.shapes.is_empty() { &Shape::ALL } else { &args.shapes[..] };
    let per_shape = args.per_shape.map(NonZeroUsize::get);
    let vocabulary = model.dataset().vocabulary();
    // Shapes are sampled one at a time, so that only the answers of one shape are in memory.
    for (index, shape) in
        shapes.iter().enumerate().filter(|&(index, shape)| !shapes[..index].contains(shape))
    {
        let cases = sampler.sample(&shapes[index..=index], per_shape, common.seed);
        if per_shape.is_some_and(|target_count| cases.len() < target_count) || cases.is_empty() {
            tracing::info!("found {} queries of shape {shape}", cases.len());
        }
        let texts: Vec<_> = cases.par_iter().map(|case| case.query.to_text(vocabulary)).collect();
        for (Case { shape, easy, hard, .. }, query) in cases.iter().zip(texts) {
            let record = SampleRecord { shape, query, easy: easy.len(), hard: hard.len() };
            if common.json {
                output.write_json(&record)?;
            } else {
                output.write_line(format_args!(
                    "{}  % {shape}, {} easy, {} hard",
                    record.query, record.easy, record.hard
                ))?;
            }
        }
    }
    Ok(())
}
