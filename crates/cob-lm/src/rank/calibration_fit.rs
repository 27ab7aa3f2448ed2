//! Fitting a [`Calibration`] to validation queries.

use cob_kg::{Case, compute_filtered_ranks};
use ndarray::{Array1, Array2};

use super::calibration::{Calibration, log_sum_exp};
use super::input::InputBuilder;
use super::network::Ranker;
use super::scoring::{ComponentLogits, ScoreComponents};
use crate::box_features::BoxFeatures;
use crate::error::Result;

/// The search grid for T5's weight without holdout training.
const T5_WEIGHTS: [f32; 4] = [0.125, 0.25, 0.5, 1.0];
/// The search grid for the feature reranker's weight.
const RERANKER_WEIGHTS: [f32; 4] = [0.25, 0.5, 0.75, 1.0];
const OFFSET_ITERATIONS: usize = 12;
/// The cases are subsampled to about this many scores. The fit holds a few copies of them.
const MAX_FITTED_SCORES: usize = 1 << 25;

/// Fits a calibration to `cases`, each of which must have a hard answer.
pub(crate) fn fit_calibration(
    ranker: &Ranker,
    features: &BoxFeatures,
    builder: InputBuilder,
    cases: &[&Case],
) -> Result<Calibration> {
    let config = builder.config;
    let entity_count = builder.graph.entity_count();
    let candidate_count = if config.uses_holdout() { config.shortlist } else { entity_count };
    let stride = (cases.len() * candidate_count).div_ceil(MAX_FITTED_SCORES);
    let cases: Vec<_> = cases.iter().copied().step_by(stride).collect();
    let queries: Vec<_> = cases.iter().map(|case| &case.query).collect();
    if config.uses_holdout() {
        let mut shortlists = Vec::new();
        ranker.score_queries(features, builder, &queries, false, |index, components| {
            shortlists.push(LabelledShortlist::new(&components, cases[index]));
        })?;
        // T5's weight is not fitted. The validation set has few edges, and can favour a weight
        // that degrades the ranks of all other edges.
        let reranker_weight = select_reranker_weight(&shortlists);
        return Ok(Calibration { weight: config.weight, reranker_weight, offset: 0.0 });
    }
    let mut logits = Array2::default((cases.len(), entity_count));
    ranker.score_queries(features, builder, &queries, true, |index, components| {
        for (element, value) in logits.row_mut(index).iter_mut().zip(components.iter_logits()) {
            *element = value;
        }
    })?;
    Ok(fit_to_all_entities(&logits, &cases, builder.prior.is_some()))
}

/// Returns the element of [`RERANKER_WEIGHTS`] with the lowest loss.
fn select_reranker_weight(shortlists: &[LabelledShortlist]) -> f32 {
    let compute_loss = |reranker_weight| {
        let calibration = Calibration { weight: 0.0, reranker_weight, offset: 0.0 };
        shortlists.iter().map(|shortlist| shortlist.compute_loss(calibration)).sum::<f32>()
    };
    let best =
        RERANKER_WEIGHTS.into_iter().min_by(|&a, &b| compute_loss(a).total_cmp(&compute_loss(b)));
    best.unwrap_or(1.0)
}

/// Fits T5's weight and the offset. `logits` has a row for each case and a column for each entity.
fn fit_to_all_entities(
    logits: &Array2<ComponentLogits>,
    cases: &[&Case],
    has_prior: bool,
) -> Calibration {
    let compute_scores = |weight| {
        logits
            .mapv(|logits| Calibration { weight, ..Calibration::default() }.combine_logits(logits))
    };
    let compute_mrr_per_case = |weight| {
        let scores = compute_scores(weight);
        let mrr_per_case = scores.outer_iter().zip(cases).map(|(row, case)| {
            let ranks = compute_filtered_ranks(&row.to_vec(), case);
            ranks.iter().map(|rank| rank.recip()).sum::<f32>() / ranks.len() as f32
        });
        mrr_per_case.collect()
    };
    let weight = if has_prior { select_t5_weight(compute_mrr_per_case) } else { 1.0 };
    Calibration {
        weight,
        offset: fit_offset(compute_scores(weight), cases),
        ..Calibration::default()
    }
}

/// The shortlist of a validation query, split into hard answers and non-answers.
struct LabelledShortlist {
    positives: Vec<ComponentLogits>,
    negatives: Vec<ComponentLogits>,
    /// The weight of each positive in the loss.
    positive_weight: f32,
}

