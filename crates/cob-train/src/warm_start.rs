//! What a training reuses from the model that is already in its output directory.

use cob_engine::{EngineKind, EngineSet, Result, StartingPoint, TrainConfig};
use cob_kg::{Dataset, DatasetDiff, IdMapping};

/// How the saved model's graph relates to the graph in training.
pub(crate) enum GraphRelation {
    /// The graphs are the same, and the saved engines have been adopted.
    Same,
    /// The graph has changed, and the saved weights allow a warm start.
    Changed(Box<PreviousModel>),
    /// The saved weights were trained on this many triples that are now held out.
    Leaked(usize),
    /// Nothing of the saved model is reusable.
    Unrelated,
}

impl GraphRelation {
    pub fn get_leaked_count(&self) -> Option<usize> {
        if let Self::Leaked(count) = *self { Some(count) } else { None }
    }
}

/// Moves the engines of `saved` to `engines` if their graphs are the same, and copies its display
/// names to entities that have none. With `replaces_names`, a graph that has any takes no others.
pub(crate) fn inherit_saved_model(
    engines: &mut EngineSet,
    saved: EngineSet,
    replaces_names: bool,
) -> GraphRelation {
    let dataset = engines.dataset_mut();
    let change = dataset.diff_from(saved.dataset());
    if !(replaces_names && (dataset.has_names() || matches!(change, DatasetDiff::Unrelated))) {
        dataset.inherit_names(saved.dataset());
    }
    match change {
        DatasetDiff::Same => {
            // The weights are indexed by the ids of the saved order.
            if !dataset.has_same_triples(saved.dataset()) {
                *dataset = dataset.renumber_as(saved.dataset());
            }
            dataset.set_removed_triple_hashes(saved.dataset().removed_triple_hashes().to_vec());
            engines.trained = saved.trained;
            GraphRelation::Same
        }
        DatasetDiff::Grown(id_mapping) => {
            dataset.record_removed_triples(saved.dataset());
            GraphRelation::Changed(Box::new(PreviousModel { engines: saved, id_mapping }))
        }
        DatasetDiff::Leakage(count) if !saved.trained.is_empty() => GraphRelation::Leaked(count),
        _ => GraphRelation::Unrelated,
    }
}

/// A model of an earlier version of the graph. Each engine is dropped once its stage has started.
pub(crate) struct PreviousModel {
    pub engines: EngineSet,
    id_mapping: IdMapping,
}

impl PreviousModel {
    /// Returns `None` unless `engines` allow a warm start on `dataset`.
    pub fn new(engines: EngineSet, dataset: &Dataset) -> Option<Box<Self>> {
        let DatasetDiff::Grown(id_mapping) = dataset.diff_from(engines.dataset()) else {
            return None;
        };
        Some(Box::new(Self { engines, id_mapping }))
    }

    /// Copies the saved settings of the engines that support a warm start to `config`, wherever it
    /// has the default.
    pub fn copy_settings_to(&self, config: &mut TrainConfig) -> Result<()> {
        for (kind, summary) in self.engines.iter_summaries() {
            if config.get_training_profile(kind).supports_warm_start {
                config.inherit_settings(kind, &summary.settings)?;
            }
        }
        config.validate()
    }

    /// Returns a warm start for `kind` if the saved engine is compatible with `config`.
    pub fn choose_starting_point(
        &self,
        kind: EngineKind,
        config: &TrainConfig,
    ) -> StartingPoint<'_> {
        let config = config.get_engine_config(kind);
        let config = config.filter(|config| config.get_training_profile().supports_warm_start);
        let Some((config, saved)) = config.zip(self.engines.trained.get(&kind)) else {
            return StartingPoint::Scratch;
        };
        if !config.is_compatible_with(&saved.summary) {
            tracing::warn!(
                "the saved {kind} engine has another size or geometry, so it starts from scratch"
            );
            return StartingPoint::Scratch;
        }
        tracing::info!(
            "{kind} starts from the saved weights; {} entities and {} relations are new",
            self.id_mapping.new_entity_count(),
            self.id_mapping.new_relation_count()
        );
        StartingPoint::WarmStart { previous: &self.engines, id_mapping: &self.id_mapping }
    }
}
