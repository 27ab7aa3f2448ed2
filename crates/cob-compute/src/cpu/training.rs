//! The kernels of the margin loss and the optimisers.

use super::backend::{Cpu, vectorized};
use super::math::{
    fast_exp, fast_sigmoid, fast_softplus, hash_to_uniform, max, reduce_lanes, sum_lanes, zip_map,
    zip_update,
};
use super::parallel::{get_row, get_row_mut, split_rows};
use crate::error::Result;
use crate::hyperparameters::{AdamStep, MarginLoss, RmspropStep};
use crate::matrix::Matrix;

impl Cpu {
    pub(crate) fn margin_loss(
        &self,
        distances: &Matrix,
        masked: &[u32],
        weights: &[f32],
        loss: MarginLoss,
        losses: &mut Matrix,
        gradient: &mut Matrix,
    ) -> Result<()> {
        let (rows, cols) = distances.shape();
        let distances = distances.host_slice()?;
        let outputs = [losses.host_slice_mut()?, gradient.host_slice_mut()?];
        split_rows(rows, 4 * rows * cols, outputs, |range, [losses, gradient]| {
            vectorized!(self, {
                let mut logits = vec![0.0; cols];
                let mut softmax = vec![0.0; cols];
                for (local_row, index) in range.enumerate() {
                    zip_map(&mut logits, [get_row(distances, cols, index)], |[d]| {
                        loss.margin - loss.scale * d
                    });
                    let find_row_start =
                        |row: usize| masked.partition_point(|&cell| (cell as usize) < row * cols);
                    for &cell in &masked[find_row_start(index)..find_row_start(index + 1)] {
                        logits[cell as usize - index * cols] = f32::MIN;
                    }
                    let gradient = get_row_mut(gradient, cols, local_row);
                    losses[local_row] = compute_row_loss(
                        &mut logits,
                        &mut softmax,
                        loss,
                        weights[index],
                        index * cols,
                        gradient,
                    );
                }
            });
        });
        Ok(())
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
        let (rows, cols) = values.shape();
        let gradient = gradient.host_slice()?;
        let outputs =
            [values.host_slice_mut()?, means.host_slice_mut()?, squares.host_slice_mut()?];
        let zeros = vec![0.0; cols];
        split_rows(rows, 2 * rows * cols, outputs, |range, [values, means, squares]| {
            vectorized!(self, {
                for (local_row, &source) in sources[range].iter().enumerate() {
                    let gradient = if source == u32::MAX {
                        &zeros
                    } else {
                        get_row(gradient, cols, source as usize)
                    };
                    let mean = get_row_mut(means, cols, local_row);
                    let square = get_row_mut(squares, cols, local_row);
                    apply_adam_to_row(
                        get_row_mut(values, cols, local_row),
                        mean,
                        square,
                        gradient,
                        step,
                    );
                }
            });
        });
        Ok(())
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
        let (row_count, cols) = values.shape();
        let part_count = squares.cols;
        let gradient = gradient.host_slice()?;
        let part_size = cols / part_count;
        let outputs = [values.host_slice_mut()?, squares.host_slice_mut()?];
        split_rows(row_count, gradient.len(), outputs, |task_rows, [values, squares]| {
            vectorized!(self, {
                for (source, (&index, &decay)) in rows.iter().zip(decays).enumerate() {
                    if !task_rows.contains(&(index as usize)) {
                        continue;
                    }
                    for part in 0..part_count {
                        let part_index = (index as usize - task_rows.start) * part_count + part;
                        let gradient = get_row(gradient, part_size, source * part_count + part);
                        let square =
                            reduce_lanes(gradient, 0.0, |g| g * g, |a, b| a + b) / part_size as f32;
                        squares[part_index] = decay * squares[part_index] + step.weight * square;
                        let rate = step.learning_rate
                            / ((squares[part_index] * step.correction).sqrt() + step.epsilon);
                        zip_update(
                            get_row_mut(values, part_size, part_index),
                            gradient,
                            |value, g| value - rate * g,
                        );
                    }
                }
            });
        });
        Ok(())
    }
}

/// Returns the weighted loss of one row, and writes its gradient. Masked `logits` are `f32::MIN`,
/// `softmax` is scratch space, and `row_offset` is the row's offset in the matrix.
#[inline(always)]
fn compute_row_loss(
    logits: &mut [f32],
    softmax: &mut [f32],
    loss: MarginLoss,
    weight: f32,
    row_offset: usize,
    gradient: &mut [f32],
) -> f32 {
    let positive = logits[0];
    let negatives = &mut logits[1..];
    let softmax = &mut softmax[1..];
    let max_logit = reduce_lanes(negatives, f32::MIN, |z| z, max);
    let compute_term = |[z]: [f32; 1]| {
        if z == f32::MIN { 0.0 } else { fast_exp(loss.temperature * (z - max_logit)) }
    };
    zip_map(softmax, [negatives], compute_term);
    // The largest term is 1, so the lower bound matters only when every negative is masked.
    let normalizer = 1.0 / max(sum_lanes(softmax), 1.0);
    let gradient_scale = weight * loss.scale;
    gradient[0] = gradient_scale * fast_sigmoid(-positive);
    zip_map(&mut gradient[1..], [negatives, softmax], |[z, term]| {
        term * normalizer * fast_sigmoid(z)
    });
    for (col, factor) in gradient.iter_mut().enumerate().skip(1) {
        let is_kept = *factor
            > loss.gradient_threshold * hash_to_uniform(loss.seed, (row_offset + col) as u32);
        *factor =
            if is_kept { -gradient_scale * max(*factor, loss.gradient_threshold) } else { 0.0 };
    }
    zip_update(negatives, softmax, |z, term| term * fast_softplus(z));
    weight * (fast_softplus(-positive) + normalizer * sum_lanes(negatives))
}

#[inline(always)]
fn apply_adam_to_row(
    values: &mut [f32],
    means: &mut [f32],
    squares: &mut [f32],
    gradient: &[f32],
    step: AdamStep,
) {
    // Without a gradient, a row's moments would decay to subnormal numbers, which are slow.
    let flush_to_zero = |x: f32| if x.abs() < 1e-30 { 0.0 } else { x };
    for (((value, mean), square), &g) in values.iter_mut().zip(means).zip(squares).zip(gradient) {
        *mean = flush_to_zero(step.beta1 * *mean + (1.0 - step.beta1) * g);
        *square = flush_to_zero(step.beta2 * *square + (1.0 - step.beta2) * g * g);
        *value -= step.learning_rate * *mean / ((*square * step.correction).sqrt() + step.epsilon);
    }
}
