//! The phases of a training: sampling validation queries, each engine, their comparison and saving.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use cob_engine::storage::ModelWriter;
use cob_engine::{EngineKind, Error, Halt, Result};

use crate::compare::compare_engines;
use crate::job::{Outcome, TrainingJob};
use crate::plan::plan_training;
use crate::run::Run;
use crate::schedule::MIN_UPDATE_COUNT;
use crate::validation::Validation;

/// The maximum fraction of the time limit for sampling validation queries.
const SAMPLING_TIME_FRACTION: f64 = 0.08;

impl TrainingJob<'_> {
    /// Trains the engines, compares them, and saves the model if there is an output directory.
    ///
    /// # Errors
    /// Fails before the first update on an invalid setting, device or directory, on too little
    /// memory, and with [`Error::DataLoss`] if the saved model would lose data. Returns
    /// [`Error::TrainingTimeout`] if no engine could be trained within the time limit.
    pub fn run(self) -> Result<Outcome> {
        let mut run = plan_training(self)?;
        let finished = !run.has_work || run.train_and_compare()?;
        // Weights that were never loaded would keep their files in the directory.
        run.plan.previous = None;
        if finished && let Some(writer) = run.writer {
            run.engines.commit_to(writer)?;
        }
        let Run { engines, stage_times, skipped, difference, .. } = run;
        Ok(Outcome { model: engines, stage_times, skipped, difference, finished })
    }
}

impl Run<'_> {
    /// Runs every stage and compares the engines. Returns false if it was cancelled.
    fn train_and_compare(&mut self) -> Result<bool> {
        if let (Some(&kind), None) = (self.plan.stages.first(), &self.plan.resume_point)
            && self.deadline.is_timed_out()
        {
            return Err(self.create_timeout_error(kind));
        }
        let sampling_deadline = self.deadline.take_fraction(SAMPLING_TIME_FRACTION);
        let validation = Validation::sample_queries(&self.engines, sampling_deadline);
        while let Some(&kind) = self.plan.stages.first() {
            let start = Instant::now();
            self.checkpoint_time = Duration::ZERO;
            let flow = self.run_stage(kind, &validation)?;
            if flow == ControlFlow::Break(Halt::TimedOut) {
                self.skip_engine(kind)?;
            } else {
                self.stage_times.insert(kind, start.elapsed() - self.checkpoint_time);
            }
            if flow == ControlFlow::Break(Halt::Cancelled) {
                return Ok(false);
            }
            self.plan.stages.remove(0);
        }
        let profiles = self.engines.trained.keys().map(|&kind| self.engines.get_profile(kind));
        let max_rounds = validation.get_max_rounds(profiles, self.config.length);
        compare_engines(&mut self.engines, &validation, max_rounds, self.deadline)?;
        if self.deadline.is_cancelled() {
            self.plan.previous = None;
            self.save_comparison_checkpoint()?;
            return Ok(false);
        }
        Ok(true)
    }

    /// Continues without `kind`, which has timed out. That is an error if it was the last chance to
    /// train an engine, or if the model that is being replaced has one of that kind.
    fn skip_engine(&mut self, kind: EngineKind) -> Result<()> {
        let manifest = self.writer.as_ref().and_then(ModelWriter::manifest);
        let would_be_lost = self.plan.replaces_graph
            && manifest.is_some_and(|old| old.model.engines.contains_key(&kind));
        if would_be_lost || self.stage_times.is_empty() && self.plan.stages.len() == 1 {
            return Err(self.create_timeout_error(kind));
        }
        tracing::warn!(
            "the {kind} engine could not make {MIN_UPDATE_COUNT} updates in its share of the time \
             limit, so it is not trained; raise --time"
        );
        self.skipped.push(kind);
        Ok(())
    }

    fn create_timeout_error(&self, engine: EngineKind) -> Error {
        let limit = self.config.length.time_limit().unwrap_or_default();
        Error::TrainingTimeout { engine, limit, reading_time: self.reading_time }
    }
}
