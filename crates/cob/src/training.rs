//! The builder of a training.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use cob_datalog::Program;
use cob_engine::{DeviceChoice, Result, TrainConfig};
use cob_kg::Dataset;
use cob_train::{Progress, TrainingJob};

use crate::model::Model;

/// The result of a [`Training`]: the [`Model`], the time of each engine, and what changed.
pub type Outcome = cob_train::Outcome<Model>;

/// A training with checkpoints, progress reports and a choice of device. [`Model::train`] is the
/// short form.
///
/// ```
/// use std::ops::ControlFlow;
///
/// use cob::{Dataset, EngineKind, Length, TrainConfig, Training};
///
/// # let directory = tempfile::tempdir()?;
/// let dataset = Dataset::from_triples([("ada", "knows", "bo"), ("bo", "knows", "cy")]);
/// let config = TrainConfig {
///     engines: vec![EngineKind::Box],
///     length: Length::Updates(5),
///     ..TrainConfig::default()
/// };
/// let create_training = || Training::new(dataset.clone(), config.clone()).into_folder(&directory);
///
/// // Stop at the first progress report, and then continue from the checkpoint.
/// assert!(!create_training().observe(|_| ControlFlow::Break(())).run()?.finished);
/// assert!(create_training().resume(true).run()?.finished);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Training<'a>(TrainingJob<'a>);

impl<'a> Training<'a> {
    /// Creates a training in memory. If `dataset` has no validation split, some of its triples are
    /// held out as one.
    pub fn new(dataset: Dataset, config: TrainConfig) -> Self {
        Self(TrainingJob::new(dataset, config))
    }

    /// Adds the binary facts that `rules` derive to the graph's known edges. The rules run after the
    /// validation edges are held out, so that no engine learns what follows from those.
    pub fn with_rules(mut self, rules: Program) -> Self {
        self.0.rules = Some(rules);
        self
    }

    /// Saves checkpoints and the result in `directory`.
    ///
    /// A model that is already there stays usable until the end. If its graph is the same, it keeps
    /// the engines that are not trained again. Otherwise the boxes and the link engine start from its
    /// weights where they can. A training that would remove triples or engines from it fails unless
    /// [`replace`](Self::replace) is set.
    pub fn into_folder(mut self, directory: impl AsRef<Path>) -> Self {
        self.0.output_directory = Some(directory.as_ref().into());
        self
    }

    /// Continues from the directory's checkpoint, with its engines and settings. A length other than
    /// [`Length::Auto`](crate::Length::Auto) replaces the checkpoint's. Without a checkpoint, the
    /// training starts from scratch, unless it has already finished.
    pub fn resume(mut self, resume: bool) -> Self {
        self.0.resume = resume;
        self
    }

    /// Allows the training to remove triples, display names and engines from the model in its
    /// directory. The `difference` of the [`Outcome`] reports them.
    pub fn replace(mut self, replace: bool) -> Self {
        self.0.replace = replace;
        self
    }

    /// Chooses the device.
    pub fn with_device(mut self, device: DeviceChoice) -> Self {
        self.0.device = device;
        self
    }

    /// Plans for at most `bytes` of memory, even if the machine or its container allows more. To fit,
    /// the training lowers the sizes that have their defaults, or fails before it starts.
    pub fn with_memory_limit(mut self, bytes: u64) -> Self {
        self.0.memory_limit = Some(bytes);
        self
    }

    /// Counts a [`Length::Time`](crate::Length::Time) from `start_time`, so that it can include
    /// reading the graph.
    pub fn with_start_time(mut self, start_time: Instant) -> Self {
        self.0.start_time = start_time;
        self
    }

    /// Calls `on_progress` about ten times a second. If it returns `Break`, the training saves a
    /// checkpoint and stops.
    pub fn observe(mut self, on_progress: impl FnMut(&Progress) -> ControlFlow<()> + 'a) -> Self {
        self.0.on_progress = Box::new(on_progress);
        self
    }

    /// Saves a checkpoint and stops once another thread sets `cancel_flag`. Unlike a progress
    /// callback, the flag is also polled while validation queries are sampled, the language model
    /// starts up, the link engine calibrates and engines are compared.
    pub fn with_cancel_flag(mut self, cancel_flag: &'a AtomicBool) -> Self {
        self.0.cancel_flag = cancel_flag;
        self
    }

    /// Runs the training.
    ///
    /// # Errors
    /// Fails before the first update on an invalid setting, device or directory, on too little
    /// memory, and with [`DataLoss`](crate::Error::DataLoss) as [`into_folder`](Self::into_folder)
    /// describes. Returns [`TrainingTimeout`](crate::Error::TrainingTimeout) if no engine could be
    /// trained within the time limit.
    pub fn run(self) -> Result<Outcome> {
        Ok(self.0.run()?.map_model(Model))
    }
}
