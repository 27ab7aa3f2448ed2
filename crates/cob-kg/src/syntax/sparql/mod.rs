//! SPARQL. Detection is always available, and translation requires the feature `sparql`.

#[cfg(feature = "sparql")]
pub(crate) mod check;
#[cfg(feature = "sparql")]
pub(crate) mod error;
#[cfg(feature = "sparql")]
pub(crate) mod escape;
#[cfg(feature = "sparql")]
pub(crate) mod patterns;
pub(crate) mod scan;
#[cfg(feature = "sparql")]
pub(crate) mod terms;
#[cfg(feature = "sparql")]
pub(crate) mod translate;
#[cfg(feature = "sparql")]
pub(crate) mod triples;
