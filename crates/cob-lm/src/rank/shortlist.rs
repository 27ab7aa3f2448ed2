//! The prior's best candidates for a query, with their graph features.
//!
//! The order and the definition of the features are part of the stored model format.

use cob_kg::{EntityId, Graph, Hop, Query, select_top_entities, sigmoid};
use ndarray::{Array2, Array3, ArrayView1, aview1, s};

use crate::error::Result;
use crate::prior::CachedPrior;

/// The number of features of a candidate.
pub(super) const CANDIDATE_FEATURE_COUNT: usize = 10;
/// The number of leading candidate features that come from the box model.
const BOX_FEATURE_COUNT: usize = 2;
/// The number of features of a pair of a candidate and a query branch.
pub(super) const BRANCH_FEATURE_COUNT: usize = 15;
/// The index of the first branch feature that describes the branch's last hop.
const LAST_HOP_OFFSET: usize = 6;
/// Logits and log-probabilities are clamped to this magnitude.
const MAX_LOGIT: f32 = 16.0;
/// Further branches of a query have no features.
const MAX_BRANCHES: usize = 8;
/// The maximum number of incoming edges that are read for a candidate, which bounds a hub's cost.
const MAX_INCOMING_EDGES: usize = 2048;

/// The entities with the highest prior logits, excluding the known answers, in descending order.
pub(crate) struct Shortlist {
    /// Each candidate with its prior logit.
    pub candidates: Vec<(EntityId, f32)>,
    /// `[candidates, CANDIDATE_FEATURE_COUNT]`
    pub candidate_features: Array2<f32>,
    /// `[branches, candidates, BRANCH_FEATURE_COUNT]`
    pub branch_features: Array3<f32>,
    /// The last hop of each branch, with the most probable source entity of that hop.
    pub last_hops: Vec<Option<(Hop, EntityId)>>,
}

impl Shortlist {
    /// Selects at most `max_length` candidates. The box features are zero until
    /// [`set_box_features`](Self::set_box_features) is called.
    pub fn new(
        graph: &Graph,
        prior: &CachedPrior,
        query: &Query,
        max_length: usize,
    ) -> Result<Self> {
        let known_answers = graph.answers(query);
        let mut candidates =
            select_top_entities(&prior.get_logits(query)?, &known_answers, max_length);
        candidates.retain(|&(_, logit)| logit > f32::NEG_INFINITY);
        let max_logit = candidates.first().map_or(0.0, |&(_, logit)| logit);
        let total_probability: f32 =
            candidates.iter().map(|&(_, logit)| to_probability(logit)).sum();

        let mut candidate_features = Array2::zeros((candidates.len(), CANDIDATE_FEATURE_COUNT));
        for (rank, &(entity, logit)) in candidates.iter().enumerate() {
            candidate_features.slice_mut(s![rank, BOX_FEATURE_COUNT..]).assign(&aview1(&[
                scale_logit(logit),
                scale_logit(logit - max_logit),
                scale_count(rank),
                scale_probability(total_probability),
                scale_count(known_answers.len()),
                scale_count(graph.degree(entity)),
                scale_count(graph.hops(entity).len()),
                f32::from(contains_anchor(query, entity)),
            ]));
        }

        let branches = match query {
            Query::And(parts) | Query::Or(parts) => &parts[..parts.len().min(MAX_BRANCHES)],
            _ => std::slice::from_ref(query),
        };
        let mut branch_features =
            Array3::zeros((branches.len(), candidates.len(), BRANCH_FEATURE_COUNT));
        let mut last_hops = Vec::with_capacity(branches.len());
        for (index, branch) in branches.iter().enumerate() {
            let operand = if let Query::Not(operand) = branch { operand } else { branch };
            let logits = prior.get_logits(operand)?;
            let known_answers = graph.answers(operand);
            let last_hop = LastHop::from_branch(graph, prior, operand)?;
            let depth = operand.steps().len() - 1;
            for (rank, &(entity, _)) in candidates.iter().enumerate() {
                let is_known = known_answers.binary_search(&entity).is_ok();
                let mut features = branch_features.slice_mut(s![index, rank, ..]);
                features.slice_mut(s![..LAST_HOP_OFFSET]).assign(&aview1(&[
                    if is_known {
                        0.0
                    } else {
                        scale_probability(to_probability(logits[entity.index()]))
                    },
                    f32::from(is_known),
                    scale_count(known_answers.len()),
                    f32::from(matches!(branch, Query::Not(_))),
                    f32::from(matches!(query, Query::Or(_))),
                    scale_count(depth),
                ]));
                if let Some(last_hop) = &last_hop {
                    let hop_features = last_hop.compute_features(graph, entity);
                    features.slice_mut(s![LAST_HOP_OFFSET..]).assign(&aview1(&hop_features));
                }
            }
            last_hops.push(last_hop.map(|last_hop| (last_hop.hop, last_hop.best_source)));
        }
        Ok(Self { candidates, candidate_features, branch_features, last_hops })
    }

