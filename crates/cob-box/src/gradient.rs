//! Gradient accumulators for the parameters of a model.

use cob_compute::{Device, Matrix, RowIndexMap};

use crate::error::Result;
use crate::intersection::IntersectionNetworks;

/// The gradient of a batch's loss.
pub(crate) struct Gradient<'a> {
    pub entity_table: SparseGradient<'a>,
    pub relation_table: SparseGradient<'a>,
    pub networks: IntersectionNetworks,
}

/// The gradient of an embedding table, restricted to the rows that a batch uses.
pub(crate) struct SparseGradient<'a> {
    pub slots: &'a RowIndexMap,
    pub values: Matrix,
}

impl SparseGradient<'_> {
    /// Adds row `i` of `values` to the gradient of table row `rows[i]`.
    pub fn accumulate_rows(
        &mut self,
        device: &Device,
        rows: &[u32],
        values: &Matrix,
    ) -> Result<()> {
        let slots: Vec<u32> = rows.iter().map(|&row| self.slots.get(row)).collect();
        Ok(device.scatter_add(&mut self.values, &slots, values)?)
    }
}
