//! The crate's error type.

use std::path::PathBuf;

use cob_compute::TensorFileError;

/// An error from building, training, querying, saving or loading a box model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BoxError {
    /// A setting is out of range.
    #[error("the box setting `{name}` must be {rule}, but is {value}")]
    Setting {
        /// The field of [`BoxConfig`](crate::BoxConfig).
        name: &'static str,
        /// The valid range, in words.
        rule: &'static str,
        /// The rejected value.
        value: String,
    },
    /// The training graph has no triples.
    #[error("the graph has no triples to train on")]
    EmptyGraph,
    /// The model's entity or relation count does not match the graph.
    #[error("the boxes belong to another graph")]
    OtherGraph,
    /// The query uses an operator or an id that the model does not support.
    #[error(transparent)]
    Unsupported(#[from] cob_kg::Unsupported),
    /// Two sizes that must be equal differ.
    #[error("expected {expected} {what}, but found {found}")]
    Size {
        /// The name of the counted quantity.
        what: &'static str,
        /// The expected count.
        expected: usize,
        /// The actual count.
        found: usize,
    },
    /// A region's centre or offset is not finite, or an offset is negative.
    #[error("a box needs a finite centre and finite offsets that are not negative")]
    NotABox,
    /// The loss was not finite after this many updates.
    #[error("training diverged by update {0}; lower the box setting `rate`")]
    Diverged(u64),
    /// A model or checkpoint file cannot be read.
    #[error("cannot read boxes from {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The reason.
        cause: String,
    },
    /// A model or checkpoint file cannot be written.
    #[error("cannot write boxes to {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The reason.
        cause: String,
    },
    /// The device failed.
    #[error(transparent)]
    Compute(#[from] cob_compute::Error),
    /// A tensor file failed for a reason that no other variant describes.
    #[error(transparent)]
    File(TensorFileError),
}

impl BoxError {
    /// Returns true for invalid input, and false for a failure at run time.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::Diverged(_) | Self::Write { .. } | Self::Compute(_))
    }
}

impl From<TensorFileError> for BoxError {
    fn from(error: TensorFileError) -> Self {
        match error {
            TensorFileError::Read { path, cause } => Self::Read { path, cause },
            TensorFileError::Write { path, cause } => Self::Write { path, cause },
            TensorFileError::Compute(error) => Self::Compute(error),
            error => Self::File(error),
        }
    }
}

/// The result of an operation on boxes.
pub type Result<T> = std::result::Result<T, BoxError>;

pub(crate) fn check_size(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(BoxError::Size { what, expected, found }) }
}
