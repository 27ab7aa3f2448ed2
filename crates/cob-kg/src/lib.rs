//! Knowledge graphs and logical queries over them. A [`Dataset`] holds the triples of a file or a
//! directory, and a [`Graph`] indexes them and answers a [`Query`] exactly. A [`Protocol`] samples
//! queries whose answers need held-out triples, and [`evaluate`] measures how well an [`Engine`]
//! ranks those answers.
//!
//! | Cargo feature | Default | Adds |
//! |---|---|---|
//! | `rdf` | Yes | The reader of RDF files |
//! | `sparql` | Yes | Queries in SPARQL |
//! | `betae` | Yes | The reader of the BetaE layout and its pickles |
//! | `proptest` | No | The module `strategy`, which generates queries for property tests |
//!
//! Input that needs a disabled feature gets an error that names the feature.
//!
//! ```
//! use cob_kg::{Dataset, Query, Shape};
//!
//! let dataset = Dataset::from_triples([
//!     ("Nolan", "directed", "Memento"),
//!     ("Nolan", "directed", "Dunkirk"),
//!     ("Dunkirk", "genre", "war"),
//! ]);
//! let names = dataset.vocabulary();
//! let query = Query::parse(r#"answer(X) :- directed("Nolan", F), genre(F, X)."#, names)?;
//! assert_eq!(Shape::of(&query), Some(Shape::P2));
//! assert_eq!(dataset.observed().answers(&query), [names.entity("war")?]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod eval;
mod graph;
mod io;
pub mod limits;
mod query;
pub mod syntax;

pub use oxrdf;

pub use self::eval::calibration::{
    Bin, Calibration, Prediction, collect_predictions, logit_to_probability, sigmoid,
};
pub use self::eval::case::Case;
pub use self::eval::case_file::read_cases;
pub use self::eval::engine::{Engine, EngineError};
pub use self::eval::metrics::{Metrics, Report, evaluate, rank_cases};
pub use self::eval::open_book::{OpenBookReport, SetMetrics, evaluate_open_book};
pub use self::eval::proof::Proofs;
pub use self::eval::protocol::Protocol;
pub use self::eval::rank::{compute_filtered_ranks, select_top_entities};
pub use self::eval::tally::ShapeReport;
pub use self::eval::top_k::{retain_top_k, select_top_k_by};
pub use self::graph::dataset::Dataset;
pub use self::graph::dataset::diff::DatasetDiff;
pub use self::graph::dataset::id_mapping::IdMapping;
pub use self::graph::dataset::split::{Split, UnknownSplit};
pub use self::graph::error::InvalidDataset;
pub use self::graph::ids::{EntityId, Hop, RelationId, Triple};
pub use self::graph::index::Graph;
pub use self::graph::pages::HugePageBuffer;
pub use self::graph::vocabulary::Vocabulary;
pub use self::graph::vocabulary::aliases::Aliases;
pub use self::graph::vocabulary::error::NameError;
pub use self::graph::vocabulary::literals::LiteralType;
pub use self::graph::vocabulary::metadata::RdfMetadata;
pub use self::io::error::ReadError;
pub use self::io::filter::{InvalidFilter, RowFilter};
pub use self::io::options::{Format, ReadOptions, Separator, UnknownChoice};
pub use self::io::source::read_text;
pub use self::query::shape::{Shape, UnknownShape};
pub use self::query::steps::{Operand, Step};
#[cfg(feature = "proptest")]
pub use self::query::strategy;
pub use self::query::tree::{Query, Unsupported};
pub use self::syntax::error::QueryError;
pub use self::syntax::files::queries::{InvalidQuery, read_queries, read_questions};
pub use self::syntax::files::texts::{QueryEntry, read_query_entries, read_query_texts};
pub use self::syntax::join::Join;
pub use self::syntax::question::{ListedQuery, Question};
pub use self::syntax::singleton::check_singleton_variables;
