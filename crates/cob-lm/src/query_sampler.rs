//! Sampling training queries by random walks.

use cob_kg::{Graph, Query, Shape};
use rand::Rng;
use rand::seq::IndexedRandom;

use crate::error::{LmError, Result};

/// The number of random walks that use the requested shapes.
const MAX_SHAPE_ATTEMPTS: usize = 64;
/// The total number of random walks. A one-hop walk fails only at an entity without edges.
const MAX_ATTEMPTS: usize = 100_000;

/// Samples a query with one of `shapes`, or a one-hop query if those shapes are rare in `graph`.
pub(crate) fn sample_query(graph: &Graph, shapes: &[Shape], rng: &mut impl Rng) -> Result<Query> {
    let query = (0..MAX_ATTEMPTS).find_map(|attempt| {
        let shape = if attempt < MAX_SHAPE_ATTEMPTS { shapes.choose(rng)? } else { &Shape::P1 };
        shape.sample_query(graph, rng)
    });
    query.ok_or_else(|| {
        let count = graph.triple_count();
        LmError::Input(format!(
            "the graph has too few triples ({count}) to sample a training query"
        ))
    })
}
