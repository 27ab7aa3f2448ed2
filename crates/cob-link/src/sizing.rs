//! Automatic rank selection and memory estimates.

use crate::calibration::edges::max_positive_rows;
use crate::config::LinkConfig;
use crate::edge::predictor::CACHE_BYTES;
use crate::similarity::SIMILAR_COUNT;

const MIN_AUTO_RANK: usize = 16;
/// The maximum size of the entity table at an automatically selected rank.
const MAX_TABLE_BYTES: usize = 1 << 30;
/// The approximate size of the calibrator's examples for each row with a held-out edge.
const EXAMPLE_BYTES_PER_ROW: u64 = 8 << 10;

impl LinkConfig {
    /// Returns the rank above which accuracy improves little.
    pub(crate) fn max_auto_rank(&self, entity_count: usize) -> usize {
        self.clamp_rank((6 * entity_count.isqrt()).min(MAX_TABLE_BYTES / 8 / entity_count.max(1)))
    }

    /// Returns the rank of the recipe search, at which an update of all recipes costs about half of
    /// an update at the maximum automatic rank.
    pub(crate) fn search_rank(&self, entity_count: usize) -> usize {
        self.clamp_rank((self.max_auto_rank(entity_count) / 12).next_multiple_of(8))
    }

    pub(crate) fn clamp_rank(&self, rank: usize) -> usize {
        rank.max(MIN_AUTO_RANK).min(self.most_rank)
    }

    /// Estimates the maximum size of a model in bytes, in memory or in a file.
    pub fn model_bytes(&self, entity_count: usize, hop_count: usize) -> u64 {
        let rank = self.rank.unwrap_or_else(|| self.max_auto_rank(entity_count) + 8);
        8 * (rank * (entity_count + hop_count) + SIMILAR_COUNT * entity_count) as u64
    }

    /// Estimates the peak memory of training and validation in bytes, without the model and the graph.
    pub fn working_bytes(&self, entity_count: usize, hop_count: usize, triple_count: usize) -> u64 {
        let sampler_bytes = 32 * triple_count as u64;

        let search_bytes = 8
            * self.recipes.len()
            * (self.search_rank(entity_count) + 1)
            * (entity_count + hop_count);
        let rank = self.rank.unwrap_or_else(|| self.max_auto_rank(entity_count));
        // A batch has up to 18 entities for each example, with their scores, rows and gradients.
        let batch_bytes = 4 * (18 * self.batch).min(entity_count) * (self.batch + 4 * rank);
        let training_bytes = (search_bytes + batch_bytes) as u64;

        let domain_bytes = CACHE_BYTES.min(16 * (entity_count * hop_count) as u64);
        let row_bytes = CACHE_BYTES.min((entity_count as u64) << 14);
        let example_bytes =
            EXAMPLE_BYTES_PER_ROW * (triple_count / 10).min(max_positive_rows(entity_count)) as u64;
        let scratch_bytes = (64 * entity_count * rayon::current_num_threads()) as u64;
        sampler_bytes
            + training_bytes.max(domain_bytes + example_bytes.max(row_bytes) + scratch_bytes)
    }
}
