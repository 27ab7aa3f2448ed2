//! `cob-box`: one update with each preset, and ranking.

use std::time::Instant;

use cob_box::{BoxConfig, BoxTrainer};
use cob_compute::Device;
use cob_kg::evaluate;
use criterion::{Criterion, Throughput};

use crate::data::BenchmarkData;
use crate::{Result, device_name};

pub fn run_benchmarks(criterion: &mut Criterion, data: &BenchmarkData) -> Result {
    let device = Device::auto();
    let mut group =
        criterion.benchmark_group(format!("box/{}/{}", data.name, device_name(&device)));
    let trainer = |config| BoxTrainer::new(data.graph.clone(), config, &device);

    for (name, config) in [("update", BoxConfig::default()), ("update_paper", BoxConfig::paper())] {
        let mut trainer = trainer(config)?;
        group.bench_function(name, |b| {
            // `run` synchronizes with the GPU once at its end, as real training does.
            b.iter_custom(|updates| {
                let start = Instant::now();
                trainer.run(updates).expect("training converges");
                start.elapsed()
            });
        });
    }

    let model = trainer(BoxConfig::default())?.into_model();
    group.throughput(Throughput::Elements(data.cases.len() as u64));
    group.bench_function("rank", |b| {
        b.iter(|| evaluate(&model, &data.cases, &mut |_| ()).expect("the queries are positive"));
    });
    group.finish();
    Ok(())
}
