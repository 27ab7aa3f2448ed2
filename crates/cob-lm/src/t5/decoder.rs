//! T5's decoder.

use tch::{Kind, Tensor};

use super::attention::{Attention, KeyValues, QueryKeyWeights};
use super::bias::{AttentionBias, PositionBias};
use super::config::T5Config;
use super::layers::{CROSS_ATTENTION, FeedForward, RmsNorm, SELF_ATTENTION};
use crate::error::Result;
use crate::packing::{PackedBatch, Packing};
use crate::weights::Weights;

fn format_layer_name(block: i64, layer: usize) -> String {
    format!("decoder.block.{block}.layer.{layer}")
}

struct Block {
    self_attention: Attention,
    cross_query_key: QueryKeyWeights,
    cross_attention: Attention,
    feed_forward: FeedForward,
}

/// The decoder weights that every step needs, including the first.
pub(crate) struct Decoder {
    blocks: Vec<Block>,
    final_norm: RmsNorm,
}

/// The self-attention weights that only the steps after the first need.
pub(super) struct CausalAttentionWeights {
    position_bias: PositionBias,
    /// One element for each block.
    query_keys: Vec<QueryKeyWeights>,
}

impl CausalAttentionWeights {
    pub fn load(weights: &mut Weights, config: &T5Config) -> Result<Self> {
        let query_keys = (0..config.decoder_layer_count()).map(|block| {
            QueryKeyWeights::load(weights, &format_layer_name(block, 0), SELF_ATTENTION, config)
        });
        Ok(Self {
            query_keys: query_keys.collect::<Result<_>>()?,
            position_bias: PositionBias::load(weights, "decoder", config)?,
        })
    }
}

impl Decoder {
    pub fn load(weights: &mut Weights, config: &T5Config) -> Result<Self> {
        let load_block = |block| {
            let layer = |layer| format_layer_name(block, layer);
            Ok(Block {
                self_attention: Attention::load(weights, &layer(0), SELF_ATTENTION, config)?,
                cross_query_key: QueryKeyWeights::load(
                    weights,
                    &layer(1),
                    CROSS_ATTENTION,
                    config,
                )?,
                cross_attention: Attention::load(weights, &layer(1), CROSS_ATTENTION, config)?,
                feed_forward: FeedForward::load(weights, &layer(2), config)?,
            })
        };
        Ok(Self {
            blocks: (0..config.decoder_layer_count()).map(load_block).collect::<Result<_>>()?,
            final_norm: RmsNorm::load(weights, "decoder.final_layer_norm", config)?,
        })
    }

    /// Computes the first step of equation 23. `states` has one row for each sequence of the padded
    /// `memory`.
    pub fn decode_first_step(
        &self,
        mut states: Tensor,
        memory: &Tensor,
        mask: &Tensor,
    ) -> Result<Tensor> {
        let memory = &memory.f_to_kind(self.kind())?;
        for Block { self_attention, cross_query_key, cross_attention, feed_forward } in &self.blocks
        {
            states = self_attention.self_attend_single_token(&states)?;
            states = cross_attention.cross_attend_single_token(
                cross_query_key,
                &states,
                memory,
                mask,
            )?;
            states = feed_forward.forward(&states)?;
        }
        self.final_norm.forward(&states)
    }

    /// Computes equation 23 for complete packed sequences, with a causal mask.
    pub(super) fn forward(
        &self,
        causal_weights: &CausalAttentionWeights,
        mut states: Tensor,
        packing: &Packing,
        memory: PackedBatch,
    ) -> Result<Tensor> {
        let position_bias = causal_weights.position_bias.forward(packing.max_length)?;
        let self_bias = AttentionBias::new(Some(position_bias), packing, self.kind())?;
        let cross_bias = AttentionBias::new(None, memory.packing, self.kind())?;
        let memory_rows = memory.rows.f_to_kind(self.kind())?;
        let memory = Some(memory.packing.with_rows(&memory_rows));
        for (block, query_key) in self.blocks.iter().zip(&causal_weights.query_keys) {
            let input = packing.with_rows(&states);
            states = block.self_attention.forward(query_key, input, None, &self_bias)?;
            let input = packing.with_rows(&states);
            states = block.cross_attention.forward(
                &block.cross_query_key,
                input,
                memory,
                &cross_bias,
            )?;
            states = block.feed_forward.forward(&states)?;
        }
        self.final_norm.forward(&states)
    }

    fn kind(&self) -> Kind {
        self.blocks[0].self_attention.kind()
    }

    /// Creates the cache for decoding up to `max_steps` tokens for each sequence of `memory`.
    pub(super) fn create_cache(
        &self,
        causal_weights: &CausalAttentionWeights,
        memory: PackedBatch,
        max_steps: i64,
    ) -> Result<DecoderCache> {
        let create_block_cache = |block: &Block| {
            let KeyValues { keys, values } =
                block.cross_attention.project_memory(&block.cross_query_key, memory)?;
            Ok(BlockCache {
                memory: KeyValues { keys: keys.f_contiguous()?, values: values.f_contiguous()? },
                past: block
                    .self_attention
                    .allocate_cache(memory.packing.sequence_count, max_steps)?,
            })
        };
        Ok(DecoderCache {
            blocks: self.blocks.iter().map(create_block_cache).collect::<Result<_>>()?,
            position_bias: causal_weights
                .position_bias
                .forward(max_steps)?
                .f_to_kind(self.kind())?,
            memory_mask: memory.packing.mask.f_unsqueeze(1)?.f_to_kind(self.kind())?,
            step_count: 0,
        })
    }

    /// Computes equation 23 for the next token of each sequence in `cache`.
    pub(super) fn decode_next_step(
        &self,
        causal_weights: &CausalAttentionWeights,
        mut states: Tensor,
        cache: &mut DecoderCache,
    ) -> Result<Tensor> {
        let position = cache.step_count;
        let bias = cache.position_bias.f_narrow(2, position, 1)?.f_narrow(3, 0, position + 1)?;
        let mask = &cache.memory_mask;
        for (index, BlockCache { past, memory }) in cache.blocks.iter().enumerate() {
            let Block { self_attention, cross_query_key, cross_attention, feed_forward } =
                &self.blocks[index];
            let query_key = &causal_weights.query_keys[index];
            states =
                self_attention.attend_to_cache(query_key, &states, past, Some(position), &bias)?;
            states =
                cross_attention.attend_to_cache(cross_query_key, &states, memory, None, mask)?;
            states = feed_forward.forward(&states)?;
        }
        cache.step_count += 1;
        self.final_norm.forward(&states)
    }
}

struct BlockCache {
    /// The self-attention keys and values of the tokens decoded so far.
    past: KeyValues,
    /// The cross-attention keys and values of the encoder's states.
    memory: KeyValues,
}

/// The key-value cache for incremental decoding.
pub(super) struct DecoderCache {
    blocks: Vec<BlockCache>,
    position_bias: Tensor,
    memory_mask: Tensor,
    step_count: i64,
}

impl DecoderCache {
    /// Removes all sequences except those at `indices`.
    pub fn retain_sequences(&mut self, indices: &Tensor) -> Result<()> {
        let tensors = self.blocks.iter_mut().flat_map(|BlockCache { past, memory }| {
            [&mut past.keys, &mut past.values, &mut memory.keys, &mut memory.values]
        });
        for tensor in tensors.chain([&mut self.memory_mask]) {
            *tensor = tensor.f_index_select(0, indices)?;
        }
        Ok(())
    }
}
