//! The hyperparameters of the model and of training, and memory estimates for them.

use std::ops::Bound::{Excluded, Included};
use std::ops::RangeBounds;

use serde::{Deserialize, Serialize};

use crate::error::{BoxError, Result};

/// Returns the minimum number of boxes that share one pass over the entity embeddings. Their
/// distances take at most a small fraction of the embeddings' memory.
pub(crate) fn min_boxes_per_chunk(dim: usize) -> usize {
    (dim / 8).clamp(2, 32)
}

/// The hyperparameters of a box model and of its training.
///
/// ```
/// use cob_box::BoxConfig;
///
/// let config = BoxConfig { dim: 200, ..BoxConfig::default() };
/// assert!(config.model_bytes(10_000, 20) < BoxConfig::paper().model_bytes(10_000, 20));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BoxConfig {
    /// The number of embedding dimensions.
    pub dim: usize,
    /// The hidden width of the two intersection networks.
    pub hidden: usize,
    /// The weight of the distance inside a box: α of equation 8.
    pub alpha: f32,
    /// The gain of a relation's element-wise scaling of a centre. At 0, a relation only translates.
    pub stretch: f32,
    /// The logit of an entity is `margin − scale · distance`; γ of equation 13.
    pub margin: f32,
    /// The factor of the distance in the logit; see `margin`.
    pub scale: f32,
    /// Entity and relation embeddings are initialized uniformly from `-init` to `init`.
    pub init: f32,
    /// The number of queries in one update.
    pub batch: usize,
    /// The fraction of `1p` queries in a batch. `2p`, `3p`, `2i` and `3i` split the rest evenly.
    pub one_hop: f32,
    /// The number of negative samples for each query.
    pub negatives: usize,
    /// How the negatives are sampled.
    pub negatives_from: Negatives,
    /// The number of additional hard negatives for each query: its anchor first, then random
    /// targets of its last relation.
    pub near_misses: usize,
    /// The temperature of self-adversarial negative weighting. At 0 all negatives have equal
    /// weight, as in equation 13.
    pub temperature: f32,
    /// The threshold of stochastic gradient sparsification. A negative with less than this fraction
    /// of a query's gradient is randomly rounded to this fraction or to zero, without bias.
    pub thinning: f32,
    /// The loss weight of a query is proportional to `(answer_count + 4)^-weight_power`.
    pub weight_power: f32,
    /// The optimiser of the entity and relation embeddings. The networks always use Adam.
    pub optimiser: Optimisation,
    /// The initial learning rate of the entity and relation embeddings.
    pub rate: f32,
    /// The initial learning rate of the intersection networks.
    pub network_rate: f32,
    /// Whether the learning rates decay linearly to zero. After 2,000 updates they also decay with
    /// the inverse square root of the update count.
    pub decay: bool,
    /// The seed of the initial values and of the batches.
    pub seed: u64,
}

/// How negatives are sampled. The known answers of a query are masked among its negatives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Negatives {
    /// One set for the whole batch: a quarter from the batch's positives, and the rest uniform.
    Shared,
    /// An independent uniform sample for each query.
    Own,
}

/// The optimiser of the entity and relation embeddings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Optimisation {
    /// Sparse RMSprop with one second moment for each vector. It updates only the rows in the
    /// batch.
    Rmsprop,
    /// Dense Adam, which updates every row at every step.
    Adam,
}

impl Default for BoxConfig {
    fn default() -> Self {
        Self {
            dim: 400,
            hidden: 32,
            alpha: 0.2,
            stretch: 3.0,
            margin: 6.0,
            scale: 0.25,
            init: 0.02,
            batch: 512,
            one_hop: 0.375,
            negatives: 256,
            negatives_from: Negatives::Shared,
            near_misses: 4,
            temperature: 1.25,
            thinning: 0.02,
            weight_power: 0.25,
            optimiser: Optimisation::Rmsprop,
            rate: 0.012,
            network_rate: 0.003,
            decay: true,
            seed: 0,
        }
    }
}

