//! The layer that fuses the chain of boxes into the encoder's output.

use tch::{Kind, Tensor};

use crate::box_features::ChainBatch;
use crate::error::Result;
use crate::t5::Encoder;
use crate::tensor_ops::{compute_rms, linear};
use crate::weights::{Init, Weights};

/// Single-head cross-attention and a gate.
pub(crate) struct Fusion {
    /// W_C, which projects a box to the model's width. The result is both key and value.
    projection: Tensor,
    /// W_LM, the gate's weights for the encoder states.
    gate_states: Tensor,
    /// W_att, the gate's weights for the attention output.
    gate_attended: Tensor,
}

impl Fusion {
    pub fn load(weights: &mut Weights, width: i64, box_width: i64) -> Result<Self> {
        let gate_shape = [width, width];
        Ok(Self {
            projection: weights.load_or_init(
                "fusion.project",
                [width, box_width],
                Init::Uniform,
            )?,
            gate_states: weights.load_or_init("fusion.gate_states", gate_shape, Init::Zero)?,
            gate_attended: weights.load_or_init("fusion.gate_attended", gate_shape, Init::Zero)?,
        })
    }

    /// Fuses `chains` into the padded `states` of `encoder`. The boxes are scaled to the magnitude
    /// of those states, which the encoder's final normalisation determines.
    pub fn fuse_chains(
        &self,
        states: &Tensor,
        chains: &ChainBatch,
        encoder: &Encoder,
    ) -> Result<Tensor> {
        let scale = compute_rms(&encoder.final_norm.weight.f_detach()?)?;
        self.forward(states, &chains.boxes.f_mul(&scale)?, &chains.mask)
    }

    /// Computes equations 20 to 22. `states` is H_LM and `chain` is H_C, both padded, and `mask`
    /// masks the padding of `chain`.
    fn forward(&self, states: &Tensor, chain: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let boxes = linear(chain, &self.projection)?;
        let width = self.projection.size2()?.0 as f64;
        let scores = states.f_bmm(&boxes.f_transpose(1, 2)?)?.f_div_scalar(width.sqrt())?;
        let attention = scores.f_add(mask)?.f_softmax(-1, Kind::Float)?;
        // W_att is applied before the weighted sum, because there are fewer boxes than tokens.
        let chain_term = attention.f_bmm(&linear(&boxes, &self.gate_attended)?)?;
        let gate = linear(states, &self.gate_states)?.f_add(&chain_term)?.f_sigmoid()?;
        Ok(states.f_lerp_tensor(&attention.f_bmm(&boxes)?, &gate)?)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis, s};
    use rand::{RngExt, SeedableRng};
    use tch::Device;

    use super::*;
    use crate::packing::Packing;
    use crate::tensor_ops::{download_matrix, upload_matrix};

    #[test]
    fn padded_batch_matches_equations_20_to_22() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let mut random = |rows, columns| {
            Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-1.0..1.0f32))
        };
        let w_c = random(4, 6);
        let w_lm = random(4, 4);
        let w_att = random(4, 4);
        let states = random(10, 4);
        let chains = random(5, 6);
        let tensor = |matrix: &Array2<f32>| upload_matrix(matrix.view(), Device::Cpu).unwrap();
        let fusion = Fusion {
            projection: tensor(&w_c),
            gate_states: tensor(&w_lm),
            gate_attended: tensor(&w_att),
        };
        let packing = Packing::new(&[2, 3], Device::Cpu).unwrap();
        let padded = packing.pad_rows(&tensor(&chains)).unwrap();
        let fused =
            fusion.forward(&tensor(&states).view([2, 5, 4]), &padded, &packing.mask).unwrap();

        for (example, rows) in [(0, 0..2), (1, 2..5)] {
            let h_lm = states.slice(s![example * 5..example * 5 + 5, ..]);
            let h_c = chains.slice(s![rows, ..]).dot(&w_c.t());
            let weights = (h_lm.dot(&h_c.t()) / 4f32.sqrt()).mapv(f32::exp);
            let h_att = (&weights / &weights.sum_axis(Axis(1)).insert_axis(Axis(1))).dot(&h_c);
            let lambda =
                (h_lm.dot(&w_lm.t()) + h_att.dot(&w_att.t())).mapv(|x| 1.0 / (1.0 + (-x).exp()));
            let expected = (1.0 - &lambda) * h_lm + lambda * h_att;
            let error = download_matrix(&fused.get(example as i64)).unwrap() - expected;
            assert!(error.iter().all(|error| error.abs() < 1e-5), "{error}");
        }
    }
}
