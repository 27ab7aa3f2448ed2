//! Kernels that gather, scatter and reduce whole rows.

use super::backend::{Cpu, vectorized};
use super::math::{min, zip_map, zip_update};
use super::parallel::{get_row, get_row_mut, group_range, split_items, split_rows};
use crate::error::Result;
use crate::matrix::Matrix;

impl Cpu {
    pub(crate) fn fill_zeros(&self, matrix: &mut Matrix) -> Result<()> {
        let (rows, cols) = matrix.shape();
        split_rows(rows, rows * cols / 4, [matrix.host_slice_mut()?], |_, [part]| part.fill(0.0));
        Ok(())
    }

    pub(crate) fn gather_rows(&self, table: &Matrix, rows: &[u32], out: &mut Matrix) -> Result<()> {
        let cols = table.cols;
        let table = table.host_slice()?;
        split_rows(rows.len(), rows.len() * cols, [out.host_slice_mut()?], |range, [out]| {
            for (out, &index) in out.chunks_exact_mut(cols).zip(&rows[range]) {
                out.copy_from_slice(get_row(table, cols, index as usize));
            }
        });
        Ok(())
    }

    pub(crate) fn scatter_rows(
        &self,
        table: &mut Matrix,
        rows: &[u32],
        values: &Matrix,
    ) -> Result<()> {
        self.scatter_with(table, rows, values, |_, new| new)
    }

    pub(crate) fn scatter_add(
        &self,
        table: &mut Matrix,
        rows: &[u32],
        values: &Matrix,
    ) -> Result<()> {
        self.scatter_with(table, rows, values, |old, new| old + new)
    }

    fn scatter_with(
        &self,
        table: &mut Matrix,
        rows: &[u32],
        values: &Matrix,
        combine: impl Fn(f32, f32) -> f32 + Sync,
    ) -> Result<()> {
        let cols = table.cols;
        let values = values.host_slice()?;
        split_rows(table.rows, values.len(), [table.host_slice_mut()?], |task_rows, [table]| {
            vectorized!(self, {
                for (&index, values) in rows.iter().zip(values.chunks_exact(cols)) {
                    if task_rows.contains(&(index as usize)) {
                        zip_update(
                            get_row_mut(table, cols, index as usize - task_rows.start),
                            values,
                            &combine,
                        );
                    }
                }
            });
        });
        Ok(())
    }

    pub(crate) fn group_mean(
        &self,
        values: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        self.fold_groups(values, groups, out, 0.0, |mean, value, size| mean + value * size.recip())
    }

    pub(crate) fn group_min(
        &self,
        values: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        self.fold_groups(values, groups, out, f32::INFINITY, |minimum, value, _| {
            min(value, minimum)
        })
    }

    /// Folds each column of each group with `fold(accumulator, value, group_size)`.
    fn fold_groups(
        &self,
        values: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
        identity: f32,
        fold: impl Fn(f32, f32, f32) -> f32 + Sync,
    ) -> Result<()> {
        let cols = values.cols;
        let values = values.host_slice()?;
        split_rows(out.rows, values.len(), [out.host_slice_mut()?], |range, [out]| {
            vectorized!(self, {
                for (out, index) in out.chunks_exact_mut(cols).zip(range) {
                    let size = group_range(groups, index).len() as f32;
                    out.fill(identity);
                    for member in group_range(groups, index) {
                        zip_update(out, get_row(values, cols, member), |a, b| fold(a, b, size));
                    }
                }
            });
        });
        Ok(())
    }

    pub(crate) fn group_mean_backward(
        &self,
        d_means: &Matrix,
        groups: &[u32],
        out: &mut Matrix,
    ) -> Result<()> {
        let (group_count, cols) = d_means.shape();
        let d_means = d_means.host_slice()?;
        let get_offset = |_, index: usize| groups[index] as usize * cols;
        split_items(
            group_count,
            out.rows * cols,
            [out.host_slice_mut()?],
            get_offset,
            |range, [out]| {
                vectorized!(self, {
                    let mut members = out.chunks_exact_mut(cols);
                    for index in range {
                        let size = group_range(groups, index).len();
                        let scale = 1.0 / size as f32;
                        for out in members.by_ref().take(size) {
                            zip_map(out, [get_row(d_means, cols, index)], |[d]| d * scale);
                        }
                    }
                });
            },
        );
        Ok(())
    }
}
