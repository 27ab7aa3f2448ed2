//! Compact indices for the rows of a large table that a batch uses.

use foldhash::HashMap;

/// Above this row count, zeroing an array for every batch is slower than hashing the batch's rows.
const MAX_DENSE_ROWS: usize = 1 << 17;

/// Maps rows of a table to consecutive indices, in insertion order.
///
/// ```
/// let mut map = cob_compute::RowIndexMap::new(100);
/// assert_eq!([42, 7, 42].map(|row| map.get_or_insert(row)), [0, 1, 0]);
/// assert_eq!(map.rows(), [42, 7]);
/// ```
#[derive(Debug)]
pub struct RowIndexMap {
    rows: Vec<u32>,
    /// For each row of a small table, its index plus one, or zero if it is absent.
    dense: Vec<u32>,
    /// The index plus one of each inserted row of a large table.
    sparse: HashMap<u32, u32>,
}

impl RowIndexMap {
    /// Creates an empty map for a table with `table_rows` rows.
    pub fn new(table_rows: usize) -> Self {
        let dense = vec![0; if table_rows <= MAX_DENSE_ROWS { table_rows } else { 0 }];
        Self { rows: Vec::new(), dense, sparse: HashMap::default() }
    }

    /// Returns the index of `row`, assigning the next index if the row is new.
    pub fn get_or_insert(&mut self, row: u32) -> u32 {
        let entry = self.dense.get_mut(row as usize);
        let entry = entry.unwrap_or_else(|| self.sparse.entry(row).or_default());
        if *entry == 0 {
            self.rows.push(row);
            *entry = self.rows.len() as u32;
        }
        *entry - 1
    }

    /// Returns the index of `row`, or `u32::MAX` if it is absent.
    #[inline]
    pub fn get(&self, row: u32) -> u32 {
        let entry = self.dense.get(row as usize).or_else(|| self.sparse.get(&row));
        entry.map_or(u32::MAX, |entry| entry.wrapping_sub(1))
    }

    /// Returns the inserted rows, in index order.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }
}
