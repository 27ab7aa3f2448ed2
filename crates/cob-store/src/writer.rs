//! Writing a model directory atomically.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::artifact::{Artifact, ArtifactType};
use crate::error::{Result, StoreError};
use crate::lock::{DirectoryLock, LOCK_FILE, OWNER_FILE};
use crate::manifest::{
    Contents, MANIFEST_FILE, is_artifact_name, read_manifest, serialize_manifest,
};
use crate::reader::is_model_directory;

/// The subdirectory in which artifacts and manifests are written before they are renamed.
const STAGING_DIRECTORY: &str = ".cob-staging";

/// Exclusive write access to a model directory. Dropping it removes whatever was not committed.
///
/// The [crate's example](crate) writes a directory.
#[derive(Debug)]
pub struct DirectoryWriter<C: Contents> {
    path: PathBuf,
    manifest: Option<C>,
    /// Whether this writer created the directory.
    is_new: bool,
    /// `None` only while the writer is being dropped.
    lock: Option<DirectoryLock>,
}

impl<C: Contents> DirectoryWriter<C> {
    /// Locks the directory `path` and verifies every checksum in it. The directory must be absent,
    /// empty, an intact model, or the remains of an interrupted first save.
    ///
    /// # Errors
    /// Fails if `path` holds anything else, is locked by another writer or cannot be written.
    pub fn lock(path: &Path) -> Result<Self> {
        let is_new = !path.exists();
        if is_new {
            fs::create_dir_all(path).map_err(StoreError::from_write_error(path))?;
        }
        check_no_foreign_files::<C>(path)?;
        let lock = Some(DirectoryLock::acquire(path)?);
        let manifest = path.join(MANIFEST_FILE).exists().then(|| {
            let manifest: C = read_manifest(path)?;
            let artifacts = manifest.list_artifacts().into_par_iter();
            let error = artifacts.find_map_first(|artifact| artifact.verify_checksums(path).err());
            error.map_or(Ok(manifest), Err)
        });
        let writer = Self { path: path.into(), manifest: manifest.transpose()?, is_new, lock };
        writer.remove_unreferenced().map_err(StoreError::from_write_error(path))?;
        Ok(writer)
    }

    /// Returns the path of the directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Returns the manifest that was last committed, if any.
    pub fn manifest(&self) -> Option<&C> {
        self.manifest.as_ref()
    }

    /// Returns true if the committed manifest lists `artifact`.
    pub fn has_artifact(&self, artifact: &Artifact) -> bool {
        self.manifest().is_some_and(|manifest| manifest.list_artifacts().contains(artifact))
    }

    /// Adds the file or flat directory that `write` creates at the path that it is given. The
    /// artifact is removed again unless the next commit lists it.
    ///
    /// # Errors
    /// Returns the error of `write`, or [`StoreError::Write`].
    pub fn add_artifact<E: From<StoreError>>(
        &mut self,
        artifact_type: ArtifactType,
        write: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<Artifact, E> {
        let staged_path = self.create_staging_path("part")?;
        write(&staged_path)?;
        let move_into_place = || {
            let artifact = Artifact::sync_and_hash(artifact_type, &staged_path)?;
            if artifact.path_in(&self.path).exists() {
                remove_path(&staged_path)?;
            } else {
                sync_directory(&staged_path)?;
                fs::rename(&staged_path, artifact.path_in(&self.path))?;
            }
            Ok(artifact)
        };
        Ok(move_into_place().map_err(StoreError::from_write_error(&staged_path))?)
    }

    /// Replaces the manifest with one rename, and then removes the artifacts that it does not list.
    ///
    /// # Errors
    /// Returns [`StoreError::Write`]. The directory then holds either the old model or the new one.
    pub fn commit(&mut self, manifest: C) -> Result<()> {
        let staged_path = self.create_staging_path(MANIFEST_FILE)?;
        let replace_manifest = || {
            let mut file = File::create(&staged_path)?;
            file.write_all(serialize_manifest(&manifest)?.as_bytes())?;
            file.sync_all()?;
            sync_directory(&self.path)?;
            fs::rename(&staged_path, self.path.join(MANIFEST_FILE))
        };
        replace_manifest().map_err(StoreError::from_write_error(&staged_path))?;
        self.manifest = Some(manifest);
        let result = sync_directory(&self.path).and_then(|()| self.remove_unreferenced());
        result.map_err(StoreError::from_write_error(&self.path))
    }

    fn create_staging_path(&self, name: &str) -> Result<PathBuf> {
        let staging = self.path.join(STAGING_DIRECTORY);
        fs::create_dir_all(&staging).map_err(StoreError::from_write_error(&staging))?;
        Ok(staging.join(name))
    }

    /// Removes the staging directory and the artifacts that the manifest does not list. The user's
    /// own files stay, and so do artifacts that a reader has locked.
    fn remove_unreferenced(&self) -> io::Result<()> {
        let listed = self.manifest().map(C::list_artifacts).unwrap_or_default();
        for entry in self.path.read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let path = self.path.join(&name);
            let is_stale = is_artifact_name::<C>(&name)
                && !listed.iter().any(|artifact| artifact.name == name);
            if name == STAGING_DIRECTORY || is_stale && !Artifact::is_locked(&path) {
                remove_path(&path)?;
            }
        }
        Ok(())
    }
}

impl<C: Contents> Drop for DirectoryWriter<C> {
    fn drop(&mut self) {
        // The next writer removes whatever cannot be removed now.
        _ = self.remove_unreferenced();
        self.lock = None;
        if self.is_new && self.manifest.is_none() {
            _ = fs::remove_dir(&self.path);
        }
    }
}

/// Fails unless `path` is a directory that has a valid manifest or only a writer's own files.
fn check_no_foreign_files<C: Contents>(path: &Path) -> Result<()> {
    let create_error = |cause: &str| StoreError::NotAModel {
        path: path.into(),
        cause: format!("{cause}, so it is left unchanged"),
    };
    if !path.is_dir() {
        return Err(create_error("it is a file"));
    }
    // Artifacts without a manifest may be removed only if a crashed writer left its lock file.
    let is_abandoned = path.join(LOCK_FILE).exists() && !path.join(MANIFEST_FILE).exists();
    if !is_abandoned && is_model_directory::<C>(path) {
        return read_manifest::<C>(path).map(drop);
    }
    let to_error = StoreError::from_write_error(path);
    for entry in path.read_dir().map_err(&to_error)? {
        let name = entry.map_err(&to_error)?.file_name().to_string_lossy().into_owned();
        let is_temporary = [LOCK_FILE, OWNER_FILE, STAGING_DIRECTORY].contains(&&*name);
        if !is_temporary && !is_artifact_name::<C>(&name) {
            return Err(create_error(&format!("it holds {name}")));
        }
    }
    Ok(())
}

fn remove_path(path: &Path) -> io::Result<()> {
    if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

/// Makes a directory's entries durable, where the platform and the file system support that.
fn sync_directory(path: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|directory| directory.sync_all()) {
        // Windows denies opening a directory, and network mounts reject `fsync` on one.
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        result => result,
    }
}
