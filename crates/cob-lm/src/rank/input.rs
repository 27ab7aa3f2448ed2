//! Building the network's input for a query.

use std::sync::Arc;

use cob_box::BoxModel;
use cob_kg::limits::MAX_SCORES_PER_BATCH;
use cob_kg::{Engine, EntityId, Graph, Query};
use cob_prompt::{Prompt, predict_step_answers, retrieve};

use super::shortlist::Shortlist;
use crate::config::LmConfig;
use crate::error::{LmError, Result};
use crate::prior::CachedPrior;
use crate::relaxation::relax_to_positive;

/// The network's input for one query.
pub(crate) struct ModelInput {
    pub query: Query,
    pub prompt: Prompt,
    /// The candidates to score, with holdout training. `None` selects all entities.
    pub shortlist: Option<Shortlist>,
}

/// The data from which a [`ModelInput`] is built.
#[derive(Clone, Copy)]
pub(crate) struct InputBuilder<'a> {
    pub config: &'a LmConfig,
    pub graph: &'a Graph,
    pub boxes: &'a BoxModel,
    pub prior: Option<&'a (dyn Engine + Send + Sync)>,
}

impl<'a> InputBuilder<'a> {
    pub fn create_cached_prior(self) -> Option<CachedPrior<'a>> {
        Some(CachedPrior::new(self.prior?, self.graph.entity_count()))
    }

    /// Returns the prior's logit for each entity, or `None` if there is no prior.
    pub fn compute_prior_logits(self, query: &Query) -> Result<Option<Arc<[f32]>>> {
        self.create_cached_prior().map(|prior| prior.get_logits(query)).transpose()
    }

    /// Returns true if the prior accepts negation, or there is no prior.
    pub fn supports_negation(self) -> bool {
        let negation = Query::Not(Box::new(Query::Entity(EntityId(0))));
        self.prior.is_none_or(|prior| prior.accepts(&negation).is_ok())
    }

    /// Returns the input for `query`, and the prior's logits if there is a prior.
    pub fn build_input_and_logits(self, query: &Query) -> Result<(ModelInput, Option<Arc<[f32]>>)> {
        let prior = self.create_cached_prior();
        let logits = prior.as_ref().map(|prior| prior.get_logits(query)).transpose()?;
        Ok((self.build_input(query, prior.as_ref())?, logits))
    }

    pub fn build_input(self, query: &Query, prior: Option<&CachedPrior>) -> Result<ModelInput> {
        let Self { config, graph, .. } = self;
        let context = retrieve(graph, query, config.context_tokens)?;
        let mut predictions = Vec::new();
        let mut shortlist = None;
        if let Some(prior) = prior.filter(|_| config.uses_holdout()) {
            predictions = predict_step_answers(prior, graph, query, config.guesses)
                .map_err(LmError::Engine)?;
            shortlist = Some(Shortlist::new(graph, prior, query, config.shortlist)?);
        }
        let prompt = Prompt::with_guesses(query, &context, &predictions);
        Ok(ModelInput { query: query.clone(), prompt, shortlist })
    }

    /// Sets the box features of the shortlists in `inputs`. This is separate from `build_input`,
    /// because the box model is much faster on a batch of queries.
    pub fn add_box_scores<'i>(
        self,
        inputs: impl Iterator<Item = &'i mut ModelInput>,
    ) -> Result<()> {
        let mut pending: Vec<_> = inputs
            .filter_map(|input| Some((relax_to_positive(&input.query)?, input.shortlist.as_mut()?)))
            .collect();
        for batch in pending.chunks_mut((MAX_SCORES_PER_BATCH / self.graph.entity_count()).max(1)) {
            let queries: Vec<_> = batch.iter().map(|(query, _)| query).collect();
            let scores = self.boxes.score(&queries).map_err(LmError::Engine)?;
            for ((_, shortlist), scores) in batch.iter_mut().zip(scores.outer_iter()) {
                shortlist.set_box_features(scores);
            }
        }
        Ok(())
    }
}
