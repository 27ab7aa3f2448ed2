//! Batched inference, which returns the unweighted components of each score.

use std::sync::Arc;

use cob_kg::limits::MAX_SCORES_PER_BATCH;
use cob_kg::{EntityId, Query};
use rayon::prelude::*;
use tch::Kind;

use super::input::{InputBuilder, ModelInput};
use super::network::{Ranker, RankerOutput};
use crate::batch::{get_max_micro_batch_tokens, group_by_length, retry_on_out_of_memory};
use crate::box_features::BoxFeatures;
use crate::error::{LmError, Result};
use crate::limits::bound_chain_length;
use crate::prior::clamp_to_finite;
use crate::tensor_ops::download_matrix;

const MAX_QUERIES_PER_BATCH: usize = 2048;

/// The logits of the prior, T5 and the feature reranker for one query.
#[derive(Default)]
pub(crate) struct ScoreComponents {
    /// The prior's logit for each entity.
    pub prior: Option<Arc<[f32]>>,
    /// The candidates that `t5` and `reranker` describe. `None` selects all entities.
    pub shortlist: Option<Vec<EntityId>>,
    /// T5's corrections to the prior, or its log-softmax over the entities if there is no prior.
    t5: Vec<f32>,
    /// The feature reranker's corrections to the prior.
    reranker: Vec<f32>,
}

/// The logits of the three components for one candidate.
#[derive(Clone, Copy, Default)]
pub(super) struct ComponentLogits {
    pub prior: f32,
    pub t5: f32,
    pub reranker: f32,
}

impl ScoreComponents {
    /// Returns the logits of each candidate. An absent component has the logit 0.
    pub(super) fn iter_logits(&self) -> impl Iterator<Item = ComponentLogits> + Clone {
        let shortlist = self.shortlist.as_ref();
        (0..shortlist.map_or(self.t5.len(), Vec::len)).map(move |index| {
            let entity = shortlist.map_or(index, |entities| entities[index].index());
            ComponentLogits {
                prior: self.prior.as_ref().map_or(0.0, |prior| clamp_to_finite(prior[entity])),
                t5: self.t5[index],
                reranker: shortlist.map_or(0.0, |_| self.reranker[index]),
            }
        })
    }
}

impl Ranker {
    /// Calls `visit` with the index and the components of each query, in an unspecified order. If
    /// `runs_t5` is false, only the feature reranker scores the shortlists.
    pub fn score_queries(
        &self,
        features: &BoxFeatures,
        builder: InputBuilder,
        queries: &[&Query],
        runs_t5: bool,
        mut visit: impl FnMut(usize, ScoreComponents),
    ) -> Result<()> {
        let _no_gradients = tch::no_grad_guard();
        let (supported, oversized): (Vec<_>, Vec<_>) =
            (0..queries.len()).partition(|&index| bound_chain_length(queries[index]).is_ok());
        for index in oversized {
            let prior = builder.compute_prior_logits(queries[index])?;
            visit(
                index,
                ScoreComponents { prior, shortlist: Some(Vec::new()), ..Default::default() },
            );
        }
        let has_prior = builder.prior.is_some();
        let mut max_tokens = get_max_micro_batch_tokens(features.device());
        let batch_size = MAX_SCORES_PER_BATCH / builder.graph.entity_count();
        for indices in supported.chunks(batch_size.clamp(1, MAX_QUERIES_PER_BATCH)) {
            let (mut inputs, prior_logits): (Vec<_>, Vec<_>) = indices
                .par_iter()
                .map(|&index| builder.build_input_and_logits(queries[index]))
                .collect::<Result<_>>()?;
            builder.add_box_scores(inputs.iter_mut())?;
            let lengths: Vec<_> = inputs.iter().map(|input| self.get_input_length(input)).collect();
            let results = retry_on_out_of_memory(&mut max_tokens, |max_tokens| {
                let mut results = Vec::with_capacity(inputs.len());
                for rows in group_by_length(&lengths, max_tokens) {
                    let inputs: Vec<_> = rows.iter().map(|&row| &inputs[row]).collect();
                    let components =
                        self.score_micro_batch(features, &inputs, has_prior, runs_t5)?;
                    results.extend(rows.into_iter().zip(components));
                }
                Ok(results)
            })?;
            for (row, components) in results {
                visit(
                    indices[row],
                    ScoreComponents { prior: prior_logits[row].clone(), ..components },
                );
            }
        }
        Ok(())
    }

    /// Returns the components for `inputs`, without the prior's logits.
    fn score_micro_batch(
        &self,
        features: &BoxFeatures,
        inputs: &[&ModelInput],
        has_prior: bool,
        runs_t5: bool,
    ) -> Result<Vec<ScoreComponents>> {
        let reranked = if runs_t5 { None } else { self.run_reranker(features, inputs)? };
        let RankerOutput { t5_logits, reranked } = match reranked {
            Some(output) => {
                RankerOutput { t5_logits: output.logits.f_zeros_like()?, reranked: Some(output) }
            }
            None => self.forward(features, inputs)?,
        };
        let t5_logits = download_matrix(&match reranked {
            Some(_) => t5_logits,
            None if has_prior => t5_logits.f_div(&self.prior_scale()?)?,
            None => t5_logits.f_log_softmax(1, Kind::Float)?,
        })?;
        let reranker_logits = reranked.map(|output| download_matrix(&output.logits)).transpose()?;
        if !t5_logits.iter().chain(reranker_logits.iter().flatten()).all(|logit| logit.is_finite())
        {
            return Err(LmError::NotFinite);
        }
        let components = inputs.iter().enumerate().map(|(row, input)| ScoreComponents {
            prior: None,
            shortlist: input.shortlist.as_ref().map(|shortlist| shortlist.entities().collect()),
            t5: t5_logits.row(row).to_vec(),
            reranker: reranker_logits
                .as_ref()
                .map_or(Vec::new(), |logits| logits.row(row).to_vec()),
        });
        Ok(components.collect())
    }
}