    pub fn entities(&self) -> impl Iterator<Item = EntityId> + Clone {
        self.candidates.iter().map(|&(entity, _)| entity)
    }

    /// Sets the box features from `logits`, which has the box model's logit for each entity.
    pub fn set_box_features(&mut self, logits: ArrayView1<f32>) {
        let logits = self.candidates.iter().map(|(entity, _)| logits[entity.index()]);
        let max_logit = logits.clone().fold(f32::MIN, f32::max);
        for (mut features, logit) in self.candidate_features.outer_iter_mut().zip(logits) {
            let box_features = [scale_logit(logit), scale_logit(logit - max_logit)];
            features.slice_mut(s![..BOX_FEATURE_COUNT]).assign(&aview1(&box_features));
        }
    }
}

/// The last projection of a branch, with its fuzzy set of source entities.
struct LastHop {
    hop: Hop,
    best_source: EntityId,
    /// The probability that each entity is a source. It is empty if the source is an anchor.
    source_probabilities: Vec<f32>,
    expected_source_count: f32,
}

impl LastHop {
    fn from_branch(graph: &Graph, prior: &CachedPrior, branch: &Query) -> Result<Option<Self>> {
        let &Query::Project(hop, ref source) = branch else { return Ok(None) };
        if let Query::Entity(best_source) = **source {
            let source_probabilities = Vec::new();
            return Ok(Some(Self {
                hop,
                best_source,
                source_probabilities,
                expected_source_count: 1.0,
            }));
        }
        let mut probabilities: Vec<_> =
            prior.get_logits(source)?.iter().copied().map(to_probability).collect();
        graph.answers(source).iter().for_each(|known| probabilities[known.index()] = 1.0);
        Ok(Some(Self {
            hop,
            best_source: select_top_entities(&probabilities, &[], 1)
                .first()
                .map_or(EntityId(0), |best| best.0),
            expected_source_count: probabilities.iter().sum(),
            source_probabilities: probabilities,
        }))
    }

    /// Describes the known edges of this hop that end at `entity`, and their sources' probabilities.
    fn compute_features(
        &self,
        graph: &Graph,
        entity: EntityId,
    ) -> [f32; BRANCH_FEATURE_COUNT - LAST_HOP_OFFSET] {
        let sources = graph.neighbours(entity, self.hop.inverse());
        let max_edges = if self.source_probabilities.is_empty() { 0 } else { MAX_INCOMING_EDGES };
        let mut max = 0f32;
        let mut sum = 0.0;
        let mut degree_weighted_sum = 0.0;
        let mut relation_weighted_sum = 0.0;
        for &source in sources.iter().take(max_edges) {
            let probability = self.source_probabilities[source.index()];
            max = max.max(probability);
            sum += probability;
            if probability > 1e-6 {
                degree_weighted_sum += probability / graph.degree(source) as f32;
                relation_weighted_sum += probability / graph.hops(source).len() as f32;
            }
        }
        [
            scale_count(sources.len()),
            f32::from(sources.is_empty()),
            scale_count(graph.neighbours(entity, self.hop).len()),
            scale_count(graph.sources(self.hop.inverse()).len()),
            scale_probability(self.expected_source_count),
            scale_probability(max),
            scale_probability(sum),
            scale_probability(degree_weighted_sum),
            scale_probability(relation_weighted_sum),
        ]
    }
}

fn contains_anchor(query: &Query, entity: EntityId) -> bool {
    *query == Query::Entity(entity)
        || query.children().iter().any(|part| contains_anchor(part, entity))
}

/// Returns the sigmoid of `logit`, or 0 below `-MAX_LOGIT`.
pub(super) fn to_probability(logit: f32) -> f32 {
    if logit < -MAX_LOGIT { 0.0 } else { sigmoid(logit) }
}

// The following functions map a value to a feature with a magnitude of about 1.

fn scale_logit(logit: f32) -> f32 {
    logit.clamp(-MAX_LOGIT, MAX_LOGIT) / 4.0
}

fn scale_probability(probability: f32) -> f32 {
    scale_logit(probability.ln())
}

fn scale_count(count: usize) -> f32 {
    (count as f32).ln_1p() / 2.0
}
