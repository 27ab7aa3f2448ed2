//! The domain of a hop: the entities that have an edge of it or are likely to.

use std::sync::OnceLock;

use cob_kg::{EntityId, Graph, Hop, retain_top_k};
use foldhash::HashMap;

use crate::fast_math::{fast_log2, log_confidence, log_count};
use crate::subsample::subsample_evenly;

/// A pool is filled to this size if possible. In a graph no larger, it contains every entity.
const MIN_POOL_SIZE: usize = 256;
pub(crate) const MAX_POOL_SIZE: usize = 1 << 16;
/// A pool covers this fraction of the total affinity of the entities without an edge of the hop.
const AFFINITY_COVERAGE: f32 = 0.9;
/// The sources of another hop are considered for the pool only if it has at least this affinity.
const MIN_AFFINITY: f32 = 0.002;
/// The maximum number of sources from which the affinities are estimated.
const MAX_SAMPLED_SOURCES: usize = 1 << 15;

pub(super) const ENTITY_FEATURE_COUNT: usize = 6;
pub(super) const DOMAIN_FEATURE_COUNT: usize = 4;
/// The input width of the missing-edge MLP.
pub(crate) const ROW_FEATURE_COUNT: usize = 1 + ENTITY_FEATURE_COUNT + DOMAIN_FEATURE_COUNT;

/// An entity's degrees and its affinities for one hop.
pub(crate) type EntityFeatures = [f32; ENTITY_FEATURE_COUNT];

/// The likely heads of one hop. Its likely tails are the domain of the inverse hop.
pub(crate) struct RelationDomain {
    pub hop: Hop,
    /// The affinity of each other hop: the fraction of its sources that also have an edge of `hop`.
    affinities: HashMap<Hop, f32>,
    /// The hop's edge count, fan-out, fan-in and fraction of self-loops.
    pub features: [f32; DOMAIN_FEATURE_COUNT],
    /// The entities that have an edge of `hop` or are likely to, sorted.
    pub pool: Vec<u32>,
    pub pool_features: Vec<EntityFeatures>,
    /// The cached probability that each entity of the pool has a missing edge of `hop`.
    pub(super) missing_edge_probabilities: OnceLock<Vec<f32>>,
}

impl RelationDomain {
    pub fn new(graph: &Graph, hop: Hop) -> Self {
        let mut edge_count = 0;
        let mut loop_count = 0;
        for (source, tails) in graph.rows(hop) {
            edge_count += tails.len();
            loop_count += usize::from(tails.binary_search(&source).is_ok());
        }
        let per_source = |count: usize, hop| count as f32 / graph.sources(hop).len().max(1) as f32;
        let affinities = estimate_affinities(graph, hop);
        let mut domain = Self {
            hop,
            pool: select_pool(graph, hop, &affinities),
            affinities: affinities.into_iter().collect(),
            features: [
                log_count(edge_count),
                fast_log2(per_source(edge_count.max(1), hop)),
                fast_log2(per_source(edge_count.max(1), hop.inverse())),
                log_confidence(per_source(loop_count, hop)),
            ],
            pool_features: Vec::new(),
            missing_edge_probabilities: OnceLock::new(),
        };
        let features =
            domain.pool.iter().map(|&id| domain.compute_entity_features(graph, EntityId(id)));
        domain.pool_features = features.collect();
        domain
    }

    pub fn compute_entity_features(&self, graph: &Graph, entity: EntityId) -> EntityFeatures {
        let mut hop_degree = 0;
        let mut degree = 0;
        let mut affinity_sum = 0.0;
        let mut max_affinity = 0.0_f32;
        let mut log_affinity_sum = 0.0;
        let edges = graph.edges(entity);
        let hop_count = edges.len();
        for (hop, tails) in edges {
            degree += tails.len();
            if hop == self.hop {
                hop_degree = tails.len();
            } else if let Some(&affinity) = self.affinities.get(&hop) {
                affinity_sum += affinity;
                max_affinity = max_affinity.max(affinity);
                log_affinity_sum += log_confidence(affinity);
            }
        }
        let other_hop_count = (hop_count - usize::from(hop_degree > 0)).max(1) as f32;
        [
            log_count(hop_degree),
            log_count(degree),
            log_count(hop_count),
            log_confidence(affinity_sum / other_hop_count),
            log_confidence(max_affinity),
            log_affinity_sum / other_hop_count,
        ]
    }

