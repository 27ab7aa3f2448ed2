//! Opening a model directory.

use std::collections::BTreeMap;
use std::path::Path;

use cob_kg::{Dataset, ReadOptions};
use cob_store::{Contents, StoreError, is_model_directory, open_directory};
use rayon::prelude::*;

use super::graph::read_graph;
use super::manifest::{Manifest, Snapshot, iter_weights_formats};
use crate::device::DeviceChoice;
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::set::{EngineSet, TrainedEngine};
use crate::weights::Weights;

impl EngineSet {
    /// Opens a model directory and verifies its files. Weights load on first use.
    ///
    /// # Errors
    /// Returns [`Error::Store`] if `directory` is not an intact model of a supported version.
    pub fn open(directory: &Path) -> Result<Self> {
        Self::open_and_preload(directory, drop)
    }

    /// Opens a model directory, or else reads a graph with `options`.
    ///
    /// # Errors
    /// Fails if `path` cannot be read, or if it is a model and `options` are not the defaults.
    pub fn open_model_or_graph(path: &Path, options: &ReadOptions) -> Result<Self> {
        if !is_model_directory::<Manifest>(path) {
            Ok(Dataset::open_with(path, options)?.into())
        } else if *options == ReadOptions::default() {
            Self::open(path)
        } else {
            let path = path.display();
            Err(Error::Request(format!(
                "{path} is a model, so options for a graph's files do not apply"
            )))
        }
    }

    /// [`open_model_or_graph`](Self::open_model_or_graph), which meanwhile loads the weights of
    /// `engine`, or of the best engine, on the CPU.
    ///
    /// # Errors
    /// As for [`open_model_or_graph`](Self::open_model_or_graph).
    pub fn open_to_ask(
        path: &Path,
        options: &ReadOptions,
        engine: Option<EngineKind>,
    ) -> Result<Self> {
        if !is_model_directory::<Manifest>(path) || *options != ReadOptions::default() {
            return Self::open_model_or_graph(path, options);
        }
        Self::open_and_preload(path, |engines| {
            let kind = engine.unwrap_or_else(|| engines.select_best_engine());
            // A slow engine is worth a GPU. Any error here recurs at the first query.
            if !engines.get_profile(kind).is_slow {
                let on_cpu = engines.with_device(DeviceChoice::Cpu);
                _ = on_cpu.and_then(|engines| kind.adapter().preload_weights(&engines));
            }
        })
    }

    /// `preload` runs while the graph is read, and receives the engines with an empty data set.
    fn open_and_preload(directory: &Path, preload: impl Fn(Self) + Sync) -> Result<Self> {
        let engines = open_directory(directory, |manifest: &Manifest| {
            // The graph is verified as it is read.
            let artifacts = manifest.list_artifacts().into_par_iter();
            let others = artifacts.filter(|&artifact| *artifact != manifest.model.graph);
            let verify = || others.find_map_first(|other| other.verify_on_open(directory).err());
            let open = || manifest.model.open_and_preload(directory, &preload);
            let (engines, error) = rayon::join(open, verify);
            error.map_or(engines, |error| Err(error.into()))
        })?;
        for (kind, _) in engines.iter_summaries().filter(|(_, summary)| !summary.finished) {
            tracing::warn!(
                "the training of {kind} is not finished; `cob train --resume` continues it"
            );
        }
        Ok(engines)
    }
}

impl Snapshot {
    /// Reads the graph from `directory`. The weights load on first use.
    ///
    /// # Errors
    /// Returns [`Error::Store`] if the graph's file is damaged.
    pub fn open_engines(&self, directory: &Path) -> Result<EngineSet> {
        self.open_and_preload(directory, drop)
    }

    fn open_and_preload(
        &self,
        directory: &Path,
        preload: impl FnOnce(EngineSet) + Send,
    ) -> Result<EngineSet> {
        // The weights must still be found if the process changes its working directory.
        let directory = &std::path::absolute(directory)
            .map_err(|cause| StoreError::from_damaged_file(directory, cause))?;
        let mut trained = BTreeMap::new();
        for (&kind, entry) in &self.engines {
            let weights = iter_weights_formats().filter_map(|format| {
                Some(Weights::from_artifact(format, directory, entry.artifacts.get(format.key)?))
            });
            trained.insert(kind, TrainedEngine::new(entry.summary.clone(), weights.collect()));
        }
        let create_set = |dataset| {
            let mut engines = EngineSet::from(dataset);
            engines.trained = trained.clone();
            engines
        };
        let run_preload = || preload(create_set(Dataset::from_triples([])));
        rayon::join(|| read_graph(&self.graph, directory), run_preload).0.map(create_set)
    }
}
