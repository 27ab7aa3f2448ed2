//! An interner that assigns consecutive ids to distinct tuples of any length.

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::hash::hash_values;

#[derive(Clone, Debug, Default)]
pub(crate) struct Interner {
    values: Vec<u32>,
    ends: Vec<usize>,
    /// Each tuple's id and the low 32 bits of its hash.
    table: HashTable<(u32, u32)>,
}

fn get_tuple<'a>(values: &'a [u32], ends: &[usize], id: u32) -> &'a [u32] {
    let start = id.checked_sub(1).map_or(0, |previous| ends[previous as usize]);
    &values[start..ends[id as usize]]
}

/// Repeats `short_hash` in both halves, because the table takes its bucket index from the low bits
/// and its tag from the high bits.
fn widen_hash(short_hash: u32) -> u64 {
    u64::from(short_hash) << 32 | u64::from(short_hash)
}

impl Interner {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, id: u32) -> &[u32] {
        get_tuple(&self.values, &self.ends, id)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len() as u32).map(|id| self.get(id))
    }

    pub fn find_id(&self, tuple: &[u32]) -> Option<u32> {
        let short_hash = hash_values(tuple.iter().copied()) as u32;
        self.table.find(widen_hash(short_hash), |&(id, _)| self.get(id) == tuple).map(|&(id, _)| id)
    }

    /// Returns the id of `tuple`, and whether it is new.
    pub fn insert(&mut self, tuple: &[u32]) -> (u32, bool) {
        let Self { values, ends, table } = self;
        let short_hash = hash_values(tuple.iter().copied()) as u32;
        let is_equal = |&(id, _): &(u32, u32)| get_tuple(values, ends, id) == tuple;
        match table
            .entry(widen_hash(short_hash), is_equal, |&(_, short_hash)| widen_hash(short_hash))
        {
            Entry::Occupied(entry) => (entry.get().0, false),
            Entry::Vacant(entry) => {
                let id = ends.len() as u32;
                entry.insert((id, short_hash));
                values.extend_from_slice(tuple);
                ends.push(values.len());
                (id, true)
            }
        }
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.values[..]) + size_of_val(&self.ends[..]) + self.table.allocation_size()
    }
}
