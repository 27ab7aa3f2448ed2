//! Inference on one example at a time, without the per-call cost of device operations.

use super::network::{Mlp, MlpLayer};
use crate::error::Result;

/// A copy of an [`Mlp`] in host memory, for low-latency inference on single examples.
///
/// ```
/// use cob_compute::{HostLayer, HostMlp, MlpScratch};
///
/// let mlp = HostMlp { layers: vec![HostLayer { weights: vec![2.0, 4.0], bias: vec![1.0] }] };
/// let mut scratch = MlpScratch::default();
/// assert_eq!(mlp.forward_dense(&[1.0, 1.0], &mut scratch), [7.0]);
/// assert_eq!(mlp.forward_sparse(&[0, 1], &mut scratch), [4.0]);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct HostMlp {
    /// The layers, from input to output.
    pub layers: Vec<HostLayer>,
}

/// The parameters of one layer of a [`HostMlp`].
#[derive(Clone, Debug, PartialEq)]
pub struct HostLayer {
    /// The weights in row-major order, with one row per input and one column per output.
    pub weights: Vec<f32>,
    /// The bias of each output.
    pub bias: Vec<f32>,
}

/// Reusable buffers for the activations of a [`HostMlp`].
#[derive(Debug, Default)]
pub struct MlpScratch {
    current: Vec<f32>,
    next: Vec<f32>,
}

impl Mlp {
    /// Copies the parameters to the host.
    ///
    /// # Errors
    ///
    /// Fails if the download from a GPU fails.
    pub fn to_host(&self) -> Result<HostMlp> {
        let copy_layer = |MlpLayer { weight, bias }: &MlpLayer| {
            Ok(HostLayer { weights: weight.values()?.into(), bias: bias.values()?.into() })
        };
        Ok(HostMlp { layers: self.layers.iter().map(copy_layer).collect::<Result<_>>()? })
    }
}

impl HostLayer {
    /// Sets `out` to the bias plus `value` times row `index` of the weights, for each input.
    #[inline]
    fn sum_rows(&self, inputs: impl Iterator<Item = (usize, f32)>, out: &mut Vec<f32>) {
        out.clone_from(&self.bias);
        let width = out.len();
        for (index, value) in inputs {
            let row = &self.weights[index * width..][..width];
            out.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
        }
    }
}

impl HostMlp {
    /// Returns the outputs for the indices of one example's active `features`, as
    /// [`MlpInput::Sparse`](crate::MlpInput::Sparse) defines them.
    ///
    /// # Panics
    ///
    /// Panics if a feature is out of bounds, or the layers are absent or inconsistent.
    #[inline]
    pub fn forward_sparse<'s>(&self, features: &[u32], scratch: &'s mut MlpScratch) -> &'s [f32] {
        let weight = 1.0 / features.len() as f32;
        self.run_layers(features.iter().map(|&feature| (feature as usize, weight)), scratch)
    }

    /// Returns the outputs for one example's dense `features`.
    ///
    /// # Panics
    ///
    /// Panics if there are too many features, or the layers are absent or inconsistent.
    #[inline]
    pub fn forward_dense<'s>(&self, features: &[f32], scratch: &'s mut MlpScratch) -> &'s [f32] {
        self.run_layers(features.iter().copied().enumerate(), scratch)
    }

    fn run_layers<'s>(
        &self,
        inputs: impl Iterator<Item = (usize, f32)>,
        scratch: &'s mut MlpScratch,
    ) -> &'s [f32] {
        let MlpScratch { current, next } = scratch;
        self.layers[0].sum_rows(inputs, current);
        for layer in &self.layers[1..] {
            if let [a, b, c, d] = layer.bias[..] {
                // Four sums fit one SIMD register, and the loop has no branch.
                let mut sums = [a, b, c, d];
                for (row, value) in layer.weights.as_chunks::<4>().0.iter().zip(current.iter()) {
                    let value = if *value > 0.0 { *value } else { 0.0 };
                    sums = std::array::from_fn(|output| sums[output] + value * row[output]);
                }
                next.clear();
                next.extend(sums);
            } else {
                layer.sum_rows(current.iter().copied().enumerate().filter(|&(_, x)| x > 0.0), next);
            }
            std::mem::swap(current, next);
        }
        current
    }
}
