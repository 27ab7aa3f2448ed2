//! The prior: the engine whose logits the language model corrects.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use cob_kg::{Engine, EngineError, Query, Unsupported};
use ndarray::Array2;

use crate::error::{LmError, Result};

const MAX_CACHED_QUERIES: usize = 8;
/// The magnitude that replaces an infinite logit of the prior.
pub(crate) const MAX_FINITE_LOGIT: f32 = 1e4;

/// The engine whose logits the model corrects.
pub type Prior = Arc<dyn Engine + Send + Sync>;

pub(crate) fn clamp_to_finite(logit: f32) -> f32 {
    logit.clamp(-MAX_FINITE_LOGIT, MAX_FINITE_LOGIT)
}

/// A prior that memoises its logits for one query and its subqueries.
pub(crate) struct CachedPrior<'a> {
    prior: &'a (dyn Engine + Send + Sync),
    entity_count: usize,
    cache: Mutex<HashMap<Query, Arc<[f32]>>>,
}

impl<'a> CachedPrior<'a> {
    pub fn new(prior: &'a (dyn Engine + Send + Sync), entity_count: usize) -> Self {
        Self { prior, entity_count, cache: Mutex::default() }
    }

    /// Returns the prior's logit for each entity.
    pub fn get_logits(&self, query: &Query) -> Result<Arc<[f32]>> {
        let lock_cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(logits) = lock_cache().get(query) {
            return Ok(logits.clone());
        }
        let scores = self.prior.score(&[query]).map_err(LmError::Engine)?;
        let Some(logits) = scores.as_slice().filter(|row| row.len() == self.entity_count) else {
            return Err(LmError::Input(format!(
                "the prior scores {} entities, but the graph has {}",
                scores.len(),
                self.entity_count
            )));
        };
        let logits = Arc::<[f32]>::from(logits);
        let mut cache = lock_cache();
        if cache.len() < MAX_CACHED_QUERIES {
            cache.insert(query.clone(), logits.clone());
        }
        Ok(logits)
    }
}

impl Engine for CachedPrior<'_> {
    fn accepts(&self, query: &Query) -> std::result::Result<(), Unsupported> {
        self.prior.accepts(query)
    }

    fn score(&self, queries: &[&Query]) -> std::result::Result<Array2<f32>, EngineError> {
        let rows =
            queries.iter().map(|query| self.get_logits(query)).collect::<Result<Vec<_>>>()?;
        Ok(Array2::from_shape_vec((queries.len(), self.entity_count), rows.concat())?)
    }
}
