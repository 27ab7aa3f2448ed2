//! Readers of graph files and display names.

#[cfg(feature = "betae")]
pub(crate) mod betae;
pub(crate) mod blocks;
pub(crate) mod dataset;
pub(crate) mod error;
pub(crate) mod filter;
pub(crate) mod format;
pub(crate) mod names;
pub(crate) mod options;
pub(crate) mod rdf;
pub(crate) mod source;
pub(crate) mod stats;
pub(crate) mod table;
