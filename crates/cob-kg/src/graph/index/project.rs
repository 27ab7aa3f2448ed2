//! Projection of a set of entities along one hop.

use super::set::{EntitySet, UnionBuilder};
use super::{Graph, get_range};
use crate::graph::ids::Hop;

/// Looking up one entity's row costs about as much as testing this many rows against a bit set.
const ROWS_PER_LOOKUP: usize = 16;

impl Graph {
    /// Returns the neighbours by `hop` of all the entities in `from`.
    pub(crate) fn project_set(&self, hop: Hop, from: &EntitySet<'_>) -> EntitySet<'_> {
        let rows = get_range(&self.hop_starts, hop.index());
        let mut union = UnionBuilder::new(self.entity_count());
        let count = from.len();
        if count == 1 {
            return self
                .find_row(from.to_list()[0], hop)
                .map_or(EntitySet::empty(), |row| self.row_set(row));
        } else if count * ROWS_PER_LOOKUP < rows.len() {
            for row in from.to_list().iter().filter_map(|&entity| self.find_row(entity, hop)) {
                union.add_set(&self.row_set(row));
            }
        } else {
            let from = from.to_bits(self.entity_count());
            // Testing 64 rows into a mask first avoids an unpredictable branch.
            for (block, sources) in self.sources[rows.clone()].chunks(64).enumerate() {
                let test = |mask: u64, &source| mask << 1 | u64::from(from.contains(source));
                let mut mask = sources.iter().rev().fold(0, test);
                while mask != 0 {
                    let row = rows.start + 64 * block + mask.trailing_zeros() as usize;
                    union.add_set(&self.row_set(row));
                    mask &= mask - 1;
                }
            }
        }
        union.finish()
    }

    #[inline]
    fn row_set(&self, row: usize) -> EntitySet<'_> {
        let targets = self.row(row);
        let is_long = targets.len() >= self.min_long_row_length;
        EntitySet::from_sorted(targets, is_long.then(|| &self.long_rows[&(row as u32)]))
    }
}
