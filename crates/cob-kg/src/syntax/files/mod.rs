//! Readers of query files.

#[cfg(feature = "betae")]
pub(crate) mod pickle;
pub(crate) mod queries;
pub(crate) mod texts;
