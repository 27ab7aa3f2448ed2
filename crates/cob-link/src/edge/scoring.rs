//! The batched and cached computation of rows.

use std::sync::Arc;

use cob_compute::Result;
use cob_kg::{EntityId, Hop};
use rayon::prelude::*;

use super::candidates::Candidates;
use super::implied::MAX_UNBOUNDED_TAILS;
use super::predictor::Predictor;
use super::row::Row;

/// The maximum number of heads that share one pass over the pool's embeddings.
pub(crate) const MAX_HEADS_PER_BATCH: usize = 16;

impl Predictor {
    /// Returns the row of each of `heads`, and caches it. The calibrator scores the implied tails and
    /// `rescored_count` other candidates.
    pub fn compute_rows(
        &self,
        heads: &[EntityId],
        hop: Hop,
        rescored_count: usize,
    ) -> Result<Vec<Arc<Row>>> {
        let cached: Vec<_> =
            heads.iter().map(|&head| self.row_cache.get(&(head, hop, rescored_count))).collect();
        let uncached = heads.iter().zip(&cached).filter(|(_, row)| row.is_none());
        let uncached: Vec<EntityId> = uncached.map(|(&head, _)| head).collect();
        let batch_size =
            uncached.len().div_ceil(rayon::current_num_threads()).clamp(1, MAX_HEADS_PER_BATCH);
        let compute_row = |candidates: Candidates| {
            let head = candidates.head;
            let implied_count = candidates.count_implied();
            let mut row = candidates.into_row(rescored_count)?;
            if implied_count > MAX_UNBOUNDED_TAILS {
                self.raise_implied_tails(&mut row, head, hop)?;
            }
            let row = Arc::new(row);
            self.row_cache.insert((head, hop, rescored_count), row.clone());
            Ok(row)
        };
        let batches = uncached
            .par_chunks(batch_size)
            .map(|heads| self.map_candidates(heads, hop, compute_row));
        let mut computed = batches.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        Ok(cached.into_iter().filter_map(|row| row.or_else(|| computed.next())).collect())
    }
}
