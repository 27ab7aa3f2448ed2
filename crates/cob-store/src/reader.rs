//! Reading a model directory that another process may be writing.

use std::path::Path;

use crate::error::StoreError;
use crate::manifest::{Contents, has_model_manifest, is_artifact_name, read_manifest};

/// Returns true if `path` is a model directory, whether intact or damaged.
pub fn is_model_directory<C: Contents>(path: &Path) -> bool {
    let mut entries = path.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| entry.file_name().to_str().is_some_and(is_artifact_name::<C>))
        || has_model_manifest(path)
}

/// Calls `load` with the manifest of `directory`. If `load` fails and a writer has committed other
/// artifacts meanwhile, it is called again with the new manifest.
///
/// # Errors
/// Returns [`StoreError::NotAModel`], an error of [`read_manifest`] or the last error of `load`.
pub fn open_directory<C: Contents, T, E: From<StoreError>>(
    directory: &Path,
    load: impl Fn(&C) -> Result<T, E>,
) -> Result<T, E> {
    if !is_model_directory::<C>(directory) {
        let cause = if directory.exists() { "it has no manifest" } else { "it does not exist" };
        return Err(StoreError::NotAModel { path: directory.into(), cause: cause.into() }.into());
    }
    let mut contents: C = read_manifest(directory)?;
    loop {
        let error = match load(&contents) {
            Ok(loaded) => return Ok(loaded),
            Err(error) => error,
        };
        let latest: C = read_manifest(directory)?;
        if latest.list_artifacts() == contents.list_artifacts() {
            return Err(error);
        }
        contents = latest;
    }
}
