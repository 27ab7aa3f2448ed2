//! The batched forward and backward passes of a multilayer perceptron.

use crate::device::Device;
use crate::error::{Result, require, require_eq};
use crate::hyperparameters::Activation;
use crate::linear::{Linear, LinearGradient};
use crate::matrix::Matrix;
use crate::operands::IndexLists;

/// A multilayer perceptron on a device, or the gradient of one. ReLU follows every layer except
/// the last.
///
/// ```
/// use cob_compute::{Device, Mlp, MlpInput};
///
/// let device = Device::cpu();
/// let ones = |rows, cols| device.matrix(rows, cols, &vec![1.0; rows * cols]);
/// let mlp = Mlp::from_fn(&[2, 3, 1], ones)?;
/// let input = device.matrix(2, 2, &[1.0, 2.0, -4.0, 0.0])?;
/// assert_eq!(*mlp.predict_batch(&device, MlpInput::Dense(&input))?.values()?, [13.0, 1.0]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Debug)]
pub struct Mlp {
    /// The layers, from input to output.
    pub layers: Vec<MlpLayer>,
}

/// The parameters of one layer of an [`Mlp`].
#[derive(Debug)]
pub struct MlpLayer {
    /// The weights, with one row per input and one column per output.
    pub weight: Matrix,
    /// The bias, as a single row.
    pub bias: Matrix,
}

/// A batch of inputs to an [`Mlp`].
#[derive(Clone, Copy, Debug)]
pub enum MlpInput<'a> {
    /// One row of features per example.
    Dense(&'a Matrix),
    /// Dense features, and an additional first-layer bias for each example.
    Conditioned {
        /// One row of features per example.
        features: &'a Matrix,
        /// The table of additional biases.
        bias_table: &'a Matrix,
        /// Each example's row of `bias_table`.
        bias_rows: &'a [u32],
    },
    /// The indices of each example's active features, of which there must be at least one. The
    /// first layer takes the mean of those rows of its weights, as an embedding bag does.
    Sparse(&'a IndexLists),
}

impl Mlp {
    /// Builds a network whose layer widths are `widths`, starting with the input width. Calls
    /// `create_matrix(rows, cols)` for each parameter, in the order of
    /// [`iter_parameters`](Self::iter_parameters).
    ///
    /// # Errors
    ///
    /// Returns the first error of `create_matrix`.
    pub fn from_fn<E>(
        widths: &[usize],
        mut create_matrix: impl FnMut(usize, usize) -> std::result::Result<Matrix, E>,
    ) -> std::result::Result<Self, E> {
        let layers = widths.array_windows().map(|&[inputs, outputs]| {
            let weight = create_matrix(inputs, outputs)?;
            Ok(MlpLayer { weight, bias: create_matrix(1, outputs)? })
        });
        Ok(Self { layers: layers.collect::<std::result::Result<_, E>>()? })
    }

    /// Iterates over the weights and then the bias of each layer.
    pub fn iter_parameters(&self) -> impl Iterator<Item = &Matrix> {
        self.layers.iter().flat_map(|layer| [&layer.weight, &layer.bias])
    }

    /// Iterates mutably, in the order of [`iter_parameters`](Self::iter_parameters).
    pub fn iter_parameters_mut(&mut self) -> impl Iterator<Item = &mut Matrix> {
        self.layers.iter_mut().flat_map(|layer| [&mut layer.weight, &mut layer.bias])
    }

    fn get_linear(&self, index: usize) -> Linear<'_> {
        let MlpLayer { weight, bias } = &self.layers[index];
        let is_last = index + 1 == self.layers.len();
        let activation = if is_last { Activation::Identity } else { Activation::Relu };
        Linear { weight, bias, activation }
    }

    /// Returns the output of the last layer, with one row per example.
    ///
    /// # Errors
    ///
    /// Fails if the network has no layers, or `input` does not match its shapes.
    pub fn predict_batch(&self, device: &Device, input: MlpInput) -> Result<Matrix> {
        Ok(self.forward(device, input)?.swap_remove(self.layers.len() - 1))
    }

    /// Returns the output of every layer, which [`backward`](Self::backward) needs.
    ///
    /// # Errors
    ///
    /// Fails if the network has no layers, or `input` does not match its shapes.
    pub fn forward(&self, device: &Device, input: MlpInput) -> Result<Vec<Matrix>> {
        require!(!self.layers.is_empty(), "`layers` is empty, but an MLP needs at least one");
        let Linear { weight, bias, activation } = self.get_linear(0);
        let mut first_output = match input {
            MlpInput::Dense(features) => {
                device.multiply_matrices(features.as_operand(), weight.as_operand())?
            }
            MlpInput::Conditioned { features, bias_table, bias_rows } => {
                let mut sums = device.gather_rows(bias_table, bias_rows)?;
                device.add_product(&mut sums, features.as_operand(), weight.as_operand())?;
                sums
            }
            MlpInput::Sparse(features) => device
                .group_mean(&device.gather_rows(weight, &features.items)?, &features.starts)?,
        };
        device.apply_activation(&mut first_output, bias, activation)?;
        let mut outputs = Vec::with_capacity(self.layers.len());
        outputs.push(first_output);
        for index in 1..self.layers.len() {
            outputs.push(self.get_linear(index).forward(device, &outputs[index - 1])?);
        }
        Ok(outputs)
    }

    /// Backpropagates `d_output` through the [`forward`](Self::forward) call that mapped `input` to
    /// `outputs`, adding the parameters' gradients to `gradient`.
    ///
    /// Returns the gradient of the first layer's pre-activation. The gradient of a table whose rows
    /// the input selects (`bias_table`, or the first weights of a sparse input) is left for the
    /// caller to scatter from that result, because a batch may use few rows of a large table.
    ///
    /// # Errors
    ///
    /// Fails if `outputs`, `d_output` or `gradient` does not match the network's shapes.
    pub fn backward(
        &self,
        device: &Device,
        input: MlpInput,
        outputs: &[Matrix],
        mut d_output: Matrix,
        gradient: &mut Self,
    ) -> Result<Matrix> {
        require!(!self.layers.is_empty(), "`layers` is empty, but an MLP needs at least one");
        require_eq!(outputs.len(), self.layers.len());
        require_eq!(gradient.layers.len(), self.layers.len());
        for index in (1..self.layers.len()).rev() {
            let layer = self.get_linear(index);
            let layer_input = &outputs[index - 1];
            let MlpLayer { weight, bias } = &mut gradient.layers[index];
            let d_layer = LinearGradient { weight, bias };
            let mut d_input = device.zeros_like(layer_input)?;
            layer.backward(
                device,
                layer_input,
                &outputs[index],
                d_output,
                &mut d_input,
                d_layer,
            )?;
            d_output = d_input;
        }
        let d_first = &mut gradient.layers[0];
        let relu_output = (self.layers.len() > 1).then_some(&outputs[0]);
        device.apply_activation_backward(&mut d_output, relu_output, &mut d_first.bias)?;
        if let MlpInput::Dense(features) | MlpInput::Conditioned { features, .. } = input {
            device.add_product(
                &mut d_first.weight,
                features.transposed(),
                d_output.as_operand(),
            )?;
        }
        Ok(d_output)
    }
}
