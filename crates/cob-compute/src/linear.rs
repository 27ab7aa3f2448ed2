//! A dense layer and its gradient.

use crate::device::Device;
use crate::error::Result;
use crate::hyperparameters::Activation;
use crate::matrix::Matrix;

/// A dense layer, `activation(input · weight + bias)`, with one example per row of `input`.
///
/// ```
/// use cob_compute::{Activation, Device, Linear};
///
/// let device = Device::cpu();
/// let weight = device.matrix(1, 2, &[2.0, -2.0])?;
/// let bias = device.matrix(1, 2, &[1.0, 1.0])?;
/// let layer = Linear { weight: &weight, bias: &bias, activation: Activation::Relu };
/// let output = layer.forward(&device, &device.matrix(1, 1, &[3.0])?)?;
/// assert_eq!(*output.values()?, [7.0, 0.0]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Linear<'a> {
    /// The weights, with one row per input and one column per output.
    pub weight: &'a Matrix,
    /// The bias, as a single row.
    pub bias: &'a Matrix,
    /// The activation function.
    pub activation: Activation,
}

/// The accumulators to which [`Linear::backward`] adds the gradients of a layer's parameters.
#[derive(Debug)]
pub struct LinearGradient<'a> {
    /// The gradient of the weights.
    pub weight: &'a mut Matrix,
    /// The gradient of the bias.
    pub bias: &'a mut Matrix,
}

impl Linear<'_> {
    /// Computes the layer's output.
    ///
    /// # Errors
    ///
    /// Fails if the shapes of `input`, the weights and the bias are inconsistent.
    pub fn forward(&self, device: &Device, input: &Matrix) -> Result<Matrix> {
        let mut output = device.multiply_matrices(input.as_operand(), self.weight.as_operand())?;
        device.apply_activation(&mut output, self.bias, self.activation)?;
        Ok(output)
    }

    /// Backpropagates `d_output` through the [`forward`](Self::forward) call that mapped `input`
    /// to `output`, adding the gradients to `d_input` and `d_layer`.
    ///
    /// # Errors
    ///
    /// Fails if a gradient's shape differs from that of its value.
    pub fn backward(
        &self,
        device: &Device,
        input: &Matrix,
        output: &Matrix,
        mut d_output: Matrix,
        d_input: &mut Matrix,
        d_layer: LinearGradient,
    ) -> Result<()> {
        let relu_output = (self.activation == Activation::Relu).then_some(output);
        device.apply_activation_backward(&mut d_output, relu_output, d_layer.bias)?;
        device.add_product(d_layer.weight, input.transposed(), d_output.as_operand())?;
        device.add_product(d_input, d_output.as_operand(), self.weight.transposed())
    }
}
