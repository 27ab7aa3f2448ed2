//! The error for stored data that violates the invariants of a dataset.

/// An invariant that the stored fields of a [`Dataset`](crate::Dataset) violate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidDataset {
    /// An entity id or a relation id is out of range.
    #[error("a triple has an id that the vocabulary lacks")]
    UnknownId,
    /// A split is not strictly increasing.
    #[error("the triples are out of order")]
    UnsortedSplit,
    /// The splits are not disjoint.
    #[error("a triple is in two splits")]
    OverlappingSplits,
    /// A label triple of the RDF metadata refers to a term that does not exist.
    #[error(
        "a label triple has the term index {index}, which is out of range for {term_count} terms"
    )]
    LabelTermOutOfRange {
        /// The invalid index.
        index: u32,
        /// The number of terms.
        term_count: usize,
    },
}
