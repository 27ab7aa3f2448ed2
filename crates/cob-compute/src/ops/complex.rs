//! The operations of complex embeddings, and their loss.

use crate::device::{Device, dispatch};
use crate::error::{Result, check_indices, check_multiple, require_eq};
use crate::hyperparameters::SampledSoftmax;
use crate::matrix::Matrix;
use crate::operands::SelectedRows;

impl Device {
    /// Returns the element-wise complex product of `a` and `b`, or of `a` and the conjugate of `b`.
    /// A row of complex numbers stores all its real parts and then all its imaginary parts.
    ///
    /// # Errors
    ///
    /// Fails if the shapes of `a` and `b` differ, their width is odd, or a row is out of bounds.
    pub fn complex_product(
        &self,
        a: SelectedRows,
        b: SelectedRows,
        conjugate: bool,
    ) -> Result<Matrix> {
        require_eq!(b.matrix.cols, a.matrix.cols);
        require_eq!(b.rows.len(), a.rows.len());
        check_multiple("a.matrix.cols", a.matrix.cols, 2)?;
        check_indices("a.rows", a.rows, a.matrix.rows)?;
        check_indices("b.rows", b.rows, b.matrix.rows)?;
        let mut out = self.allocate_matrix(a.rows.len(), a.matrix.cols)?;
        dispatch!(self.complex_product(a, b, if conjugate { -1.0 } else { 1.0 }, &mut out))?;
        Ok(out)
    }

    /// Adds to `gradient` the gradient of the N3 regulariser, `Σ weight · |z|³ / 3` over the complex
    /// numbers `z` of `values`.
    ///
    /// # Errors
    ///
    /// Fails unless `gradient` has the shape of `values`, the width is even, and `weights` has one
    /// element per row.
    pub fn add_cubic_gradient(
        &self,
        gradient: &mut Matrix,
        values: &Matrix,
        weights: &[f32],
    ) -> Result<()> {
        require_eq!(gradient.shape(), values.shape());
        require_eq!(weights.len(), values.rows);
        check_multiple("values.cols", values.cols, 2)?;
        dispatch!(self.add_cubic_gradient(gradient, values, weights))
    }

    /// Returns the loss of each row as a column, and replaces `logits` with the gradient of the
    /// total loss.
    ///
    /// # Errors
    ///
    /// Fails if a list in `loss` does not match the shape of `logits`.
    pub fn softmax_loss(&self, logits: &mut Matrix, loss: SampledSoftmax) -> Result<Matrix> {
        require_eq!(loss.offsets.len(), logits.cols);
        require_eq!(loss.exempt_columns.len(), logits.rows);
        require_eq!(loss.weights.len(), logits.rows);
        loss.targets.check_columns("loss.targets", logits)?;
        check_indices("loss.exempt_columns", loss.exempt_columns, logits.cols)?;
        let mut losses = self.allocate_matrix(logits.rows, 1)?;
        dispatch!(self.softmax_loss(logits, loss, &mut losses))?;
        Ok(losses)
    }
}
