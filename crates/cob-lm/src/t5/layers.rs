//! T5's normalisation and feed-forward layers.

use tch::Tensor;

use super::config::{Activation, T5Config};
use crate::error::Result;
use crate::tensor_ops::linear;
use crate::weights::Weights;

/// The module names of the two kinds of attention in a checkpoint.
pub(super) const SELF_ATTENTION: &str = "SelfAttention";
pub(super) const CROSS_ATTENTION: &str = "EncDecAttention";

/// Normalisation by the root mean square, with no centring and no bias.
pub(crate) struct RmsNorm {
    pub weight: Tensor,
    epsilon: f64,
}

impl RmsNorm {
    pub fn load(weights: &mut Weights, name: &str, config: &T5Config) -> Result<Self> {
        let weight = weights.load_pretrained(&format!("{name}.weight"), &[config.d_model])?;
        Ok(Self { weight, epsilon: config.layer_norm_epsilon })
    }

    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        Ok(input.f_rms_norm(self.weight.size(), Some(&self.weight), self.epsilon)?)
    }
}

/// The last layer of a block, with its normalisation and residual connection.
pub(super) struct FeedForward {
    norm: RmsNorm,
    activation: Activation,
    gate: Option<Tensor>,
    up: Tensor,
    down: Tensor,
}

impl FeedForward {
    pub fn load(weights: &mut Weights, layer: &str, config: &T5Config) -> Result<Self> {
        let norm = RmsNorm::load(weights, &format!("{layer}.layer_norm"), config)?;
        let mut load_matrix = |name, shape: [i64; 2]| {
            weights.load_pretrained_matrix(&format!("{layer}.DenseReluDense.{name}.weight"), shape)
        };
        let up_shape = [config.d_ff, config.d_model];
        let (gate, up) = match config.feed_forward_proj {
            Activation::Relu => (None, load_matrix("wi", up_shape)?),
            _ => (Some(load_matrix("wi_0", up_shape)?), load_matrix("wi_1", up_shape)?),
        };
        let down = load_matrix("wo", [config.d_model, config.d_ff])?;
        Ok(Self { norm, activation: config.feed_forward_proj, gate, up, down })
    }

    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let normalised = self.norm.forward(input)?.f_to_kind(self.up.kind())?;
        let up = linear(&normalised, &self.up)?;
        let hidden = match &self.gate {
            Some(gate) if self.activation == Activation::GatedSilu => {
                linear(&normalised, gate)?.f_silu()?.f_mul(&up)?
            }
            Some(gate) => linear(&normalised, gate)?.f_gelu("tanh")?.f_mul(&up)?,
            None => up.f_relu()?,
        };
        Ok(input.f_add(&linear(&hidden, &self.down)?)?)
    }
}
