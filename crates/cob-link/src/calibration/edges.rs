//! Fitting the calibrator, which predicts whether a candidate is a held-out tail.
//!
//! A *positive row* has a held-out edge, and a *negative row* has none.

use cob_compute::Result;
use cob_kg::{EntityId, Hop};
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::labels::{LabelledExamples, Labels, append_examples};
use crate::deadline::Deadline;
use crate::edge::candidates::{CANDIDATE_FEATURE_COUNT, Candidates};
use crate::edge::domain::MAX_POOL_SIZE;
use crate::edge::predictor::Predictor;
use crate::edge::scoring::MAX_HEADS_PER_BATCH;
use crate::fast_math::fast_pow;
use crate::network::fit::{FitConfig, fit_mlp};
use crate::network::mlp::CalibrationMlp;
use crate::random::create_rng;

/// The target number of negative rows is the greater of these two. With fewer, the MLP memorises
/// which rows are positive.
const NEGATIVE_ROWS_PER_POSITIVE: f32 = 3.0;
const MIN_NEGATIVE_ROWS: f32 = 2000.0;
/// The expected number of negative candidates that are sampled from a row.
const NEGATIVES_PER_NEGATIVE_ROW: f32 = 6.0;
const NEGATIVES_PER_POSITIVE_ROW: f32 = 24.0;
/// Rows are processed in rounds until the deadline. Each round is an unbiased sample.
const MAX_ROUND_SIZE: usize = 2048;
/// The size of the first round under a deadline. Its throughput sets the size of the next round.
const MIN_ROUND_SIZE: usize = 64;

struct SampledRow {
    hop: Hop,
    head: EntityId,
    /// The inverse of the row's inclusion probability.
    weight: f32,
}

/// Returns the maximum number of positive rows. A row is much more expensive if the graph is larger
/// than a pool.
pub(crate) fn max_positive_rows(entity_count: usize) -> usize {
    if entity_count > MAX_POOL_SIZE { 8000 } else { 30_000 }
}

pub(super) fn fit_calibrator_mlp(
    predictor: &Predictor,
    labels: &Labels,
    seed: u64,
    deadline: Deadline,
) -> Result<CalibrationMlp> {
    let mut rows = sample_rows(predictor, labels, seed, deadline)?;
    rows.shuffle(&mut create_rng(seed, "rounds", 0));
    let max_positives = max_positive_rows(predictor.graph.entity_count());
    rows.truncate(rows.len() * max_positives / labels.tails.len().max(max_positives));

    // All rows of a batch have the same hop.
    let sample_batch = |batch: &[SampledRow]| {
        let heads: Vec<_> = batch.iter().map(|row| row.head).collect();
        let mut rows = batch.iter();
        let mut examples = LabelledExamples::default();
        predictor.map_candidates(&heads, batch[0].hop, |candidates| {
            let row = rows.next().expect("there is one row for each head");
            sample_candidates(&candidates, row, labels, seed, &mut examples);
            Ok(())
        })?;
        Ok(examples)
    };
    let sampling_deadline = deadline.sub_deadline(0.6);
    let mut examples = LabelledExamples::default();
    // The first round is small, since it may be the only one before the deadline.
    let mut round_size = if deadline.has_end() { MIN_ROUND_SIZE } else { MAX_ROUND_SIZE / 4 };
    let mut row_count = 0;
    while row_count < rows.len() && round_size >= MIN_ROUND_SIZE {
        let round_end = rows.len().min(row_count + round_size);
        let round = &mut rows[row_count..round_end];
        round.sort_unstable_by_key(|row| (row.hop, row.head));
        let groups = round.chunk_by(|a, b| a.hop == b.hop);
        let batches: Vec<_> = groups.flat_map(|group| group.chunks(MAX_HEADS_PER_BATCH)).collect();
        let batches = batches.into_par_iter().filter(|_| !deadline.has_passed());
        append_examples(&mut examples, batches.map(sample_batch).collect::<Result<_>>()?);
        row_count = round_end;
        round_size = sampling_deadline.estimate_remaining_items(row_count).min(MAX_ROUND_SIZE);
    }
    let config = FitConfig {
        epochs: 24,
        learning_rate: 0.005,
        weight_precision: 15.0,
        relation_bias_precision: 5.0,
        seed,
        deadline,
    };
    fit_mlp(
        &predictor.model.cpu,
        predictor.graph.hop_count(),
        CANDIDATE_FEATURE_COUNT,
        &examples,
        &config,
    )
}

