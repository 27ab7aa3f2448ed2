//! Saving an unfinished training beside the model that answers queries meanwhile.

use cob_engine::storage::{Checkpoint, Manifest, Snapshot};
use cob_engine::{Curve, EngineKind, Result, Summary, TrainedEngine, Trainer, serialize_settings};

use crate::run::Run;

pub(crate) fn create_summary(trainer: &dyn Trainer, curve: Curve) -> Summary {
    let mut summary = Summary::default();
    summary.settings = trainer.get_settings().to_json();
    summary.updates = trainer.get_step_count();
    summary.curve = curve;
    summary
}

impl Run<'_> {
    /// Saves the training up to the state of `trainer`, or without one up to the start of `kind`. If
    /// the directory has no finished engine of this kind, the unfinished one answers queries.
    pub fn save_checkpoint(
        &mut self,
        kind: EngineKind,
        trainer: Option<&dyn Trainer>,
        progress: f64,
    ) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let mut engines = self.engines.clone();
        engines.trained.retain(|&other, engine| other != kind || engine.summary.finished);
        let mut serving = engines.write_snapshot(writer)?;
        let mut in_training = serving.clone();
        in_training.engines.remove(&kind);
        if let Some(trainer) = trainer {
            let format = kind.adapter().weights_format().expect("a trainable engine has weights");
            let summary = create_summary(trainer, self.curve.clone());
            let mut entry =
                TrainedEngine::new(summary, trainer.list_embedded_weights()).write_entry(writer)?;
            let artifact =
                writer.add_artifact(format.artifact_type, |path| trainer.save_checkpoint(path))?;
            entry.artifacts.insert(format.key.into(), artifact);
            serving.engines.entry(kind).or_insert_with(|| entry.clone());
            in_training.engines.insert(kind, entry);
        }
        if let Some(Manifest { model: old, .. }) = writer.manifest() {
            if self.plan.replaces_graph {
                serving = old.clone();
            }
            // A finished engine that is being trained again must outlast a resumed run's checkpoints.
            if let Some(entry) = old.engines.get(&kind).filter(|entry| entry.summary.finished) {
                serving.engines.insert(kind, entry.clone());
            }
            serving.keep_derived_engines(old);
        }
        self.commit_checkpoint(serving, in_training, progress)
    }

    /// Saves the finished engines, with a checkpoint from which only their comparison is resumed.
    pub fn save_comparison_checkpoint(&mut self) -> Result<()> {
        let Some(writer) = &mut self.writer else { return Ok(()) };
        let snapshot = self.engines.write_snapshot(writer)?;
        self.commit_checkpoint(snapshot.clone(), snapshot, 0.0)
    }

    /// `serving` answers queries until the training, whose state is `in_training`, has finished.
    fn commit_checkpoint(
        &mut self,
        serving: Snapshot,
        in_training: Snapshot,
        progress: f64,
    ) -> Result<()> {
        let checkpoint = Checkpoint {
            model: in_training,
            config: serialize_settings(&self.config),
            remaining_engines: self.plan.stages.clone(),
            progress,
            elapsed_seconds: (self.plan.elapsed + self.start_time.elapsed()).as_secs_f64(),
            allows_removals: self.allows_removals,
        };
        let manifest = Manifest { model: serving, checkpoint: Some(checkpoint) };
        Ok(self.writer.as_mut().map_or(Ok(()), |writer| writer.commit(manifest))?)
    }
}
