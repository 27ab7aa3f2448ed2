//! The propagation of probabilities through a query tree.
//!
//! A known edge has probability 1. An intersection multiplies, and a negation is `(1 − p)^doubt`. The
//! paths into an entity, and the branches of a union, combine as `(1 − Π(1 − pᵏ))^(1/k)`, where `k` is
//! the setting `power`. This is noisy-or at `k = 1`, and approaches the maximum as `k` grows, which
//! suits paths that are not independent.
//!
//! Probabilities are stored as *beliefs*, `pᵏ`, on which these operations are sums and products.

use std::sync::Arc;

use cob_compute::Result;
use cob_kg::{EntityId, Hop, Query, retain_top_k};
use rayon::prelude::*;

use crate::config::Propagation;
use crate::edge::predictor::Predictor;
use crate::edge::row::Row;
use crate::fast_math::fast_pow;
use crate::overflow::{ImpliedEdge, OutOfBeamProjection};

/// The probability of an edge whose tail is not a candidate.
const MIN_EDGE_PROBABILITY: f32 = 1e-9;
/// The maximum belief of an answer that the graph does not prove.
const MAX_PREDICTED_BELIEF: f32 = 1.0 - f32::EPSILON;
/// An entity is pruned from a beam if its priority is below this fraction of the highest.
const MIN_RELATIVE_PRIORITY: f32 = 0.01;
/// The branches of a group are evaluated in batches of this size, which bounds their memory.
const MAX_PARALLEL_BRANCHES: usize = 4;

/// The heads whose missing edges were followed, with their rows.
pub(crate) type Beam = Vec<(EntityId, Arc<Row>)>;

/// The result of following one hop.
pub(crate) struct Projection {
    pub beliefs: Vec<f32>,
    pub beam: Beam,
    pub implied_edges: Vec<ImpliedEdge>,
}

pub(crate) struct BeamSelection {
    pub heads: Vec<EntityId>,
    /// The fraction of the hop's missing edges whose heads are in the source set but not in `heads`.
    remaining_fraction: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Propagator<'a> {
    pub predictor: &'a Predictor,
    pub settings: Propagation,
}

#[inline(always)]
fn noisy_or(a: f32, b: f32) -> f32 {
    a + b - a * b
}

/// Returns the belief of a union. It is at least that of each operand, and is 1 only if one is.
#[inline(always)]
fn unite_beliefs(a: f32, b: f32) -> f32 {
    noisy_or(a, b).min(MAX_PREDICTED_BELIEF).max(b).max(a)
}

