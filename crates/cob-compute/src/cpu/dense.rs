//! The matrix product, from the `gemm` crate, and the bias and activation kernels.
#![allow(unsafe_code)]

use super::backend::{Cpu, vectorized};
use super::math::{max, zip_update};
use super::parallel::{get_row, split_rows};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operands::Operand;

/// Returns the row stride and the column stride of `operand`.
fn get_strides(operand: Operand) -> (usize, usize) {
    let cols = operand.matrix.cols;
    if operand.is_transposed { (1, cols) } else { (cols, 1) }
}

impl Cpu {
    pub(crate) fn multiply_matrices(
        &self,
        a: Operand,
        b: Operand,
        accumulate: bool,
        out: &mut Matrix,
    ) -> Result<()> {
        let (m, k) = a.shape();
        let n = out.cols;
        let (a_row_stride, a_col_stride) = get_strides(a);
        let (b_row_stride, b_col_stride) = get_strides(b);
        let a = a.matrix.host_slice()?;
        let b = b.matrix.host_slice()?;
        // The address is an integer because a raw pointer is not `Sync`.
        let out_address = out.host_slice_mut()?.as_mut_ptr().expose_provenance();
        // Each thread packs the whole of the operand that is not split, so the larger one is split.
        split_rows(m.max(n), m * n * k / 32, [], |part, []| {
            let (rows, cols) = if m >= n { (part, 0..n) } else { (0..m, part) };
            if rows.is_empty() || cols.is_empty() {
                return;
            }
            let out = std::ptr::with_exposed_provenance_mut::<f32>(out_address);
            // SAFETY: with these strides `a` holds `rows` of an m by k matrix, and `b` holds `cols`
            // of a k by n one. `out` is m by n, and is borrowed mutably and so overlaps neither. No
            // other thread accesses this block of it.
            unsafe {
                gemm::gemm(
                    rows.len(),
                    cols.len(),
                    k,
                    out.add(rows.start * n + cols.start),
                    1,
                    n as isize,
                    accumulate,
                    a[rows.start * a_row_stride..].as_ptr(),
                    a_col_stride as isize,
                    a_row_stride as isize,
                    b[cols.start * b_col_stride..].as_ptr(),
                    b_col_stride as isize,
                    b_row_stride as isize,
                    1.0,
                    1.0,
                    false,
                    false,
                    false,
                    gemm::Parallelism::None,
                );
            }
        });
        Ok(())
    }

    pub(crate) fn apply_activation(
        &self,
        values: &mut Matrix,
        bias: &Matrix,
        is_relu: bool,
    ) -> Result<()> {
        let (rows, cols) = values.shape();
        let bias = bias.host_slice()?;
        let lower_bound = if is_relu { 0.0 } else { f32::NEG_INFINITY };
        split_rows(rows, rows * cols, [values.host_slice_mut()?], |_, [values]| {
            vectorized!(self, {
                for values in values.chunks_exact_mut(cols) {
                    zip_update(values, bias, |value, bias| max(lower_bound, value + bias));
                }
            });
        });
        Ok(())
    }

    pub(crate) fn apply_activation_backward(
        &self,
        gradient: &mut Matrix,
        relu_output: Option<&Matrix>,
        d_bias: &mut Matrix,
    ) -> Result<()> {
        let cols = gradient.cols;
        let relu_output = relu_output.map(Matrix::host_slice).transpose()?;
        let gradient = gradient.host_slice_mut()?;
        let d_bias = d_bias.host_slice_mut()?;
        vectorized!(self, {
            for (index, gradient) in gradient.chunks_exact_mut(cols).enumerate() {
                if let Some(output) = relu_output {
                    let output = get_row(output, cols, index);
                    zip_update(gradient, output, |d, output| d * f32::from(output > 0.0));
                }
                zip_update(d_bias, gradient, |sum, d| sum + d);
            }
        });
        Ok(())
    }
}
