//! Ranking and top-k selection on the device, so that rows of distances are never downloaded.

use crate::device::{Device, dispatch};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operands::IndexLists;

impl Device {
    /// Returns the 1-based rank of each target, nearest first, among the columns of its row that
    /// are in neither `targets` nor `excluded`. Ties take the mean rank, and NaN counts as infinity.
    ///
    /// # Errors
    ///
    /// Fails unless `targets` and `excluded` each have one list of valid columns per row.
    pub fn rank_targets(
        &self,
        distances: Matrix,
        targets: &IndexLists,
        excluded: &IndexLists,
    ) -> Result<Vec<Vec<f32>>> {
        targets.check_columns("targets", &distances)?;
        excluded.check_columns("excluded", &distances)?;
        dispatch!(self.rank_targets(distances, targets, excluded))
    }

    /// Returns the `k` nearest columns of each row, with their distances, omitting NaN and the
    /// columns in `excluded`. The lower column wins a tie.
    ///
    /// ```
    /// let device = cob_compute::Device::cpu();
    /// let distances = device.matrix(1, 4, &[3.0, 0.0, 2.0, 9.0])?;
    /// let excluded = [[1]].into_iter().collect();
    /// assert_eq!(device.find_nearest(distances, &excluded, 2)?, [[(2, 2.0), (0, 3.0)]]);
    /// # Ok::<(), cob_compute::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Fails unless `excluded` has one list of valid columns per row.
    pub fn find_nearest(
        &self,
        distances: Matrix,
        excluded: &IndexLists,
        k: usize,
    ) -> Result<Vec<Vec<(u32, f32)>>> {
        excluded.check_columns("excluded", &distances)?;
        let k = k.min(distances.cols);
        dispatch!(self.find_nearest(distances, excluded, k))
    }
}
