//! The margin loss and the optimiser steps.

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::cuda::compile::{THREADS, WARP};
use crate::error::Result;
use crate::hyperparameters::{AdamStep, MarginLoss, RmspropStep};
use crate::matrix::Matrix;

impl Cuda {
    pub(crate) fn margin_loss(
        &self,
        distances: &Matrix,
        masked: &[u32],
        weights: &[f32],
        loss: MarginLoss,
        losses: &mut Matrix,
        gradient: &mut Matrix,
    ) -> Result<()> {
        let MarginLoss { margin, scale, temperature, seed, .. } = loss;
        let seed = seed as usize;
        let (rows, cols) = distances.shape();
        let find_row_start =
            |row: usize| masked.partition_point(|&cell| (cell as usize) < row * cols) as u32;
        let starts: Vec<u32> = (0..=rows).map(find_row_start).collect();
        launch!(
            self,
            Grid::from_block_count(rows),
            margin_loss(
                distances,
                starts,
                masked,
                weights,
                cols,
                margin,
                scale,
                temperature,
                loss.gradient_threshold,
                seed,
                losses,
                gradient
            )
        )
    }

    pub(crate) fn apply_adam(
        &self,
        values: &mut Matrix,
        means: &mut Matrix,
        squares: &mut Matrix,
        sources: &[u32],
        gradient: &Matrix,
        step: AdamStep,
    ) -> Result<()> {
        let AdamStep { learning_rate, beta1, beta2, correction, epsilon } = step;
        let cols = values.cols;
        launch!(
            self,
            Grid::from_shape(values.shape()),
            apply_adam(
                values,
                means,
                squares,
                sources,
                gradient,
                cols,
                learning_rate,
                beta1,
                beta2,
                correction,
                epsilon
            )
        )
    }

    pub(crate) fn apply_rmsprop(
        &self,
        values: &mut Matrix,
        squares: &mut Matrix,
        rows: &[u32],
        decays: &[f32],
        gradient: &Matrix,
        step: RmspropStep,
    ) -> Result<()> {
        let RmspropStep { weight, correction, epsilon, .. } = step;
        let part_count = squares.cols;
        let part_size = values.cols / squares.cols;
        let lanes = part_size.next_power_of_two().min(WARP);
        launch!(
            self,
            Grid::from_rows(rows.len(), part_count, THREADS / lanes),
            apply_rmsprop(
                values,
                squares,
                rows,
                decays,
                gradient,
                part_count,
                part_size,
                lanes,
                step.learning_rate,
                weight,
                correction,
                epsilon
            )
        )
    }
}
