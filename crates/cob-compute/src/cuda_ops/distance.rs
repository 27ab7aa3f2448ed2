//! The distance from points to boxes, and its gradient.

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::cuda::compile::{LARGE_TILE, SMALL_TILE, WARPS};
use crate::error::Result;
use crate::matrix::{Boxes, Matrix};
use crate::operands::Candidates;

/// Roughly the multiprocessor count of an H100. With fewer large tiles than this, small tiles give
/// better occupancy.
const MIN_LARGE_TILES: usize = 128;

impl Cuda {
    pub(crate) fn box_distances(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
        out: &mut Matrix,
    ) -> Result<()> {
        let (box_count, dim) = boxes.shape();
        let shared_count = candidates.shared_count;
        let own_count = out.cols - shared_count;
        let grid = Grid::from_rows(box_count, own_count, WARPS);
        launch!(
            self,
            grid,
            own_distances(
                boxes,
                points,
                candidates.per_box,
                own_count,
                shared_count,
                dim,
                alpha,
                out
            )
        )?;

        let count_tiles = |side: usize| box_count.div_ceil(side) * shared_count.div_ceil(side);
        if box_count > SMALL_TILE && count_tiles(LARGE_TILE) >= MIN_LARGE_TILES {
            let grid = Grid::from_block_count(count_tiles(LARGE_TILE));
            launch!(
                self,
                grid,
                large_tile_distances(
                    boxes,
                    points,
                    box_count,
                    own_count,
                    shared_count,
                    dim,
                    alpha,
                    out
                )
            )
        } else {
            let grid = Grid::from_block_count(count_tiles(SMALL_TILE));
            launch!(
                self,
                grid,
                small_tile_distances(
                    boxes,
                    points,
                    box_count,
                    own_count,
                    shared_count,
                    dim,
                    alpha,
                    out
                )
            )
        }
    }

    #[expect(clippy::too_many_arguments, reason = "a kernel takes its outputs as arguments")]
    pub(crate) fn box_distances_backward(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
        weights: &Matrix,
        d_boxes: &mut Boxes,
        d_points: &mut Matrix,
    ) -> Result<()> {
        let (box_count, dim) = boxes.shape();
        let own_points = candidates.per_box;
        let shared_count = candidates.shared_count;
        let own_count = weights.cols - shared_count;
        launch!(
            self,
            Grid::from_shape(boxes.shape()),
            box_gradient(
                boxes,
                points,
                own_points,
                own_count,
                shared_count,
                dim,
                alpha,
                weights,
                d_boxes
            )
        )?;
        let (starts, indices) = group_indices_by_point(own_points, points.rows);
        launch!(
            self,
            Grid::from_shape(points.shape()),
            point_gradient(
                boxes,
                points,
                starts,
                indices,
                box_count,
                own_count,
                shared_count,
                dim,
                alpha,
                weights,
                d_points
            )
        )
    }
}

/// Groups the indices of `own_points` by point, with a counting sort. Returns the start of each
/// point's group and the grouped indices, which are both empty if `own_points` is.
fn group_indices_by_point(own_points: &[u32], points: usize) -> (Vec<u32>, Vec<u32>) {
    let mut starts = vec![0; if own_points.is_empty() { 0 } else { points + 1 }];
    for &point in own_points {
        starts[point as usize] += 1;
    }
    let mut end = 0;
    for start in &mut starts {
        end += *start;
        *start = end;
    }
    // Filling each group from its end leaves `starts` at the groups' starts.
    let mut indices = vec![0; own_points.len()];
    for (index, &point) in own_points.iter().enumerate().rev() {
        starts[point as usize] -= 1;
        indices[starts[point as usize] as usize] = index as u32;
    }
    (starts, indices)
}
