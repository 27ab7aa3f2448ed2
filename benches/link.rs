//! Times the link engine through the library, for `cargo xtask bench`. It prints a line of JSON.
//!
//! ```text
//! link-timer epoch GRAPH RANK UPDATES cpu|cuda    the time of an update, and the matrix-product peak
//! link-timer answer MODEL QUERIES                 the latency of queries, asked one at a time
//! ```
#![allow(clippy::print_stdout)]

use std::sync::Arc;
use std::time::Instant;

use cob::compute::Device;
use cob::kg::{EngineError, read_queries};
use cob::link::{LinkConfig, LinkTrainer};
use cob::{AskOptions, Dataset, EngineKind, Model, Split};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, EngineError>;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let line = match &args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["epoch", graph, rank, updates, device] => {
            let device = if *device == "cuda" { Device::cuda()? } else { Device::cpu() };
            time_epoch(graph, rank.parse()?, updates.parse()?, &device)?
        }
        ["answer", model, queries] => time_queries(model, queries)?,
        _ => {
            return Err(
                "usage: link-timer epoch GRAPH RANK UPDATES cpu|cuda | answer MODEL QUERIES".into(),
            );
        }
    };
    println!("{line}");
    Ok(())
}

/// Returns the minimum time of three runs of `work`, in seconds.
fn min_seconds(mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..3).try_fold(f64::INFINITY, |minimum, _| {
        let start = Instant::now();
        work().map(|()| minimum.min(start.elapsed().as_secs_f64()))
    })
}

fn time_epoch(graph: &str, rank: usize, updates: u64, device: &Device) -> Result<Value> {
    let graph = Arc::new(Dataset::open(graph)?.graph(Split::Train));
    let mut config = LinkConfig { rank: Some(rank), ..LinkConfig::default() };
    config.recipes.truncate(1);
    let mut trainer = LinkTrainer::new(graph, Vec::new().into(), config, device)?;
    let seconds = min_seconds(|| Ok(trainer.run(updates)?))? / updates as f64;

    let size = if device.is_cuda() { 8192 } else { 2048 };
    let square = device.matrix(size, size, &vec![1.0; size * size])?;
    let product = min_seconds(|| {
        device.multiply_matrices(square.as_operand(), square.as_operand())?;
        Ok(device.synchronize()?)
    })?;
    Ok(
        json!({"seconds": seconds, "epoch": trainer.steps_per_epoch(), "peak": 2.0 * (size as f64).powi(3) / product}),
    )
}

/// Measures the median and mean query latency. The caches start empty, and no query repeats.
fn time_queries(model: &str, queries: &str) -> Result<Value> {
    let model = Model::open(model)?;
    let queries = read_queries(queries.as_ref(), model.dataset().vocabulary())?;
    let options = AskOptions { engine: Some(EngineKind::Link), ..AskOptions::default() };
    model.ask_all(&[], &options)?;
    let time = |query: &cob::kg::ListedQuery| {
        let start = Instant::now();
        model.ask(&query.text, &options).map(|_| start.elapsed().as_secs_f64())
    };
    let mut seconds = queries.iter().map(time).collect::<cob::Result<Vec<_>>>()?;
    seconds.sort_by(f64::total_cmp);
    let mean = seconds.iter().sum::<f64>() / seconds.len() as f64;
    Ok(json!({"median": seconds.get(seconds.len() / 2), "mean": mean}))
}
