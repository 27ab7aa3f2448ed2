//! Deciding where a training starts, given what its output directory holds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cob_engine::storage::{Checkpoint, Manifest, ModelWriter};
use cob_engine::{
    Difference, EngineKind, EngineSet, Error, Length, Result, Summary, TrainConfig, TrainedEngine,
};

use crate::warm_start::{GraphRelation, PreviousModel, inherit_saved_model};

/// The engines to train, and the weights that they start from.
#[derive(Default)]
pub(crate) struct StartPlan {
    /// The engines that are not finished yet, in training order.
    pub stages: Vec<EngineKind>,
    /// The checkpoint of the first stage.
    pub resume_point: Option<ResumePoint>,
    /// The part of the time limit that earlier runs have used.
    pub elapsed: Duration,
    /// Whether the directory holds a model of another graph, which answers queries until the end.
    pub replaces_graph: bool,
    /// That model, if its weights allow a warm start.
    pub previous: Option<Box<PreviousModel>>,
}

/// The state of an interrupted stage.
pub(crate) struct ResumePoint {
    /// The trainer's checkpoint.
    pub path: PathBuf,
    pub byte_count: u64,
    pub engine: TrainedEngine,
    /// The completed fraction of the stage.
    pub progress: f64,
}

/// The model in the output directory.
pub(crate) struct SavedModel<'a> {
    directory: &'a Path,
    manifest: &'a Manifest,
    resume: bool,
    /// The checkpoint, if there is one and it is to be resumed.
    pub checkpoint: Option<&'a Checkpoint>,
    /// The engines of that checkpoint, or else of the model.
    pub engines: EngineSet,
}

impl<'a> SavedModel<'a> {
    /// Returns `None` if the directory holds no model.
    pub fn open(writer: &'a ModelWriter, resume: bool) -> Result<Option<Self>> {
        let Some(manifest) = writer.manifest() else { return Ok(None) };
        let directory = writer.path();
        let checkpoint = manifest.checkpoint.as_ref().filter(|_| resume);
        let snapshot = checkpoint.map_or(&manifest.model, |checkpoint| &checkpoint.model);
        let engines = snapshot.open_engines(directory)?;
        Ok(Some(Self { directory, manifest, resume, checkpoint, engines }))
    }

    /// Moves what is reusable into `engines` and `config`. Returns the plan, and how its result will
    /// differ from the saved model.
    pub fn plan_start(
        self,
        engines: &mut EngineSet,
        config: &mut TrainConfig,
        replaces_names: bool,
        allows_removals: bool,
    ) -> Result<(StartPlan, Difference)> {
        let Self { directory, manifest, resume, checkpoint, engines: saved } = self;
        // A checkpoint may be of another graph than the model that answers queries meanwhile.
        let current = match checkpoint {
            Some(checkpoint) if checkpoint.model.graph != manifest.model.graph => {
                manifest.model.open_engines(directory)?
            }
            _ => saved.clone(),
        };
        let relation = inherit_saved_model(engines, saved, replaces_names);
        let leaked_count = relation.get_leaked_count();
        let plan = match (checkpoint, relation) {
            (Some(checkpoint), GraphRelation::Same) => {
                plan_resume(engines, config, directory, checkpoint, &current)?
            }
            (None, GraphRelation::Same) => plan_same_graph(engines, config, directory, resume)?,
            _ if resume => {
                let cause = "a model or checkpoint of another graph or validation split";
                return Err(create_resume_error(format!("{} holds {cause}", directory.display())));
            }
            (_, relation) => plan_other_graph(relation, config)?,
        };
        let kinds: Vec<_> = engines.trained.keys().chain(&plan.stages).copied().collect();
        let difference = current.compute_difference(engines.dataset(), &kinds);
        if !allows_removals {
            check_no_removals(&difference, &current, directory)?;
        }
        if let Some(count) = leaked_count {
            tracing::warn!(
                "the saved model was trained on {count} of this graph's validation and test \
                 triples, so nothing that it learned is used"
            );
        }
        if !resume && manifest.checkpoint.is_some() {
            tracing::warn!("the checkpoint will be discarded; --resume would continue it");
        }
        Ok((plan, difference))
    }
}

