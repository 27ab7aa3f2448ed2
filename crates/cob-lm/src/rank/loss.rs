//! The training loss of the ranking network.

use ndarray::Array2;
use tch::{Kind, Tensor};

use super::example::{RankingExample, Target};
use super::network::{Ranker, RankerOutput, RerankerOutput};
use crate::box_features::BoxFeatures;
use crate::error::Result;
use crate::packing::MASKED;
use crate::prior::clamp_to_finite;
use crate::tensor_ops::{upload_matrix, upload_values};

impl Ranker {
    /// Returns the feature reranker's loss, summed over `examples`, or `None` if there are none.
    pub fn compute_reranker_loss(
        &self,
        features: &BoxFeatures,
        examples: &[RankingExample],
    ) -> Result<Option<Tensor>> {
        let inputs: Vec<_> = examples.iter().map(|example| &example.input).collect();
        let Some(RerankerOutput { candidates, logits }) = self.run_reranker(features, &inputs)?
        else {
            return Ok(None);
        };
        let targets: Vec<_> = examples.iter().map(|example| &example.targets[..]).collect();
        compute_ranking_loss(&candidates.prior_logits.f_add(&logits)?, &targets).map(Some)
    }

    /// Returns the loss, summed over `examples`.
    ///
    /// The feature reranker is trained to correct the prior, and T5 to correct the sum of both. With
    /// a joint loss, T5 would memorise the held-out triples and leave no gradient for the reranker.
    pub fn compute_loss(
        &self,
        features: &BoxFeatures,
        examples: &[&RankingExample],
    ) -> Result<Tensor> {
        let inputs: Vec<_> = examples.iter().map(|example| &example.input).collect();
        let RankerOutput { t5_logits, reranked } = self.forward(features, &inputs)?;
        let targets: Vec<_> = examples.iter().map(|example| &example.targets[..]).collect();
        if let Some(RerankerOutput { candidates, logits }) = reranked {
            let without_t5 = candidates.prior_logits.f_add(&logits)?;
            let with_t5 = without_t5.f_detach()?.f_add(&t5_logits)?;
            return compute_ranking_loss(&Tensor::f_stack(&[with_t5, without_t5], 0)?, &targets);
        }
        let prior_logits = examples.iter().filter_map(|example| example.prior_logits.as_deref());
        let prior_logits: Vec<_> = prior_logits.flatten().copied().map(clamp_to_finite).collect();
        if prior_logits.is_empty() {
            return compute_ranking_loss(&t5_logits, &targets);
        }
        let prior_logits = upload_values(&prior_logits, &t5_logits.size(), features.device())?;
        compute_ranking_loss(&t5_logits.f_addcmul(&prior_logits, &self.prior_scale()?)?, &targets)
    }
}

/// Computes equation 24 for single-token answers, over the last two dimensions of `logits`. As in
/// filtered ranking, each answer's softmax excludes the other answers.
fn compute_ranking_loss(logits: &Tensor, targets: &[&[Target]]) -> Result<Tensor> {
    let column_count = logits.size().pop().unwrap_or_default() as usize;
    let mut weights = Array2::zeros((targets.len(), column_count));
    for (row, targets) in targets.iter().enumerate() {
        targets.iter().for_each(|target| weights[[row, target.column]] = target.weight);
    }
    let weights = upload_matrix(weights.view(), logits.device())?;
    let negatives =
        logits.f_masked_fill(&weights.f_gt(0.0)?, f64::from(MASKED))?.f_logsumexp(-1, true)?;
    Ok(negatives.f_sub(logits)?.f_softplus()?.f_mul(&weights)?.f_sum(Kind::Float)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn softmax_of_an_answer_excludes_the_other_answers() {
        let logits = Tensor::from_slice(&[5f32, 1.0, 0.0, 2.0]).view([1, 4]);
        let targets = [Target { column: 0, weight: 0.1 }, Target { column: 1, weight: 0.9 }];
        let compute_nll = |logit: f64| -(logit.exp() / (logit.exp() + 1.0 + 2f64.exp())).ln();
        let actual = compute_ranking_loss(&logits, &[&targets]).unwrap().double_value(&[]);
        assert!((actual - 0.1 * compute_nll(5.0) - 0.9 * compute_nll(1.0)).abs() < 1e-5);
    }
}
