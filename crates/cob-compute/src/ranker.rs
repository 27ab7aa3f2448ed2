//! Exact ranking of a table of points against many boxes.

use std::fmt;

use crate::cpu::distance::DistanceInputs;
use crate::cpu::quantized::QuantizedPoints;
use crate::device::{Backend, Device};
use crate::error::Result;
use crate::matrix::{Boxes, Matrix};
use crate::operands::{Candidates, IndexLists};

/// With fewer boxes than this, a quantized copy of the points is not worth its memory.
const MIN_BOXES_FOR_QUANTIZATION: usize = 1000;

/// Computes [`Device::rank_targets`] of the [`Device::box_distances`] to a table of points.
///
/// On the CPU it estimates each distance in 16-bit integers, and computes exactly only those that
/// are within the error bound of a target's distance. The ranks are identical.
///
/// ```
/// use cob_compute::{BoxRanker, Boxes, Device, IndexLists};
///
/// let device = Device::cpu();
/// let points = device.matrix(3, 1, &[5.0, 1.0, 9.0])?;
/// let boxes = Boxes { centres: device.zeros(1, 1)?, offsets: device.zeros(1, 1)? };
/// let targets = IndexLists::from_iter([[0]]);
/// let excluded = IndexLists::from_iter([[]]);
/// let ranker = BoxRanker::new(&device, &points, 0.5, 1)?;
/// assert_eq!(ranker.rank_targets(&boxes, &[0, 1], &targets, &excluded)?, [[2.0]]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
pub struct BoxRanker<'a> {
    device: &'a Device,
    points: &'a Matrix,
    alpha: f32,
    quantized: Option<QuantizedPoints>,
}

impl<'a> BoxRanker<'a> {
    /// Prepares to rank `points` against about `box_count` boxes in total.
    ///
    /// # Errors
    ///
    /// Fails if the quantized copy of `points` cannot be allocated.
    pub fn new(
        device: &'a Device,
        points: &'a Matrix,
        alpha: f32,
        box_count: usize,
    ) -> Result<Self> {
        let quantized = match &device.0 {
            Backend::Cpu(cpu) if box_count >= MIN_BOXES_FOR_QUANTIZATION => {
                cpu.quantize_points(points)?
            }
            _ => None,
        };
        Ok(Self { device, points, alpha, quantized })
    }

    /// Returns the ranks of each group's `targets`, by minimum distance to the group's boxes.
    ///
    /// # Errors
    ///
    /// Fails if `groups` does not partition `boxes`, if the dimensions differ, or if `targets` or
    /// `excluded` does not have one list of valid points per group.
    pub fn rank_targets(
        &self,
        boxes: &Boxes,
        groups: &[u32],
        targets: &IndexLists,
        excluded: &IndexLists,
    ) -> Result<Vec<Vec<f32>>> {
        let Self { device, points, alpha, .. } = *self;
        let box_count = boxes.centres.rows;
        boxes.check_shape((box_count, points.cols))?;
        boxes.centres.check_groups(groups)?;
        let candidates = Candidates::all(points.rows);
        let distances = if let Backend::Cpu(cpu) = &device.0
            && let Some(quantized) = &self.quantized
        {
            let mut estimates = device.allocate_matrix(box_count, points.rows)?;
            let error_bounds = cpu.estimate_distances(boxes, quantized, alpha, &mut estimates)?;
            let mut estimates = device.into_group_min(estimates, groups)?;
            targets.check_columns("targets", &estimates)?;
            let inputs = DistanceInputs::new(boxes, points, candidates, alpha)?;
            cpu.refine_distances(&mut estimates, inputs, groups, &error_bounds, targets)?;
            estimates
        } else {
            device
                .into_group_min(device.box_distances(boxes, points, candidates, alpha)?, groups)?
        };
        device.rank_targets(distances, targets, excluded)
    }
}

impl fmt::Debug for BoxRanker<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxRanker").field("points", self.points).finish_non_exhaustive()
    }
}
