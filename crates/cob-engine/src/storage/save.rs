//! Writing a set of engines to a model directory.

use std::collections::BTreeMap;
use std::path::Path;

use cob_kg::Dataset;

use super::graph::write_graph;
use super::manifest::{EngineEntry, GRAPH_ARTIFACT, Manifest, ModelWriter, Snapshot};
use crate::difference::Difference;
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::set::{EngineSet, TrainedEngine};

impl EngineSet {
    /// Atomically replaces the model in `directory`, which may also be absent or empty.
    ///
    /// ```
    /// use cob_engine::{EngineSet, Error};
    /// use cob_kg::Dataset;
    ///
    /// let directory = tempfile::tempdir()?;
    /// EngineSet::from(Dataset::from_triples([("a", "r", "b")])).save(directory.path())?;
    /// let other = EngineSet::from(Dataset::from_triples([("c", "r", "d")]));
    /// assert!(matches!(other.save(directory.path()), Err(Error::DataLoss { .. })));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Returns [`Error::DataLoss`] if the saved model has triples, display names or engines that this
    /// one lacks, and [`Error::Store`] if `directory` cannot be locked or written.
    pub fn save(&self, directory: &Path) -> Result<()> {
        let writer = ModelWriter::lock(directory)?;
        if let Some(manifest) = writer.manifest() {
            let kinds: Vec<_> = self.trained.keys().copied().collect();
            let saved = manifest.model.open_engines(directory)?;
            let difference = saved.compute_difference(self.dataset(), &kinds);
            if difference.describe_removals().is_some() {
                return Err(Error::DataLoss { path: directory.into(), difference });
            }
        }
        self.commit_to(writer)
    }

    /// Replaces the model and any checkpoint in the directory of `writer`, whatever that removes.
    ///
    /// # Errors
    /// Fails if a file cannot be written.
    pub fn commit_to(&self, mut writer: ModelWriter) -> Result<()> {
        let model = self.write_snapshot(&mut writer)?;
        Ok(writer.commit(Manifest { model, checkpoint: None })?)
    }

    /// Writes the graph and the weights that the directory lacks, without committing them.
    ///
    /// # Errors
    /// Fails if a file cannot be written.
    pub fn write_snapshot(&self, writer: &mut ModelWriter) -> Result<Snapshot> {
        let graph =
            writer.add_artifact(GRAPH_ARTIFACT, |path| write_graph(self.dataset(), path))?;
        let mut engines = BTreeMap::new();
        for (&kind, engine) in &self.trained {
            engines.insert(kind, engine.write_entry(writer)?);
        }
        Ok(Snapshot { graph, engines })
    }

    /// Returns what changes if a model of `dataset` with the engines `kinds` replaces this one.
    pub fn compute_difference(&self, dataset: &Dataset, kinds: &[EngineKind]) -> Difference {
        let mut removed_engines = EngineKind::list_in_training_order();
        removed_engines.retain(|kind| self.trained.contains_key(kind) && !kinds.contains(kind));
        Difference {
            added_triple_count: dataset.count_triples_missing_from(self.dataset()),
            removed_triple_count: self.dataset().count_triples_missing_from(dataset),
            removed_name_count: self.dataset().count_names_missing_from(dataset),
            removed_engines,
        }
    }
}

impl TrainedEngine {
    /// Writes the weights that the directory lacks, without committing them.
    ///
    /// # Errors
    /// Fails if a file cannot be written.
    pub fn write_entry(&self, writer: &mut ModelWriter) -> Result<EngineEntry> {
        let mut artifacts = BTreeMap::new();
        for weights in &self.weights {
            artifacts.insert(weights.format().key.into(), weights.write_to(writer)?);
        }
        Ok(EngineEntry { summary: self.summary.clone(), artifacts })
    }
}
