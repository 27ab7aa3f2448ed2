//! Initialising an embedding table from the rows of an earlier one.

use rayon::prelude::*;

use crate::device::Device;
use crate::error::{Result, check_indices, check_multiple};
use crate::matrix::{Matrix, Storage};

impl Device {
    /// Sets row `i` of `table` to the weighted sum of the rows of `source` that `get_origins(i)`
    /// lists as `(row, weight)` pairs. A row with no origins is unchanged.
    ///
    /// A row consists of `part_count` equal parts. If the tables differ in width, the leading
    /// columns of each part are copied.
    ///
    /// # Errors
    ///
    /// Fails if a width is not a multiple of `part_count`, or an origin is out of bounds.
    pub fn copy_weighted_rows(
        &self,
        table: &mut Matrix,
        source: &Matrix,
        part_count: usize,
        get_origins: impl Fn(usize) -> Vec<(u32, f32)> + Sync,
    ) -> Result<()> {
        check_multiple("table.cols", table.cols, part_count)?;
        check_multiple("source.cols", source.cols, part_count)?;
        let cols = table.cols;
        let source_values = source.values()?;
        let set_row = |(index, row): (usize, &mut [f32])| {
            for (term, (origin, weight)) in get_origins(index).into_iter().enumerate() {
                check_indices("get_origins", &[origin], source.rows)?;
                let source_row = &source_values[origin as usize * source.cols..];
                let source_parts = source_row.chunks(source.cols / part_count);
                for (part, source_part) in row.chunks_mut(cols / part_count).zip(source_parts) {
                    // The first term overwrites the row, and the others add to it.
                    let carry = f32::from(term > 0);
                    part.iter_mut()
                        .zip(source_part)
                        .for_each(|(x, y)| *x = carry * *x + weight * y);
                }
            }
            Ok(())
        };
        let set_rows =
            |values: &mut [f32]| values.par_chunks_mut(cols).enumerate().try_for_each(set_row);
        if let Storage::Cpu(buffer) = &mut table.storage {
            return set_rows(buffer.as_mut_slice());
        }
        *table = self.fill_matrix(table.rows, cols, |values| {
            values.copy_from_slice(&table.values()?);
            set_rows(values)
        })?;
        Ok(())
    }
}
