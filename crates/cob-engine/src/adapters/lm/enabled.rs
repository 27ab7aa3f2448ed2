//! The language model's adapter in a build with the feature `lm`.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cob_kg::{Case, Engine, Graph, Query, Split};
use cob_link::{LinkEngine, LinkModel};
pub use cob_lm::LmConfig;
use cob_lm::{BaseModel, HoldoutTask, LmEngine, LmModel, LmTrainer};

use super::profile::{DEPENDENCIES, LM_WEIGHTS, get_profile, uses_holdout_prior};
use crate::adapter::{Adapter, EngineProfile};
use crate::adapters::boxes::{BOX_WEIGHTS, load_box_weights, load_boxes};
use crate::adapters::link::{LinkAdapter, load_link_engine, load_link_model};
use crate::device::DeviceChoice;
use crate::engine_config::{
    EngineConfig, Finalization, MemoryEstimate, ProblemSize, Resources, TrainingProfile,
};
use crate::error::{Error, Result};
use crate::explain::boxes::explain_with_boxes;
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::{EngineSet, TrainedEngine, View};
use crate::settings::Settings;
use crate::summary::Summary;
use crate::trainer::{Halt, StartError, StartingPoint, Trainer, TrainingContext};
use crate::weights::{SaveWeights, Weights, WeightsFormat};

/// The file in a checkpoint that holds the link model trained without the holdout split.
const HOLDOUT_PRIOR_FILE: &str = "understudy.safetensors";
/// The fraction of the language model's time in which its auxiliary engines are trained.
const AUXILIARY_TIME_FRACTION: f64 = 0.3;
/// The maximum number of names encoded per second of the time budget, a seventh of one core's rate.
const MAX_NAMES_PER_SECOND: f64 = 40.0;
/// Training holds the gradient, Adam's two moments and activations, each about the weights' size.
const TRAINING_WEIGHT_COPIES: u64 = 4;
/// A checkpoint holds the weights and Adam's two moments.
const CHECKPOINT_WEIGHT_COPIES: u64 = 3;

/// Returns the language model.
///
/// # Errors
/// Fails if `engines` lacks it, or its weights do not load.
pub fn load_language_model(engines: &EngineSet) -> Result<Arc<LmModel>> {
    engines.get_weights(EngineKind::Lm, LM_WEIGHTS)?.get_or_load(|path| read_model(engines, path))
}

fn read_model(engines: &EngineSet, path: &Path) -> Result<LmModel> {
    Ok(LmModel::load(
        path,
        load_boxes(engines, EngineKind::Lm)?,
        engines.device_choice().to_lm_device(),
    )?)
}

/// Returns the language model on `view`, with the link engine as its prior if it needs one.
fn load_lm_engine(engines: &EngineSet, view: View) -> Result<LmEngine<'_>> {
    let weights = engines.get_weights(EngineKind::Lm, LM_WEIGHTS)?;
    let model = weights.borrow_or_load(|path| read_model(engines, path))?;
    let engine = model.engine(engines.get_graph(view));
    Ok(if model.needs_prior() {
        engine.with_prior(load_link_engine(engines, view)?)
    } else {
        engine
    })
}

impl SaveWeights for LmModel {
    fn save_weights(&self, path: &Path) -> Result<()> {
        Ok(self.save(path)?)
    }
}

/// The adapter of the language model.
#[derive(Debug)]
pub struct LmAdapter;

impl Adapter for LmAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, view: View) -> Result<Arc<dyn Engine + 'a>> {
        Ok(Arc::new(load_lm_engine(engines, view)?))
    }

    fn weights_format(&self) -> Option<WeightsFormat> {
        Some(LM_WEIGHTS)
    }

    fn list_dependencies(&self) -> &'static [EngineKind] {
        DEPENDENCIES
    }

    fn get_profile(&self, summary: &Summary) -> EngineProfile {
        get_profile(summary)
    }

    fn preload_weights(&self, engines: &EngineSet) -> Result<()> {
        load_boxes(engines, EngineKind::Lm).map(drop)
    }

    fn explain_reply(&self, engines: &EngineSet, query: &Query, reply: &mut Reply) -> Result<()> {
        let boxes = load_boxes(engines, EngineKind::Lm)?;
        explain_with_boxes(&boxes, query, engines.dataset().vocabulary(), reply)?;
        if uses_holdout_prior(&engines.get_trained(EngineKind::Lm)?.summary) {
            LinkAdapter.explain_reply(engines, query, reply)?;
        }
        reply.prompt = Some(load_lm_engine(engines, View::Observed)?.render_prompt(query)?);
        Ok(())
    }
}

