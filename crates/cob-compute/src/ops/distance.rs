//! The fused distance from points to boxes.

use crate::device::{Device, dispatch};
use crate::error::{Result, require, require_eq};
use crate::matrix::{Boxes, Matrix};
use crate::operands::Candidates;

impl Device {
    /// Returns the distance to each box (a row) from each of its candidates (a column): the L1
    /// distance outside the box plus `alpha` times the L1 distance inside it. With
    /// `δ = |point − centre|`, a coordinate contributes `δ − (1 − alpha) · min(δ, offset)`.
    ///
    /// # Errors
    ///
    /// Fails if `boxes` and `points` differ in dimension, or if `candidates` is empty, has an index
    /// out of bounds or gives the boxes unequal numbers of points.
    pub fn box_distances(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
    ) -> Result<Matrix> {
        let candidate_count = candidates.count_per_box(boxes, points)?;
        let mut out = self.allocate_matrix(boxes.centres.rows, candidate_count)?;
        let gathered = self.gather_for_gpu(points, candidates)?;
        let points = gathered.as_ref().unwrap_or(points);
        dispatch!(self.box_distances(boxes, points, candidates, alpha, &mut out))?;
        Ok(out)
    }

    /// Returns the gradients of the boxes and of the points of
    /// [`box_distances`](Self::box_distances).
    ///
    /// Pairs whose element of `d_distances` is zero are skipped. Where the distance is not
    /// differentiable, a point on a face counts as inside, and a point at the centre as above it.
    ///
    /// # Errors
    ///
    /// Fails as the forward pass does, or if `d_distances` has another shape than the distances or
    /// 2³² or more elements.
    pub fn box_distances_backward(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
        d_distances: &Matrix,
    ) -> Result<(Boxes, Matrix)> {
        let candidate_count = candidates.count_per_box(boxes, points)?;
        require_eq!(d_distances.shape(), (boxes.centres.rows, candidate_count));
        let pair_count = d_distances.rows * d_distances.cols;
        require!(
            pair_count <= u32::MAX as usize,
            "`d_distances` has {pair_count} elements, but must have fewer than 2^32"
        );
        let mut d_boxes = self.allocate_boxes(boxes.shape())?;
        let mut d_points = self.allocate_matrix(candidates.point_count(points), points.cols)?;
        let gathered = self.gather_for_gpu(points, candidates)?;
        let points = gathered.as_ref().unwrap_or(points);
        dispatch!(self.box_distances_backward(
            boxes,
            points,
            candidates,
            alpha,
            d_distances,
            &mut d_boxes,
            &mut d_points
        ))?;
        Ok((d_boxes, d_points))
    }

    /// Copies the selected points for the GPU kernels, which need them contiguous. The CPU kernels
    /// index into the table.
    fn gather_for_gpu(&self, table: &Matrix, candidates: Candidates) -> Result<Option<Matrix>> {
        let rows = candidates.rows.filter(|_| self.is_cuda());
        rows.map(|rows| self.gather_rows(table, rows)).transpose()
    }
}
