//! The candidate tails of one head and one hop, with their priors and features.

use cob_compute::Result;
use cob_kg::{EntityId, Hop, retain_top_k, select_top_k_by};

use super::domain::{DOMAIN_FEATURE_COUNT, ENTITY_FEATURE_COUNT, RelationDomain};
use super::predictor::Predictor;
use super::row::Row;
use super::row_evidence::{EVIDENCE_FEATURE_COUNT, RowEvidence};
use crate::fast_math::{fast_log2, log_confidence};
use crate::model::LinkModel;
use crate::subsample::find_indices;

/// The maximum number of candidates outside the pool, unless confident rules imply more.
const MAX_EXTRA_CANDIDATES: usize = 64;
/// The maximum mass of the graph evidence in a row's priors. The embedding's softmax has mass 1.
const MAX_EVIDENCE_MASS: f32 = 0.5;
/// The mass of the uniform distribution in a row's priors.
const UNIFORM_MASS: f32 = 0.002;
/// The embedding score that replaces that of a known tail.
const MASKED_SCORE: f32 = -100.0;
/// The maximum probability of a missing edge, which is below that of a known edge.
const MAX_PROBABILITY: f32 = 0.9999;

/// The number of features that all candidates of a row share, besides those of the head and hop.
const SHARED_FEATURE_COUNT: usize = 7;
/// The input width of the calibrator.
pub(crate) const CANDIDATE_FEATURE_COUNT: usize = 1
    + 2 * ENTITY_FEATURE_COUNT
    + DOMAIN_FEATURE_COUNT
    + SHARED_FEATURE_COUNT
    + EVIDENCE_FEATURE_COUNT
    + 2;

/// The candidates of one row: the pool of the tail domain, followed by the extra candidates.
pub(crate) struct Candidates<'a> {
    predictor: &'a Predictor,
    pub head: EntityId,
    head_domain: &'a RelationDomain,
    tail_domain: &'a RelationDomain,
    evidence: &'a RowEvidence,
    /// The candidates outside the pool, sorted.
    extra_candidates: Vec<u32>,
    /// The softmax of the embedding scores, with the known tails masked.
    softmax: Vec<f32>,
    max_score: f32,
    log_normaliser: f32,
    mean_known_score: f32,
    total_evidence_weight: f32,
    /// Each candidate's approximate fraction of the row's missing edges, or 0 for a known tail.
    pub priors: Vec<f32>,
}

impl Predictor {
    /// Applies `visit` to the candidates of each of `heads`. The heads share one pass over the pool's
    /// embeddings.
    pub fn map_candidates<T>(
        &self,
        heads: &[EntityId],
        hop: Hop,
        mut visit: impl FnMut(Candidates) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Self { model, graph, .. } = self;
        let head_domain = self.get_domain(hop);
        let tail_domain = self.get_domain(hop.inverse());
        let pool = &tail_domain.pool;
        let head_ids: Vec<u32> = heads.iter().map(|head| head.0).collect();
        let hop_ids = vec![hop.index() as u32; heads.len()];
        let queries = model.cpu.complex_product(
            model.embedding.entities.select_rows(&head_ids),
            model.embedding.hops.select_rows(&hop_ids),
            false,
        )?;
        let width = queries.cols();
        let queries = queries.values()?;
        let mut score_rows = vec![vec![0.0; pool.len() + MAX_EXTRA_CANDIDATES]; heads.len()];
        let mut pool_scores: Vec<_> =
            score_rows.iter_mut().map(|scores| &mut scores[..pool.len()]).collect();
        self.score_tails(&queries, pool, &mut pool_scores)?;

        let mut evidence = self.acquire_evidence_buffer();
        let mut results = Vec::with_capacity(heads.len());
        for ((&head, mut scores), query) in heads.iter().zip(score_rows).zip(queries.chunks(width))
        {
            evidence.collect_evidence(model, graph, head, hop);
            evidence.apply_confident_rules(graph, self.get_confident_rules(hop), head);
            let EvidencePriors { mut priors, extra_candidates, total_weight } =
                compute_evidence_priors(&evidence, pool);
            scores.resize(priors.len(), 0.0);
            self.score_tails(query, &extra_candidates, &mut [&mut scores[pool.len()..]])?;
            let known = find_indices(pool, graph.neighbours(head, hop));
            let known_scores = known
                .iter()
                .map(|&index| std::mem::replace(&mut scores[index as usize], MASKED_SCORE));
            let mean_known_score = known_scores.sum::<f32>() / known.len().max(1) as f32;
            let (max_score, log_normaliser) = self.simd.apply_softmax(&mut scores);
            priors.iter_mut().zip(&scores).for_each(|(prior, softmax)| *prior += softmax);
            known.into_iter().for_each(|index| priors[index as usize] = 0.0);
            results.push(visit(Candidates {
                predictor: self,
                head,
                head_domain: &head_domain,
                tail_domain: &tail_domain,
                evidence: &evidence,
                extra_candidates,
                softmax: scores,
                max_score,
                log_normaliser,
                mean_known_score,
                total_evidence_weight: total_weight,
                priors,
            })?);
            evidence.clear_row(graph, head);
        }
        self.release_evidence_buffer(evidence);
        Ok(results)
    }

