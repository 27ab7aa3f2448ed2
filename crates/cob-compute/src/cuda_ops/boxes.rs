//! Projection and intersection of boxes.

use super::launch::{Grid, launch};
use crate::cuda::backend::Cuda;
use crate::error::Result;
use crate::matrix::{Boxes, IntersectGradient, Matrix};

impl Cuda {
    pub(crate) fn project_boxes(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
        out: &mut Boxes,
    ) -> Result<()> {
        let dim = boxes.centres.cols;
        launch!(
            self,
            Grid::from_shape(boxes.shape()),
            project_boxes(boxes, relations, rows, gain, dim, out)
        )
    }

    pub(crate) fn project_boxes_backward(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
        gradient: &mut Boxes,
        d_relations: &mut Matrix,
    ) -> Result<()> {
        let centres = &boxes.centres;
        let dim = boxes.centres.cols;
        let grid = Grid::from_shape(boxes.shape());
        launch!(
            self,
            grid,
            project_boxes_backward(centres, relations, rows, gain, dim, gradient, d_relations)
        )
    }

    pub(crate) fn intersect_boxes(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
        out: &mut Boxes,
    ) -> Result<()> {
        let grid = Grid::from_shape(gates.shape());
        launch!(self, grid, intersect_boxes(branches, logits, gates, groups, gates.cols, out))
    }

    pub(crate) fn intersect_boxes_backward(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
        d_boxes: &Boxes,
        out: &mut IntersectGradient,
    ) -> Result<()> {
        let IntersectGradient { branches: d_branches, logits: d_logits, gates: d_gates } = out;
        launch!(
            self,
            Grid::from_shape(gates.shape()),
            intersect_boxes_backward(
                branches, logits, gates, groups, gates.cols, d_boxes, d_branches, d_logits, d_gates
            )
        )
    }
}
