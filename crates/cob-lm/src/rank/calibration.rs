//! Combining the logits of the prior, T5 and the feature reranker into scores.

use serde::{Deserialize, Serialize};

use super::scoring::{ComponentLogits, ScoreComponents};
use crate::prior::MAX_FINITE_LOGIT;

/// The weights of the score components. A candidate's score is
/// `prior_logit + weight * t5_logit + reranker_weight * reranker_logit + offset`.
///
/// ```
/// use cob_lm::Calibration;
///
/// // Pass this to `LmEngine::with_calibration` to measure the model without T5.
/// let without_t5 = Calibration { weight: 0.0, ..Calibration::default() };
/// assert_eq!(without_t5.reranker_weight, 1.0);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Calibration {
    /// The weight of T5's logit. With holdout training it is
    /// [`LmConfig::weight`](crate::LmConfig::weight), and otherwise it is fitted, from 0 to 1.
    pub weight: f32,
    /// The weight of the feature reranker's logit, fitted from 1/4 to 1. Only a model with holdout
    /// training has a feature reranker.
    #[serde(rename = "clues")]
    pub reranker_weight: f32,
    /// The shift that turns scores into the log-odds of missing answers. It changes no rank. It has
    /// no effect on a shortlist, whose scores are shifted to preserve the prior's sum of odds.
    pub offset: f32,
}

impl Default for Calibration {
    fn default() -> Self {
        Self { weight: 1.0, reranker_weight: 1.0, offset: 0.0 }
    }
}

impl Calibration {
    pub(super) fn combine_logits(self, logits: ComponentLogits) -> f32 {
        logits.t5 * self.weight
            + logits.reranker * self.reranker_weight
            + logits.prior
            + self.offset
    }

    /// Returns one score for each entity.
    pub(crate) fn compute_scores(self, components: ScoreComponents) -> Vec<f32> {
        let combined = components.iter_logits().map(|logits| self.combine_logits(logits));
        let (Some(shortlist), Some(prior)) = (&components.shortlist, &components.prior) else {
            return combined.collect();
        };
        let prior_logits = components.iter_logits().map(|logits| logits.prior);
        let shift = log_sum_exp(prior_logits) - log_sum_exp(combined.clone());
        let mut scores = prior.to_vec();
        for (entity, score) in shortlist.iter().zip(combined) {
            scores[entity.index()] = score + shift;
        }
        scores
    }
}

pub(super) fn log_sum_exp(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let max = values.clone().fold(-MAX_FINITE_LOGIT, f32::max);
    max + values.map(|value| (value - max).exp()).sum::<f32>().ln()
}
