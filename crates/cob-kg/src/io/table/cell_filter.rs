//! Evaluation of the row filters of one column.

use super::columns::is_boolean;
use crate::graph::unicode::normalize_nfc;
use crate::io::filter::RowFilter;

/// The value that matches every cell.
const WILDCARD: &str = "*";

/// All the filters on one column.
#[derive(Default)]
pub(crate) struct CellFilter {
    included: Vec<String>,
    excluded: Vec<String>,
}

impl CellFilter {
    pub fn add_filter(&mut self, filter: &RowFilter) {
        let values = if filter.excludes { &mut self.excluded } else { &mut self.included };
        values.push(normalize_nfc(filter.value.trim().into()).into());
    }

    /// Returns true if the user listed the values to keep.
    pub fn has_included_values(&self) -> bool {
        !self.included.is_empty()
    }

    pub fn accepts_cell(&self, cell: &str) -> bool {
        let matches_cell = |value: &String| {
            value == cell
                || value == WILDCARD
                || value.eq_ignore_ascii_case(cell) && is_boolean(cell)
        };
        (self.included.is_empty() || self.included.iter().any(matches_cell))
            && !self.excluded.iter().any(matches_cell)
    }
}
