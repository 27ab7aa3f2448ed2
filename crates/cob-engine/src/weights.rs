//! An engine's weights, which are read from the model directory on first use.

use std::any::Any;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cob_store::{Artifact, ArtifactType, Contents, DirectoryWriter};

use crate::error::Result;

/// How a kind of weights is named in a model directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WeightsFormat {
    /// The key in the engine's entry in the manifest.
    pub key: &'static str,
    /// The pattern of the file name.
    pub artifact_type: ArtifactType,
}

impl WeightsFormat {
    /// Creates the format of files called `{name}-{digest}{extension}`, with the key `name`. An
    /// empty `extension` suits a flat subdirectory.
    pub const fn new(name: &'static str, extension: &'static str) -> Self {
        Self { key: name, artifact_type: ArtifactType { prefix: name, extension } }
    }
}

/// A trained model that can be written to a model directory.
pub trait SaveWeights: Any + Send + Sync {
    /// Creates a file or a flat directory at `path`.
    ///
    /// # Errors
    /// Fails if `path` cannot be written.
    fn save_weights(&self, path: &Path) -> Result<()>;
}

/// Weights that are in memory, in a model directory, or both. Clones share them.
#[derive(Clone)]
pub struct Weights(Arc<SharedWeights>);

struct SharedWeights {
    format: WeightsFormat,
    /// The model directory that they were opened from.
    directory: Option<PathBuf>,
    /// The artifact that they were opened from or first saved as.
    artifact: OnceLock<Artifact>,
    /// Keeps writers from removing the artifact until `model` is loaded.
    artifact_lock: Mutex<Option<File>>,
    model: OnceLock<Arc<dyn SaveWeights>>,
}

impl Weights {
    /// Wraps a model that is in memory.
    pub fn new(format: WeightsFormat, model: impl SaveWeights) -> Self {
        Self(Arc::new(SharedWeights {
            format,
            directory: None,
            artifact: OnceLock::new(),
            artifact_lock: Mutex::default(),
            model: OnceLock::from(Arc::new(model) as Arc<dyn SaveWeights>),
        }))
    }

    pub(crate) fn from_artifact(
        format: WeightsFormat,
        directory: &Path,
        artifact: &Artifact,
    ) -> Self {
        Self(Arc::new(SharedWeights {
            format,
            directory: Some(directory.into()),
            artifact: artifact.clone().into(),
            artifact_lock: Mutex::new(artifact.lock_shared(directory)),
            model: OnceLock::new(),
        }))
    }

    pub(crate) fn format(&self) -> WeightsFormat {
        self.0.format
    }

    /// Returns the artifact that the weights were opened from or first saved as.
    pub fn artifact(&self) -> Option<&Artifact> {
        self.0.artifact.get()
    }

    /// Returns the model. The first call for stored weights reads it with `load`.
    ///
    /// # Errors
    /// Fails if the artifact is damaged or `load` fails.
    ///
    /// # Panics
    /// Panics if the weights hold another type than `T`.
    pub fn get_or_load<T: SaveWeights>(
        &self,
        load: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<Arc<T>> {
        let model: Arc<dyn SaveWeights> = self.load_once(load)?.clone();
        Ok((model as Arc<dyn Any + Send + Sync>).downcast().expect("a format has one model type"))
    }

    /// [`get_or_load`](Self::get_or_load), for an engine that borrows its model.
    ///
    /// # Errors
    /// Fails if the artifact is damaged or `load` fails.
    ///
    /// # Panics
    /// Panics if the weights hold another type than `T`.
    pub fn borrow_or_load<T: SaveWeights>(
        &self,
        load: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<&T> {
        let model: &dyn Any = &**self.load_once(load)?;
        Ok(model.downcast_ref().expect("a format has one model type"))
    }

    fn load_once<T: SaveWeights>(
        &self,
        load: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<&Arc<dyn SaveWeights>> {
        let mut lock = self.0.artifact_lock.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) = self.0.model.get() {
            return Ok(model);
        }
        let (directory, artifact) = self.get_source();
        let model = artifact.load_with(directory, load)?;
        *lock = None;
        Ok(self.0.model.get_or_init(|| Arc::new(model)))
    }

    fn get_source(&self) -> (&Path, &Artifact) {
        let source = self.0.directory.as_deref().zip(self.artifact());
        source.expect("weights that are not in memory are in a directory")
    }

    /// Writes the weights unless the directory already has them. Weights that were never loaded are
    /// copied, so a build that lacks their engine can save them too.
    pub(crate) fn write_to(&self, writer: &mut DirectoryWriter<impl Contents>) -> Result<Artifact> {
        if let Some(artifact) = self.artifact().filter(|artifact| writer.has_artifact(artifact)) {
            return Ok(artifact.clone());
        }
        let artifact = writer.add_artifact(self.0.format.artifact_type, |path| {
            if let Some(model) = self.0.model.get() {
                return model.save_weights(path);
            }
            let (directory, artifact) = self.get_source();
            Ok(artifact.copy_to(directory, path)?)
        })?;
        // Later checkpoints then need not write them again.
        self.0.artifact.get_or_init(|| artifact.clone());
        Ok(artifact)
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weights").field("key", &self.0.format.key).finish_non_exhaustive()
    }
}
