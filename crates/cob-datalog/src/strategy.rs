//! The search strategies and their names.

use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::error::Error;

/// The evaluation algorithm of a [`Prover`](crate::Prover).
///
/// ```
/// use cob_datalog::Strategy;
///
/// assert_eq!("tabled".parse::<Strategy>()?, Strategy::Tabled);
/// assert_eq!(Strategy::default().to_string(), "auto");
/// assert!("fastest".parse::<Strategy>().is_err());
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", parse_err_ty = Error, parse_err_fn = make_unknown_name_error)]
pub enum Strategy {
    /// [`Forward`](Self::Forward) for all answers. For a first answer, [`Tabled`](Self::Tabled),
    /// with a fallback to forward chaining after 200,000 nodes.
    #[default]
    Auto,
    /// Semi-naive forward chaining, with magic sets for bound arguments.
    Forward,
    /// Best-first backward chaining with tabling, ordered by the guide or else by a heuristic.
    Tabled,
    /// Depth-first search in source order, to depth 15.
    Standard,
    /// Depth-first search, guided by embeddings that were trained on random triplets
    /// ([`EmbeddingConfig::previous`](crate::EmbeddingConfig::previous)).
    Previous,
    /// Depth-first search, guided by embeddings that were trained on mutated and hard triplets (the
    /// default [`EmbeddingConfig`](crate::EmbeddingConfig)).
    New,
}

fn make_unknown_name_error(name: &str) -> Error {
    let names = Strategy::VARIANTS.join(", ");
    Error::Request(format!("unknown strategy {name:?}; the strategies are {names}"))
}
