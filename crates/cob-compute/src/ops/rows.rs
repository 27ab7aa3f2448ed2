//! Gathering, scattering and reducing whole rows.

use crate::device::{Device, dispatch};
use crate::error::{Result, check_indices, require, require_eq};
use crate::matrix::Matrix;

impl Device {
    /// Returns a copy of `rows` of `table`, in that order.
    ///
    /// # Errors
    ///
    /// Fails if a row is out of bounds.
    pub fn gather_rows(&self, table: &Matrix, rows: &[u32]) -> Result<Matrix> {
        check_indices("rows", rows, table.rows)?;
        let mut out = self.allocate_matrix(rows.len(), table.cols)?;
        dispatch!(self.gather_rows(table, rows, &mut out))?;
        Ok(out)
    }

    /// Adds row `i` of `values` to row `rows[i]` of `table`. Rows may repeat.
    ///
    /// # Errors
    ///
    /// Fails if a row is out of bounds or the shapes are inconsistent.
    pub fn scatter_add(&self, table: &mut Matrix, rows: &[u32], values: &Matrix) -> Result<()> {
        check_indices("rows", rows, table.rows)?;
        require_eq!(values.shape(), (rows.len(), table.cols));
        dispatch!(self.scatter_add(table, rows, values))
    }

    /// Reverses a gather: for each `(rows, part)`, row `i` of `part` becomes row `rows[i]`.
    ///
    /// # Errors
    ///
    /// Fails unless the parts have the same width and together write each row exactly once.
    pub fn merge_rows(&self, parts: &[(&[u32], &Matrix)]) -> Result<Matrix> {
        let row_count = parts.iter().map(|(rows, _)| rows.len()).sum();
        let cols = parts.first().map_or(0, |(_, part)| part.cols);
        let mut out = self.allocate_matrix(row_count, cols)?;
        let mut is_written = vec![false; row_count];
        for &(rows, part) in parts {
            require_eq!(part.shape(), (rows.len(), cols));
            check_indices("parts", rows, row_count)?;
            for &row in rows {
                require!(!is_written[row as usize], "`parts` repeats row {row}");
                is_written[row as usize] = true;
            }
            dispatch!(self.scatter_rows(&mut out, rows, part))?;
        }
        Ok(out)
    }

    /// Returns the mean of each group of adjacent rows. `groups` lists the first row of each group,
    /// followed by the row count.
    ///
    /// ```
    /// let device = cob_compute::Device::cpu();
    /// let values = device.matrix(3, 1, &[1.0, 3.0, 8.0])?;
    /// assert_eq!(*device.group_mean(&values, &[0, 2, 3])?.values()?, [2.0, 8.0]);
    /// # Ok::<(), cob_compute::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails unless `groups` partitions the rows into non-empty groups.
    pub fn group_mean(&self, values: &Matrix, groups: &[u32]) -> Result<Matrix> {
        values.check_groups(groups)?;
        let mut out = self.allocate_matrix(groups.len() - 1, values.cols)?;
        dispatch!(self.group_mean(values, groups, &mut out))?;
        Ok(out)
    }

    /// Returns the gradient of the input of [`group_mean`](Self::group_mean).
    ///
    /// # Errors
    ///
    /// Fails unless `groups` has one non-empty group per row of `d_means`.
    pub fn group_mean_backward(&self, d_means: &Matrix, groups: &[u32]) -> Result<Matrix> {
        require_eq!(groups.len(), d_means.rows + 1);
        let mut out = self.allocate_matrix(groups[d_means.rows] as usize, d_means.cols)?;
        out.check_groups(groups)?;
        dispatch!(self.group_mean_backward(d_means, groups, &mut out))?;
        Ok(out)
    }

    /// Computes [`group_min`](Self::group_min), without a copy if every group is a single row.
    ///
    /// # Errors
    ///
    /// Fails unless `groups` partitions the rows into non-empty groups.
    pub fn into_group_min(&self, values: Matrix, groups: &[u32]) -> Result<Matrix> {
        values.check_groups(groups)?;
        if groups.len() > values.rows { Ok(values) } else { self.group_min(&values, groups) }
    }

    /// Returns the minimum of each column in each group of adjacent rows.
    ///
    /// # Errors
    ///
    /// Fails unless `groups` partitions the rows into non-empty groups.
    pub fn group_min(&self, values: &Matrix, groups: &[u32]) -> Result<Matrix> {
        values.check_groups(groups)?;
        let mut out = self.allocate_matrix(groups.len() - 1, values.cols)?;
        dispatch!(self.group_min(values, groups, &mut out))?;
        Ok(out)
    }
}
