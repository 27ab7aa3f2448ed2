//! The link engine, which predicts the missing edges of a knowledge graph and evaluates logical
//! queries on their probabilities.
//!
//! A [`LinkTrainer`] learns ComplEx embeddings, mines [`Rule`]s and finds similar entities. An MLP
//! that is fitted on held-out edges combines these features into the probability of an edge. A
//! [`LinkEngine`] propagates the probabilities through any query tree, including negation, and
//! explains each answer by its most probable chain of edges.
//!
//! ```
//! use std::sync::Arc;
//!
//! use cob_link::compute::Device;
//! use cob_link::kg::{Dataset, Engine, Query, Split};
//! use cob_link::{LinkConfig, LinkEngine, LinkTrainer, Support};
//!
//! // Forty couples, and a marriage that is recorded in one direction only.
//! let names: Vec<_> = (0..82).map(|person| format!("p{person}")).collect();
//! let triples = (0..81).map(|person| (&*names[person], "married", &*names[person ^ 1]));
//! let mut dataset = Dataset::from_triples(triples);
//! dataset.hold_back_validation();
//!
//! let graph = Arc::new(dataset.graph(Split::Train));
//! let held_out = dataset.triples(Split::Valid).to_vec().into();
//! let mut trainer = LinkTrainer::new(graph, held_out, LinkConfig::default(), &Device::cpu())?;
//! trainer.run(200)?;
//! let engine = LinkEngine::new(Arc::new(trainer.finish(None)?), Arc::new(dataset.observed()))?;
//!
//! let query = Query::parse("answer(X) :- married(p81, X).", dataset.vocabulary())?;
//! let (best, _) = engine.top(&[&query], &[&[]], 1)?[0][0];
//! assert_eq!(dataset.vocabulary().entity_name(best), "p80");
//! assert!(matches!(engine.explain(&query, &[best])?[0][..], [Support::Predicted { .. }]));
//! # Ok::<(), cob_link::kg::EngineError>(())
//! ```
//!
//! The other examples of this crate use the same graph.
//!
//! # Terms
//!
//! - A *hop* is a relation in one direction.
//! - The *pool* of a hop is the set of entities that have an edge of it or are likely to.
//! - A *row* holds the probabilities of the candidate tails for one head and one hop.
//! - An *attribute* of an entity is a hop together with a neighbour that it reaches.

mod calibration;
mod complex;
mod config;
mod deadline;
mod edge;
mod engine;
mod error;
mod evidence;
mod explain;
mod fast_math;
mod file;
mod held_out;
mod mining;
mod model;
mod network;
mod overflow;
mod propagate;
mod random;
mod rules;
mod similarity;
mod sizing;
mod subsample;
mod trainer;
mod warm_start;

pub use cob_compute as compute;
pub use cob_kg as kg;
pub use config::{Features, LinkConfig, Propagation, Recipe};
pub use engine::LinkEngine;
pub use error::{LinkError, Result};
pub use evidence::EdgeEvidence;
pub use explain::Support;
pub use held_out::HeldOut;
pub use model::LinkModel;
pub use rules::{ConstantRule, Rule};
pub use trainer::LinkTrainer;
