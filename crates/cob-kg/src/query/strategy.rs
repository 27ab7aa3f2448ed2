//! [Proptest](proptest) strategies for ids and queries. Requires the feature `proptest`.
//!
//! ```
//! use cob_kg::{Dataset, strategy};
//! use proptest::prelude::*;
//!
//! let graph = Dataset::from_triples([("a", "r", "b"), ("b", "s", "c")]).observed();
//! proptest!(|(query in strategy::query(graph.entity_count(), graph.hop_count()))| {
//!     prop_assert_eq!(graph.answers(&query.clone().normalize()), graph.answers(&query));
//! });
//! ```

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, prop_oneof};

use super::tree::Query;
use crate::graph::ids::{EntityId, Hop};

/// Generates entity ids below `entity_count`, which must be positive.
pub fn entity(entity_count: usize) -> impl Strategy<Value = EntityId> + Clone {
    (0..entity_count as u32).prop_map(EntityId)
}

/// Generates hops with an index below `hop_count`, which must be positive.
pub fn hop(hop_count: usize) -> impl Strategy<Value = Hop> + Clone {
    (0..hop_count).prop_map(Hop::from_index)
}

/// Generates queries with every kind of node, nested up to four operators deep. No intersection is
/// directly inside another.
pub fn query(entity_count: usize, hop_count: usize) -> impl Strategy<Value = Query> {
    let project = |(source, hop): (Query, Hop)| source.project(hop);
    let leaf =
        prop_oneof![6 => entity(entity_count).prop_map(Query::Entity), 1 => Just(Query::Any)];
    let start = prop_oneof![1 => leaf.clone(), 4 => (leaf, hop(hop_count)).prop_map(project)];
    start.prop_recursive(4, 16, 3, move |inner| {
        prop_oneof![
            3 => (inner.clone(), hop(hop_count)).prop_map(project),
            2 => vec(inner.clone(), 2..4).prop_map(Query::and),
            2 => vec(inner.clone(), 2..4).prop_map(Query::Or),
            1 => inner.prop_map(|inner| Query::Not(Box::new(inner))),
        ]
    })
}
