//! The tuples of a predicate, with a hash index for each binding pattern that has been queried.

use std::borrow::Cow;

use hashbrown::HashTable;

use super::hash::hash_values;
use super::rows::Rows;
use crate::goal::{self, FREE, is_free};
use crate::term::Value;

pub(crate) struct Relation<'a> {
    pub rows: Cow<'a, Rows>,
    /// The number of leading rows that indexes and scans may read.
    pub visible_row_count: usize,
    pub indexes: Vec<Index>,
    /// Positions in `indexes`, hashed by binding pattern.
    index_ids: HashTable<usize>,
}

/// A hash index that finds exactly the tuples that unify with goals of one binding pattern.
pub(crate) struct Index {
    /// A goal's arguments, with every constant replaced by 0.
    pattern: Box<[Value]>,
    /// The number of distinct variables in `pattern`.
    variable_count: usize,
    buckets: HashTable<Matches>,
    /// For each bucket, its key followed by the variable values of each tuple. A bucket's capacity
    /// is a power of two, and a full bucket is moved to the end.
    arena: Vec<Value>,
    indexed_row_count: usize,
}

/// A contiguous range of tuples in an [`Index`].
#[derive(Clone, Copy, Default)]
pub(crate) struct Matches {
    start: usize,
    pub len: usize,
}

fn get_binding_pattern(arguments: &[Value]) -> impl Iterator<Item = Value> {
    arguments.iter().map(|&value| if is_free(value) { value } else { 0 })
}

impl<'a> Relation<'a> {
    pub fn new(rows: Cow<'a, Rows>) -> Self {
        Self {
            visible_row_count: rows.len(),
            rows,
            indexes: Vec::new(),
            index_ids: HashTable::new(),
        }
    }

    /// Makes every row invisible, and drops the indexes.
    pub fn hide_rows(&mut self) {
        self.visible_row_count = 0;
        self.indexes = Vec::new();
        self.index_ids = HashTable::new();
    }

    /// Returns the id of the index for the binding pattern of `arguments`. The index may lack rows
    /// until [`extend_index`](Self::extend_index) is called.
    pub fn get_or_create_index(&mut self, arguments: &[Value]) -> usize {
        let Self { indexes, index_ids, .. } = self;
        let get_pattern = |&id: &usize| indexes[id].pattern.iter().copied();
        let has_pattern = |id: &usize| get_pattern(id).eq(get_binding_pattern(arguments));
        let entry =
            index_ids.entry(hash_values(get_binding_pattern(arguments)), has_pattern, |id| {
                hash_values(get_pattern(id))
            });
        let index_id = *entry.or_insert(indexes.len()).get();
        if index_id == indexes.len() {
            let variable_count =
                (FREE..).zip(arguments).filter(|(first, value)| first == *value).count();
            indexes.push(Index {
                pattern: get_binding_pattern(arguments).collect(),
                variable_count,
                buckets: HashTable::new(),
                arena: Vec::new(),
                indexed_row_count: 0,
            });
        }
        index_id
    }

    /// Returns the number of rows that [`find_matches`](Self::find_matches) would have to index
    /// first.
    pub fn count_unindexed_rows(&mut self, arguments: &[Value]) -> usize {
        let index = self.get_or_create_index(arguments);
        self.visible_row_count - self.indexes[index].indexed_row_count
    }

    /// Adds up to `max_rows` of the visible rows that an index lacks, and returns how many it added.
    pub fn extend_index(&mut self, index: usize, max_rows: usize) -> usize {
        let index = &mut self.indexes[index];
        let row_count = max_rows.min(self.visible_row_count - index.indexed_row_count);
        (index.indexed_row_count..index.indexed_row_count + row_count)
            .for_each(|row| index.insert_row(self.rows.get(row)));
        index.indexed_row_count += row_count;
        row_count
    }

    /// Returns the id of the index for `arguments`, and the tuples in it that unify with them.
    pub fn find_matches(&mut self, arguments: &[Value]) -> (usize, Matches) {
        let index = self.get_or_create_index(arguments);
        self.extend_index(index, usize::MAX);
        (index, self.indexes[index].find_bucket(goal::filter_constants(arguments)))
    }

    /// Returns the size of the indexes and of owned rows, in bytes. Rows borrowed from the program
    /// are excluded.
    pub fn byte_count(&self) -> usize {
        let index = |index: &Index| size_of_val(&index.arena[..]) + index.buckets.allocation_size();
        let rows = if let Cow::Owned(rows) = &self.rows { rows.byte_count() } else { 0 };
        rows + self.indexes.iter().map(index).sum::<usize>()
    }
}

impl Index {
    fn insert_row(&mut self, row: &[Value]) {
        let Self { pattern, variable_count, buckets, arena, .. } = self;
        let columns = || pattern.iter().copied().zip(row.iter().copied());
        if columns()
            .any(|(argument, value)| is_free(argument) && row[(argument - FREE) as usize] != value)
        {
            return;
        }
        let key = || columns().filter(|&(argument, _)| !is_free(argument)).map(|(_, value)| value);
        let key_len = key().count();
        let get_key =
            |bucket: &Matches| arena[bucket.start - key_len..bucket.start].iter().copied();
        let entry = buckets.entry(
            hash_values(key()),
            |b| get_key(b).eq(key()),
            |b| hash_values(get_key(b)),
        );
        let bucket = entry.or_insert(Matches::default()).into_mut();
        if bucket.len == 0 || (bucket.len.is_power_of_two() && *variable_count > 0) {
            arena.extend(key());
            let start = arena.len();
            arena.extend_from_within(bucket.start..bucket.start + bucket.len * *variable_count);
            arena.resize(start + (2 * bucket.len).max(1) * *variable_count, 0);
            bucket.start = start;
        }
        let values = (FREE..).zip(columns()).filter(|(first, (argument, _))| first == argument);
        let free_space = &mut arena[bucket.start + bucket.len * *variable_count..];
        free_space.iter_mut().zip(values).for_each(|(slot, (_, (_, value)))| *slot = value);
        bucket.len += 1;
    }

    /// Returns the tuples whose bound columns equal `key`.
    #[inline(always)]
    pub fn find_bucket(&self, key: impl Iterator<Item = Value> + Clone) -> Matches {
        let key_len = key.clone().count();
        let has_key = |bucket: &Matches| {
            self.arena[bucket.start - key_len..].iter().zip(key.clone()).all(|(&a, b)| a == b)
        };
        self.buckets.find(hash_values(key.clone()), has_key).copied().unwrap_or_default()
    }

    /// Returns the concatenated values of the goal's distinct variables in each tuple of `matches`.
    #[inline(always)]
    pub fn get_values(&self, matches: Matches) -> &[Value] {
        &self.arena[matches.start..][..matches.len * self.variable_count]
    }

    /// Removes the first tuple from `matches`, and returns the values of the goal's distinct
    /// variables.
    pub fn pop_match(&self, matches: &mut Matches) -> &[Value] {
        let values = &self.arena[matches.start..][..self.variable_count];
        *matches = Matches { start: matches.start + self.variable_count, len: matches.len - 1 };
        values
    }
}
