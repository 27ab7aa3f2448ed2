//! Fused projection and intersection of boxes.

use crate::device::{Device, dispatch};
use crate::error::{Result, check_indices, require_eq};
use crate::matrix::{Boxes, IntersectGradient, Matrix};

impl Device {
    /// Projects box `i` by row `rows[i]` of `relations`, which concatenates `shift`, `stretch` and
    /// `growth`. The centre becomes `centre · (1 + gain · stretch) + shift`, and the offset becomes
    /// `offset + |growth|`.
    ///
    /// # Errors
    ///
    /// Fails unless `rows` has one valid index per box and `relations` is three times as wide as
    /// the boxes.
    pub fn project_boxes(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
    ) -> Result<Boxes> {
        check_projection(boxes, relations, rows)?;
        let mut out = self.allocate_boxes(boxes.shape())?;
        dispatch!(self.project_boxes(boxes, relations, rows, gain, &mut out))?;
        Ok(out)
    }

    /// Replaces `gradient`, the gradient of the output of [`project_boxes`](Self::project_boxes),
    /// with that of `boxes`. Returns the gradient of each box's relation, one row per box.
    ///
    /// # Errors
    ///
    /// Fails as the forward pass does, or if `gradient` does not have the shape of `boxes`.
    pub fn project_boxes_backward(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
        gradient: &mut Boxes,
    ) -> Result<Matrix> {
        check_projection(boxes, relations, rows)?;
        gradient.check_shape(boxes.shape())?;
        let mut out = self.allocate_matrix(rows.len(), relations.cols)?;
        dispatch!(self.project_boxes_backward(boxes, relations, rows, gain, gradient, &mut out))?;
        Ok(out)
    }

    /// Intersects each group of `branches` into one box, coordinate by coordinate. The centre is
    /// the mean of the branches' centres, weighted by the softmax of `logits` over the group. The
    /// offset is their minimum offset times the sigmoid of the group's row of `gates`.
    ///
    /// # Errors
    ///
    /// Fails unless `groups` partitions `branches`, `logits` has one row per branch, and `gates`
    /// has one row per group.
    pub fn intersect_boxes(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
    ) -> Result<Boxes> {
        check_intersection(branches, logits, gates, groups)?;
        let mut out = self.allocate_boxes(gates.shape())?;
        dispatch!(self.intersect_boxes(branches, logits, gates, groups, &mut out))?;
        Ok(out)
    }

    /// Returns the gradients of the inputs of [`intersect_boxes`](Self::intersect_boxes). If
    /// several offsets tie for the minimum, the first receives the gradient.
    ///
    /// # Errors
    ///
    /// Fails as the forward pass does, or if `d_boxes` does not have the shape of `gates`.
    pub fn intersect_boxes_backward(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
        d_boxes: &Boxes,
    ) -> Result<IntersectGradient> {
        check_intersection(branches, logits, gates, groups)?;
        d_boxes.check_shape(gates.shape())?;
        let mut out = IntersectGradient {
            branches: self.allocate_boxes(branches.shape())?,
            logits: self.allocate_matrix(logits.rows, logits.cols)?,
            gates: self.allocate_matrix(gates.rows, gates.cols)?,
        };
        dispatch!(
            self.intersect_boxes_backward(branches, logits, gates, groups, d_boxes, &mut out)
        )?;
        Ok(out)
    }
}

fn check_projection(boxes: &Boxes, relations: &Matrix, rows: &[u32]) -> Result<()> {
    let dim = boxes.centres.cols;
    boxes.check_shape((rows.len(), dim))?;
    require_eq!(relations.cols, 3 * dim);
    check_indices("rows", rows, relations.rows)
}

fn check_intersection(
    branches: &Boxes,
    logits: &Matrix,
    gates: &Matrix,
    groups: &[u32],
) -> Result<()> {
    branches.check_shape(logits.shape())?;
    logits.check_groups(groups)?;
    require_eq!(gates.shape(), (groups.len() - 1, logits.cols));
    Ok(())
}
