//! `cob-link`: an update, and ranking from empty caches.

use std::sync::Arc;
use std::time::Instant;

use cob_compute::Device;
use cob_kg::evaluate;
use cob_link::{LinkConfig, LinkEngine, LinkTrainer};
use criterion::{Criterion, Throughput};

use crate::data::BenchmarkData;
use crate::{Result, device_name};

pub fn run_benchmarks(criterion: &mut Criterion, data: &BenchmarkData) -> Result {
    let device = Device::auto();
    let mut group =
        criterion.benchmark_group(format!("link/{}/{}", data.name, device_name(&device)));
    let config = LinkConfig { rank: Some(256), ..LinkConfig::default() };
    let mut trainer = LinkTrainer::new(data.graph.clone(), Vec::new().into(), config, &device)?;
    group.bench_function("update", |b| {
        b.iter_custom(|updates| {
            let start = Instant::now();
            trainer.run(updates).expect("training converges");
            start.elapsed()
        });
    });

    let model = Arc::new(trainer.finish(None)?);
    group.throughput(Throughput::Elements(data.cases.len() as u64));
    group.bench_function("rank", |b| {
        b.iter(|| {
            let engine = LinkEngine::new(model.clone(), data.graph.clone())?;
            evaluate(&engine, &data.cases, &mut |_| ())
        });
    });
    group.finish();
    Ok(())
}