struct LmResources {
    /// `None` if the training resumes from a checkpoint.
    base: Option<BaseModel>,
    weight_bytes: u64,
    is_on_cpu: bool,
}

fn downcast_resources(resources: &Resources) -> &LmResources {
    resources.downcast_ref().expect("the resources come from `acquire_resources`")
}

impl EngineConfig for LmConfig {
    fn create_trainer(
        &self,
        context: &mut dyn TrainingContext,
        start: StartingPoint,
        resources: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError> {
        check_not_cancelled(context)?;
        let mut training = match (start, &downcast_resources(resources).base) {
            (StartingPoint::Checkpoint { path, engine }, _) => {
                resume_training(context, path, engine)?
            }
            (_, Some(base)) => start_training(context, self.clone(), base)?,
            (_, None) => unreachable!("the base model is fetched unless there is a checkpoint"),
        };
        if training.trainer.model().needs_prior() {
            let prior = load_link_engine(context.engines(), View::Train)?;
            training.trainer = training.trainer.with_prior(prior);
        }
        Ok(Box::new(training))
    }

    fn estimate_memory(&self, size: ProblemSize, resources: &Resources) -> MemoryEstimate {
        let LmResources { weight_bytes, is_on_cpu, .. } = *downcast_resources(resources);
        let host_copies = if is_on_cpu { TRAINING_WEIGHT_COPIES } else { 0 };
        let auxiliary_bytes = match self.uses_holdout() {
            true => {
                size.dependency_bytes + Graph::estimate_bytes(size.entity_count, size.triple_count)
            }
            false => 0,
        };
        let training_bytes = host_copies * weight_bytes + auxiliary_bytes;
        MemoryEstimate { weight_bytes, training_bytes, validation_bytes: 0 }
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
            time_weight: 15.0,
            finalization: Finalization::Blocking,
            embedded_engines: &[EngineKind::Box],
            ..TrainingProfile::default()
        }
    }

    fn requires_engine(&self, dependency: EngineKind) -> bool {
        dependency == EngineKind::Box || self.uses_holdout()
    }

    fn acquire_resources(
        &self,
        device: DeviceChoice,
        checkpoint_bytes: Option<u64>,
    ) -> Result<Resources> {
        device.to_lm_device().check_available()?;
        let base = checkpoint_bytes.is_none().then(|| BaseModel::fetch(&self.base)).transpose()?;
        let resumed_bytes = checkpoint_bytes.unwrap_or_default() / CHECKPOINT_WEIGHT_COPIES;
        let weight_bytes = base.as_ref().map_or(resumed_bytes, BaseModel::weight_bytes);
        Ok(Box::new(LmResources { base, weight_bytes, is_on_cpu: device.to_lm_device().is_cpu() }))
    }
}

fn check_not_cancelled(context: &dyn TrainingContext) -> Result<(), StartError> {
    match context.get_deadline().is_cancelled() {
        true => Err(StartError::Halted(Halt::Cancelled)),
        false => Ok(()),
    }
}

