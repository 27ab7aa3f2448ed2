//! The files of a base model, in a local directory or on the Hugging Face Hub.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{LmError, Result};
use crate::files::{SHARD_INDEX, WEIGHTS, is_plain_name, read_json};
use crate::hub::Snapshot;

pub(crate) enum ModelSource {
    Directory(PathBuf),
    Hub(Snapshot),
}

#[derive(Deserialize)]
struct ShardIndex {
    /// Maps each tensor name to the file name of its shard.
    weight_map: BTreeMap<String, String>,
}

impl ModelSource {
    /// An existing directory `name` takes precedence over a model of that name on the Hub.
    pub fn open(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self::Directory(name.into()));
        }
        Snapshot::open(name).map(Self::Hub)
    }

    pub fn fetch_file(&self, file: &str) -> Result<PathBuf> {
        match self {
            Self::Directory(directory) => Ok(directory.join(file)),
            Self::Hub(snapshot) => snapshot.fetch_file(file),
        }
    }

    /// Returns the path of `model.safetensors`, or else the paths of all shards.
    pub fn fetch_weights(&self) -> Result<Vec<PathBuf>> {
        if !self.has_local_file(WEIGHTS) && self.has_local_file(SHARD_INDEX) {
            return self.fetch_shards(&self.fetch_file(SHARD_INDEX)?);
        }
        match self.fetch_file(WEIGHTS) {
            Err(not_found @ LmError::NoBase { .. }) => match self.fetch_file(SHARD_INDEX) {
                Err(LmError::NoBase { .. }) => Err(not_found),
                index_path => self.fetch_shards(&index_path?),
            },
            path => Ok(vec![path?]),
        }
    }

    fn has_local_file(&self, file: &str) -> bool {
        match self {
            Self::Directory(directory) => directory.join(file).exists(),
            Self::Hub(snapshot) => snapshot.directory().join(file).exists(),
        }
    }

    fn fetch_shards(&self, index_path: &Path) -> Result<Vec<PathBuf>> {
        let index: ShardIndex = read_json(index_path)?;
        let shards: BTreeSet<String> = index.weight_map.into_values().collect();
        if shards.is_empty() {
            return Err(LmError::from_file_error(index_path, "weight_map is empty"));
        }
        if let Some(shard) = shards.iter().find(|shard| !is_plain_name(shard)) {
            let reason = format!("weight_map lists {shard:?}, which is not a plain file name");
            return Err(LmError::from_file_error(index_path, reason));
        }
        shards.iter().map(|shard| self.fetch_file(shard)).collect()
    }
}
