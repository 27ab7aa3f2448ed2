//! Criterion benchmarks of each crate's hot path.
//!
//! `cargo bench -p cob-benches` needs no libtorch; `cargo xtask criterion` adds the language model.
//! The graph is FB15k-237 when `COB_DATA` is set, and otherwise a generated one of its size.

mod boxes;
mod compute;
mod data;
mod kg;
mod link;
#[cfg(feature = "lm")]
mod lm;
mod prompt;

use std::time::Duration;

use criterion::Criterion;

type Result<T = ()> = std::result::Result<T, cob_kg::EngineError>;

fn main() -> Result {
    let criterion = &mut Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    let data = data::BenchmarkData::new()?;
    kg::run_benchmarks(criterion, &data);
    compute::run_benchmarks(criterion)?;
    boxes::run_benchmarks(criterion, &data)?;
    link::run_benchmarks(criterion, &data)?;
    prompt::run_benchmarks(criterion, &data);
    #[cfg(feature = "lm")]
    lm::run_benchmarks(criterion, &data)?;
    criterion.final_summary();
    Ok(())
}

/// Returns a part of the group name, so that Criterion never compares results from different
/// devices.
fn device_name(device: &cob_compute::Device) -> &'static str {
    if device.is_cuda() { "cuda" } else { "cpu" }
}
