//! Box embeddings, from `cob-box`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

pub use cob_box::BoxConfig;
use cob_box::{BoxError, BoxModel, BoxTrainer};
use cob_kg::{Case, Engine, Graph, Query};

use crate::adapter::{Adapter, EngineProfile};
use crate::engine_config::{
    EngineConfig, MemoryEstimate, ProblemSize, Resources, SizeSetting, TrainingProfile,
};
use crate::error::Result;
use crate::explain::boxes::explain_with_boxes;
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::{EngineSet, View};
use crate::settings::Settings;
use crate::summary::Summary;
use crate::trainer::{StartError, StartingPoint, Trainer, TrainingContext};
use crate::weights::{SaveWeights, Weights, WeightsFormat};

pub(super) const BOX_WEIGHTS: WeightsFormat =
    WeightsFormat { key: "boxes", ..WeightsFormat::new("box", ".safetensors") };

/// Returns the boxes of the engine `kind`, which is the box engine or one that embeds boxes.
///
/// # Errors
/// Fails if `engines` lacks the engine, the engine has no boxes, or they do not load.
pub fn load_boxes(engines: &EngineSet, kind: EngineKind) -> Result<Arc<BoxModel>> {
    load_box_weights(engines, engines.get_weights(kind, BOX_WEIGHTS)?)
}

/// Loads `weights` on the device of `engines`, and checks that their shape matches its graph.
pub(super) fn load_box_weights(engines: &EngineSet, weights: &Weights) -> Result<Arc<BoxModel>> {
    let boxes = weights.get_or_load(|path| Ok(BoxModel::load(path, engines.open_device()?)?))?;
    let vocabulary = engines.dataset().vocabulary();
    let matches_graph = boxes.entity_count() == vocabulary.entity_count()
        && boxes.hop_count() == 2 * vocabulary.relation_count();
    if matches_graph { Ok(boxes) } else { Err(BoxError::OtherGraph.into()) }
}

impl SaveWeights for BoxModel {
    fn save_weights(&self, path: &Path) -> Result<()> {
        Ok(self.save(path)?)
    }
}

/// The adapter of the box engine.
#[derive(Debug)]
pub struct BoxAdapter;

impl Adapter for BoxAdapter {
    fn get_profile(&self, _: &Summary) -> EngineProfile {
        EngineProfile { prefers_cpu_for_few_queries: true, ..EngineProfile::default() }
    }

    fn load_engine<'a>(&self, engines: &'a EngineSet, _: View) -> Result<Arc<dyn Engine + 'a>> {
        Ok(load_boxes(engines, EngineKind::Box)?)
    }

    fn weights_format(&self) -> Option<WeightsFormat> {
        Some(BOX_WEIGHTS)
    }

    fn preload_weights(&self, engines: &EngineSet) -> Result<()> {
        load_boxes(engines, EngineKind::Box).map(drop)
    }

    fn explain_reply(&self, engines: &EngineSet, query: &Query, reply: &mut Reply) -> Result<()> {
        let boxes = load_boxes(engines, EngineKind::Box)?;
        explain_with_boxes(&boxes, query, engines.dataset().vocabulary(), reply)
    }
}

impl EngineConfig for BoxConfig {
    fn create_trainer(
        &self,
        context: &mut dyn TrainingContext,
        start: StartingPoint,
        _: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError> {
        let graph = context.engines().get_graph(View::Train).clone();
        let device = context.engines().open_device()?;
        Ok(Box::new(match start {
            StartingPoint::Scratch => BoxTrainer::new(graph, self.clone(), device)?,
            StartingPoint::Checkpoint { path, .. } => BoxTrainer::resume(path, graph, device)?,
            StartingPoint::WarmStart { previous, id_mapping } => {
                let boxes = load_boxes(previous, EngineKind::Box)?;
                BoxTrainer::warm_start(&boxes, id_mapping, graph, self.clone(), device)?
            }
        }))
    }

    fn estimate_memory(&self, size: ProblemSize, _: &Resources) -> MemoryEstimate {
        let ProblemSize { entity_count, directed_relation_count, .. } = size;
        MemoryEstimate {
            weight_bytes: self.model_bytes(entity_count, directed_relation_count),
            training_bytes: self.training_bytes(entity_count, directed_relation_count),
            validation_bytes: self.ranking_bytes(entity_count, directed_relation_count),
        }
    }

    fn validate_settings(&self) -> Result<()> {
        Ok(self.validate()?)
    }

    fn set_seed(&mut self, seed: u64) {
        self.seed = seed;
    }

    fn apply_paper_preset(&mut self) {
        *self = Self::paper();
    }

    fn get_training_profile(&self) -> TrainingProfile {
        TrainingProfile {
            is_default: true,
            time_weight: 3.0,
            supports_warm_start: true,
            ..TrainingProfile::default()
        }
    }

    fn get_size_setting(&mut self) -> Option<SizeSetting<'_>> {
        Some(SizeSetting { name: "dim", value: &mut self.dim, default: Self::default().dim })
    }

    fn is_compatible_with(&self, saved: &Summary) -> bool {
        let get_geometry = |c: &Self| (c.dim, c.hidden, c.alpha, c.stretch, c.margin, c.scale);
        saved.parse_settings().is_some_and(|saved| get_geometry(&saved) == get_geometry(self))
    }
}

impl Trainer for BoxTrainer {
    fn run_step(&mut self, progress: f64) -> Result<()> {
        Ok(self.step(progress)?)
    }

    fn get_loss(&self) -> Result<f32> {
        Ok(self.loss()?.unwrap_or(f32::NAN))
    }

    fn get_step_count(&self) -> u64 {
        self.updates()
    }

    fn get_default_step_count(&self) -> u64 {
        self.default_step_count()
    }

    fn get_max_step_count(&self) -> u64 {
        self.max_step_count()
    }

    fn get_settings(&self) -> &dyn Settings {
        self.config()
    }

    fn save_checkpoint(&self, path: &Path) -> Result<()> {
        Ok(self.save(path)?)
    }

    fn into_weights(self: Box<Self>, _: &[Case], _: Option<Instant>) -> Result<Weights> {
        Ok(Weights::new(BOX_WEIGHTS, self.into_model()))
    }

    fn visit_engine(&self, _: &Graph, visit: &mut dyn FnMut(&dyn Engine)) {
        visit(self.model());
    }
}
