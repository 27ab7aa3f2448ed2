//! The parameters and the inference of a calibration MLP.

use cob_compute::{Device, Matrix, Mlp, MlpInput, Result};
use cob_kg::sigmoid;

const HIDDEN_WIDTH: usize = 64;
/// A batch of this many rows fits the cache, and is too small to be split among threads.
const INFERENCE_BATCH_SIZE: usize = 256;

/// The stored tensor names, in the order of [`CalibrationMlp::iter_parameters`].
pub(crate) const PARAMETER_NAMES: [&str; 7] = [
    "shifts",
    "first.weight",
    "first.bias",
    "second.weight",
    "second.bias",
    "last.weight",
    "last.bias",
];

/// An MLP on the CPU with two hidden layers, whose output is added to its first input, a logit.
pub(crate) struct CalibrationMlp {
    /// An additional first-layer bias for each directed relation.
    pub(super) relation_bias: Matrix,
    pub(super) mlp: Mlp,
}

impl CalibrationMlp {
    /// Calls `create_matrix(index, rows, cols)` for each index of [`PARAMETER_NAMES`].
    pub fn from_fn<E>(
        hop_count: usize,
        feature_count: usize,
        mut create_matrix: impl FnMut(usize, usize, usize) -> std::result::Result<Matrix, E>,
    ) -> std::result::Result<Self, E> {
        let mut index = 0;
        let relation_bias = create_matrix(index, hop_count, HIDDEN_WIDTH)?;
        let mlp = Mlp::from_fn(&[feature_count, HIDDEN_WIDTH, HIDDEN_WIDTH, 1], |rows, cols| {
            index += 1;
            create_matrix(index, rows, cols)
        })?;
        Ok(Self { relation_bias, mlp })
    }

    /// Creates a network that adds the constant `offset` to every logit.
    pub fn from_offset(
        cpu: &Device,
        hop_count: usize,
        feature_count: usize,
        offset: f32,
    ) -> Result<Self> {
        let mut network =
            Self::from_fn(hop_count, feature_count, |_, rows, cols| cpu.zeros(rows, cols))?;
        network.mlp.layers[2].bias = cpu.matrix(1, 1, &[offset])?;
        Ok(network)
    }

    pub fn iter_parameters(&self) -> impl Iterator<Item = &Matrix> {
        [&self.relation_bias].into_iter().chain(self.mlp.iter_parameters())
    }

    pub(super) fn iter_parameters_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        [&mut self.relation_bias].into_iter().chain(self.mlp.iter_parameters_mut())
    }

    pub(super) fn feature_count(&self) -> usize {
        self.mlp.layers[0].weight.rows()
    }

    /// Pairs each row of `features` with the bias of its directed relation in `hops`.
    pub(super) fn build_input<'a>(&'a self, features: &'a Matrix, hops: &'a [u32]) -> MlpInput<'a> {
        MlpInput::Conditioned { features, bias_table: &self.relation_bias, bias_rows: hops }
    }

    /// Returns the calibrated probability of each row of `features`, for the directed relation
    /// with index `hop`.
    pub fn predict_probabilities(
        &self,
        cpu: &Device,
        features: &[f32],
        hop: usize,
    ) -> Result<Vec<f32>> {
        let feature_count = self.feature_count();
        let hops = [hop as u32; INFERENCE_BATCH_SIZE];
        let mut probabilities = Vec::new();
        for batch in features.chunks(INFERENCE_BATCH_SIZE * feature_count) {
            let row_count = batch.len() / feature_count;
            let matrix = cpu.matrix(row_count, feature_count, batch)?;
            let output =
                self.mlp.predict_batch(cpu, self.build_input(&matrix, &hops[..row_count]))?;
            let corrections = output.values()?;
            let rows = corrections.iter().zip(batch.chunks(feature_count));
            probabilities.extend(rows.map(|(correction, row)| sigmoid(correction + row[0])));
        }
        Ok(probabilities)
    }
}
