//! The random walk that samples a query of a given shape.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::graph::ids::{EntityId, Hop};
use crate::graph::index::{AdjacencyEntry, Graph};
use crate::query::shape::Shape;
use crate::query::tree::Query;

impl Shape {
    /// Samples a query by one random walk of the BetaE protocol: backward from a uniformly chosen
    /// entity, by a uniform hop and then a uniform neighbour. Without negation, that entity is an
    /// answer. Returns `None` if the walk cannot continue or two branches are equal, and the caller
    /// may then retry.
    pub fn sample_query(self, graph: &Graph, rng: &mut impl Rng) -> Option<Query> {
        let entity_count = graph.entity_count() as u32;
        let answer = (entity_count > 0).then(|| EntityId(rng.random_range(0..entity_count)))?;
        self.sample_query_to(answer, graph, rng)
    }

    /// Samples a query by the same walk, backward from `end`.
    pub(crate) fn sample_query_to(
        self,
        end: EntityId,
        graph: &Graph,
        rng: &mut impl Rng,
    ) -> Option<Query> {
        instantiate_template(self.template(), end, None, graph, rng)
    }
}

/// Assigns ids to `template` so that `target` is an answer. `excluded_hop` would reverse the
/// previous step. As in the published query sets, it is excluded along a path but not across
/// branches.
fn instantiate_template(
    template: &Query,
    target: EntityId,
    excluded_hop: Option<Hop>,
    graph: &Graph,
    rng: &mut impl Rng,
) -> Option<Query> {
    let mut branches = |templates: &[Query]| {
        let mut parts = Vec::with_capacity(templates.len());
        for template in templates {
            let part = instantiate_template(template, target, None, graph, rng)?;
            if parts.contains(&part) {
                return None;
            }
            parts.push(part);
        }
        Some(parts)
    };
    match template {
        Query::Entity(_) | Query::Any => Some(Query::Entity(target)),
        Query::And(parts) => branches(parts).map(Query::And),
        Query::Or(parts) => branches(parts).map(Query::Or),
        Query::Not(inner) => Some(Query::Not(Box::new(instantiate_template(
            inner,
            target,
            excluded_hop,
            graph,
            rng,
        )?))),
        Query::Project(_, from) => {
            let adjacency = graph.get_adjacency_list(target);
            let (hop, row) = loop {
                let &AdjacencyEntry(hop, row) = adjacency.choose(rng)?;
                if Some(hop) != excluded_hop {
                    break (hop.inverse(), row);
                } else if adjacency.len() == 1 {
                    return None;
                }
            };
            let &source = graph.row(row as usize).choose(rng)?;
            Some(instantiate_template(from, source, Some(hop), graph, rng)?.project(hop))
        }
    }
}
