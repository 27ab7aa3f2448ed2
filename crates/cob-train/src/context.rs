//! The services that the pipeline provides while an engine creates its trainer.

use std::time::Duration;

use cob_datalog::Limits;
use cob_engine::{
    Deadline, EngineKind, EngineSet, Error, Halt, Length, Result, StartError, TrainConfig,
    TrainingContext, get_datalog_limits,
};
use cob_kg::Dataset;
use cob_link::HeldOut;

use crate::job::{Progress, TrainingJob};
use crate::run::{RuleInputs, Run};

/// The context of the stage that trains `kind`.
pub(crate) struct StageContext<'a, 'run> {
    pub run: &'a mut Run<'run>,
    pub kind: EngineKind,
    pub held_out: &'a HeldOut,
}

impl TrainingContext for StageContext<'_, '_> {
    fn engines(&self) -> &EngineSet {
        &self.run.engines
    }

    fn held_out(&self) -> &HeldOut {
        self.held_out
    }

    fn get_deadline(&self) -> Deadline<'_> {
        self.run.get_stage_deadline(0.0)
    }

    fn create_holdout_dataset(&self, holdout_fraction: f64) -> Result<Dataset> {
        let full = self.run.engines.dataset();
        let limits = Limits { time: self.run.deadline.get_remaining(), ..get_datalog_limits() };
        let mut dataset = match &self.run.rules {
            Some(RuleInputs { program, base_dataset }) => full.subsample_train_with_rules(
                holdout_fraction,
                base_dataset,
                |vocabulary, triples| program.derive_triples(vocabulary, triples, &limits),
            )?,
            None => full.subsample_train(holdout_fraction),
        };
        dataset.hold_back_validation();
        Ok(dataset)
    }

    fn train_auxiliary_engines(
        &mut self,
        kinds: &[EngineKind],
        holdout_fraction: f64,
        time_fraction: f64,
    ) -> Result<EngineSet, StartError> {
        // If no engine has been trained yet, a timeout must leave the directory unchanged.
        if !self.run.stage_times.is_empty() || self.run.deadline.end.is_none() {
            self.run.save_checkpoint(self.kind, None, 0.0)?;
        }
        let dataset = self.create_holdout_dataset(holdout_fraction)?;
        let time_limit = self.get_deadline().get_remaining().map(|remaining| {
            Length::Time(remaining.mul_f64(time_fraction).max(Duration::from_millis(1)))
        });
        let run = &mut *self.run;
        let length = time_limit.unwrap_or(run.config.length);
        let mut config = TrainConfig { engines: kinds.into(), length, ..TrainConfig::default() };
        for &kind in kinds {
            let saved = &run.engines.get_trained(kind)?.summary.settings;
            // Settings that cannot be parsed keep their defaults.
            _ = config.get_engine_config_mut(kind).map(|config| config.set_from_json(saved));
        }
        let job = TrainingJob {
            device: run.engines.device_choice(),
            memory_limit: run.memory_limit,
            cancel_flag: run.deadline.cancel_flag,
            on_progress: Box::new(|progress| {
                (run.on_progress)(&Progress { is_auxiliary: true, ..*progress })
            }),
            ..TrainingJob::new(dataset, config)
        };
        match job.run() {
            Ok(outcome) if !outcome.finished => Err(StartError::Halted(Halt::Cancelled)),
            Ok(outcome) if outcome.skipped.is_empty() => Ok(outcome.model),
            Ok(_) | Err(Error::ReadingTimeout { .. } | Error::TrainingTimeout { .. }) => {
                Err(StartError::Halted(Halt::TimedOut))
            }
            Err(error) => Err(error.into()),
        }
    }
}
