//! The error type of tensor files.

use std::path::PathBuf;

use crate::error::Error;

/// The reason that a safetensors file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TensorFileError {
    /// The file cannot be read, or its contents are invalid.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The path of the file.
        path: PathBuf,
        /// A description of the problem.
        cause: String,
    },
    /// The file cannot be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The path of the file.
        path: PathBuf,
        /// A description of the problem.
        cause: String,
    },
    /// An allocation or a device operation failed.
    #[error(transparent)]
    Compute(#[from] Error),
}

pub(super) type Result<T> = std::result::Result<T, TensorFileError>;
/// A result whose error becomes the `cause` of a [`TensorFileError`].
pub(super) type BoxedResult<T> = std::result::Result<T, Box<dyn std::error::Error>>;
