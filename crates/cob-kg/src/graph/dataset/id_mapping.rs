//! The mapping from the ids of a dataset to those of an earlier one, by their keys.

use rayon::prelude::*;

use super::Dataset;
use crate::graph::ids::{EntityId, Hop, RelationId, Triple};
use crate::graph::index::Graph;
use crate::graph::vocabulary::Vocabulary;

/// The maximum number of edges per hop that are sampled to initialize a new entity.
const MAX_EDGES_PER_HOP: usize = 8;
/// The maximum number of similar entities that one sampled edge contributes.
const MAX_SIMILAR_PER_EDGE: usize = 8;

/// The mapping from the ids of a dataset to those of an earlier version, for a warm start.
#[derive(Debug)]
pub struct IdMapping {
    entities: Vec<Option<EntityId>>,
    relations: Vec<Option<RelationId>>,
    /// The numbers of entities and hops in the earlier dataset.
    earlier_counts: (usize, usize),
    new_triple_fraction: f64,
}

impl IdMapping {
    pub(crate) fn between(later: &Dataset, earlier: &Dataset) -> Self {
        let current = later.vocabulary();
        let previous = earlier.vocabulary();
        let relations = (0..current.relation_count() as u32).map(RelationId);
        Self {
            entities: map_entities(current, previous),
            relations: relations
                .map(|id| previous.relation_by_name(current.relation_name(id)))
                .collect(),
            earlier_counts: (previous.entity_count(), 2 * previous.relation_count()),
            new_triple_fraction: 0.0,
        }
    }

    pub(crate) fn with_new_triple_fraction(self, novelty: f64) -> Self {
        Self { new_triple_fraction: novelty, ..self }
    }

    /// Returns true if the earlier dataset has `relation`.
    pub(crate) fn had_relation(&self, relation: RelationId) -> bool {
        self.relations[relation.index()].is_some()
    }

    /// Iterates over the shared entities, each as its later id and its earlier id.
    pub(crate) fn into_entity_pairs(self) -> impl Iterator<Item = (EntityId, EntityId)> {
        (0..).zip(self.entities).filter_map(|(later, earlier)| Some((EntityId(later), earlier?)))
    }

    /// Returns `triple` in the ids of the earlier dataset, if that has its entities and relation.
    pub(crate) fn map_triple(&self, triple: &Triple) -> Option<Triple> {
        Some(Triple {
            relation: self.relations[triple.relation.index()]?,
            head: self.entities[triple.head.index()]?,
            tail: self.entities[triple.tail.index()]?,
        })
    }

    /// Returns true if `triple` maps to one of the sorted triples `earlier`.
    pub(crate) fn was_in(&self, triple: &Triple, earlier: &[Triple]) -> bool {
        self.map_triple(triple).is_some_and(|triple| earlier.binary_search(&triple).is_ok())
    }

    /// Returns true if this maps from `graph` to a model with these numbers of entities and hops.
    pub fn is_compatible_with(
        &self,
        earlier_entity_count: usize,
        earlier_hop_count: usize,
        graph: &Graph,
    ) -> bool {
        self.earlier_counts == (earlier_entity_count, earlier_hop_count)
            && (self.entities.len(), self.relations.len())
                == (graph.entity_count(), graph.relation_count())
    }

    /// The fraction of the training triples that the earlier training split lacked.
    pub fn new_triple_fraction(&self) -> f64 {
        self.new_triple_fraction
    }

    /// Returns true if the earlier dataset lacked the entity with the index `entity`.
    pub fn is_new_entity(&self, entity: usize) -> bool {
        self.entities.get(entity).is_none_or(Option::is_none)
    }

    /// The number of new entities.
    pub fn new_entity_count(&self) -> usize {
        self.entities.iter().filter(|entity| entity.is_none()).count()
    }

    /// The number of new relations.
    pub fn new_relation_count(&self) -> usize {
        self.relations.iter().filter(|relation| relation.is_none()).count()
    }

    /// Returns the earlier index of `hop` with a weight of 1, or nothing if the hop is new.
    pub fn get_hop_sources(&self, hop: usize) -> Vec<(u32, f32)> {
        let relation = self.relations.get(hop / 2).copied().flatten();
        relation
            .map(|previous| ((Hop::forward(previous).index() + hop % 2) as u32, 1.0))
            .into_iter()
            .collect()
    }

    /// Returns the earlier entities from which to initialize `entity` of `graph`, with weights that
    /// sum to 1. An existing entity maps to itself. A new one maps to entities that have the same
    /// neighbour by the same hop, weighted by the inverse square root of their number.
    pub fn find_entity_sources(&self, graph: &Graph, entity: usize) -> Vec<(u32, f32)> {
        let get_earlier_id = |entity: usize| Some(self.entities.get(entity).copied()??.0);
        if let Some(earlier_id) = get_earlier_id(entity) {
            return vec![(earlier_id, 1.0)];
        }
        let mut origins = Vec::new();
        for (hop, ends) in graph.edges(EntityId(entity as u32)) {
            for &end in ends.iter().step_by(ends.len().div_ceil(MAX_EDGES_PER_HOP)) {
                let sharing = graph.neighbours(end, hop.inverse());
                let sampled =
                    sharing.iter().step_by(sharing.len().div_ceil(4 * MAX_SIMILAR_PER_EDGE).max(1));
                let known = sampled
                    .filter_map(|similar| get_earlier_id(similar.index()))
                    .take(MAX_SIMILAR_PER_EDGE);
                origins
                    .extend(known.map(|similar| (similar, (sharing.len() as f32).sqrt().recip())));
            }
        }
        let total: f32 = origins.iter().map(|&(_, weight)| weight).sum();
        origins.into_iter().map(|(similar, weight)| (similar, weight / total)).collect()
    }
}

/// Returns the entity of `target` that corresponds to each entity of `source`.
fn map_entities(source: &Vocabulary, target: &Vocabulary) -> Vec<Option<EntityId>> {
    if source.rdf_metadata().is_some() || target.rdf_metadata().is_none() {
        let entities = (0..source.entity_count() as u32).into_par_iter().map(EntityId);
        return entities.map(|entity| target.find_predecessor(source, entity)).collect();
    }
    // Only a typed literal can be looked up among untyped ones, so that mapping is inverted.
    let mut mapping = vec![None; source.entity_count()];
    for (id, entity) in (0..).zip(map_entities(target, source)) {
        if let Some(entity) = entity {
            mapping[entity.index()] = Some(EntityId(id));
        }
    }
    mapping
}
