//! Integration tests of the public API.

mod answers;
mod betae;
mod common;
mod files;
mod fuzz;
mod growth;
mod holdout;
mod language;
mod normal_form;
mod published;
mod ranking;
mod rdf;
mod rdf_fidelity;
mod rdf_syntaxes;
mod sampling;
mod singletons;
mod sparql;
mod syntax;
mod table_exports;
mod table_plausibility;
mod table_support;
mod tables;
