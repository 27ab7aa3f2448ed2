//! The margin loss and the optimiser steps.

use crate::device::{Device, dispatch};
use crate::error::{Result, check_indices, check_multiple, require, require_eq};
use crate::hyperparameters::{AdamStep, MarginLoss, RmspropStep};
use crate::matrix::Matrix;

impl Device {
    /// Returns the weighted loss of each row as a column, and the gradient of the total loss.
    ///
    /// Column 0 of `distances` is the positive, and the other columns are negatives. `masked` lists
    /// the negatives to ignore, each as `row · cols + column`.
    ///
    /// # Errors
    ///
    /// Fails unless `weights` has one element per row, and `masked` is sorted, within bounds and
    /// free of positives.
    pub fn margin_loss(
        &self,
        distances: &Matrix,
        masked: &[u32],
        weights: &[f32],
        loss: MarginLoss,
    ) -> Result<(Matrix, Matrix)> {
        let (rows, cols) = distances.shape();
        require_eq!(weights.len(), rows);
        require!(masked.is_sorted(), "`masked` must be sorted");
        check_indices("masked", masked.last().copied().as_slice(), rows * cols)?;
        require!(
            masked.iter().all(|index| index % cols as u32 > 0),
            "`masked` must not include column 0, the positive"
        );
        let mut losses = self.allocate_matrix(rows, 1)?;
        let mut gradient = self.allocate_matrix(rows, cols)?;
        dispatch!(self.margin_loss(distances, masked, weights, loss, &mut losses, &mut gradient))?;
        Ok((losses, gradient))
    }

    /// Applies one Adam step to all of `values`, and updates the moments `means` and `squares`. Row
    /// `i` of `gradient` belongs to row `rows[i]`, and the other rows have a gradient of zero.
    ///
    /// # Errors
    ///
    /// Fails if the shapes are inconsistent, or a row is repeated or out of bounds.
    pub fn apply_adam(
        &self,
        values: &mut Matrix,
        means: &mut Matrix,
        squares: &mut Matrix,
        rows: &[u32],
        gradient: &Matrix,
        step: AdamStep,
    ) -> Result<()> {
        require_eq!(means.shape(), values.shape());
        require_eq!(squares.shape(), values.shape());
        require_eq!(gradient.shape(), (rows.len(), values.cols));
        check_indices("rows", rows, values.rows)?;
        // For each row of `values`, its row of `gradient`, or `u32::MAX` if it has none.
        let mut sources = vec![u32::MAX; values.rows];
        for (source, &row) in (0..).zip(rows) {
            require!(sources[row as usize] == u32::MAX, "`rows` repeats row {row}");
            sources[row as usize] = source;
        }
        dispatch!(self.apply_adam(values, means, squares, &sources, gradient, step))
    }

    /// Applies one RMSprop step to the distinct `rows` of `values`.
    ///
    /// A row has as many equal parts as `squares` has columns, and each part has one second moment.
    /// The moments of `rows[i]` are first multiplied by `decays[i]`.
    ///
    /// # Errors
    ///
    /// Fails if the shapes are inconsistent or a row is out of bounds.
    pub fn apply_rmsprop(
        &self,
        values: &mut Matrix,
        squares: &mut Matrix,
        rows: &[u32],
        decays: &[f32],
        gradient: &Matrix,
        step: RmspropStep,
    ) -> Result<()> {
        require_eq!(squares.rows, values.rows);
        require_eq!(gradient.shape(), (rows.len(), values.cols));
        require_eq!(decays.len(), rows.len());
        check_multiple("values.cols", values.cols, squares.cols)?;
        check_indices("rows", rows, values.rows)?;
        dispatch!(self.apply_rmsprop(values, squares, rows, decays, gradient, step))
    }
}