/// Returns every positive row and an importance sample of the negative rows.
fn sample_rows(
    predictor: &Predictor,
    labels: &Labels,
    seed: u64,
    deadline: Deadline,
) -> Result<Vec<SampledRow>> {
    let entity_count = predictor.graph.entity_count();
    let sampling_weight =
        |missing_edge_probability: &f32| fast_pow(*missing_edge_probability, 0.75);
    let sum_weights = |hop| {
        let domain = predictor.get_domain(hop);
        Ok(predictor.get_missing_edge_probabilities(&domain)?.iter().map(sampling_weight).sum())
    };
    let iter_hops = || labels.hops.par_iter().copied().filter(|_| !deadline.has_passed());
    let total_weight: f32 =
        iter_hops().map(sum_weights).collect::<Result<Vec<f32>>>()?.iter().sum();
    let target_count =
        (NEGATIVE_ROWS_PER_POSITIVE * labels.tails.len() as f32).max(MIN_NEGATIVE_ROWS);
    let sample_negative_rows = |hop: Hop| {
        let domain = predictor.get_domain(hop);
        let mut rng = create_rng(seed, "empty", hop.index() as u64);
        let weights =
            predictor.get_missing_edge_probabilities(&domain)?.iter().map(sampling_weight);
        let mut rows = Vec::new();
        for (&head, weight) in domain.pool.iter().zip(weights) {
            let probability = (target_count * weight / total_weight).min(1.0);
            if rng.random::<f32>() < probability {
                rows.push(SampledRow { hop, head: EntityId(head), weight: probability.recip() });
            }
        }
        // Queries can have heads outside the pool, so a tenth as many are sampled uniformly.
        let draw_count = 1 + rows.len() / 10;
        let weight = entity_count as f32 / draw_count as f32;
        for head in (0..draw_count).map(|_| rng.random_range(0..entity_count as u32)) {
            if !domain.pool_contains(head) {
                rows.push(SampledRow { hop, head: EntityId(head), weight });
            }
        }
        rows.retain(|row| labels.get_tails(hop, row.head).is_empty());
        Ok(rows)
    };
    let negative_rows = iter_hops().map(sample_negative_rows).collect::<Result<Vec<_>>>()?;
    let positive_rows =
        labels.tails.keys().map(|&(hop, head)| SampledRow { hop, head, weight: 1.0 });
    Ok(positive_rows.chain(negative_rows.into_iter().flatten()).collect())
}

/// Appends the held-out tails of `row` to `examples`, with a sample of the other candidates whose
/// inclusion probabilities increase with their priors.
fn sample_candidates(
    candidates: &Candidates,
    row: &SampledRow,
    labels: &Labels,
    seed: u64,
    examples: &mut LabelledExamples,
) {
    let tails = labels.get_tails(row.hop, row.head).iter();
    let mut indices: Vec<u32> = tails.filter_map(|&tail| candidates.find_index(tail)).collect();
    let positive_count = indices.len();
    let mut weights = vec![labels.positive_weight; positive_count];
    let sampling_weight = |prior: f32| if prior > 0.0 { fast_pow(prior, 0.6) } else { 0.0 };
    let total_weight: f32 = candidates.priors.iter().copied().map(sampling_weight).sum();
    let target_count =
        if positive_count > 0 { NEGATIVES_PER_POSITIVE_ROW } else { NEGATIVES_PER_NEGATIVE_ROW };
    let scale = target_count / total_weight;
    // Systematic sampling: a candidate is taken whenever the cumulative probability passes an integer.
    let row_id = u64::from(row.head.0) << 32 | row.hop.index() as u64;
    let mut cumulative = create_rng(seed, "negatives", row_id).random::<f32>();
    for (index, &prior) in (0..).zip(&candidates.priors).filter(|&(_, &prior)| prior > 0.0) {
        let probability = (scale * sampling_weight(prior)).min(1.0);
        cumulative += probability;
        if cumulative >= 1.0 {
            cumulative -= 1.0;
            if !indices[..positive_count].contains(&index) {
                indices.push(index);
                weights.push(row.weight / probability);
            }
        }
    }
    let features = candidates.compute_features(&indices);
    for (index, (features, weight)) in
        features.chunks(CANDIDATE_FEATURE_COUNT).zip(weights).enumerate()
    {
        examples[usize::from(index < positive_count)].push(features, row.hop.index(), weight);
    }
}
