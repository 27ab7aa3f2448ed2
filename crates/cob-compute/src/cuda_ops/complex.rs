//! The operations of complex embeddings, and their loss.

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::error::Result;
use crate::hyperparameters::SampledSoftmax;
use crate::matrix::Matrix;
use crate::operands::{IndexLists, SelectedRows};

impl Cuda {
    pub(crate) fn complex_product(
        &self,
        a: SelectedRows,
        b: SelectedRows,
        sign: f32,
        out: &mut Matrix,
    ) -> Result<()> {
        let rank = out.cols / 2;
        let grid = Grid::from_shape((out.rows, rank));
        launch!(self, grid, complex_product(a.matrix, a.rows, b.matrix, b.rows, rank, sign, out))
    }

    pub(crate) fn add_cubic_gradient(
        &self,
        gradient: &mut Matrix,
        values: &Matrix,
        weights: &[f32],
    ) -> Result<()> {
        let rank = values.cols / 2;
        launch!(
            self,
            Grid::from_shape((values.rows, rank)),
            add_cubic_gradient(gradient, values, weights, rank)
        )
    }

    pub(crate) fn softmax_loss(
        &self,
        logits: &mut Matrix,
        loss: SampledSoftmax,
        losses: &mut Matrix,
    ) -> Result<()> {
        let SampledSoftmax { offsets, targets: IndexLists { starts, items }, weights, .. } = loss;
        let (rows, cols) = logits.shape();
        let grid = Grid::from_block_count(rows);
        launch!(
            self,
            grid,
            softmax_loss(
                logits,
                offsets,
                starts,
                items,
                loss.exempt_columns,
                weights,
                cols,
                losses
            )
        )
    }
}
