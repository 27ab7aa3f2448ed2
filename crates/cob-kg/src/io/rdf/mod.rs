//! The reader of RDF. Parsing requires the feature `rdf`.

#[cfg(feature = "rdf")]
pub(crate) mod document;
#[cfg(feature = "rdf")]
pub(crate) mod guard;
#[cfg(feature = "rdf")]
pub(crate) mod json_ld;
#[cfg(feature = "rdf")]
pub(crate) mod parser;
pub(crate) mod reader;
#[cfg(feature = "rdf")]
pub(crate) mod results;
pub(crate) mod syntax;