impl BoxConfig {
    /// Returns the settings of the COB-LM paper, with Query2Box's values where the paper gives
    /// none.
    pub fn paper() -> Self {
        Self {
            dim: 400,
            hidden: 400,
            alpha: 0.2,
            stretch: 0.0,
            margin: 24.0,
            scale: 1.0,
            init: 0.065,
            batch: 512,
            one_hop: 0.2,
            negatives: 128,
            negatives_from: Negatives::Own,
            near_misses: 0,
            temperature: 0.0,
            thinning: 0.0,
            weight_power: 0.0,
            optimiser: Optimisation::Adam,
            rate: 1e-4,
            network_rate: 1e-4,
            decay: false,
            seed: 0,
        }
    }

    /// Returns the size of the model in bytes, in memory or in a file.
    pub fn model_bytes(&self, entity_count: usize, hop_count: usize) -> u64 {
        4 * (self.dim * (entity_count + 3 * hop_count + 8 * self.hidden)) as u64
    }

    /// Estimates the peak bytes that training needs in addition to the model and the graph.
    pub fn training_bytes(&self, entity_count: usize, hop_count: usize) -> u64 {
        let optimiser = match self.optimiser {
            Optimisation::Rmsprop => 8 * entity_count as u64,
            Optimisation::Adam => 2 * self.model_bytes(entity_count, hop_count),
        };
        let own_negatives = if self.negatives_from == Negatives::Own { self.negatives } else { 0 };
        let touched_rows = (self.batch * (4 + self.near_misses + own_negatives) + self.negatives)
            .min(entity_count);
        let batch = self.batch * (4 * self.negatives + 32 * (self.dim + self.hidden));
        optimiser + 4 * (batch + touched_rows * self.dim) as u64
    }

    /// Estimates the peak bytes that ranking needs in addition to the model and the graph: a 16-bit
    /// copy of the embeddings and one chunk of distances.
    pub fn ranking_bytes(&self, entity_count: usize, hop_count: usize) -> u64 {
        self.model_bytes(entity_count, hop_count) / 2
            + 8 * (entity_count * min_boxes_per_chunk(self.dim)) as u64
    }

    /// Checks that every setting is within its range.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Setting`] for the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let sizes = [
            ("dim", self.dim),
            ("hidden", self.hidden),
            ("batch", self.batch),
            ("negatives", self.negatives),
        ];
        for (name, value) in sizes {
            check_range(name, value, 1..=16_384, "from 1 to 16384")?;
        }
        check_range("near_misses", self.near_misses, ..=1024, "at most 1024")?;
        let fractions = [
            ("alpha", self.alpha),
            ("one_hop", self.one_hop),
            ("thinning", self.thinning),
            ("weight_power", self.weight_power),
            ("network_rate", self.network_rate),
        ];
        for (name, value) in fractions {
            check_range(name, value, 0.0..=1.0, "from 0 to 1")?;
        }
        for (name, value) in [("init", self.init), ("rate", self.rate)] {
            check_range(name, value, (Excluded(0.0), Included(1.0)), "above 0 and at most 1")?;
        }
        let factors =
            [("stretch", self.stretch), ("margin", self.margin), ("temperature", self.temperature)];
        for (name, value) in factors {
            check_range(name, value, 0.0..=1000.0, "from 0 to 1000")?;
        }
        check_range(
            "scale",
            self.scale,
            (Excluded(0.0), Included(1000.0)),
            "above 0 and at most 1000",
        )
    }
}

fn check_range<T: PartialOrd + ToString>(
    name: &'static str,
    value: T,
    range: impl RangeBounds<T>,
    rule: &'static str,
) -> Result<()> {
    if range.contains(&value) {
        Ok(())
    } else {
        Err(BoxError::Setting { name, rule, value: value.to_string() })
    }
}