/// Plans to continue `checkpoint`. Repeating its time limit gives the rest of that time, and another
/// limit counts from now. `current` is the model that answers queries meanwhile.
fn plan_resume(
    engines: &mut EngineSet,
    config: &mut TrainConfig,
    directory: &Path,
    checkpoint: &Checkpoint,
    current: &EngineSet,
) -> Result<StartPlan> {
    let saved_config = serde_json::from_value(checkpoint.config.clone());
    let given = std::mem::replace(config, saved_config.map_err(create_resume_error)?);
    if let Some(kind) = given.engines.iter().find(|kind| !config.list_stages(&[]).contains(kind)) {
        return Err(create_resume_error(format!("the checkpoint's training has no {kind} engine")));
    }
    let stages = checkpoint.remaining_engines.clone();
    for &kind in &stages {
        if let Some(conflict) =
            given.list_conflicts(kind, &config.serialize_engine_config(kind)).first()
        {
            return Err(create_resume_error(format!("the checkpoint has {conflict}")));
        }
    }
    let unfinished = stages.first().and_then(|kind| engines.trained.remove_entry(kind));
    let update_count = unfinished.as_ref().map_or(0, |(_, engine)| engine.summary.updates);
    if matches!(given.length, Length::Updates(total) if total < update_count) {
        return Err(create_resume_error(format!(
            "the checkpoint already has {update_count} updates"
        )));
    }
    let mut elapsed = Duration::try_from_secs_f64(checkpoint.elapsed_seconds).unwrap_or_default();
    if given.length != Length::Auto && given.length != config.length {
        config.length = given.length;
        elapsed = Duration::ZERO;
    }
    config.validate()?;
    let resume_point = unfinished.and_then(|(kind, engine)| {
        let artifact = engine.find_weights(kind.adapter().weights_format()?)?.artifact()?;
        let path = artifact.path_in(directory);
        let progress = checkpoint.progress.clamp(0.0, 1.0);
        Some(ResumePoint { path, byte_count: artifact.byte_count(), engine, progress })
    });
    // The stages that have not started yet can still start from a model of an earlier graph.
    let replaces_graph = !current.dataset().has_same_triples(engines.dataset());
    let previous = replaces_graph.then(|| PreviousModel::new(current.clone(), engines.dataset()));
    Ok(StartPlan { stages, resume_point, elapsed, replaces_graph, previous: previous.flatten() })
}

/// Plans to replace a model of another graph or split, with a warm start if `relation` allows it.
fn plan_other_graph(relation: GraphRelation, config: &mut TrainConfig) -> Result<StartPlan> {
    let previous =
        if let GraphRelation::Changed(previous) = relation { Some(previous) } else { None };
    let stages = config.list_stages(&[]);
    previous.iter().try_for_each(|previous| previous.copy_settings_to(config))?;
    Ok(StartPlan { stages, replaces_graph: true, previous, ..StartPlan::default() })
}

/// Plans to train into a model of the same graph, without a checkpoint.
fn plan_same_graph(
    engines: &EngineSet,
    config: &TrainConfig,
    directory: &Path,
    resume: bool,
) -> Result<StartPlan> {
    let directory = directory.display();
    let finished = engines.iter_summaries().filter(|(_, summary)| summary.finished);
    let finished: BTreeMap<_, _> = finished.collect();
    let mut stages = config.list_stages(&finished.keys().copied().collect::<Vec<_>>());
    let embedded =
        stages.iter().flat_map(|&kind| config.get_training_profile(kind).embedded_engines);
    for kind in embedded.filter(|kind| !stages.contains(kind)) {
        let conflicts =
            finished.get(kind).map(|saved| config.list_conflicts(*kind, &saved.settings));
        if let Some(conflict) = conflicts.iter().flatten().find(|conflict| !conflict.is_seed()) {
            return Err(Error::Request(format!(
                "the {kind} engine in {directory} has {conflict}; train the {kind} engine too, or \
                 leave the setting out"
            )));
        }
    }
    if resume {
        // If no engine is named, the training to resume is the one that made the model.
        if config.engines.is_empty() && !finished.is_empty() {
            stages.retain(|kind| engines.trained.contains_key(kind));
        }
        for (kind, summary) in stages.iter().filter_map(|kind| finished.get_key_value(kind)) {
            check_same_training(config, *kind, summary)?;
        }
        stages.retain(|kind| !finished.contains_key(kind));
        if stages.is_empty() {
            tracing::info!("the training in {directory} has already finished");
        }
    }
    Ok(StartPlan { stages, ..StartPlan::default() })
}

/// A finished engine has no optimiser state, so a resume can neither change nor extend it.
fn check_same_training(config: &TrainConfig, kind: EngineKind, summary: &Summary) -> Result<()> {
    let mismatch = match config.list_conflicts(kind, &summary.settings).first() {
        Some(conflict) => conflict.to_string(),
        None if matches!(config.length, Length::Updates(total) if total > summary.updates) => {
            format!("{} updates", summary.updates)
        }
        None => return Ok(()),
    };
    let cause =
        format!("the training of {kind} finished with {mismatch}; train it without --resume");
    Err(create_resume_error(cause))
}

/// Fails if `difference` removes anything from `saved`, the model in `directory`.
fn check_no_removals(difference: &Difference, saved: &EngineSet, directory: &Path) -> Result<()> {
    let Some(removals) = difference.describe_removals() else { return Ok(()) };
    if difference.removed_triple_count > 0 {
        return Err(Error::DataLoss { path: directory.into(), difference: difference.clone() });
    }
    let kinds = saved.trained.keys().filter(|kind| kind.is_trainable());
    let names = kinds.map(|kind| kind.name()).collect::<Vec<_>>().join(",");
    Err(Error::Request(format!(
        "{} holds a model of an earlier form of this graph or of its validation split, and \
         {removals} would be lost; train every engine with `--engine {names}`, choose another \
         directory, or allow the loss with --replace",
        directory.display()
    )))
}

fn create_resume_error(cause: impl Display) -> Error {
    Error::Request(format!("cannot resume: {cause}"))
}
