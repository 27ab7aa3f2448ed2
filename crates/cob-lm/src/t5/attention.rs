//! T5's multi-head attention.
//!
//! The query and key projections are a separate struct, because a token that attends only to
//! itself does not need them.

use tch::{Kind, Tensor};

use super::bias::AttentionBias;
use super::config::T5Config;
use super::layers::RmsNorm;
use crate::error::Result;
use crate::packing::{PackedBatch, Packing};
use crate::tensor_ops::linear;
use crate::weights::Weights;

/// The query and key projections of an attention layer.
pub(super) struct QueryKeyWeights {
    q: Tensor,
    k: Tensor,
}

impl QueryKeyWeights {
    pub fn load(weights: &mut Weights, layer: &str, name: &str, config: &T5Config) -> Result<Self> {
        let shape = [config.num_heads * config.d_kv, config.d_model];
        Ok(Self {
            q: weights.load_pretrained_matrix(&format!("{layer}.{name}.q.weight"), shape)?,
            k: weights.load_pretrained_matrix(&format!("{layer}.{name}.k.weight"), shape)?,
        })
    }
}

/// Projected keys and values, each with shape `[sequences, heads, tokens, head width]`.
pub(super) struct KeyValues {
    pub keys: Tensor,
    pub values: Tensor,
}

/// The normalisation, value projection, output projection and residual connection of a layer.
pub(super) struct Attention {
    norm: RmsNorm,
    v: Tensor,
    o: Tensor,
    head_count: i64,
    head_width: i64,
}

impl Attention {
    pub fn load(weights: &mut Weights, layer: &str, name: &str, config: &T5Config) -> Result<Self> {
        let inner = config.num_heads * config.d_kv;
        let width = config.d_model;
        Ok(Self {
            norm: RmsNorm::load(weights, &format!("{layer}.layer_norm"), config)?,
            v: weights
                .load_pretrained_matrix(&format!("{layer}.{name}.v.weight"), [inner, width])?,
            o: weights
                .load_pretrained_matrix(&format!("{layer}.{name}.o.weight"), [width, inner])?,
            head_count: config.num_heads,
            head_width: config.d_kv,
        })
    }

    /// Returns the element type of the layer's matrix products.
    pub fn kind(&self) -> Kind {
        self.v.kind()
    }

    fn normalise_input(&self, input: &Tensor) -> Result<Tensor> {
        Ok(self.norm.forward(input)?.f_to_kind(self.kind())?)
    }

    /// Computes cross-attention to `memory`, or self-attention if `memory` is `None`.
    pub fn forward(
        &self,
        query_key: &QueryKeyWeights,
        input: PackedBatch,
        memory: Option<PackedBatch>,
        bias: &AttentionBias,
    ) -> Result<Tensor> {
        let packing = input.packing;
        let normalised = self.normalise_input(input.rows)?;
        let memory = memory.unwrap_or(packing.with_rows(&normalised));
        let q = linear(&normalised, &query_key.q)?;
        let attended = match bias {
            AttentionBias::Batched(bias) => {
                let q = self.split_heads(&packing.pad_rows(&q)?)?;
                let KeyValues { keys, values } = self.project_memory(query_key, memory)?;
                packing.pack_rows(&compute_attention(&q, &keys, &values, Some(bias))?)?
            }
            AttentionBias::PerSequence(position_bias) => {
                let split = |rows: Tensor, packing: &Packing| -> Result<Vec<Tensor>> {
                    let sequences = rows.f_unsqueeze(0)?.f_split_with_sizes(&packing.lengths, 1)?;
                    sequences.iter().map(|sequence| self.split_heads(sequence)).collect()
                };
                let k = split(linear(memory.rows, &query_key.k)?, memory.packing)?;
                let v = split(linear(memory.rows, &self.v)?, memory.packing)?;
                let mut attended = Vec::with_capacity(k.len());
                for (index, q) in split(q, packing)?.iter().enumerate() {
                    let length = packing.lengths[index];
                    let crop = |bias: &Tensor| bias.f_narrow(2, 0, length)?.f_narrow(3, 0, length);
                    let bias = position_bias.as_ref().map(crop).transpose()?;
                    attended.push(compute_attention(q, &k[index], &v[index], bias.as_ref())?);
                }
                Tensor::f_cat(&attended, 1)?.f_squeeze_dim(0)?
            }
        };
        self.add_output(input.rows, &attended)
    }

