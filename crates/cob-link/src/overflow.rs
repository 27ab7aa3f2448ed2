//! The edges that confident rules imply from the entities that do not fit in a projection's beam.

use cob_compute::Result;
use cob_kg::{EntityId, Hop};
use foldhash::HashMap;

use crate::config::Propagation;
use crate::edge::predictor::Predictor;

/// Rules are not applied to an entity whose probability of being in the source set is lower.
const MIN_SOURCE_PROBABILITY: f32 = 0.001;

/// A missing edge that set the belief of its tail.
pub(crate) struct ImpliedEdge {
    pub head: EntityId,
    pub tail: EntityId,
    pub probability: f32,
}

/// One projection, after the edges of its beam and the known edges were followed.
pub(crate) struct OutOfBeamProjection<'a> {
    pub predictor: &'a Predictor,
    pub settings: Propagation,
    pub hop: Hop,
    /// The belief that each entity is in the source set.
    pub source_beliefs: &'a [f32],
    /// The entities of the beam, sorted.
    pub beam: &'a [EntityId],
}

impl OutOfBeamProjection<'_> {
    /// Raises each of `beliefs` to that of its best path through an implied edge, and returns those
    /// edges. The last edge into a tail is its best. Each rule visits every edge of its body's relations
    /// at most once.
    pub fn apply_rules(&self, beliefs: &mut [f32]) -> Result<Vec<ImpliedEdge>> {
        let graph = &*self.predictor.graph;
        let mut edges = Vec::new();
        for confident in self.predictor.get_confident_rules(self.hop) {
            for (intermediate, heads) in self.find_top_two_heads(confident.rule.first) {
                for &tail in confident.get_tails(graph, &intermediate) {
                    let Some(head) = heads.into_iter().flatten().find(|&head| head != tail) else {
                        continue;
                    };
                    let source_belief = self.source_beliefs[head.index()];
                    let belief = &mut beliefs[tail.index()];
                    // A known edge has already raised `belief` this far, so it is skipped too.
                    if *belief >= source_belief {
                        continue;
                    }
                    let probability = self.predictor.estimate_probability(confident)?;
                    let path_belief = source_belief * self.settings.compute_belief(probability);
                    if path_belief > *belief {
                        *belief = path_belief;
                        edges.push(ImpliedEdge { head, tail, probability });
                    }
                }
            }
        }
        Ok(edges)
    }

    /// Returns, in order, each entity that `first` reaches from outside the beam, with the two
    /// most probable heads that reach it. The second is used for a tail that equals the first.
    fn find_top_two_heads(&self, first: Hop) -> Vec<(EntityId, [Option<EntityId>; 2])> {
        let min_belief = self.settings.compute_belief(MIN_SOURCE_PROBABILITY);
        let mut best_heads = HashMap::<EntityId, [Option<EntityId>; 2]>::default();
        for (head, intermediates) in self.predictor.graph.rows(first) {
            let belief = self.source_beliefs[head.index()];
            if belief < min_belief || self.beam.binary_search(&head).is_ok() {
                continue;
            }
            let is_better = |other: Option<EntityId>| {
                other.is_none_or(|other| belief > self.source_beliefs[other.index()])
            };
            for &intermediate in intermediates {
                let heads = best_heads.entry(intermediate).or_default();
                if is_better(heads[0]) {
                    *heads = [Some(head), heads[0]];
                } else if is_better(heads[1]) {
                    heads[1] = Some(head);
                }
            }
        }
        let mut sorted = Vec::from_iter(best_heads);
        sorted.sort_unstable();
        sorted
    }
}