    /// Writes each query's embedding scores for `tails` to a row of `output`, if embeddings are enabled.
    fn score_tails(&self, queries: &[f32], tails: &[u32], output: &mut [&mut [f32]]) -> Result<()> {
        if !self.model.settings.features.embeddings {
            return Ok(());
        }
        let table = &self.model.embedding.entities;
        self.simd.compute_dot_products(queries, &table.values()?, table.cols(), tails, output)
    }
}

struct EvidencePriors {
    /// The priors without the embedding's softmax.
    priors: Vec<f32>,
    extra_candidates: Vec<u32>,
    /// The evidence weight of all tails that are not known.
    total_weight: f32,
}

/// Selects the extra candidates, and normalises the evidence weights of all candidates.
fn compute_evidence_priors(evidence: &RowEvidence, pool: &[u32]) -> EvidencePriors {
    let masks = evidence.tails.iter().map(|tail| f32::from(!evidence.is_known(tail.0)));
    let weights =
        evidence.entries[1..].iter().zip(masks).map(|(entry, mask)| entry.compute_weight() * mask);
    let mut weights: Vec<f32> = [0.0].into_iter().chain(weights).collect();
    let total_weight: f32 = weights.iter().sum();
    let mut priors = Vec::with_capacity(pool.len() + MAX_EXTRA_CANDIDATES);
    priors.extend(pool.iter().map(|&tail| std::mem::take(&mut weights[evidence.get_index(tail)])));

    // The remaining positive weights belong to tails outside the pool.
    let extra = weights[1..].iter().zip(&evidence.tails).filter(|&(&weight, _)| weight > 0.0);
    let mut extra: Vec<_> = extra.map(|(&weight, tail)| (weight, tail.0)).collect();
    let implied: Vec<_> = extra
        .extract_if(.., |&mut (_, tail)| evidence.entries[evidence.get_index(tail)].is_implied)
        .collect();
    retain_top_k(&mut extra, MAX_EXTRA_CANDIDATES.saturating_sub(implied.len()));
    extra.extend(implied);
    extra.sort_unstable_by_key(|&(_, tail)| tail);
    priors.extend(extra.iter().map(|&(weight, _)| weight));

    let scale = MAX_EVIDENCE_MASS / (total_weight + 0.01);
    let uniform_prior = UNIFORM_MASS / priors.len() as f32;
    priors.iter_mut().for_each(|prior| *prior = *prior * scale + uniform_prior);
    let extra_candidates = extra.into_iter().map(|(_, tail)| tail).collect();
    EvidencePriors { priors, extra_candidates, total_weight }
}

