//! The training of one engine, within its share of the time and with checkpoints.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use cob_engine::{
    Deadline, EngineKind, Finalization, Halt, Length, Result, StartError, StartingPoint,
    TrainedEngine, Trainer, View,
};

use crate::checkpoint::create_summary;
use crate::compare::list_comparable_engines;
use crate::context::StageContext;
use crate::job::Progress;
use crate::run::Run;
use crate::schedule::Schedule;
use crate::start::ResumePoint;
use crate::validation::Validation;

const REPORT_INTERVAL: Duration = Duration::from_millis(100);
/// Checkpoints come this often, or so rarely that they take a hundredth of the time.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(10);
/// The maximum fraction of an engine's time for its validation, and again for that of other engines.
const VALIDATION_TIME_FRACTION: f64 = 0.08;
const MAX_OTHER_VALIDATION_TIME: Duration = Duration::from_secs(60);
/// The fraction of the time left after its updates that an engine may take for finalization.
const FINALIZATION_TIME_FRACTION: f64 = 0.7;

impl Run<'_> {
    /// Trains the first of the remaining stages, which is `kind`.
    pub fn run_stage(
        &mut self,
        kind: EngineKind,
        validation: &Validation,
    ) -> Result<ControlFlow<Halt>> {
        let resume_point = self.plan.resume_point.take();
        if resume_point.is_none() && self.deadline.is_timed_out() || self.lacks_dependency(kind) {
            return Ok(ControlFlow::Break(Halt::TimedOut));
        }
        let mut trainer = match self.create_trainer(kind, validation, resume_point.as_ref()) {
            Ok(trainer) => trainer,
            Err(StartError::Failed(error)) => return Err(error),
            Err(StartError::Halted(halt)) => {
                if halt == Halt::Cancelled && resume_point.is_none() {
                    self.save_checkpoint(kind, None, 0.0)?;
                }
                return Ok(ControlFlow::Break(halt));
            }
        };
        let resumed_at = resume_point.as_ref().map_or(0.0, |point| point.progress);
        self.curve = resume_point.map(|point| point.engine.summary.curve).unwrap_or_default();
        self.engines.trained.retain(|kind, _| !kind.is_derived());

        let deadline = self.get_stage_deadline(resumed_at);
        let profile = kind.adapter().get_profile(&create_summary(&*trainer, Default::default()));
        let mut round_count = validation.get_max_rounds([profile], self.config.length);
        let time = deadline.get_remaining().map(|budget| {
            let graph = self.engines.get_graph(View::Train);
            let mut reserve = trainer.estimate_finalization_time(graph, budget)
                + self.estimate_comparison_time(kind, budget);
            trainer.visit_engine(graph, &mut |engine| {
                let scoring = deadline.take_fraction(VALIDATION_TIME_FRACTION);
                let scoring_time;
                (round_count, scoring_time) =
                    validation.estimate_rounds(engine, round_count, scoring);
                reserve += scoring_time.mul_f64(1.25);
            });
            deadline.get_remaining().unwrap_or_default().saturating_sub(reserve)
        });
        let updates = match self.config.length {
            Length::Auto => trainer.get_default_step_count(),
            Length::Updates(updates) => updates,
            // A checkpoint that is ahead of the maximum's schedule was trained without that maximum.
            Length::Time(_) => Some(trainer.get_max_step_count())
                .filter(|&max_count| {
                    trainer.get_step_count() as f64 / max_count as f64 <= resumed_at
                })
                .unwrap_or(u64::MAX),
        };
        let schedule = Schedule { updates, time, start: Instant::now(), resumed_at };
        let mut flow = self.run_updates(kind, &mut *trainer, &schedule, deadline)?;
        if flow == ControlFlow::Break(Halt::TimedOut) {
            return Ok(flow);
        }

        let deadline = deadline.take_fraction(FINALIZATION_TIME_FRACTION);
        if flow.is_continue() && !trainer.run_calibration(deadline)? {
            self.save_checkpoint(kind, Some(&*trainer), 1.0)?;
            flow = ControlFlow::Break(Halt::Cancelled);
        }
        let mut summary = create_summary(&*trainer, std::mem::take(&mut self.curve));
        summary.finished = flow.is_continue();
        let mut weights = trainer.list_embedded_weights();
        weights.push(match summary.finished {
            true => trainer
                .into_weights(&validation.collect_calibration_cases(round_count), deadline.end)?,
            false => trainer.into_uncalibrated_weights()?,
        });
        self.engines.trained.insert(kind, TrainedEngine::new(summary, weights));
        Ok(flow)
    }

    /// Returns true if an engine that `kind` requires has timed out, and the model has no older one.
    fn lacks_dependency(&self, kind: EngineKind) -> bool {
        let available = list_comparable_engines(&self.engines);
        let is_missing = |other| self.skipped.contains(other) && !available.contains(other);
        self.config.list_required_engines(kind).iter().any(is_missing)
    }

    /// Creates the trainer from `resume_point`, from the previous model or from scratch.
    fn create_trainer(
        &mut self,
        kind: EngineKind,
        validation: &Validation,
        resume_point: Option<&ResumePoint>,
    ) -> Result<Box<dyn Trainer>, StartError> {
        // These are moved out of `self`, which the context borrows mutably.
        let config = self.config.clone();
        let resources = self.resources.remove(&kind);
        let mut previous = self.plan.previous.take();
        let start = match (resume_point, &previous) {
            (Some(ResumePoint { path, engine, .. }), _) => {
                StartingPoint::Checkpoint { path, engine }
            }
            (None, Some(previous)) => previous.choose_starting_point(kind, &config),
            (None, None) => StartingPoint::Scratch,
        };
        let (config, resources) =
            config.get_engine_config(kind).zip(resources).expect("each stage is planned once");
        let mut context = StageContext { run: self, kind, held_out: &validation.held_out };
        let trainer = config.create_trainer(&mut context, start, &resources);
        if let Some(previous) = &mut previous {
            previous.engines.trained.remove(&kind);
        }
        self.plan.previous = previous;
        trainer
    }

    /// Returns how much of `budget` the last stage leaves for validating the model's other engines.
    fn estimate_comparison_time(&self, kind: EngineKind, budget: Duration) -> Duration {
        let has_others = list_comparable_engines(&self.engines).iter().any(|&other| other != kind);
        let is_reserved = self.config.get_training_profile(kind).reserves_comparison_time;
        match self.plan.stages.len() == 1 && has_others && !is_reserved {
            true => budget.mul_f64(VALIDATION_TIME_FRACTION).min(MAX_OTHER_VALIDATION_TIME),
            false => Duration::ZERO,
        }
    }

    /// Makes updates until `schedule` ends, the training is cancelled or `deadline` passes.
    fn run_updates(
        &mut self,
        engine: EngineKind,
        trainer: &mut dyn Trainer,
        schedule: &Schedule,
        deadline: Deadline,
    ) -> Result<ControlFlow<Halt>> {
        let finalization = self.config.get_training_profile(engine).finalization;
        let mut last_report = None::<Instant>;
        let mut last_checkpoint = Instant::now();
        let mut interval = CHECKPOINT_INTERVAL.max(100 * self.save_time);
        // Without an early checkpoint, a resume would take the old engine for this one's result.
        let mut needs_checkpoint = self.engines.trained.contains_key(&engine);
        let mut progress = schedule.get_progress(trainer.get_step_count(), Duration::ZERO);
        while progress < 1.0 {
            if !schedule.is_sufficient(trainer.get_step_count()) && deadline.is_timed_out() {
                return Ok(ControlFlow::Break(Halt::TimedOut));
            }
            let step_start = Instant::now();
            trainer.run_step(progress)?;
            let updates = trainer.get_step_count();
            self.curve.record_update(updates, || trainer.get_loss())?;
            progress = schedule.get_progress(updates, step_start.elapsed());
            if progress < 1.0 && last_report.is_some_and(|last| last.elapsed() < REPORT_INTERVAL) {
                continue;
            }
            let loss = trainer.get_loss()?;
            let report = Progress {
                engine,
                is_auxiliary: false,
                updates,
                done: progress,
                loss,
                checkpointed: false,
            };
            let was_cancelled = deadline.is_cancelled();
            let is_cancelled = (self.on_progress)(&report).is_break() || was_cancelled;
            last_report = Some(Instant::now());

            let elapsed = schedule.start.elapsed();
            // A checkpoint shortly before the end is not worth its time.
            let gained = (progress - schedule.resumed_at).max(0.0);
            let is_ending = elapsed.mul_f64(1.0 - progress) < interval.mul_f64(0.25 * gained);
            // A kill during a slow finalization must not lose the updates.
            let will_calibrate =
                finalization != Finalization::Immediate && progress >= 1.0 && elapsed > interval;
            needs_checkpoint |=
                will_calibrate || last_checkpoint.elapsed() >= interval && !is_ending;
            // Until the engine counts as trained, a timeout must leave the directory unchanged.
            if is_cancelled || needs_checkpoint && schedule.is_sufficient(updates) {
                let start = Instant::now();
                self.save_checkpoint(engine, Some(trainer), progress)?;
                needs_checkpoint = false;
                last_checkpoint = Instant::now();
                interval = CHECKPOINT_INTERVAL.max(100 * start.elapsed());
                self.checkpoint_time += start.elapsed();
            }
            let will_block =
                will_calibrate && finalization == Finalization::Blocking && self.writer.is_some();
            if is_cancelled
                || will_block
                    && (self.on_progress)(&Progress { checkpointed: true, ..report }).is_break()
            {
                return Ok(ControlFlow::Break(Halt::Cancelled));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