fn start_training(
    context: &mut dyn TrainingContext,
    mut config: LmConfig,
    base: &BaseModel,
) -> Result<LmTraining, StartError> {
    // Only a checkpoint from before holdout training existed gets here without a link engine.
    if config.uses_holdout() && !context.engines().trained.contains_key(&EngineKind::Link) {
        config = LmConfig { held_back: 0.0, names: 0, ..config };
    }
    let train_auxiliary =
        || context.train_auxiliary_engines(DEPENDENCIES, config.held_back, AUXILIARY_TIME_FRACTION);
    let auxiliary = config.uses_holdout().then(train_auxiliary).transpose()?;
    // Encoding the names cannot be cancelled.
    check_not_cancelled(context)?;

    let engines = context.engines();
    let keeps_name_count =
        config.names != LmConfig::default().names || engines.open_device()?.is_cuda();
    if let Some(time) = context.get_deadline().get_remaining().filter(|_| !keeps_name_count) {
        config.names = config.names.min((time.as_secs_f64() * MAX_NAMES_PER_SECOND) as usize);
    }
    let graph = engines.get_graph(View::Train).clone();
    let device = engines.device_choice().to_lm_device();
    let box_source = auxiliary.as_ref().unwrap_or(engines);
    let box_weights = box_source.get_weights(EngineKind::Box, BOX_WEIGHTS)?.clone();
    let boxes = load_box_weights(box_source, &box_weights)?;
    let trainer = match &auxiliary {
        Some(auxiliary) => {
            let holdout = HoldoutTask {
                graph: auxiliary.get_graph(View::Train).clone(),
                holdout_prior: load_link_engine(auxiliary, View::Train)?,
            };
            LmTrainer::new_with_holdout(graph, holdout, boxes, base, config, device)?
        }
        None => LmTrainer::new(graph, boxes, base, config, device)?,
    };
    let holdout_prior = auxiliary.as_ref().map(load_link_model).transpose()?;
    Ok(LmTraining { trainer, loss: f32::NAN, box_weights, holdout_prior })
}

fn resume_training(
    context: &dyn TrainingContext,
    path: &Path,
    engine: &TrainedEngine,
) -> Result<LmTraining, StartError> {
    let engines = context.engines();
    let box_weights = engine.find_weights(BOX_WEIGHTS).ok_or(Error::Untrained(EngineKind::Box))?;
    let boxes = load_box_weights(engines, box_weights)?;
    let graph = engines.get_graph(View::Train).clone();
    let mut trainer =
        LmTrainer::resume(path, graph, boxes, engines.device_choice().to_lm_device())?;
    let mut holdout_prior = None;
    if trainer.model().config().uses_holdout() {
        check_not_cancelled(context)?;
        let dataset = context.create_holdout_dataset(trainer.model().config().held_back)?;
        let graph = Arc::new(dataset.graph(Split::Train));
        let model = Arc::new(LinkModel::load(&path.join(HOLDOUT_PRIOR_FILE))?);
        let prior = Arc::new(LinkEngine::new(model.clone(), graph.clone())?);
        trainer = trainer.with_holdout(HoldoutTask { graph, holdout_prior: prior })?;
        holdout_prior = Some(model);
    }
    Ok(LmTraining { trainer, loss: f32::NAN, box_weights: box_weights.clone(), holdout_prior })
}

struct LmTraining {
    trainer: LmTrainer,
    loss: f32,
    box_weights: Weights,
    /// The link model that was trained without the holdout split.
    holdout_prior: Option<Arc<LinkModel>>,
}

impl Trainer for LmTraining {
    fn run_step(&mut self, progress: f64) -> Result<()> {
        self.loss = self.trainer.step(progress)?;
        Ok(())
    }

    fn get_loss(&self) -> Result<f32> {
        Ok(self.loss)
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
        self.trainer.model().config()
    }

    fn save_checkpoint(&self, path: &Path) -> Result<()> {
        self.trainer.save(path)?;
        Ok(self
            .holdout_prior
            .iter()
            .try_for_each(|prior| prior.save(&path.join(HOLDOUT_PRIOR_FILE)))?)
    }

    fn into_weights(
        self: Box<Self>,
        calibration_cases: &[Case],
        _: Option<Instant>,
    ) -> Result<Weights> {
        Ok(Weights::new(LM_WEIGHTS, self.trainer.finish(calibration_cases)?))
    }

    fn visit_engine(&self, graph: &Graph, visit: &mut dyn FnMut(&dyn Engine)) {
        visit(&self.trainer.model().engine(graph));
    }

    fn list_embedded_weights(&self) -> Vec<Weights> {
        vec![self.box_weights.clone()]
    }
}
