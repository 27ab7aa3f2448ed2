//! A content-addressed file or subdirectory of a model.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::ops::DerefMut;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::checksum::{Checksum, DIGEST_LENGTH, compute_digest};
use crate::error::{Result, StoreError};

/// A larger artifact has its checksums verified when it loads, and not when the model is opened.
const MAX_EAGER_VERIFICATION_BYTES: u64 = 128 << 20;

/// The pattern of an artifact's name, which is `{prefix}-{digest}{extension}`.
///
/// ```
/// let graph = cob_store::ArtifactType { prefix: "graph", extension: ".bin" };
/// assert!(graph.matches_name("graph-0123456789abcdef.bin"));
/// assert!(!graph.matches_name("graph-backup.bin"));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ArtifactType {
    /// The text before the hyphen.
    pub prefix: &'static str,
    /// The file extension with its dot, or an empty string for a subdirectory.
    pub extension: &'static str,
}

impl ArtifactType {
    /// Returns true if an artifact of this type could be called `name`.
    pub fn matches_name(self, name: &str) -> bool {
        let digest = name.strip_circumfix(self.prefix, self.extension);
        digest.and_then(|digest| digest.strip_prefix('-')).is_some_and(|digest| {
            digest.len() == DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit())
        })
    }
}

/// A manifest's record of a file or flat subdirectory: its name and the checksums of its files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Artifact {
    pub(crate) name: String,
    /// The keys are paths relative to the model directory.
    files: BTreeMap<String, Checksum>,
}

impl Artifact {
    /// Flushes the file or subdirectory at `staged_path` to disk and names it after its contents.
    pub(crate) fn sync_and_hash(
        artifact_type: ArtifactType,
        staged_path: &Path,
    ) -> io::Result<Self> {
        let mut paths = BTreeMap::new();
        if staged_path.is_dir() {
            for entry in staged_path.read_dir()? {
                let entry = entry?;
                paths.insert(format!("/{}", entry.file_name().display()), entry.path());
            }
        } else {
            paths.insert(String::new(), staged_path.into());
        }
        let mut checksums = Vec::new();
        for (suffix, path) in paths {
            let file = File::options().read(true).write(true).open(path)?;
            file.sync_all()?;
            checksums.push((suffix, Checksum::from_file(&file)?));
        }
        let digest = compute_digest(&serde_json::to_vec(&checksums)?);
        let name = format!("{}-{digest}{}", artifact_type.prefix, artifact_type.extension);
        let files = checksums.into_iter().map(|(suffix, sum)| (format!("{name}{suffix}"), sum));
        Ok(Self { files: files.collect(), name })
    }

    /// Returns true if the artifact has files, and none of their paths leads outside it.
    pub(crate) fn has_valid_paths(&self) -> bool {
        let is_inside = |path: &Path| {
            path.starts_with(&self.name)
                && path.components().all(|component| matches!(component, Component::Normal(_)))
        };
        !self.files.is_empty() && self.files.keys().map(Path::new).all(is_inside)
    }

    /// Returns the artifact's path in the model directory `directory`.
    pub fn path_in(&self, directory: &Path) -> PathBuf {
        directory.join(&self.name)
    }

    /// Returns the total size of the artifact's files.
    pub fn byte_count(&self) -> u64 {
        self.files.values().fold(0, |sum, file| sum.saturating_add(file.bytes))
    }

    /// Takes a shared lock that keeps writers from removing the artifact until the returned file is
    /// dropped. Returns `None` if the file system has no locks.
    pub fn lock_shared(&self, directory: &Path) -> Option<File> {
        let file = File::open(directory.join(self.files.keys().next()?)).ok()?;
        file.try_lock_shared().ok().map(|()| file)
    }

