//! A model directory: a manifest, and the checksummed artifacts that it lists.
//!
//! An [`Artifact`] is named after a digest of its contents, so a new one never overwrites one that
//! is in use. A [`DirectoryWriter`] adds artifacts, renames a new manifest into place, and only then
//! removes the old artifacts. The crate knows no engine: the caller defines the manifest's
//! [`Contents`].
//!
//! ```
//! use cob_store::{Artifact, ArtifactType, Contents, DirectoryWriter, StoreError, read_manifest};
//!
//! const NOTES: ArtifactType = ArtifactType { prefix: "notes", extension: ".txt" };
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Notes {
//!     text: Artifact,
//! }
//!
//! impl Contents for Notes {
//!     fn list_artifact_types() -> Vec<ArtifactType> {
//!         vec![NOTES]
//!     }
//!
//!     fn list_artifacts(&self) -> std::collections::BTreeSet<&Artifact> {
//!         [&self.text].into()
//!     }
//! }
//!
//! let directory = tempfile::tempdir()?;
//! let mut writer = DirectoryWriter::lock(directory.path())?;
//! let text = writer.add_artifact(NOTES, |path| {
//!     std::fs::write(path, "hello").map_err(StoreError::from_write_error(path))
//! })?;
//! writer.commit(Notes { text })?;
//!
//! let notes: Notes = read_manifest(directory.path())?;
//! assert_eq!(notes.text.read_bytes(directory.path(), |length| vec![0; length])?, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod artifact;
mod checksum;
mod error;
mod lock;
mod manifest;
mod reader;
mod writer;

pub use artifact::{Artifact, ArtifactType};
pub use error::StoreError;
pub use manifest::{Contents, FORMAT_VERSION, read_manifest};
pub use reader::{is_model_directory, open_directory};
pub use writer::DirectoryWriter;
