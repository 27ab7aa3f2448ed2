//! The fields of a model's `manifest.json`.

use std::collections::{BTreeMap, BTreeSet};

use cob_store::{Artifact, ArtifactType, Contents, DirectoryWriter};
use serde::{Deserialize, Serialize};

use crate::kind::EngineKind;
use crate::summary::Summary;
use crate::weights::WeightsFormat;

pub(super) const GRAPH_ARTIFACT: ArtifactType = ArtifactType { prefix: "graph", extension: ".bin" };

/// Exclusive write access to a model directory.
pub type ModelWriter = DirectoryWriter<Manifest>;

/// The contents of a model directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The model that answers queries.
    #[serde(flatten)]
    pub model: Snapshot,
    /// The unfinished training, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
}

/// The stored form of an [`EngineSet`](crate::EngineSet).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    /// The graph's file.
    pub graph: Artifact,
    /// The trained and derived engines.
    pub engines: BTreeMap<EngineKind, EngineEntry>,
}

/// The stored form of a [`TrainedEngine`](crate::TrainedEngine).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EngineEntry {
    /// The settings, length and validation scores of its training.
    #[serde(flatten)]
    pub summary: Summary,
    /// Its weights, by [`WeightsFormat::key`].
    #[serde(flatten)]
    pub artifacts: BTreeMap<String, Artifact>,
}

/// A training that can be resumed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The model in training. The weights of the first remaining engine include its optimiser state.
    #[serde(flatten)]
    pub model: Snapshot,
    /// The [`TrainConfig`](crate::TrainConfig). It stays JSON so that any build can open the model.
    pub config: serde_json::Value,
    /// The engines that are not finished yet, in training order.
    #[serde(rename = "left")]
    pub remaining_engines: Vec<EngineKind>,
    /// The completed fraction of the first remaining engine's schedule, from 0 to 1.
    #[serde(rename = "done")]
    pub progress: f64,
    /// The time that the training has taken so far.
    #[serde(rename = "seconds")]
    pub elapsed_seconds: f64,
    /// Whether the training may remove triples and engines from the model that it replaces.
    #[serde(default, rename = "replace")]
    pub allows_removals: bool,
}

pub(super) fn iter_weights_formats() -> impl Iterator<Item = WeightsFormat> {
    EngineKind::ALL.iter().filter_map(|kind| kind.adapter().weights_format())
}

impl Contents for Manifest {
    fn list_artifact_types() -> Vec<ArtifactType> {
        iter_weights_formats().map(|format| format.artifact_type).chain([GRAPH_ARTIFACT]).collect()
    }

    fn list_artifacts(&self) -> BTreeSet<&Artifact> {
        let snapshots = self.checkpoint.iter().map(|checkpoint| &checkpoint.model);
        snapshots.chain([&self.model]).flat_map(Snapshot::iter_artifacts).collect()
    }
}

impl Snapshot {
    fn iter_artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.engines.values().flat_map(|entry| entry.artifacts.values()).chain([&self.graph])
    }

    /// Copies each derived engine of `previous` whose dependencies have the same weights here.
    pub fn keep_derived_engines(&mut self, previous: &Self) {
        for (&kind, entry) in previous.engines.iter().filter(|(kind, _)| kind.is_derived()) {
            let is_unchanged = |dependency| {
                let [new, old] = [&*self, previous].map(|model| model.engines.get(dependency));
                new.map(|entry| &entry.artifacts) == old.map(|entry| &entry.artifacts)
            };
            if kind.adapter().list_dependencies().iter().all(is_unchanged) {
                self.engines.insert(kind, entry.clone());
            }
        }
    }
}
