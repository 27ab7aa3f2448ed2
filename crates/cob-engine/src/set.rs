//! A graph with the engines that were trained on it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use cob_compute::Device;
use cob_kg::{Dataset, Graph, Split};

use crate::device::DeviceChoice;
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::summary::Summary;
use crate::weights::{Weights, WeightsFormat};

/// The triples that an engine may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// Every triple that the user gave as known.
    Observed,
    /// The training split only.
    Train,
    /// Every split. Only the open-book protocol uses it.
    OpenBook,
}

/// One lazily computed value for each [`View`].
type PerView<T> = [OnceLock<Arc<T>>; 3];

/// The metadata and the weights of one engine.
#[derive(Clone, Debug)]
pub struct TrainedEngine {
    /// The settings, length and validation scores of its training.
    pub summary: Summary,
    /// Its own weights, and those of other engines that it keeps a copy of.
    pub weights: Vec<Weights>,
    cache: PerView<dyn Any + Send + Sync>,
}

impl TrainedEngine {
    /// Creates an engine with an empty cache.
    pub fn new(summary: Summary, weights: Vec<Weights>) -> Self {
        Self { summary, weights, cache: Default::default() }
    }

    /// Returns the weights that have `format`.
    pub fn find_weights(&self, format: WeightsFormat) -> Option<&Weights> {
        self.weights.iter().find(|weights| weights.format() == format)
    }

    /// Returns the value that the engine has cached for `view`, calling `create` if there is none.
    ///
    /// # Errors
    /// Returns the error of `create`.
    ///
    /// # Panics
    /// Panics if the engine has cached another type than `T`.
    pub fn get_or_cache<T: Any + Send + Sync>(
        &self,
        view: View,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let cell = &self.cache[view as usize];
        let value = match cell.get() {
            Some(value) => value,
            None => create().map(|value| cell.get_or_init(|| Arc::new(value)))?,
        };
        Ok(value.clone().downcast().expect("an engine caches one type"))
    }
}

/// A graph with the engines that were trained on it. Clones share their weights.
///
/// The [crate's example](crate) queries one.
#[derive(Clone)]
pub struct EngineSet {
    dataset: Arc<Dataset>,
    /// The trained and derived engines. The exact engine needs no entry.
    pub trained: BTreeMap<EngineKind, TrainedEngine>,
    device_choice: DeviceChoice,
    device: OnceLock<Device>,
    graphs: PerView<Graph>,
}

impl From<Dataset> for EngineSet {
    /// Creates a set that has only the exact engine.
    fn from(dataset: Dataset) -> Self {
        Self {
            dataset: Arc::new(dataset),
            trained: BTreeMap::new(),
            device_choice: DeviceChoice::Auto,
            device: OnceLock::new(),
            graphs: Default::default(),
        }
    }
}

impl EngineSet {
    /// Chooses the device for the weights that are not loaded yet.
    ///
    /// # Errors
    /// Fails if `choice` is [`DeviceChoice::Cuda`] and there is no usable GPU.
    pub fn with_device(mut self, choice: DeviceChoice) -> Result<Self> {
        self.device_choice = choice;
        self.device = OnceLock::new();
        if choice == DeviceChoice::Cuda {
            self.open_device()?;
        }
        Ok(self)
    }

    /// Returns the device that the user requested.
    pub fn device_choice(&self) -> DeviceChoice {
        self.device_choice
    }

    /// Returns the device, which the first call opens.
    ///
    /// # Errors
    /// Fails if a GPU was requested and none is usable.
    pub fn open_device(&self) -> Result<&Device> {
        match self.device.get() {
            Some(device) => Ok(device),
            None => self.device_choice.open().map(|device| self.device.get_or_init(|| device)),
        }
    }

    /// Returns the triples of every split.
    pub fn dataset(&self) -> &Dataset {
        &self.dataset
    }

    /// Returns the data set for modification, and discards the graphs that index it.
    pub fn dataset_mut(&mut self) -> &mut Dataset {
        self.graphs = Default::default();
        Arc::make_mut(&mut self.dataset)
    }

    /// Returns the graph of `view`, which the first call indexes.
    pub fn get_graph(&self, view: View) -> &Arc<Graph> {
        let cell = &self.graphs[view as usize];
        // `get_or_init` could deadlock: while a thread builds the graph, rayon may give it a task
        // that needs the graph.
        cell.get().unwrap_or_else(|| {
            let graph = match view {
                View::Observed => self.dataset.observed(),
                View::Train => self.dataset.graph(Split::Train),
                View::OpenBook => self.dataset.graph(Split::Test),
            };
            cell.get_or_init(|| Arc::new(graph))
        })
    }

    /// Iterates over the trained and derived engines.
    pub fn iter_summaries(&self) -> impl Iterator<Item = (EngineKind, &Summary)> {
        self.trained.iter().map(|(&kind, engine)| (kind, &engine.summary))
    }

    /// Returns the engine `kind`.
    ///
    /// # Errors
    /// Returns [`Error::Untrained`] if the set lacks it.
    pub fn get_trained(&self, kind: EngineKind) -> Result<&TrainedEngine> {
        self.trained.get(&kind).ok_or(Error::Untrained(kind))
    }

    /// Returns the weights of the engine `kind` that have `format`.
    ///
    /// # Errors
    /// Fails if the set lacks the engine, or the engine lacks such weights.
    pub fn get_weights(&self, kind: EngineKind, format: WeightsFormat) -> Result<&Weights> {
        self.get_trained(kind)?.find_weights(format).ok_or_else(|| {
            Error::Request(format!("the {kind} engine has no `{}` weights", format.key))
        })
    }
}

impl fmt::Debug for EngineSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = f.debug_struct("EngineSet");
        set.field("dataset", &self.dataset).field("engines", &self.trained.keys()).finish()
    }
}