impl Propagator<'_> {
    /// Returns the belief that each entity is an answer to `query`.
    pub fn compute_beliefs(&self, query: &Query) -> Result<Vec<f32>> {
        let entity_count = self.predictor.graph.entity_count();
        Ok(match query {
            Query::Entity(entity) => {
                let mut beliefs = vec![0.0; entity_count];
                beliefs[entity.index()] = 1.0;
                beliefs
            }
            Query::Any => vec![1.0; entity_count],
            Query::Project(hop, source) => {
                self.project_hop(*hop, source, &self.compute_beliefs(source)?)?.beliefs
            }
            Query::Not(inner) => self.negate_beliefs(self.compute_beliefs(inner)?),
            Query::And(branches) | Query::Or(branches) => {
                let is_union = matches!(query, Query::Or(_));
                let mut beliefs = vec![f32::from(!is_union); entity_count];
                for batch in branches.chunks(MAX_PARALLEL_BRANCHES) {
                    let results = batch.par_iter().map(|branch| self.compute_beliefs(branch));
                    for branch in results.collect::<Result<Vec<_>>>()? {
                        combine_branch(&mut beliefs, &branch, is_union);
                    }
                }
                beliefs
            }
        })
    }

    fn negate_beliefs(&self, beliefs: Vec<f32>) -> Vec<f32> {
        let settings = self.settings;
        // Most entities have the same belief, so the last negation is memoised.
        let mut last_belief = 0.0;
        let mut last_negation = 1.0;
        let negate = |belief: f32| {
            if belief != last_belief {
                let probability = (1.0 - settings.compute_probability(belief)).powf(settings.doubt);
                let max_belief = if belief > 0.0 { MAX_PREDICTED_BELIEF } else { 1.0 };
                last_belief = belief;
                last_negation = settings.compute_belief(probability).min(max_belief);
            }
            last_negation
        };
        beliefs.into_iter().map(negate).collect()
    }

    /// Projects the answers of `source` along `hop`. Known edges, and those that confident rules
    /// imply, are followed from every entity. Other missing edges are followed from the beam.
    pub fn project_hop(
        &self,
        hop: Hop,
        source: &Query,
        source_beliefs: &[f32],
    ) -> Result<Projection> {
        let Self { predictor, settings } = *self;
        let graph = &*predictor.graph;
        let (mut beliefs, beam) = match settings.beam {
            0 => (vec![0.0; source_beliefs.len()], Vec::new()),
            _ => self.follow_missing_edges(hop, source, source_beliefs)?,
        };
        let mut follow_known_edges = |head_belief: f32, tails: &[EntityId]| {
            for tail in tails {
                let belief = &mut beliefs[tail.index()];
                *belief = unite_beliefs(*belief, head_belief);
            }
        };
        match source {
            Query::Entity(anchor) => follow_known_edges(1.0, graph.neighbours(*anchor, hop)),
            _ => graph
                .rows(hop)
                .for_each(|(head, tails)| follow_known_edges(source_beliefs[head.index()], tails)),
        }
        let mut implied_edges = Vec::new();
        if settings.beam > 0 && !matches!(source, Query::Entity(_)) {
            let mut heads: Vec<_> = beam.iter().map(|&(head, _)| head).collect();
            heads.sort_unstable();
            let overflow =
                OutOfBeamProjection { predictor, settings, hop, source_beliefs, beam: &heads };
            implied_edges = overflow.apply_rules(&mut beliefs)?;
        }
        Ok(Projection { beliefs, beam, implied_edges })
    }

    /// Returns the beliefs from the paths that end in a missing edge, and the beam that was used.
    fn follow_missing_edges(
        &self,
        hop: Hop,
        source: &Query,
        source_beliefs: &[f32],
    ) -> Result<(Vec<f32>, Beam)> {
        let Self { predictor, settings } = *self;
        let tail_domain = predictor.get_domain(hop.inverse());
        let BeamSelection { heads, remaining_fraction } = match source {
            Query::Entity(anchor) => {
                BeamSelection { heads: vec![*anchor], remaining_fraction: 0.0 }
            }
            Query::Any => BeamSelection { heads: Vec::new(), remaining_fraction: 1.0 },
            _ => self.select_beam(hop, source_beliefs)?,
        };
        let rescored_count = if heads.len() <= 2 { settings.detail } else { settings.beam_detail };
        let rows = predictor.compute_rows(&heads, hop, rescored_count)?;

        let min_belief = settings.compute_belief(MIN_EDGE_PROBABILITY);
        let mut pool_beliefs = vec![min_belief; tail_domain.pool.len()];
        if remaining_fraction > 0.0 {
            let probabilities = predictor.get_missing_edge_probabilities(&tail_domain)?;
            for (belief, probability) in pool_beliefs.iter_mut().zip(probabilities) {
                *belief += settings.compute_belief(remaining_fraction * probability);
            }
        }
        let mut beliefs = vec![min_belief; source_beliefs.len()];
        for (head, row) in heads.iter().zip(&rows) {
            let head_belief = source_beliefs[head.index()];
            let (pool_probabilities, extra_probabilities) =
                row.probabilities.split_at(pool_beliefs.len());
            for (belief, &probability) in pool_beliefs.iter_mut().zip(pool_probabilities) {
                *belief = noisy_or(*belief, head_belief * settings.compute_belief(probability));
            }
            for (&tail, &probability) in row.extra_candidates.iter().zip(extra_probabilities) {
                let belief = &mut beliefs[tail as usize];
                *belief = noisy_or(*belief, head_belief * settings.compute_belief(probability))
                    .min(MAX_PREDICTED_BELIEF);
            }
        }
        for (&tail, belief) in tail_domain.pool.iter().zip(pool_beliefs) {
            beliefs[tail as usize] = belief.min(MAX_PREDICTED_BELIEF);
        }
        Ok((beliefs, heads.into_iter().zip(rows).collect()))
    }

    /// Selects the heads with the highest priority: the probability of both being in the source set
    /// and having a missing edge of `hop`.
    pub fn select_beam(&self, hop: Hop, source_beliefs: &[f32]) -> Result<BeamSelection> {
        let domain = self.predictor.get_domain(hop);
        let missing_probabilities = self.predictor.get_missing_edge_probabilities(&domain)?;
        let exponent = self.settings.power.recip();
        let prioritise = |head: u32, missing_probability: f32| {
            (fast_pow(source_beliefs[head as usize], exponent) * missing_probability, head)
        };
        let sum_priorities =
            |entries: &[(f32, u32)]| entries.iter().map(|&(priority, _)| priority).sum::<f32>();
        let pool = domain.pool.iter().zip(missing_probabilities);
        let mut entries: Vec<_> =
            pool.map(|(&head, &probability)| prioritise(head, probability)).collect();
        let total_mass: f32 = missing_probabilities.iter().sum();
        let source_mass = sum_priorities(&entries);
        // Missing edges are rare outside the pool, so only probable sources are considered there.
        let min_probability = missing_probabilities.iter().copied().fold(1.0, f32::min);
        let outside = (0..)
            .zip(source_beliefs)
            .filter(|&(head, &belief)| belief > 0.01 && !domain.pool_contains(head));
        entries.extend(outside.map(|(head, _)| prioritise(head, min_probability)));

        let max_priority = entries.iter().map(|&(priority, _)| priority).fold(0.0, f32::max);
        entries.retain(|&(priority, head)| {
            priority >= MIN_RELATIVE_PRIORITY * max_priority && source_beliefs[head as usize] > 0.0
        });
        retain_top_k(&mut entries, self.settings.beam);
        let remaining_mass = source_mass - sum_priorities(&entries);
        Ok(BeamSelection {
            heads: entries.into_iter().map(|(_, head)| EntityId(head)).collect(),
            remaining_fraction: (remaining_mass / total_mass.max(f32::MIN_POSITIVE))
                .clamp(0.0, 1.0),
        })
    }
}

/// Combines the beliefs of one `branch` of a union or an intersection into `beliefs`.
fn combine_branch(beliefs: &mut [f32], branch: &[f32], is_union: bool) {
    let pairs = beliefs.iter_mut().zip(branch);
    if is_union {
        pairs.for_each(|(a, &b)| *a = unite_beliefs(*a, b));
    } else {
        // Tiny products are flushed to zero: subnormal numbers are slow, and their order is irrelevant.
        pairs.for_each(|(a, &b)| *a = if *a * b < 1e-36 { 0.0 } else { *a * b });
    }
}
