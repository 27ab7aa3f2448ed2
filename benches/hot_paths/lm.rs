//! `cob-lm`: the forward pass of FLAN-T5 with its fusion layer, from queries to scores.

use std::sync::Arc;

use cob_box::{BoxConfig, BoxModel};
use cob_compute::Device;
use cob_kg::Engine;
use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer};
use criterion::{Criterion, Throughput};

use crate::Result;
use crate::data::BenchmarkData;

pub fn run_benchmarks(criterion: &mut Criterion, data: &BenchmarkData) -> Result {
    let graph = &data.graph;
    let config = LmConfig::default();
    let boxes = BoxModel::random(
        graph.entity_count(),
        graph.hop_count(),
        &BoxConfig::default(),
        &Device::auto(),
    )?;
    let base = BaseModel::fetch(&config.base)?;
    let trainer = LmTrainer::new(graph.clone(), Arc::new(boxes), &base, config, LmDevice::Auto)?;
    let engine = trainer.model().engine(graph);

    let queries: Vec<_> = data.queries().into_iter().step_by(32).collect();
    let mut group = criterion.benchmark_group(format!("lm/{}", data.name));
    group.sample_size(10).throughput(Throughput::Elements(queries.len() as u64));
    group.bench_function("forward", |b| {
        b.iter(|| engine.score(&queries).expect("the queries are positive"));
    });
    group.finish();
    Ok(())
}
