//! T5's encoder.

use tch::Tensor;

use super::attention::{Attention, QueryKeyWeights};
use super::bias::{AttentionBias, PositionBias};
use super::config::T5Config;
use super::layers::{FeedForward, RmsNorm, SELF_ATTENTION};
use crate::error::Result;
use crate::packing::Packing;
use crate::weights::Weights;

struct Block {
    query_key: QueryKeyWeights,
    attention: Attention,
    feed_forward: FeedForward,
}

pub(crate) struct Encoder {
    position_bias: PositionBias,
    blocks: Vec<Block>,
    pub final_norm: RmsNorm,
}

impl Encoder {
    pub fn load(weights: &mut Weights, config: &T5Config) -> Result<Self> {
        let load_block = |index| {
            let layer = |layer| format!("encoder.block.{index}.layer.{layer}");
            Ok(Block {
                query_key: QueryKeyWeights::load(weights, &layer(0), SELF_ATTENTION, config)?,
                attention: Attention::load(weights, &layer(0), SELF_ATTENTION, config)?,
                feed_forward: FeedForward::load(weights, &layer(1), config)?,
            })
        };
        Ok(Self {
            blocks: (0..config.num_layers).map(load_block).collect::<Result<_>>()?,
            position_bias: PositionBias::load(weights, "encoder", config)?,
            final_norm: RmsNorm::load(weights, "encoder.final_layer_norm", config)?,
        })
    }

    /// Maps packed embeddings to packed states (equation 19).
    pub fn forward(&self, mut states: Tensor, packing: &Packing) -> Result<Tensor> {
        let position_bias = Some(self.position_bias.forward(packing.max_length)?);
        let bias = AttentionBias::new(position_bias, packing, self.blocks[0].attention.kind())?;
        for block in &self.blocks {
            let input = packing.with_rows(&states);
            states = block.attention.forward(&block.query_key, input, None, &bias)?;
            states = block.feed_forward.forward(&states)?;
        }
        self.final_norm.forward(&states)
    }
}
