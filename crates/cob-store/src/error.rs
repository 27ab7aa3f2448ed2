//! The errors of reading and writing a model directory.

use std::io;
use std::path::{Path, PathBuf};

/// An error in reading or writing a model directory.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The path holds something other than a model.
    #[error("{} is not a model: {cause}", path.display())]
    NotAModel {
        /// The directory or file.
        path: PathBuf,
        /// What was found there.
        cause: String,
    },
    /// A file of a model is missing or has changed since it was saved.
    #[error("the model is damaged: {}: {cause}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The model was written by a later release.
    #[error(
        "{} has format version {version}, and this release reads up to {max_version}; upgrade cob",
        path.display()
    )]
    UnsupportedVersion {
        /// The manifest.
        path: PathBuf,
        /// Its format version.
        version: u64,
        /// The latest version that this release reads.
        max_version: u64,
    },
    /// Another process holds the write lock on the directory.
    #[error("another training is writing to {}", .0.display())]
    Busy(PathBuf),
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file or directory.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The thread that verifies a large artifact could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
}

pub(crate) type Result<T, E = StoreError> = std::result::Result<T, E>;

impl StoreError {
    /// Returns true if the directory's contents are at fault, and false if the machine is.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Busy(_) | Self::Write { .. } | Self::Thread(_))
    }

    /// Creates a [`Damaged`](Self::Damaged) error for the file at `path`.
    pub fn from_damaged_file(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }

    /// Returns a function that converts an I/O error to a [`Write`](Self::Write) error for `path`.
    pub fn from_write_error(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }
}
