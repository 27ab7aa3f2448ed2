//! Ids, the vocabulary, the adjacency index and datasets.

pub(crate) mod dataset;
pub(crate) mod error;
pub(crate) mod ids;
pub(crate) mod index;
pub(crate) mod interner;
pub(crate) mod iri;
pub(crate) mod pages;
pub(crate) mod sort;
pub(crate) mod term;
pub(crate) mod unicode;
pub(crate) mod vocabulary;
