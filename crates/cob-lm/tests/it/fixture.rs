//! The shared test fixture: a small structured graph, its box model, and a tiny T5.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use cob_box::{BoxConfig, BoxModel, BoxTrainer};
use cob_kg::{Case, Dataset, Engine, Graph, Protocol, Query, Shape, Split};
use cob_lm::{BaseModel, LmConfig, LmDevice, LmError, LmModel, LmTrainer, Precision};
use ndarray::Array2;

pub const TINY_T5: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/tiny-t5");

pub struct Fixture {
    pub dataset: Dataset,
    pub graph: Arc<Graph>,
    pub boxes: Arc<BoxModel>,
    /// Validation queries of every positive shape.
    pub cases: Vec<Case>,
}

/// Ten clusters of six entities. `knows` links all pairs within a cluster, and `visits` links each
/// cluster to the next.
pub static FIXTURE: LazyLock<Fixture> = LazyLock::new(|| {
    let names: Vec<_> = (0..60).map(|person| format!("person {person}")).collect();
    let mut triples = Vec::new();
    for (a, b) in (0..60).flat_map(|a| (0..60).map(move |b| (a, b))) {
        for (relation, offset) in [("knows", 0), ("visits", 1)] {
            if (a + offset) % 10 == b % 10 {
                triples.push((names[a].as_str(), relation, names[b].as_str()));
            }
        }
    }
    let mut dataset = Dataset::from_triples(triples);
    dataset.hold_back_validation();
    let graph = Arc::new(dataset.graph(Split::Train));
    let cases = Protocol::new(&dataset, Split::Valid).sample(&Shape::POSITIVE, Some(10), 0);
    Fixture { boxes: train_boxes(&graph, 100), dataset, graph, cases }
});

pub fn train_boxes(graph: &Arc<Graph>, step_count: u64) -> Arc<BoxModel> {
    let config = BoxConfig { dim: 32, ..BoxConfig::default() };
    let mut trainer = BoxTrainer::new(graph.clone(), config, &cob_compute::Device::cpu()).unwrap();
    trainer.run(step_count).unwrap();
    Arc::new(trainer.into_model())
}

/// Replaces `Precision::Auto` with f32, so that all machines give the same results.
pub fn pin_precision(config: LmConfig) -> LmConfig {
    let precision =
        if config.precision == Precision::Auto { Precision::F32 } else { config.precision };
    LmConfig { precision, ..config }
}

pub fn create_trainer(config: LmConfig) -> Result<LmTrainer, LmError> {
    let base = BaseModel::fetch(TINY_T5)?;
    LmTrainer::new(
        FIXTURE.graph.clone(),
        FIXTURE.boxes.clone(),
        &base,
        pin_precision(config),
        LmDevice::Cpu,
    )
}

pub fn create_trained(config: LmConfig, step_count: u32) -> LmTrainer {
    run_steps(create_trainer(config).unwrap(), step_count)
}

pub fn run_steps(mut trainer: LmTrainer, step_count: u32) -> LmTrainer {
    for step in 0..step_count {
        trainer.step(f64::from(step) / f64::from(step_count)).unwrap();
    }
    trainer
}

pub fn list_queries() -> Vec<&'static Query> {
    FIXTURE.cases.iter().map(|case| &case.query).collect()
}

pub fn compute_scores(model: &LmModel) -> Array2<f32> {
    model.engine(&FIXTURE.graph).score(&list_queries()).unwrap()
}

pub fn compute_mrr(engine: &dyn Engine) -> f64 {
    cob_kg::evaluate(engine, &FIXTURE.cases, &mut |_| ()).unwrap().positive.unwrap().mrr
}

pub fn copy_directory(directory: impl AsRef<Path>) -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    for entry in std::fs::read_dir(directory).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    copy
}

/// Asserts that `result` is a bad-input error whose message contains `expected`.
#[track_caller]
pub fn assert_bad_input<T>(result: Result<T, LmError>, expected: &str) {
    let error = result.err().expect("expected an error");
    assert!(error.is_bad_input() && error.to_string().contains(expected), "{error}");
}
