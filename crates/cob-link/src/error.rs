//! The crate's error type.

use cob_compute::TensorFileError;
use cob_kg::Triple;

/// An error from training, querying, saving or loading a link model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// A setting is out of range.
    #[error("the link setting `{name}` must be {rule}, but is {value}")]
    Setting {
        /// The field of [`LinkConfig`](crate::LinkConfig).
        name: &'static str,
        /// The valid range, in words.
        rule: &'static str,
        /// The rejected value.
        value: String,
    },
    /// The training graph has no triples.
    #[error("the graph has no triples to train on")]
    EmptyGraph,
    /// The model's entity or relation count differs from the graph's.
    #[error("the link model belongs to another graph: it has {expected} {what}, not {found}")]
    GraphMismatch {
        /// The name of the counted items.
        what: &'static str,
        /// The count in the model.
        expected: usize,
        /// The count in the graph.
        found: usize,
    },
    /// The id mapping of a warm start does not lead from the model's graph to the new graph.
    #[error(
        "`growth` does not map the entities and relations of the link model to those of `graph`"
    )]
    WarmStartMismatch,
    /// A held-out triple has an id that the graph does not contain.
    #[error(
        "the held-out {triple:?} is outside the graph's {entity_count} entities and {relation_count} relations"
    )]
    HeldOutOutOfRange {
        /// The rejected triple.
        triple: Triple,
        /// The graph's entity count.
        entity_count: usize,
        /// The graph's relation count.
        relation_count: usize,
    },
    /// A query is malformed, or has an id that the graph does not contain.
    #[error(transparent)]
    Unsupported(#[from] cob_kg::Unsupported),
    /// The loss was not finite after this many updates.
    #[error("training diverged by update {0}; lower the link setting `rate`")]
    Diverged(u64),
    /// A model or checkpoint file cannot be read or written.
    #[error(transparent)]
    File(#[from] TensorFileError),
    /// The device failed.
    #[error(transparent)]
    Compute(#[from] cob_compute::Error),
}

impl LinkError {
    /// Returns true for invalid input, and false for a failure at run time.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::File(error) => matches!(error, TensorFileError::Read { .. }),
            Self::Diverged(_) | Self::Compute(_) => false,
            _ => true,
        }
    }
}

/// The result of an operation of the link engine.
pub type Result<T> = std::result::Result<T, LinkError>;
