//! Exact answering, as a fold of the query tree into sets of entities.

use std::slice;

use crate::graph::ids::{EntityId, Hop};
use crate::graph::index::Graph;
use crate::graph::index::set::{EntitySet, UnionBuilder};
use crate::query::tree::Query;

/// With bounded fan-out, a projection by a hop with at most this many edges is always allowed.
const MAX_SMALL_HOP_EDGES: usize = 25_000;
/// With bounded fan-out, the maximum number of source entities, and of edges, in any other
/// projection from more than one entity.
const MAX_FANOUT: usize = 2048;

impl Graph {
    /// Returns the sorted entities that satisfy `query` in this graph. A negation is the complement
    /// among all entities.
    ///
    /// ```
    /// use cob_kg::{Dataset, Query};
    ///
    /// let triples = [("ada", "knows", "bob"), ("ada", "knows", "cy"), ("cy", "lives_in", "rome")];
    /// let graph = Dataset::from_triples(triples).observed();
    /// let query = Query::parse("knows(ada, X), not lives_in(X, rome)", graph.vocabulary())?;
    /// assert_eq!(graph.answers(&query), [graph.vocabulary().entity("bob")?]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn answers(&self, query: &Query) -> Vec<EntityId> {
        self.evaluate_set(query).into_vec()
    }

    /// As [`answers`](Self::answers), but returns `None` if a projection has so large a fan-out
    /// that its cost would grow with the graph. That never happens if every relation has at most
    /// 25,000 triples.
    pub fn answers_with_bounded_fanout(&self, query: &Query) -> Option<Vec<EntityId>> {
        self.evaluate_bounded(query, true).map(EntitySet::into_vec)
    }

    pub(crate) fn evaluate_set<'a>(&'a self, query: &'a Query) -> EntitySet<'a> {
        self.evaluate_bounded(query, false).unwrap_or_else(EntitySet::empty)
    }

    /// Evaluates `query`. Returns `None` if `limits_fanout` is true and a projection exceeds the
    /// bound.
    pub(crate) fn evaluate_bounded<'a>(
        &'a self,
        query: &'a Query,
        limits_fanout: bool,
    ) -> Option<EntitySet<'a>> {
        let entity_count = self.entity_count();
        Some(match query {
            Query::Entity(entity) if entity.index() >= entity_count => EntitySet::empty(),
            Query::Entity(entity) => EntitySet::from_sorted(slice::from_ref(entity), None),
            Query::Any => EntitySet::empty().complement(entity_count),
            Query::Project(hop, from) if **from == Query::Any => {
                EntitySet::from_sorted(self.sources(hop.inverse()), None)
            }
            Query::Project(hop, from) => {
                let from = self.evaluate_bounded(from, limits_fanout)?;
                (!limits_fanout || self.has_bounded_fanout(*hop, &from))
                    .then(|| self.project_set(*hop, &from))?
            }
            Query::And(parts) => self.evaluate_intersection(parts, limits_fanout)?,
            Query::Or(parts) => {
                let mut union = UnionBuilder::new(entity_count);
                for part in parts {
                    union.add_set(&self.evaluate_bounded(part, limits_fanout)?);
                }
                union.finish()
            }
            Query::Not(inner) => {
                self.evaluate_bounded(inner, limits_fanout)?.complement(entity_count)
            }
        })
    }

    fn has_bounded_fanout(&self, hop: Hop, from: &EntitySet<'_>) -> bool {
        let edges = || from.to_list().iter().map(|&e| self.neighbours(e, hop).len()).sum::<usize>();
        self.edge_count(hop) <= MAX_SMALL_HOP_EDGES
            || from.len() <= 1
            || from.len() <= MAX_FANOUT && edges() <= MAX_FANOUT
    }

    /// Subtracts the negated parts from the others, so that a complement is rarely built.
    fn evaluate_intersection<'a>(
        &'a self,
        parts: &'a [Query],
        limits_fanout: bool,
    ) -> Option<EntitySet<'a>> {
        let entity_count = self.entity_count();
        let mut positive = parts.iter().filter(|part| !matches!(part, Query::Not(_)));
        let mut common =
            self.evaluate_bounded(positive.next().unwrap_or(&Query::Any), limits_fanout)?;
        for part in positive {
            common =
                common.intersection(&self.evaluate_bounded(part, limits_fanout)?, entity_count);
        }
        for part in parts {
            if let Query::Not(inner) = part {
                common =
                    common.difference(&self.evaluate_bounded(inner, limits_fanout)?, entity_count);
            }
        }
        Some(common)
    }
}
