//! The probabilities of missing edges, propagated through the query, from `cob-link`.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cob_kg::{Case, Engine, Graph, Query};
pub use cob_link::LinkConfig;
use cob_link::{LinkEngine, LinkModel, LinkTrainer};

use crate::adapter::{Adapter, EngineProfile};
use crate::deadline::Deadline;
use crate::engine_config::{
    EngineConfig, Finalization, MemoryEstimate, ProblemSize, Resources, SizeSetting,
    TrainingProfile,
};
use crate::error::Result;
use crate::explain::links::explain_with_links;
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::{EngineSet, View};
use crate::settings::Settings;
use crate::summary::Summary;
use crate::trainer::{StartError, StartingPoint, Trainer, TrainingContext};
use crate::weights::{SaveWeights, Weights, WeightsFormat};

const LINK_WEIGHTS: WeightsFormat = WeightsFormat::new("link", ".safetensors");

/// Returns the link engine's model.
///
/// # Errors
/// Fails if `engines` lacks the link engine, or its weights do not load.
pub fn load_link_model(engines: &EngineSet) -> Result<Arc<LinkModel>> {
    engines
        .get_weights(EngineKind::Link, LINK_WEIGHTS)?
        .get_or_load(|path| Ok(LinkModel::load(path)?))
}

/// Returns the link engine on `view`. It is cached, along with the rows that it has computed.
pub(super) fn load_link_engine(engines: &EngineSet, view: View) -> Result<Arc<LinkEngine>> {
    engines.get_trained(EngineKind::Link)?.get_or_cache(view, || {
        Ok(LinkEngine::new(load_link_model(engines)?, engines.get_graph(view).clone())?)
    })
}

impl SaveWeights for LinkModel {
    fn save_weights(&self, path: &Path) -> Result<()> {
        Ok(self.save(path)?)
    }
}

/// The adapter of the link engine.
#[derive(Debug)]
pub struct LinkAdapter;

impl Adapter for LinkAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, view: View) -> Result<Arc<dyn Engine + 'a>> {
        Ok(load_link_engine(engines, view)?)
    }

    fn weights_format(&self) -> Option<WeightsFormat> {
        Some(LINK_WEIGHTS)
    }

    fn get_profile(&self, _: &Summary) -> EngineProfile {
        EngineProfile {
            supports_all_trees: true,
            // It supports every query and its scores are probabilities.
            is_preferred: true,
            is_fitted_on_validation: true,
            is_calibrated: true,
            ..EngineProfile::default()
        }
    }

    fn preload_weights(&self, engines: &EngineSet) -> Result<()> {
        load_link_model(engines).map(drop)
    }

    fn explain_reply(&self, engines: &EngineSet, query: &Query, reply: &mut Reply) -> Result<()> {
        let link = load_link_engine(engines, View::Observed)?;
        explain_with_links(&link, query, engines.dataset().vocabulary(), reply)
    }
}

impl EngineConfig for LinkConfig {
    fn create_trainer(
        &self,
        context: &mut dyn TrainingContext,
        start: StartingPoint,
        _: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError> {
        let graph = context.engines().get_graph(View::Train).clone();
        let held_out = context.held_out().clone();
        let device = context.engines().open_device()?;
        let trainer = match start {
            StartingPoint::Scratch => LinkTrainer::new(graph, held_out, self.clone(), device)?,
            StartingPoint::Checkpoint { path, .. } => {
                LinkTrainer::resume(path, graph, held_out, device)?
            }
            StartingPoint::WarmStart { previous, id_mapping } => {
                let model = load_link_model(previous)?;
                LinkTrainer::warm_start(&model, id_mapping, graph, held_out, self.clone(), device)?
            }
        };
        Ok(Box::new(LinkTraining { trainer, calibrated: None }))
    }

    fn estimate_memory(&self, size: ProblemSize, _: &Resources) -> MemoryEstimate {
        let ProblemSize { entity_count, directed_relation_count, triple_count, .. } = size;
        let working_bytes = self.working_bytes(entity_count, directed_relation_count, triple_count);
        MemoryEstimate {
            weight_bytes: self.model_bytes(entity_count, directed_relation_count),
            training_bytes: working_bytes,
            validation_bytes: working_bytes,
        }
    }

    fn validate_settings(&self) -> Result<()> {
        Ok(self.validate()?)
    }

    fn set_seed(&mut self, seed: u64) {
        self.seed = seed;
    }

    fn get_training_profile(&self) -> TrainingProfile {
        TrainingProfile {
            is_default: true,
            time_weight: 12.0,
            finalization: Finalization::Cancellable,
            reserves_comparison_time: true,
            supports_warm_start: true,
            // It may have been lowered to fit the memory of another machine.
            uninherited_settings: &["most_rank"],
            ..TrainingProfile::default()
        }
    }

    fn get_size_setting(&mut self) -> Option<SizeSetting<'_>> {
        let default = Self::default().most_rank;
        Some(SizeSetting { name: "most_rank", value: &mut self.most_rank, default })
    }
}

/// The link engine's trainer, and its model once that is calibrated.
struct LinkTraining {
    trainer: LinkTrainer,
    calibrated: Option<LinkModel>,
}

impl Trainer for LinkTraining {
    fn run_step(&mut self, progress: f64) -> Result<()> {
        Ok(self.trainer.step(progress)?)
    }

    fn get_loss(&self) -> Result<f32> {
        Ok(self.trainer.loss()?.unwrap_or(f32::NAN))
    }

    fn get_step_count(&self) -> u64 {
        self.trainer.updates()
    }

    fn get_default_step_count(&self) -> u64 {
        self.trainer.default_step_count()
    }

    fn get_max_step_count(&self) -> u64 {
        self.trainer.max_step_count()
    }

    fn get_settings(&self) -> &dyn Settings {
        self.trainer.config()
    }

    fn save_checkpoint(&self, path: &Path) -> Result<()> {
        Ok(self.trainer.save(path)?)
    }

    fn into_weights(self: Box<Self>, _: &[Case], end: Option<Instant>) -> Result<Weights> {
        let Self { trainer, calibrated } = *self;
        Ok(Weights::new(LINK_WEIGHTS, calibrated.map_or_else(|| trainer.finish(end), Ok)?))
    }

    fn into_uncalibrated_weights(self: Box<Self>) -> Result<Weights> {
        Ok(Weights::new(LINK_WEIGHTS, self.trainer.into_uncalibrated()?))
    }

    fn run_calibration(&mut self, deadline: Deadline) -> Result<bool> {
        self.calibrated =
            self.trainer.finish_unless_cancelled(deadline.end, deadline.cancel_flag)?;
        Ok(self.calibrated.is_some())
    }

    /// The calibrator gains more from a second than the embedding does, until it saturates.
    fn estimate_finalization_time(&self, graph: &Graph, time_budget: Duration) -> Duration {
        let saturation_time =
            Duration::from_secs(120) + Duration::from_micros(30) * graph.triple_count() as u32;
        (time_budget / 2).min(saturation_time)
    }
}
