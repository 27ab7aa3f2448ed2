//! Ranks entities by how many triples have them as the tail, whatever the query.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cob_kg::{Case, Engine, EngineError, Query, Unsupported};
use cob_store::StoreError;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::adapter::Adapter;
use crate::engine_config::{EngineConfig, MemoryEstimate, ProblemSize, Resources};
use crate::error::Result;
use crate::kind::EngineKind;
use crate::set::{EngineSet, View};
use crate::settings::Settings;
use crate::trainer::{StartError, StartingPoint, Trainer, TrainingContext};
use crate::weights::{SaveWeights, Weights, WeightsFormat};

const TOY_WEIGHTS: WeightsFormat = WeightsFormat::new("toy", ".json");

// 1. The model, which scores queries and is saved as one file.

#[derive(Serialize, Deserialize)]
struct ToyModel {
    logits: Vec<f32>,
    step_count: u64,
}

impl Engine for ToyModel {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        query.require_positive()
    }

    /// Returns log-odds, with a row for each query and a column for each entity.
    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        let shape = (queries.len(), self.logits.len());
        Ok(Array2::from_shape_fn(shape, |(_, entity)| self.logits[entity]))
    }
}

impl SaveWeights for ToyModel {
    fn save_weights(&self, path: &Path) -> Result<()> {
        let write = || std::fs::write(path, serde_json::to_vec(self)?);
        Ok(write().map_err(StoreError::from_write_error(path))?)
    }
}

fn read_model(path: &Path) -> Result<ToyModel> {
    let read = || std::io::Result::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    Ok(read().map_err(|cause| StoreError::from_damaged_file(path, cause))?)
}

// 2. The adapter, which loads the model.

/// The adapter of the toy engine.
#[derive(Debug)]
pub struct ToyAdapter;

impl Adapter for ToyAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, _: View) -> Result<Arc<dyn Engine + 'a>> {
        Ok(engines.get_weights(EngineKind::Toy, TOY_WEIGHTS)?.get_or_load(read_model)?)
    }

    fn weights_format(&self) -> Option<WeightsFormat> {
        Some(TOY_WEIGHTS)
    }
}

// 3. The settings, which create the trainer.

/// The settings of the toy engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToyConfig {
    /// The learning rate.
    pub rate: f32,
}

impl Default for ToyConfig {
    fn default() -> Self {
        Self { rate: 0.5 }
    }
}

impl EngineConfig for ToyConfig {
    fn create_trainer(
        &self,
        context: &mut dyn TrainingContext,
        start: StartingPoint,
        _: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError> {
        let graph = context.engines().get_graph(View::Train);
        let mut counts = vec![1.0_f32; graph.entity_count()];
        graph.triples().for_each(|triple| counts[triple.tail.index()] += 1.0);
        let model = match start {
            StartingPoint::Checkpoint { path, .. } => read_model(path)?,
            _ => ToyModel { logits: vec![0.0; counts.len()], step_count: 0 },
        };
        Ok(Box::new(ToyTrainer { config: self.clone(), counts, model }))
    }

    fn estimate_memory(&self, size: ProblemSize, _: &Resources) -> MemoryEstimate {
        let bytes = 4 * size.entity_count as u64;
        MemoryEstimate { weight_bytes: bytes, training_bytes: bytes, validation_bytes: 0 }
    }
}

// 4. The trainer, which moves each logit towards the logarithm of its count.

struct ToyTrainer {
    config: ToyConfig,
    counts: Vec<f32>,
    model: ToyModel,
}

impl Trainer for ToyTrainer {
    fn run_step(&mut self, _progress: f64) -> Result<()> {
        for (logit, count) in self.model.logits.iter_mut().zip(&self.counts) {
            *logit += self.config.rate * (count.ln() - *logit);
        }
        self.model.step_count += 1;
        Ok(())
    }

    fn get_loss(&self) -> Result<f32> {
        let pairs = self.model.logits.iter().zip(&self.counts);
        Ok(pairs.map(|(logit, count)| (count.ln() - logit).powi(2)).sum())
    }

    fn get_step_count(&self) -> u64 {
        self.model.step_count
    }

    fn get_default_step_count(&self) -> u64 {
        20
    }

    fn get_settings(&self) -> &dyn Settings {
        &self.config
    }

    fn save_checkpoint(&self, path: &Path) -> Result<()> {
        self.model.save_weights(path)
    }

    fn into_weights(self: Box<Self>, _: &[Case], _: Option<Instant>) -> Result<Weights> {
        Ok(Weights::new(TOY_WEIGHTS, self.model))
    }
}
