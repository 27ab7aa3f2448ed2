//! Ranking and top-k selection. Only the results are downloaded.

use rayon::prelude::*;

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operands::IndexLists;

impl Cuda {
    pub(crate) fn rank_targets(
        &self,
        mut distances: Matrix,
        targets: &IndexLists,
        excluded: &IndexLists,
    ) -> Result<Vec<Vec<f32>>> {
        let (rows, cols) = distances.shape();
        let IndexLists { starts, items } = targets;
        let target_values = self.allocate_scratch(items.len())?;
        let target_rows = self.allocate_scratch(items.len())?;
        launch!(self, Grid::from_shape((rows, cols)), nan_to_infinity(distances, cols))?;
        launch!(
            self,
            Grid::from_block_count(rows),
            gather_targets(distances, cols, starts, items, target_values, target_rows)
        )?;
        self.exclude_columns(&mut distances, targets)?;
        self.exclude_columns(&mut distances, excluded)?;
        launch!(
            self,
            Grid::from_block_count(items.len()),
            rank_gathered_targets(distances, cols, target_rows, target_values)
        )?;
        let ranks: Vec<f32> = target_values.download_to_vec()?;
        Ok(starts
            .windows(2)
            .map(|bounds| ranks[bounds[0] as usize..bounds[1] as usize].to_vec())
            .collect())
    }

    pub(crate) fn find_nearest(
        &self,
        mut distances: Matrix,
        excluded: &IndexLists,
        k: usize,
    ) -> Result<Vec<Vec<(u32, f32)>>> {
        let (rows, cols) = distances.shape();
        self.exclude_columns(&mut distances, excluded)?;
        if k == 0 {
            return Ok(vec![Vec::new(); rows]);
        }
        let selected = self.allocate_scratch(rows * k * 2)?;
        launch!(self, Grid::from_block_count(rows), find_nearest(distances, cols, k, selected))?;
        let decode_sorted = |row: &[[u32; 2]]| {
            let cells = row.iter().filter(|[column, _]| *column != u32::MAX);
            let mut best: Vec<_> =
                cells.map(|&[column, bits]| (column, f32::from_bits(bits))).collect();
            best.sort_unstable_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
            best
        };
        Ok(selected.download_to_vec()?.par_chunks_exact(k).map(decode_sorted).collect())
    }

    fn exclude_columns(&self, distances: &mut Matrix, columns: &IndexLists) -> Result<()> {
        let (rows, cols) = distances.shape();
        launch!(
            self,
            Grid::from_block_count(rows),
            exclude_columns(distances, cols, columns.starts, columns.items)
        )
    }
}
