//! The matrix product, from cuBLAS, and the bias and activation kernels.

use cudarc::cublas::result::sgemm;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::cuda::compile::WARPS;
use crate::error::{Error, Result};
use crate::matrix::Matrix;
use crate::operands::Operand;

impl Cuda {
    /// cuBLAS is column-major and sees every matrix transposed, so this computes `outᵀ = bᵀ · aᵀ`.
    pub(crate) fn multiply_matrices(
        &self,
        a: Operand,
        b: Operand,
        accumulate: bool,
        out: &mut Matrix,
    ) -> Result<()> {
        let (m, k) = a.shape();
        let n = out.cols;
        let a_address = a.matrix.gpu_address()?;
        let b_address = b.matrix.gpu_address()?;
        let out_address = out.gpu_address()?;
        if m == 0 {
            return Ok(());
        }
        let operation =
            |operand: Operand| if operand.is_transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        let stream = self.lock_stream()?;
        // SAFETY: `a` is m by k, `b` is k by n and `out`, which overlaps neither, is m by n. No
        // dimension exceeds `i32::MAX`.
        let status = unsafe {
            sgemm(
                stream.blas,
                operation(b),
                operation(a),
                n as i32,
                m as i32,
                k as i32,
                &1.0,
                b_address as *const f32,
                b.matrix.cols as i32,
                a_address as *const f32,
                a.matrix.cols as i32,
                &f32::from(accumulate),
                out_address as *mut f32,
                n as i32,
            )
        };
        status.map_err(|error| Error::Cuda(format!("{:?}, in a matrix product", error.0)))
    }

    pub(crate) fn apply_activation(
        &self,
        values: &mut Matrix,
        bias: &Matrix,
        is_relu: bool,
    ) -> Result<()> {
        launch!(
            self,
            Grid::from_shape(values.shape()),
            apply_activation(values, bias, values.cols, is_relu)
        )
    }

    pub(crate) fn apply_activation_backward(
        &self,
        gradient: &mut Matrix,
        relu_output: Option<&Matrix>,
        d_bias: &mut Matrix,
    ) -> Result<()> {
        let (rows, cols) = gradient.shape();
        let grid = Grid::from_block_count(cols.div_ceil(WARPS));
        launch!(self, grid, apply_activation_backward(gradient, relu_output, rows, cols, d_bias))
    }
}
