//! `manifest.json`, which lists the contents of a model directory.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::artifact::{Artifact, ArtifactType};
use crate::checksum::{MISMATCH_MESSAGE, compute_digest};
use crate::error::{Result, StoreError};

/// The format version that this release writes, and the latest that it reads.
pub const FORMAT_VERSION: u64 = 4;

pub(crate) const MANIFEST_FILE: &str = "manifest.json";
const FORMAT_NAME: &str = "cob-model";
const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// The fields of a manifest besides `format`, `version` and `checksum`.
pub trait Contents: Serialize + DeserializeOwned + Sync {
    /// Returns every type of artifact. Files with other names belong to the user and are never
    /// removed.
    fn list_artifact_types() -> Vec<ArtifactType>;

    /// Returns the artifacts that this manifest refers to.
    fn list_artifacts(&self) -> BTreeSet<&Artifact>;
}

#[derive(Serialize, Deserialize)]
struct Manifest<C> {
    format: String,
    version: u64,
    /// The digest of the manifest's text without this value and without white space.
    checksum: String,
    #[serde(flatten)]
    contents: C,
}

/// The fields that every format version has.
#[derive(Deserialize)]
struct Header {
    format: String,
    version: u64,
}

pub(crate) fn is_artifact_name<C: Contents>(name: &str) -> bool {
    C::list_artifact_types().into_iter().any(|artifact_type| artifact_type.matches_name(name))
}

/// Returns true if `directory` has a manifest whose `format` is that of a model.
pub(crate) fn has_model_manifest(directory: &Path) -> bool {
    let text = read_text(&directory.join(MANIFEST_FILE)).unwrap_or_default();
    serde_json::from_str::<Header>(&text).is_ok_and(|header| header.format == FORMAT_NAME)
}

/// Reads the manifest of `directory`, without verifying the artifacts.
///
/// # Errors
/// Returns [`StoreError::UnsupportedVersion`] for a later format, and [`StoreError::Damaged`] if the
/// manifest is unreadable, fails its checksum or lists a path that is not an artifact's.
pub fn read_manifest<C: Contents>(directory: &Path) -> Result<C> {
    let path = directory.join(MANIFEST_FILE);
    let damaged = |cause: &dyn std::fmt::Display| StoreError::from_damaged_file(&path, cause);
    let text = read_text(&path).map_err(|cause| damaged(&cause))?;
    let Header { version, .. } = serde_json::from_str(&text).map_err(|cause| damaged(&cause))?;
    if version > FORMAT_VERSION {
        return Err(StoreError::UnsupportedVersion { path, version, max_version: FORMAT_VERSION });
    }
    let manifest: Manifest<C> = serde_json::from_str(&text).map_err(|cause| damaged(&cause))?;
    if manifest.checksum != compute_checksum(&text.replacen(&manifest.checksum, "", 1)) {
        return Err(damaged(&MISMATCH_MESSAGE));
    }
    let is_valid =
        |artifact: &Artifact| is_artifact_name::<C>(&artifact.name) && artifact.has_valid_paths();
    if !manifest.contents.list_artifacts().into_iter().all(is_valid) {
        return Err(damaged(&"it lists a file that is not part of a model"));
    }
    Ok(manifest.contents)
}

pub(crate) fn serialize_manifest(contents: &impl Contents) -> serde_json::Result<String> {
    let format = FORMAT_NAME.into();
    let mut manifest =
        Manifest { format, version: FORMAT_VERSION, checksum: String::new(), contents };
    manifest.checksum = compute_checksum(&serde_json::to_string_pretty(&manifest)?);
    Ok(serde_json::to_string_pretty(&manifest)? + "\n")
}

fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(File::open(path)?.take(MAX_MANIFEST_BYTES))
}

fn compute_checksum(text: &str) -> String {
    compute_digest(text.split_ascii_whitespace().collect::<String>().as_bytes())
}
