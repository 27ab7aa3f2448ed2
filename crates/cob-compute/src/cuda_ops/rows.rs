//! Gathering, scattering and reducing whole rows.

use cudarc::driver::result as driver;

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::cuda::error::convert_driver_error;
use crate::error::Result;
use crate::matrix::Matrix;

impl Cuda {
    pub(crate) fn fill_zeros(&self, matrix: &mut Matrix) -> Result<()> {
        let address = matrix.gpu_address()?;
        let bytes = matrix.rows * matrix.cols * size_of::<f32>();
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the matrix has this many bytes.
        unsafe { driver::memset_d8_async(address, 0, bytes, self.lock_stream()?.handle) }
            .map_err(convert_driver_error)
    }

    pub(crate) fn gather_rows(&self, table: &Matrix, rows: &[u32], out: &mut Matrix) -> Result<()> {
        launch!(self, Grid::from_shape(out.shape()), gather_rows(table, rows, out.cols, out))
    }

    pub(crate) fn scatter_rows(
        &self,
        table: &mut Matrix,
        rows: &[u32],
        values: &Matrix,
    ) -> Result<()> {
        launch!(
            self,
            Grid::from_shape(values.shape()),
            scatter_rows(table, rows, values, table.cols)
        )
    }

    pub(crate) fn scatter_add(
        &self,
        table: &mut Matrix,
        rows: &[u32],
        values: &Matrix,
    ) -> Result<()> {
        // Sorting by target row and then by source groups the terms that one thread sums in order.
        let key = |(source, &row): (u64, &u32)| u64::from(row) << 32 | source;
        let mut keys: Vec<u64> = (0..).zip(rows).map(key).collect();
        keys.sort_unstable();
        let sources: Vec<u32> = keys.iter().map(|&key| key as u32).collect();
        let mut targets = Vec::new();
        let mut starts = vec![0];
        for group in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            starts.push(starts[targets.len()] + group.len() as u32);
            targets.push((group[0] >> 32) as u32);
        }
        let grid = Grid::from_shape((targets.len(), table.cols));
        launch!(self, grid, scatter_add(table, targets, starts, sources, values, table.cols))
    }

    pub(crate) fn group_mean(
        &self,
        values: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        launch!(self, Grid::from_shape(out.shape()), group_mean(values, groups, out.cols, out))
    }

    pub(crate) fn group_min(
        &self,
        values: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        launch!(self, Grid::from_shape(out.shape()), group_min(values, groups, out.cols, out))
    }

    pub(crate) fn group_mean_backward(
        &self,
        d_means: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        let grid = Grid::from_shape(d_means.shape());
        launch!(self, grid, group_mean_backward(d_means, groups, out.cols, out))
    }
}
