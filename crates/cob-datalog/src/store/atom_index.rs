//! An index of atoms that finds the candidates for unification with a goal.

use crate::goal::is_free;
use crate::rule::{Atom, PredicateId};
use crate::term::{Term, Value};

/// The column of an atom that has no constant.
const NO_CONSTANT: u32 = u32::MAX;

/// Atom indices, sorted by predicate and then by the column and value of the first constant.
#[derive(Clone, Debug, Default)]
pub(crate) struct AtomIndex(Vec<Entry>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    predicate: PredicateId,
    column: u32,
    value: Value,
    atom_index: u32,
}

/// Returns the entries whose `key` is `target`. `entries` must be sorted by `key`.
fn find_equal_range(entries: &[Entry], key: impl Fn(&Entry) -> u32, target: u32) -> &[Entry] {
    let suffix = &entries[entries.partition_point(|entry| key(entry) < target)..];
    &suffix[..suffix.partition_point(|entry| key(entry) == target)]
}

fn get_atom_indices(entries: &[Entry]) -> impl ExactSizeIterator<Item = usize> {
    entries.iter().map(|entry| entry.atom_index as usize)
}

impl AtomIndex {
    /// Indexes `atoms` by their positions in the iterator.
    pub fn new<'a>(atoms: impl Iterator<Item = &'a Atom>) -> Self {
        let entry = |(atom_index, atom): (u32, &Atom)| {
            let constant = (0..).zip(&atom.terms).find_map(|(column, term)| match term {
                Term::Constant(value) => Some((column, *value)),
                Term::Variable(_) => None,
            });
            let (column, value) = constant.unwrap_or((NO_CONSTANT, 0));
            Entry { predicate: atom.predicate, column, value, atom_index }
        };
        let mut entries: Vec<_> = (0..).zip(atoms).map(entry).collect();
        entries.sort_unstable();
        Self(entries)
    }

    fn get_entries(&self, predicate: PredicateId) -> &[Entry] {
        find_equal_range(&self.0, |entry| entry.predicate, predicate)
    }

    /// Yields every atom of `predicate`.
    pub fn find_by_predicate(
        &self,
        predicate: PredicateId,
    ) -> impl ExactSizeIterator<Item = usize> {
        get_atom_indices(self.get_entries(predicate))
    }

    /// Yields the atoms of `predicate` that have no constant.
    pub fn find_without_constants(&self, predicate: PredicateId) -> impl Iterator<Item = usize> {
        get_atom_indices(find_equal_range(
            self.get_entries(predicate),
            |entry| entry.column,
            NO_CONSTANT,
        ))
    }

    /// Yields the atoms of `predicate` whose first constant is compatible with `arguments`.
    pub fn find_by_constant(
        &self,
        predicate: PredicateId,
        arguments: &[Value],
    ) -> impl Iterator<Item = usize> {
        let entries = self.get_entries(predicate);
        (0..).zip(arguments).flat_map(move |(column, &value)| {
            let entries = find_equal_range(entries, |entry| entry.column, column);
            get_atom_indices(if is_free(value) {
                entries
            } else {
                find_equal_range(entries, |entry| entry.value, value)
            })
        })
    }

    /// Yields the atoms that may unify with `goal`.
    pub fn find_candidates(&self, goal: &[u32]) -> impl Iterator<Item = usize> {
        self.find_by_constant(goal[0], &goal[1..]).chain(self.find_without_constants(goal[0]))
    }
}