impl LabelledShortlist {
    fn new(components: &ScoreComponents, case: &Case) -> Self {
        let mut positives = Vec::new();
        let mut negatives = Vec::new();
        for (entity, logits) in components.shortlist.iter().flatten().zip(components.iter_logits())
        {
            if case.hard.binary_search(entity).is_ok() {
                positives.push(logits);
            } else if case.easy.binary_search(entity).is_err() {
                negatives.push(logits);
            }
        }
        Self { positives, negatives, positive_weight: 1.0 / case.hard.len() as f32 }
    }

    /// Returns the training loss: the softmax cross-entropy of each positive against the negatives.
    fn compute_loss(&self, calibration: Calibration) -> f32 {
        let score = |&logits: &ComponentLogits| calibration.combine_logits(logits);
        let negative_score = log_sum_exp(self.negatives.iter().map(score));
        let margins = self.positives.iter().map(|logits| negative_score - score(logits));
        self.positive_weight
            * margins.map(|margin| log_sum_exp([0.0, margin].into_iter())).sum::<f32>()
    }
}

/// Returns the element of [`T5_WEIGHTS`] that maximises the MRR gain over a weight of zero, minus
/// the standard error of that gain. The penalty rejects most gains that are due to noise.
/// Returns zero if every element lowers the MRR.
fn select_t5_weight(compute_mrr_per_case: impl Fn(f32) -> Array1<f32>) -> f32 {
    let baseline = compute_mrr_per_case(0.0);
    let case_count = baseline.len() as f32;
    let mut best_weight = 0.0;
    let mut best_gain = f32::MIN;
    for weight in T5_WEIGHTS {
        let gains = compute_mrr_per_case(weight) - &baseline;
        let gain = gains.sum() / case_count - gains.std(0.0) / case_count.sqrt();
        if gains.sum() >= 0.0 && gain > best_gain {
            best_weight = weight;
            best_gain = gain;
        }
    }
    best_weight
}

/// Returns the maximum-likelihood offset. At that offset, the probabilities of the entities that
/// are not known answers sum to the number of hard answers.
fn fit_offset(mut scores: Array2<f32>, cases: &[&Case]) -> f32 {
    for (mut row, case) in scores.outer_iter_mut().zip(cases) {
        for known in &case.easy {
            if let Some(score) = row.get_mut(known.index()) {
                *score = f32::NEG_INFINITY;
            }
        }
    }
    let inverse_odds = scores.mapv_into(|score| (-score).exp());
    let hard_count: usize = cases.iter().map(|case| case.hard.len()).sum();
    // The derivative of `ln(total)` by the offset is at most 1, so the iteration never overshoots.
    (0..OFFSET_ITERATIONS).fold(0.0, |offset: f64, _| {
        let factor = (-offset).exp();
        let total: f64 =
            inverse_odds.iter().map(|&odds| (1.0 + f64::from(odds) * factor).recip()).sum();
        offset + (hard_count as f64 / total.max(f64::MIN_POSITIVE)).ln()
    }) as f32
}

#[cfg(test)]
mod tests {
    use cob_kg::{EntityId, Query};
    use ndarray::array;

    use super::*;

    #[test]
    fn t5_weight_maximises_mrr_and_offset_matches_the_answer_count() {
        let case = Case {
            shape: "1p".into(),
            query: Query::Any,
            easy: vec![EntityId(0)],
            hard: vec![EntityId(1)],
        };
        let prior = array![[9.0, 1.0, 1.4, -3.0]];
        let fit_weight = |t5: Array2<f32>| {
            let logits = ndarray::Zip::from(&prior)
                .and(&t5)
                .map_collect(|&prior, &t5| ComponentLogits { prior, t5, reranker: 0.0 });
            let calibration = fit_to_all_entities(&logits, &[&case], true);
            let scores = logits.iter().skip(1).map(|&logits| calibration.combine_logits(logits));
            let total_probability: f64 = scores.map(cob_kg::logit_to_probability).sum();
            assert!((total_probability - 1.0).abs() < 0.01, "{total_probability}");
            calibration.weight
        };
        assert_eq!(fit_weight(array![[0.0, 1.0, 0.0, 6.0]]), 0.5);
        assert_eq!(fit_weight(array![[0.0, -1.0, 0.0, 6.0]]), 0.125);
        assert_eq!(fit_weight(array![[0.0, -1.0, 0.0, 60.0]]), 0.0);
    }
}
