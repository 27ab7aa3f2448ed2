//! Matrix products, biases and activations.

use crate::device::{Device, dispatch};
use crate::error::{Result, require, require_eq};
use crate::hyperparameters::Activation;
use crate::matrix::Matrix;
use crate::operands::Operand;

impl Device {
    /// Returns the matrix product of `a` and `b`.
    ///
    /// # Errors
    ///
    /// Fails if the inner dimensions differ or are zero.
    pub fn multiply_matrices(&self, a: Operand, b: Operand) -> Result<Matrix> {
        let mut out = self.allocate_matrix(a.shape().0, b.shape().1)?;
        self.multiply_into(a, b, false, &mut out)?;
        Ok(out)
    }

    /// Adds the matrix product of `a` and `b` to `sum`.
    ///
    /// # Errors
    ///
    /// Fails if the inner dimensions differ or are zero, or `sum` has another shape than the
    /// product.
    pub fn add_product(&self, sum: &mut Matrix, a: Operand, b: Operand) -> Result<()> {
        self.multiply_into(a, b, true, sum)
    }

    fn multiply_into(
        &self,
        a: Operand,
        b: Operand,
        accumulate: bool,
        out: &mut Matrix,
    ) -> Result<()> {
        let (m, k) = a.shape();
        require!(k > 0, "`a` has 0 columns, but must have at least 1");
        require_eq!(b.shape(), (k, out.cols));
        require_eq!(out.rows, m);
        dispatch!(self.multiply_matrices(a, b, accumulate, out))
    }

    /// Adds `bias` to every row of `values`, and then applies `activation`.
    ///
    /// # Errors
    ///
    /// Fails unless `bias` is a single row as wide as `values`.
    pub fn apply_activation(
        &self,
        values: &mut Matrix,
        bias: &Matrix,
        activation: Activation,
    ) -> Result<()> {
        require_eq!(bias.shape(), (1, values.cols));
        dispatch!(self.apply_activation(values, bias, activation == Activation::Relu))
    }

    /// Replaces `gradient`, the gradient of the output of
    /// [`apply_activation`](Self::apply_activation), with that of its input, and adds the gradient
    /// of the bias to `d_bias`. `relu_output` is the forward output if the activation was ReLU.
    ///
    /// # Errors
    ///
    /// Fails if the shape of `relu_output` or `d_bias` does not match `gradient`.
    pub fn apply_activation_backward(
        &self,
        gradient: &mut Matrix,
        relu_output: Option<&Matrix>,
        d_bias: &mut Matrix,
    ) -> Result<()> {
        require_eq!(d_bias.shape(), (1, gradient.cols));
        if let Some(relu_output) = relu_output {
            require_eq!(relu_output.shape(), gradient.shape());
        }
        dispatch!(self.apply_activation_backward(gradient, relu_output, d_bias))
    }
}
