//! Minibatch training of a multilayer perceptron with a caller-defined loss.

use super::network::{Mlp, MlpInput, MlpLayer};
use crate::device::Device;
use crate::error::{Result, require};
use crate::optimiser::{Optimiser, OptimiserKind};
use crate::row_index_map::RowIndexMap;

/// The initial weights of sparse features are uniform from minus to plus this bound.
const SPARSE_WEIGHT_BOUND: f32 = 0.3;

/// The kind of [`MlpInput`] that a network is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// Dense features. All parameters are trained with Adam.
    Dense,
    /// Sparse features. The first weights are trained with lazy RMSprop, so that a step updates
    /// only the rows that its batch uses.
    Sparse,
}

/// An [`Mlp`] and the state of its optimisers.
///
/// ```
/// use cob_compute::{Device, InputKind, MlpInput, MlpScratch, MlpTrainer};
///
/// // Fits y = 2x by least squares.
/// let device = Device::cpu();
/// let inputs = device.matrix(2, 1, &[1.0, 2.0])?;
/// let mut trainer = MlpTrainer::new(&device, &[1, 1], InputKind::Dense, || 0.5)?;
/// for _ in 0..500 {
///     trainer.train_batch(MlpInput::Dense(&inputs), 0.05, 0.05, |outputs, gradient| {
///         gradient.copy_from_slice(&[outputs[0] - 2.0, outputs[1] - 4.0]);
///     })?;
/// }
/// let mlp = trainer.mlp().to_host()?;
/// assert!((mlp.forward_dense(&[3.0], &mut MlpScratch::default())[0] - 6.0).abs() < 0.05);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Debug)]
pub struct MlpTrainer<'a> {
    device: &'a Device,
    mlp: Mlp,
    /// One optimiser per parameter, in the order of `Mlp::iter_parameters`.
    optimisers: Vec<Optimiser>,
    step_count: u64,
}

impl<'a> MlpTrainer<'a> {
    /// Creates a network whose layer widths are `widths`, starting with the input width. Dense
    /// weights get Glorot initialisation, and biases start at zero. `sample_uniform` must return
    /// uniform numbers from −1 to 1, and is called once per parameter element.
    ///
    /// # Errors
    ///
    /// Fails if `widths` has fewer than two elements, or a layer has no outputs.
    pub fn new(
        device: &'a Device,
        widths: &[usize],
        input_kind: InputKind,
        mut sample_uniform: impl FnMut() -> f32,
    ) -> Result<Self> {
        require!(widths.len() >= 2, "`widths` is {widths:?}, but must have at least 2 elements");
        let mut optimisers = Vec::new();
        let mlp = Mlp::from_fn(widths, |rows, cols| {
            let index = optimisers.len();
            let (bound, kind) = match index {
                0 if input_kind == InputKind::Sparse => {
                    (SPARSE_WEIGHT_BOUND, OptimiserKind::Rmsprop { parts: 1 })
                }
                _ if index % 2 == 0 => ((6.0 / (rows + cols) as f32).sqrt(), OptimiserKind::Adam),
                _ => (0.0, OptimiserKind::Adam),
            };
            optimisers.push(Optimiser::new(device, (rows, cols), kind)?);
            device.matrix(rows, cols, &Vec::from_fn(rows * cols, |_| bound * sample_uniform()))
        })?;
        Ok(Self { device, mlp, optimisers, step_count: 0 })
    }

    /// Returns the network with its current parameters.
    pub fn mlp(&self) -> &Mlp {
        &self.mlp
    }

    /// Takes one optimiser step. `compute_gradient` receives the outputs in row-major order, and
    /// writes the gradient of the loss into a zeroed slice of the same length.
    /// `first_learning_rate` applies to the first layer's weights, and `learning_rate` to the other
    /// parameters.
    ///
    /// # Errors
    ///
    /// Fails if `input` does not match the network's shapes.
    pub fn train_batch(
        &mut self,
        input: MlpInput,
        first_learning_rate: f32,
        learning_rate: f32,
        compute_gradient: impl FnOnce(&[f32], &mut [f32]),
    ) -> Result<()> {
        let device = self.device;
        let outputs = self.mlp.forward(device, input)?;
        let output = &outputs[outputs.len() - 1];
        let d_output = device.fill_matrix(output.rows, output.cols, |gradient| {
            output.values().map(|values| compute_gradient(&values, gradient))
        })?;

        // The rows of the first weights that have a gradient.
        let input_count = self.mlp.layers[0].weight.rows;
        let mut row_map = RowIndexMap::new(input_count);
        let row_indices: Vec<u32> = match input {
            MlpInput::Sparse(features) => {
                features.items.iter().map(|&row| row_map.get_or_insert(row)).collect()
            }
            _ => (0..input_count as u32).map(|row| row_map.get_or_insert(row)).collect(),
        };
        let layers = self.mlp.layers.iter().enumerate().map(|(index, layer)| {
            let rows = if index == 0 { row_map.rows().len() } else { layer.weight.rows };
            let weight = device.zeros(rows, layer.weight.cols)?;
            Ok(MlpLayer { weight, bias: device.zeros_like(&layer.bias)? })
        });
        let mut gradient = Mlp { layers: layers.collect::<Result<_>>()? };
        let d_first = self.mlp.backward(device, input, &outputs, d_output, &mut gradient)?;
        if let MlpInput::Sparse(features) = input {
            let d_features = device.group_mean_backward(&d_first, &features.starts)?;
            device.scatter_add(&mut gradient.layers[0].weight, &row_indices, &d_features)?;
        }

        self.step_count += 1;
        let step = self.step_count;
        let parameters = self.mlp.iter_parameters_mut().zip(gradient.iter_parameters());
        for (index, ((values, gradient), optimiser)) in
            parameters.zip(&mut self.optimisers).enumerate()
        {
            if index == 0 {
                optimiser.update_rows(
                    device,
                    values,
                    row_map.rows(),
                    gradient,
                    step,
                    first_learning_rate,
                )?;
            } else {
                optimiser.update_all_rows(device, values, gradient, step, learning_rate)?;
            }
        }
        Ok(())
    }
}
