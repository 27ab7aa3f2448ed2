//! Attention masks and T5's relative position bias.

use tch::{Kind, Tensor};

use super::config::T5Config;
use super::layers::SELF_ATTENTION;
use crate::error::Result;
use crate::packing::{MASKED, Packing};
use crate::tensor_ops::upload_values;
use crate::weights::Weights;

/// On a CPU, a batch with a sequence of at least this length runs attention once for each sequence,
/// which needs neither padding nor masks.
const MIN_PER_SEQUENCE_LENGTH: i64 = 96;

/// The additive attention bias of a batch, in the layout in which attention runs.
pub(super) enum AttentionBias {
    /// Attention runs on the padded batch, and the bias also masks the padding.
    Batched(Tensor),
    /// Attention runs on each sequence, with the optional position bias cropped to its length.
    PerSequence(Option<Tensor>),
}

impl AttentionBias {
    pub fn new(position_bias: Option<Tensor>, key_packing: &Packing, kind: Kind) -> Result<Self> {
        let Packing { mask, max_length, .. } = key_packing;
        if !mask.device().is_cuda() && *max_length >= MIN_PER_SEQUENCE_LENGTH {
            return Ok(Self::PerSequence(
                position_bias.map(|bias| bias.f_to_kind(kind)).transpose()?,
            ));
        }
        let mask = mask.f_unsqueeze(1)?;
        let bias = position_bias.map_or(Ok(mask.shallow_clone()), |bias| bias.f_add(&mask))?;
        Ok(Self::Batched(bias.f_to_kind(kind)?))
    }
}

/// The learned bias for the distance between two tokens, which all blocks of a stack share.
///
/// It is frozen, because the fused attention kernel for CPUs has no gradient for its bias.
pub(super) struct PositionBias {
    table: Tensor,
    bucket_count: i64,
    max_distance: i64,
    is_causal: bool,
}

impl PositionBias {
    pub fn load(weights: &mut Weights, stack: &str, config: &T5Config) -> Result<Self> {
        let name =
            format!("{stack}.block.0.layer.0.{SELF_ATTENTION}.relative_attention_bias.weight");
        let bucket_count = config.relative_attention_num_buckets;
        Ok(Self {
            table: weights.load_frozen(&name, &[bucket_count, config.num_heads])?,
            bucket_count,
            max_distance: config.relative_attention_max_distance,
            is_causal: stack == "decoder",
        })
    }

    /// Returns the bias with shape `[1, heads, length, length]`. The decoder's includes the causal
    /// mask.
    pub fn forward(&self, length: i64) -> Result<Tensor> {
        let buckets: Vec<i64> =
            (1 - length..length).map(|offset| self.get_bucket(offset)).collect();
        let by_offset =
            self.table.f_index_select(0, &upload_values(&buckets, &[-1], self.table.device())?)?;
        let bias = by_offset.f_tr()?.f_unfold(1, length, 1)?.f_flip(1)?.f_contiguous()?;
        let bias = match self.is_causal {
            true => bias.f_add(&bias.f_full_like(f64::from(MASKED))?.f_triu(1)?)?,
            false => bias,
        };
        Ok(bias.f_unsqueeze(0)?)
    }

    /// Small offsets have one bucket each, and larger ones share logarithmically spaced buckets.
    fn get_bucket(&self, offset: i64) -> i64 {
        let count = if self.is_causal { self.bucket_count } else { self.bucket_count / 2 };
        let first_bucket = if offset > 0 && !self.is_causal { count } else { 0 };
        let distance = offset.abs();
        let exact_count = count / 2;
        if distance < exact_count {
            return first_bucket + distance;
        }
        // The division is in f32, so that a distance on a bucket boundary rounds as in pretraining.
        let fraction = (distance as f32 / exact_count as f32).ln()
            / (self.max_distance as f64 / exact_count as f64).ln() as f32;
        first_bucket
            + (exact_count + (fraction * (count - exact_count) as f32) as i64).min(count - 1)
    }
}