impl Candidates<'_> {
    fn get_tail(&self, index: usize) -> EntityId {
        let pool = &self.tail_domain.pool;
        EntityId(
            pool.get(index).copied().unwrap_or_else(|| self.extra_candidates[index - pool.len()]),
        )
    }

    /// Returns the index of `tail`, if it is a candidate.
    pub fn find_index(&self, tail: EntityId) -> Option<u32> {
        self.tail_domain.find_candidate(&self.extra_candidates, tail).map(|index| index as u32)
    }

    /// Returns the number of missing tails that a confident rule implies.
    pub fn count_implied(&self) -> usize {
        self.evidence.implied_tails.len()
    }

    /// Returns a row of features for each of `indices`. The first feature is the log of the prior.
    pub fn compute_features(&self, indices: &[u32]) -> Vec<f32> {
        let Predictor { model, graph, .. } = self.predictor;
        let head_features = self.head_domain.compute_entity_features(graph, self.head);
        let shared_features: [f32; SHARED_FEATURE_COUNT] = [
            log_confidence(self.evidence.similar_head_weight),
            log_confidence(self.evidence.voting_head_fraction),
            log_confidence(self.total_evidence_weight),
            fast_log2(self.priors.len() as f32),
            self.max_score.max(-10.0),
            self.log_normaliser.max(-10.0),
            self.mean_known_score,
        ];

        let mut features = Vec::with_capacity(indices.len() * CANDIDATE_FEATURE_COUNT);
        for index in indices.iter().map(|&index| index as usize) {
            let tail = self.get_tail(index);
            let cached = self.tail_domain.pool_features.get(index).copied();
            let log_softmax = self.softmax[index].ln();
            features.push(self.priors[index].ln());
            features.extend(head_features);
            features.extend(
                cached.unwrap_or_else(|| self.tail_domain.compute_entity_features(graph, tail)),
            );
            features.extend(self.head_domain.features);
            features.extend(shared_features);
            features.extend(self.evidence.compute_features(model, self.head, tail));
            features.extend([log_softmax, log_softmax + self.log_normaliser]);
        }
        features
    }

    /// Scores the implied tails, and the `rescored_count` other candidates with the highest priors,
    /// with the calibrator. The remaining priors are scaled by the factor that fits the lower half of
    /// those other candidates.
    pub fn into_row(self, rescored_count: usize) -> Result<Row> {
        let implied = self.evidence.implied_tails.iter().filter_map(|&tail| self.find_index(tail));
        let mut implied: Vec<_> = implied.collect();
        implied.sort_unstable();
        let best = select_best_priors(&self.priors, &implied, rescored_count);
        let rescored = [&best[..], &implied].concat();
        let LinkModel { calibrator_mlp, cpu, .. } = &*self.predictor.model;
        let features = self.compute_features(&rescored);
        let calibrated =
            calibrator_mlp.predict_probabilities(cpu, &features, self.head_domain.hop.index())?;

        let mut prior_sum = f32::MIN_POSITIVE;
        let mut calibrated_sum = 0.0;
        for (&index, probability) in best.iter().zip(&calibrated).skip(best.len() / 2) {
            prior_sum += self.priors[index as usize];
            calibrated_sum += probability;
        }
        let scale = calibrated_sum / prior_sum;
        let mut probabilities = self.priors;
        probabilities.iter_mut().for_each(|probability| *probability *= scale);
        for (index, probability) in rescored.into_iter().zip(calibrated) {
            probabilities[index as usize] = probability.min(MAX_PROBABILITY);
        }
        Ok(Row { probabilities, extra_candidates: self.extra_candidates })
    }
}

/// Returns the indices of the `count` highest positive `priors`, with the higher half first. It
/// skips the sorted indices `excluded`.
fn select_best_priors(priors: &[f32], excluded: &[u32], count: usize) -> Vec<u32> {
    // Positive floats sort as their bits do, so inverted bits sort in descending order.
    let to_key = |(index, prior): (u64, &f32)| u64::from(!prior.to_bits()) << 32 | index;
    let mut keys: Vec<u64> =
        (0..).zip(priors).filter(|&(_, &prior)| prior > 0.0).map(to_key).collect();
    select_top_k_by(&mut keys, count.saturating_add(excluded.len()), u64::cmp);
    keys.retain(|&key| excluded.binary_search(&(key as u32)).is_err());
    select_top_k_by(&mut keys, count, u64::cmp);
    let middle = keys.len() / 2;
    if middle > 0 {
        keys.select_nth_unstable(middle);
    }
    keys.into_iter().map(|key| key as u32).collect()
}