    /// Returns the padded keys and values of `memory`.
    pub fn project_memory(
        &self,
        query_key: &QueryKeyWeights,
        memory: PackedBatch,
    ) -> Result<KeyValues> {
        let project =
            |weight| self.split_heads(&memory.packing.pad_rows(&linear(memory.rows, weight)?)?);
        Ok(KeyValues { keys: project(&query_key.k)?, values: project(&self.v)? })
    }

    /// Allocates uninitialised keys and values for sequences of up to `max_length` tokens.
    pub fn allocate_cache(&self, sequence_count: i64, max_length: i64) -> Result<KeyValues> {
        let shape = [sequence_count, self.head_count, max_length, self.head_width];
        let allocate = || Tensor::f_empty(shape, (self.kind(), self.v.device()));
        Ok(KeyValues { keys: allocate()?, values: allocate()? })
    }

    /// Attends from each row of `input`, which is one token, to its sequence in `cache`.
    ///
    /// For causal self-attention, `position` is the token's position. Its key and value are first
    /// written to `cache`, and later positions are ignored.
    pub fn attend_to_cache(
        &self,
        query_key: &QueryKeyWeights,
        input: &Tensor,
        cache: &KeyValues,
        position: Option<i64>,
        bias: &Tensor,
    ) -> Result<Tensor> {
        let normalised = self.normalise_input(input)?.f_unsqueeze(1)?;
        let project = |weight| self.split_heads(&linear(&normalised, weight)?);
        let update_cache = |cached: &Tensor, weight| -> Result<Tensor> {
            let Some(position) = position else { return Ok(cached.shallow_clone()) };
            cached.f_narrow(2, position, 1)?.f_copy_(&project(weight)?)?;
            Ok(cached.f_narrow(2, 0, position + 1)?)
        };
        let k = update_cache(&cache.keys, &query_key.k)?;
        let v = update_cache(&cache.values, &self.v)?;
        let attended = compute_attention(&project(&query_key.q)?, &k, &v, Some(bias))?;
        self.add_output(input, &attended.f_squeeze_dim(1)?)
    }

    /// Computes self-attention for sequences of one token, whose attention weight is always 1.
    pub fn self_attend_single_token(&self, input: &Tensor) -> Result<Tensor> {
        self.add_output(input, &linear(&self.norm.forward(input)?, &self.v)?)
    }

    /// Attends from each row of `input`, which is one token, to its sequence of the padded `memory`.
    ///
    /// Matrix products are associative, so the key and value projections are applied to that
    /// token's query and result, instead of to every token of `memory`.
    pub fn cross_attend_single_token(
        &self,
        query_key: &QueryKeyWeights,
        input: &Tensor,
        memory: &Tensor,
        mask: &Tensor,
    ) -> Result<Tensor> {
        let weight_shape = [self.head_count, self.head_width, -1];
        let query_shape = [-1, self.head_count, self.head_width];
        let q = linear(&self.norm.forward(input)?, &query_key.q)?.f_view(query_shape)?;
        let q =
            q.f_transpose(0, 1)?.f_bmm(&query_key.k.f_view(weight_shape)?)?.f_transpose(0, 1)?;
        let scores = q.f_bmm(&memory.f_transpose(1, 2)?)?.f_add(mask)?;
        let attended = scores.f_softmax(-1, Kind::Float)?.f_to_kind(self.kind())?.f_bmm(memory)?;
        let values = self.v.f_view(weight_shape)?.f_bmm(&attended.f_permute([1, 2, 0])?)?;
        self.add_output(input, &values.f_flatten(0, 1)?.f_transpose(0, 1)?)
    }

    /// Applies the output projection to `attended`, and adds the residual `input`.
    fn add_output(&self, input: &Tensor, attended: &Tensor) -> Result<Tensor> {
        Ok(input.f_add(&linear(attended, &self.o)?)?)
    }

    /// Reshapes `[sequences, tokens, width]` to `[sequences, heads, tokens, head width]`.
    fn split_heads(&self, padded: &Tensor) -> Result<Tensor> {
        let (sequence_count, length, _) = padded.size3()?;
        Ok(padded.f_view([sequence_count, length, self.head_count, -1])?.f_transpose(1, 2)?)
    }
}

/// Runs libtorch's fused attention, and merges the heads to `[sequences, tokens, width]`.
fn compute_attention(q: &Tensor, k: &Tensor, v: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    // T5 does not scale its attention scores.
    let attended = Tensor::f_scaled_dot_product_attention(q, k, v, bias, 0.0, false, 1.0, false)?;
    Ok(attended.f_transpose(1, 2)?.f_flatten(2, 3)?)
}