    /// Returns true if a reader has called [`Self::lock_shared`] on the artifact at `path`.
    pub(crate) fn is_locked(path: &Path) -> bool {
        let children = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files =
            children.chain([path.into()]).flat_map(|path| File::options().write(true).open(path));
        files.any(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn verify_checksums(&self, directory: &Path) -> Result<()> {
        self.files.iter().try_for_each(|(name, expected)| {
            let path = directory.join(name);
            let actual = File::open(&path).and_then(|file| Checksum::from_file(&file));
            let actual = actual.map_err(|cause| StoreError::from_damaged_file(&path, cause))?;
            expected.check_match(&actual, &path)
        })
    }

    /// Verifies the checksums of an artifact of up to 128 MiB, and only the file lengths of a larger
    /// one. [`load_with`](Self::load_with) verifies the rest, so a query does not wait for weights
    /// that it does not use.
    ///
    /// # Errors
    /// Returns [`StoreError::Damaged`] for the first file that is missing or has changed.
    pub fn verify_on_open(&self, directory: &Path) -> Result<()> {
        let has_saved_length = |(name, expected): (&String, &Checksum)| {
            fs::metadata(directory.join(name)).is_ok_and(|actual| actual.len() == expected.bytes)
        };
        if self.is_large() && self.files.iter().all(has_saved_length) {
            return Ok(());
        }
        self.verify_checksums(directory)
    }

    fn is_large(&self) -> bool {
        self.byte_count() > MAX_EAGER_VERIFICATION_BYTES
    }

    /// Calls `load` with the artifact's path, and meanwhile verifies the checksums that
    /// [`verify_on_open`](Self::verify_on_open) skips.
    ///
    /// # Errors
    /// Returns [`StoreError::Damaged`] if a checksum differs, and otherwise the error of `load`.
    pub fn load_with<T, E: From<StoreError>>(
        &self,
        directory: &Path,
        load: impl FnOnce(&Path) -> Result<T, E>,
    ) -> Result<T, E> {
        // This is not a rayon task, because the caller may hold a lock that other tasks wait for.
        std::thread::scope(|scope| {
            let verify = || self.verify_checksums(directory);
            let spawn = || std::thread::Builder::new().spawn_scoped(scope, verify);
            let verifier = self.is_large().then(spawn).transpose().map_err(StoreError::Thread)?;
            let loaded = load(&self.path_in(directory));
            if let Some(verifier) = verifier {
                verifier.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            loaded
        })
    }

    /// Reads a single-file artifact into the buffer that `allocate` returns for its length.
    ///
    /// # Errors
    /// Returns [`StoreError::Damaged`] if the file is unreadable or its checksum differs.
    pub fn read_bytes<B: DerefMut<Target = [u8]>>(
        &self,
        directory: &Path,
        allocate: impl FnOnce(usize) -> B,
    ) -> Result<B> {
        let path = self.path_in(directory);
        let Some(expected) = self.files.get(&self.name) else {
            return Err(StoreError::from_damaged_file(&path, "it has no checksum"));
        };
        let read = || {
            let mut file = File::open(&path)?;
            let length = file.metadata()?.len();
            // Bytes that were appended after the save are not read.
            let mut bytes = allocate(length.min(expected.bytes) as usize);
            file.read_exact(&mut bytes).map(|()| (length, bytes))
        };
        let (length, bytes) =
            read().map_err(|cause| StoreError::from_damaged_file(&path, cause))?;
        expected.check_match(&Checksum { bytes: length, xxh3: compute_digest(&bytes) }, &path)?;
        Ok(bytes)
    }

    /// Copies the artifact from `directory` to the path `target`, without decoding it.
    ///
    /// # Errors
    /// Fails if the artifact is damaged or `target` cannot be written.
    pub fn copy_to(&self, directory: &Path, target: &Path) -> Result<()> {
        self.verify_checksums(directory)?;
        // `fs::copy` would also copy the permissions of a read-only source.
        let copy_file = |name: &String| {
            let copy = match Path::new(name).file_name().filter(|_| *name != self.name) {
                Some(file_name) => fs::create_dir_all(target).map(|()| target.join(file_name))?,
                None => target.into(),
            };
            io::copy(&mut File::open(directory.join(name))?, &mut File::create(copy)?).map(drop)
        };
        self.files.keys().try_for_each(copy_file).map_err(StoreError::from_write_error(target))
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;

    #[test]
    fn large_artifact_has_its_length_verified_on_open_and_its_checksum_on_load() {
        let temp = tempfile::tempdir().unwrap();
        let directory = temp.path();
        let path = directory.join("staged");
        let mut file = File::create(&path).unwrap();
        file.set_len(MAX_EAGER_VERIFICATION_BYTES + 1).unwrap();
        let artifact_type = ArtifactType { prefix: "weights", extension: ".bin" };
        let artifact = Artifact::sync_and_hash(artifact_type, &path).unwrap();
        fs::rename(path, artifact.path_in(directory)).unwrap();
        let load = || artifact.load_with(directory, |_| Ok::<_, StoreError>(()));
        assert!(artifact.verify_on_open(directory).and(load()).is_ok());

        io::Write::write_all(&mut file, &[1]).unwrap();
        assert!(artifact.verify_on_open(directory).is_ok());
        assert_matches!(load(), Err(StoreError::Damaged { .. }));
        file.set_len(MAX_EAGER_VERIFICATION_BYTES).unwrap();
        assert_matches!(artifact.verify_on_open(directory), Err(StoreError::Damaged { .. }));
    }
}
