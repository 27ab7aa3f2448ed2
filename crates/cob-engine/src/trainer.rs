//! The trait through which the training pipeline drives an engine, and what it provides in return.

use std::path::Path;
use std::time::{Duration, Instant};

use cob_kg::{Case, Dataset, Engine, Graph, IdMapping};
use cob_link::HeldOut;

use crate::deadline::Deadline;
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::set::{EngineSet, TrainedEngine};
use crate::settings::Settings;
use crate::weights::Weights;

/// An engine in training. The pipeline owns the loop, the clock and the model directory.
pub trait Trainer {
    /// Makes one update. `progress` is the completed fraction of the schedule, from 0 to 1.
    ///
    /// # Errors
    /// Fails if the device fails.
    fn run_step(&mut self, progress: f64) -> Result<()>;

    /// Returns the loss of the last update, which may wait for the device.
    ///
    /// # Errors
    /// Fails if the device fails.
    fn get_loss(&self) -> Result<f32>;

    /// Returns the number of updates so far, including those before a checkpoint.
    fn get_step_count(&self) -> u64;

    /// Returns the number of updates to make when the user gives no length.
    fn get_default_step_count(&self) -> u64;

    /// Returns the number of updates at which a timed training ends early.
    fn get_max_step_count(&self) -> u64 {
        self.get_default_step_count()
    }

    /// Returns the settings in use, which the manifest records.
    fn get_settings(&self) -> &dyn Settings;

    /// Writes a checkpoint to `path`. The adapter must also be able to load it as weights.
    ///
    /// # Errors
    /// Fails if `path` cannot be written.
    fn save_checkpoint(&self, path: &Path) -> Result<()>;

    /// Returns the final weights. `calibration_cases` are for fitting a few constants by `end`.
    ///
    /// # Errors
    /// Fails if the device fails.
    fn into_weights(
        self: Box<Self>,
        calibration_cases: &[Case],
        end: Option<Instant>,
    ) -> Result<Weights>;

    /// Returns the weights of a cancelled training immediately.
    ///
    /// # Errors
    /// Fails if the device fails.
    fn into_uncalibrated_weights(self: Box<Self>) -> Result<Weights> {
        self.into_weights(&[], None)
    }

    /// Runs the slow, cancellable part of finalization. Returns false if it was cancelled.
    ///
    /// # Errors
    /// Fails if the device fails.
    fn run_calibration(&mut self, _deadline: Deadline) -> Result<bool> {
        Ok(true)
    }

    /// Calls `visit` with the unfinished engine, if it can already score. The pipeline times it to
    /// reserve time for validation.
    fn visit_engine(&self, _graph: &Graph, _visit: &mut dyn FnMut(&dyn Engine)) {}

    /// Returns how much of `time_budget` to reserve for finalization, and for validation if
    /// [`visit_engine`](Self::visit_engine) does nothing.
    fn estimate_finalization_time(&self, _graph: &Graph, _time_budget: Duration) -> Duration {
        Duration::ZERO
    }

    /// Returns the weights of other engines that are stored with this one, so that retraining those
    /// engines does not change it.
    fn list_embedded_weights(&self) -> Vec<Weights> {
        Vec::new()
    }
}

/// The initial state of a trainer.
#[derive(Clone, Copy, Debug)]
pub enum StartingPoint<'a> {
    /// Newly initialised weights.
    Scratch,
    /// An interrupted training.
    Checkpoint {
        /// What [`Trainer::save_checkpoint`] wrote.
        path: &'a Path,
        /// The unfinished engine, which has the embedded weights.
        engine: &'a TrainedEngine,
    },
    /// A model of an earlier version of the graph. Only an engine that
    /// [supports it](crate::TrainingProfile::supports_warm_start) gets this.
    WarmStart {
        /// That model.
        previous: &'a EngineSet,
        /// The mapping from its ids to the new graph's.
        id_mapping: &'a IdMapping,
    },
}

/// The services that the pipeline provides while an engine creates its trainer.
pub trait TrainingContext {
    /// Returns the graph and the engines trained so far. Train on [`View::Train`](crate::View::Train).
    fn engines(&self) -> &EngineSet;

    /// Returns the validation edges that an engine may be fitted to.
    fn held_out(&self) -> &HeldOut;

    /// Returns the deadline of this engine's share of the remaining time.
    fn get_deadline(&self) -> Deadline<'_>;

    /// Returns the data set without `holdout_fraction` of its training triples, and without the
    /// facts that the rules derive from those.
    ///
    /// # Errors
    /// Fails if evaluating the rules reaches a limit.
    fn create_holdout_dataset(&self, holdout_fraction: f64) -> Result<Dataset>;

    /// Trains `kinds` on [that data set](Self::create_holdout_dataset), with the settings of the
    /// model's own engines and in `time_fraction` of this engine's time.
    ///
    /// # Errors
    /// Fails if that training fails, is cancelled or times out.
    fn train_auxiliary_engines(
        &mut self,
        kinds: &[EngineKind],
        holdout_fraction: f64,
        time_fraction: f64,
    ) -> Result<EngineSet, StartError>;
}

/// Why an engine's training ended early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// The cancel flag was set, or the progress callback returned `Break`.
    Cancelled,
    /// The engine's time ran out before it counted as trained.
    TimedOut,
}

/// Why no trainer was created. `?` converts any [`Error`] to it.
#[derive(Debug)]
pub enum StartError {
    /// The start-up was cancelled or timed out.
    Halted(Halt),
    /// The start-up failed.
    Failed(Error),
}

impl<E: Into<Error>> From<E> for StartError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}
