//! The kernels of complex embeddings and their loss.

use super::backend::{Cpu, vectorized};
use super::math::{fast_exp, max, reduce_lanes, sum_lanes, zip_map};
use super::parallel::{get_row, split_rows};
use crate::error::Result;
use crate::hyperparameters::SampledSoftmax;
use crate::matrix::Matrix;
use crate::operands::SelectedRows;

impl Cpu {
    /// `sign` multiplies the imaginary parts of `b`.
    pub(crate) fn complex_product(
        &self,
        a: SelectedRows,
        b: SelectedRows,
        sign: f32,
        out: &mut Matrix,
    ) -> Result<()> {
        let (rows, cols) = out.shape();
        let left = a.matrix.host_slice()?;
        let right = b.matrix.host_slice()?;
        split_rows(rows, rows * cols, [out.host_slice_mut()?], |range, [out]| {
            vectorized!(self, {
                for (out, index) in out.chunks_exact_mut(cols).zip(range) {
                    let (p, q) = get_row(left, cols, a.rows[index] as usize).split_at(cols / 2);
                    let (r, s) = get_row(right, cols, b.rows[index] as usize).split_at(cols / 2);
                    let (real, imaginary) = out.split_at_mut(cols / 2);
                    zip_map(real, [p, q, r, s], |[p, q, r, s]| p * r - q * s * sign);
                    zip_map(imaginary, [p, q, r, s], |[p, q, r, s]| q * r + p * s * sign);
                }
            });
        });
        Ok(())
    }

    pub(crate) fn add_cubic_gradient(
        &self,
        gradient: &mut Matrix,
        values: &Matrix,
        weights: &[f32],
    ) -> Result<()> {
        let (rows, cols) = values.shape();
        let values = values.host_slice()?;
        split_rows(rows, rows * cols, [gradient.host_slice_mut()?], |range, [gradient]| {
            vectorized!(self, {
                for (gradient, index) in gradient.chunks_exact_mut(cols).zip(range) {
                    let (real, imaginary) = get_row(values, cols, index).split_at(cols / 2);
                    let (d_real, d_imaginary) = gradient.split_at_mut(cols / 2);
                    let weight = weights[index];
                    let sums = d_real.iter_mut().zip(d_imaginary);
                    for ((d_x, d_y), (&x, &y)) in sums.zip(real.iter().zip(imaginary)) {
                        // The constant keeps values that decay to zero from becoming subnormal.
                        let factor = weight * (x * x + y * y + 1e-20).sqrt();
                        *d_x += factor * x;
                        *d_y += factor * y;
                    }
                }
            });
        });
        Ok(())
    }

    pub(crate) fn softmax_loss(
        &self,
        logits: &mut Matrix,
        loss: SampledSoftmax,
        losses: &mut Matrix,
    ) -> Result<()> {
        let (rows, cols) = logits.shape();
        let outputs = [logits.host_slice_mut()?, losses.host_slice_mut()?];
        split_rows(rows, 2 * rows * cols, outputs, |range, [logits, losses]| {
            vectorized!(self, {
                let mut softmax = vec![0.0; cols];
                for ((logits, row_loss), index) in
                    logits.chunks_exact_mut(cols).zip(losses).zip(range)
                {
                    let targets = loss.targets.row(index);
                    let weight = loss.weights[index];
                    zip_map(&mut softmax, [logits, loss.offsets], |[logit, offset]| logit + offset);
                    for &column in targets.iter().chain([&loss.exempt_columns[index]]) {
                        softmax[column as usize] = logits[column as usize];
                    }
                    let (maximum, total) = exponentiate_shifted(&mut softmax);
                    let target_loss =
                        |&target: &u32| maximum + total.ln() - logits[target as usize];
                    *row_loss = weight * targets.iter().map(target_loss).sum::<f32>();
                    let scale = weight * targets.len() as f32 / total;
                    zip_map(logits, [&softmax], |[term]| term * scale);
                    targets.iter().for_each(|&target| logits[target as usize] -= weight);
                }
            });
        });
        Ok(())
    }
}

/// Replaces each value with `fast_exp(value − maximum)`, and returns the maximum and the new sum.
#[inline(always)]
pub(super) fn exponentiate_shifted(values: &mut [f32]) -> (f32, f32) {
    let maximum = reduce_lanes(values, f32::MIN, |value| value, max);
    for value in values.iter_mut() {
        *value = fast_exp(*value - maximum);
    }
    (maximum, sum_lanes(values))
}
