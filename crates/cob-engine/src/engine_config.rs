//! The trait that the settings of a trainable engine implement.

use std::any::Any;

use crate::device::DeviceChoice;
use crate::error::Result;
use crate::kind::EngineKind;
use crate::settings::Settings;
use crate::summary::Summary;
use crate::trainer::{StartError, StartingPoint, Trainer, TrainingContext};

/// Whatever [`EngineConfig::acquire_resources`] returned for the same engine.
pub type Resources = Box<dyn Any>;

/// The settings of a trainable engine, which plan its training and create its trainer.
///
/// The type is a serde struct with `#[serde(default, deny_unknown_fields)]`. Each of its fields is a
/// `--set` key.
pub trait EngineConfig: Settings {
    /// Creates the trainer.
    ///
    /// # Errors
    /// Fails if the starting point cannot be loaded, or if the start-up is cancelled or times out.
    fn create_trainer(
        &self,
        context: &mut dyn TrainingContext,
        start: StartingPoint,
        resources: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError>;

    /// Estimates the host memory that the engine needs.
    fn estimate_memory(&self, size: ProblemSize, resources: &Resources) -> MemoryEstimate;

    /// Checks the settings before any engine is trained.
    ///
    /// # Errors
    /// Fails on the first setting that is out of range.
    fn validate_settings(&self) -> Result<()> {
        Ok(())
    }

    /// Sets the seed, if the engine has one.
    fn set_seed(&mut self, _seed: u64) {}

    /// Applies `--preset paper`, if the COB-LM paper has this engine.
    fn apply_paper_preset(&mut self) {}

    /// Returns the properties of the engine's training.
    fn get_training_profile(&self) -> TrainingProfile {
        TrainingProfile::default()
    }

    /// Returns true if these settings need `dependency`, which is one of
    /// [`Adapter::list_dependencies`](crate::Adapter::list_dependencies).
    fn requires_engine(&self, _dependency: EngineKind) -> bool {
        true
    }

    /// Returns the setting that the pipeline may lower so that the training fits in memory.
    fn get_size_setting(&mut self) -> Option<SizeSetting<'_>> {
        None
    }

    /// Returns true if a warm start is possible from weights with the settings in `saved`.
    fn is_compatible_with(&self, _saved: &Summary) -> bool {
        true
    }

    /// Acquires external resources, such as a pretrained model, before any engine is trained.
    /// `checkpoint_bytes` is the size of the engine's checkpoint, if it resumes from one.
    ///
    /// # Errors
    /// Fails if a resource or `device` is unavailable.
    fn acquire_resources(
        &self,
        _device: DeviceChoice,
        _checkpoint_bytes: Option<u64>,
    ) -> Result<Resources> {
        Ok(Box::new(()))
    }
}

/// The properties of an engine's training.
#[derive(Clone, Copy, Debug)]
pub struct TrainingProfile {
    /// Whether the engine is trained when the user names none. The default is false.
    pub is_default: bool,
    /// Engines divide a time limit in proportion to this. The default is 3, as for the boxes.
    pub time_weight: f64,
    /// What happens after the last update.
    pub finalization: Finalization,
    /// Whether [`Trainer::estimate_finalization_time`] includes validating the other engines.
    pub reserves_comparison_time: bool,
    /// Whether the engine can start from [`StartingPoint::WarmStart`].
    pub supports_warm_start: bool,
    /// The settings, besides the seed, that a warm start does not take from the saved model.
    pub uninherited_settings: &'static [&'static str],
    /// The dependencies whose weights it embeds. If they are not trained again, the settings given
    /// for them must match the saved ones.
    pub embedded_engines: &'static [EngineKind],
}

impl Default for TrainingProfile {
    fn default() -> Self {
        Self {
            is_default: false,
            time_weight: 3.0,
            finalization: Finalization::Immediate,
            reserves_comparison_time: false,
            supports_warm_start: false,
            uninherited_settings: &[],
            embedded_engines: &[],
        }
    }
}

/// The work between an engine's last update and its final weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finalization {
    /// It takes no noticeable time.
    Immediate,
    /// It is slow and polls the cancel flag. A checkpoint precedes it.
    Cancellable,
    /// It is slow and cannot be cancelled. A checkpoint and an extra progress report precede it.
    Blocking,
}

/// A setting that trades accuracy for memory.
#[derive(Debug)]
pub struct SizeSetting<'a> {
    /// Its `--set` key, without the engine's name.
    pub name: &'static str,
    /// Its current value, which is lowered only if it equals `default`.
    pub value: &'a mut usize,
    /// Its default value.
    pub default: usize,
}

/// The sizes that an engine's memory depends on.
#[derive(Clone, Copy, Debug)]
pub struct ProblemSize {
    /// The number of entities.
    pub entity_count: usize,
    /// Twice the number of relations.
    pub directed_relation_count: usize,
    /// The number of triples in all splits.
    pub triple_count: usize,
    /// The estimated bytes of the weights of the engines that this one requires.
    pub dependency_bytes: u64,
}

/// The bytes of host memory that an engine needs, apart from the graph.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryEstimate {
    /// The weights, which stay in memory until the training ends.
    pub weight_bytes: u64,
    /// The additional peak while the engine is trained.
    pub training_bytes: u64,
    /// The additional peak while it is validated, which all engines need at the same time.
    pub validation_bytes: u64,
}
