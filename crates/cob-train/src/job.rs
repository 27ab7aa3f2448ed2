//! The inputs, progress reports and result of a training.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use cob_datalog::Program;
use cob_engine::{DeviceChoice, Difference, EngineKind, EngineSet, TrainConfig};
use cob_kg::Dataset;

/// A progress report for the engine in training.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The engine in training.
    pub engine: EngineKind,
    /// Whether it is an auxiliary engine, which only serves the training of the language model.
    pub is_auxiliary: bool,
    /// The number of updates so far.
    pub updates: u64,
    /// The completed fraction of the engine's training, from 0 to 1.
    pub done: f64,
    /// The loss of a recent update.
    pub loss: f32,
    /// True in one extra report, after the language model's last update has been checkpointed. Its
    /// calibration follows and cannot be cancelled, but ending the process then loses no update.
    pub checkpointed: bool,
}

/// Receives progress reports. If it returns `Break`, the training saves a checkpoint and stops.
pub type ProgressCallback<'a> = Box<dyn FnMut(&Progress) -> ControlFlow<()> + 'a>;

/// The result of a training.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<M = EngineSet> {
    /// The model, including the engines that were kept from the output directory.
    pub model: M,
    /// The time that each newly trained engine took for its updates and its finalization.
    pub stage_times: BTreeMap<EngineKind, Duration>,
    /// The engines that made too few updates within the time limit. The model has none of these, or
    /// the ones that it had before.
    pub skipped: Vec<EngineKind>,
    /// How the model differs from the one that the directory held, if it held one.
    pub difference: Option<Difference>,
    /// False if the training was cancelled.
    pub finished: bool,
}

impl<M> Outcome<M> {
    /// Converts the model to another type.
    pub fn map_model<T>(self, convert: impl FnOnce(M) -> T) -> Outcome<T> {
        let Self { model, stage_times, skipped, difference, finished } = self;
        Outcome { model: convert(model), stage_times, skipped, difference, finished }
    }
}

/// The inputs of a training. The [crate's example](crate) runs one.
#[non_exhaustive]
pub struct TrainingJob<'a> {
    /// The graph. If it has no validation split, some of its triples are held out as one.
    pub dataset: Dataset,
    /// The engines, the length and the settings.
    pub config: TrainConfig,
    /// A program whose derived binary facts become known edges.
    pub rules: Option<Program>,
    /// The model directory for checkpoints and the result.
    pub output_directory: Option<PathBuf>,
    /// Whether to continue from the directory's checkpoint.
    pub resume: bool,
    /// Whether triples, display names and engines may be removed from the directory's model.
    pub replace: bool,
    /// The device.
    pub device: DeviceChoice,
    /// The maximum bytes of memory to plan for, if that is less than the machine has.
    pub memory_limit: Option<u64>,
    /// The instant from which a time limit counts.
    pub start_time: Instant,
    /// Called about ten times a second.
    pub on_progress: ProgressCallback<'a>,
    /// Once another thread sets this, the training saves a checkpoint and stops.
    pub cancel_flag: &'a AtomicBool,
}

impl TrainingJob<'_> {
    /// Creates a job that trains in memory, on the default device, starting now.
    pub fn new(dataset: Dataset, config: TrainConfig) -> Self {
        static NEVER_CANCELLED: AtomicBool = AtomicBool::new(false);
        Self {
            dataset,
            config,
            rules: None,
            output_directory: None,
            resume: false,
            replace: false,
            device: DeviceChoice::Auto,
            memory_limit: None,
            start_time: Instant::now(),
            on_progress: Box::new(|_| ControlFlow::Continue(())),
            cancel_flag: &NEVER_CANCELLED,
        }
    }
}

impl fmt::Debug for TrainingJob<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut job = f.debug_struct("TrainingJob");
        job.field("config", &self.config).field("output_directory", &self.output_directory);
        job.finish_non_exhaustive()
    }
}