    /// Returns the input of the missing-edge MLP. The first feature is a prior logit, from the
    /// entity's degree in the hop and its mean affinity.
    pub fn build_row_features(&self, entity: &EntityFeatures) -> [f32; ROW_FEATURE_COUNT] {
        let mut features = [0.0; ROW_FEATURE_COUNT];
        features[0] = 0.5 * (entity[0] + entity[3]) - 5.0;
        features[1..=ENTITY_FEATURE_COUNT].copy_from_slice(entity);
        features[1 + ENTITY_FEATURE_COUNT..].copy_from_slice(&self.features);
        features
    }

    /// Returns the index of `entity` in the pool followed by the sorted `extra_candidates`.
    pub fn find_candidate(&self, extra_candidates: &[u32], entity: EntityId) -> Option<usize> {
        let find_extra = || Some(self.pool.len() + extra_candidates.binary_search(&entity.0).ok()?);
        self.pool.binary_search(&entity.0).ok().or_else(find_extra)
    }

    pub fn pool_contains(&self, entity: u32) -> bool {
        self.pool.binary_search(&entity).is_ok()
    }

    pub fn estimate_bytes(&self) -> usize {
        self.pool.len() * (size_of::<EntityFeatures>() + 8)
            + 16 * self.affinities.len()
            + size_of::<Self>()
    }
}

/// Returns each other hop that shares a source with `hop`, and its affinity.
fn estimate_affinities(graph: &Graph, hop: Hop) -> Vec<(Hop, f32)> {
    let sources = graph.sources(hop);
    let sample = subsample_evenly(sources, MAX_SAMPLED_SOURCES);
    let scale = sources.len() as f32 / sample.len().max(1) as f32;
    let mut shared_counts = vec![0_u32; graph.hop_count()];
    sample
        .flat_map(|source| graph.hops(source))
        .for_each(|other| shared_counts[other.index()] += 1);
    shared_counts[hop.index()] = 0;
    let others = (0..).map(Hop::from_index).zip(shared_counts).filter(|&(_, count)| count > 0);
    let affinities = others.map(|(other, count)| {
        (other, (scale * count as f32 / (graph.sources(other).len() + 1) as f32).min(1.0))
    });
    affinities.collect()
}

/// Selects the sources of `hop` by degree, and other entities by their mean affinity.
fn select_pool(graph: &Graph, hop: Hop, affinities: &[(Hop, f32)]) -> Vec<u32> {
    let entity_count = graph.entity_count();
    if entity_count <= MIN_POOL_SIZE {
        return (0..entity_count as u32).collect();
    }
    let mut members: Vec<_> =
        graph.rows(hop).map(|(source, tails)| (tails.len() as f32, source.0)).collect();
    let mut affinity_sums = vec![0.0_f32; entity_count];
    members.iter().for_each(|&(_, member)| affinity_sums[member as usize] = f32::NEG_INFINITY);
    let mut candidates = Vec::new();
    for &(other, affinity) in affinities.iter().filter(|&&(_, affinity)| affinity >= MIN_AFFINITY) {
        for source in graph.sources(other) {
            if affinity_sums[source.index()] == 0.0 {
                candidates.push((0.0, source.0));
            }
            affinity_sums[source.index()] += affinity;
        }
    }
    for (mean, entity) in &mut candidates {
        *mean = affinity_sums[*entity as usize] / graph.hops(EntityId(*entity)).len() as f32;
    }
    let mut uncovered = AFFINITY_COVERAGE * candidates.iter().map(|&(mean, _)| mean).sum::<f32>();
    retain_top_k(&mut members, MAX_POOL_SIZE - candidates.len().min(MAX_POOL_SIZE / 4));
    retain_top_k(&mut candidates, MAX_POOL_SIZE - members.len());
    for (mean, entity) in candidates {
        if uncovered <= 0.0 && members.len() >= MIN_POOL_SIZE {
            break;
        }
        uncovered -= mean;
        members.push((mean, entity));
    }
    let mut pool: Vec<u32> = members.into_iter().map(|(_, entity)| entity).collect();
    pool.sort_unstable();
    pool
}
