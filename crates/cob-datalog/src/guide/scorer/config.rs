//! The settings of embedding training.

use serde::{Deserialize, Serialize};

/// The settings of embedding training. The default enables the three improvements of White, Lipsey
/// and Heflin (2025): repeated terms, mutation and hard triplet mining.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EmbeddingConfig {
    /// The number of sampled triplets.
    pub triplets: usize,
    /// The number of passes over the triplets.
    pub epochs: usize,
    /// The probability that an anchor is made to repeat a term, as `mom(X, X)` does.
    pub repeated: f64,
    /// Whether the positive and negative atoms are mutations of the anchor, instead of samples from
    /// a random pool.
    pub mutation: bool,
    /// The interval in epochs at which training switches to the half of all triplets with the
    /// highest loss.
    pub hardest_every: Option<usize>,
}

impl Default for EmbeddingConfig {
    fn default() -> Self {
        Self {
            triplets: 100_000,
            epochs: 20,
            repeated: 0.6,
            mutation: true,
            hardest_every: Some(10),
        }
    }
}

impl EmbeddingConfig {
    /// Returns the baseline settings, with none of the three improvements.
    pub fn previous() -> Self {
        Self { repeated: 0.0, mutation: false, hardest_every: None, ..Self::default() }
    }
}
