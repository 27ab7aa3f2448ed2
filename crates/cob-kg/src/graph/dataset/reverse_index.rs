//! Lookup of the triples that reverse a given triple, in any relation.

use rayon::prelude::*;

use crate::graph::ids::{Hop, Triple};

/// The indices of a list of triples, ordered by head and tail.
pub(super) struct ReverseIndex<'a> {
    triples: &'a [Triple],
    indices: Vec<u32>,
}

impl<'a> ReverseIndex<'a> {
    pub fn new(triples: &'a [Triple]) -> Self {
        let mut indices: Vec<_> = (0..triples.len() as u32).collect();
        indices.par_sort_unstable_by_key(|&index| {
            (triples[index as usize].head, triples[index as usize].tail, index)
        });
        Self { triples, indices }
    }

    /// Returns the indices of the triples that lead from the tail of `triple` to its head.
    pub fn find_reversed(&self, triple: &Triple) -> &[u32] {
        let get_pair =
            |&index: &u32| (self.triples[index as usize].head, self.triples[index as usize].tail);
        let pair = (triple.tail, triple.head);
        let rest = &self.indices[self.indices.partition_point(|index| get_pair(index) < pair)..];
        &rest[..rest.partition_point(|index| get_pair(index) == pair)]
    }

    /// Returns true if `triple` occurs reversed in a relation that no hop of `excluded` follows
    /// backward.
    pub fn has_reversed(&self, triple: &Triple, excluded: &[Hop]) -> bool {
        let get_hop = |&index: &u32| Hop::backward(self.triples[index as usize].relation);
        self.find_reversed(triple).iter().any(|index| !excluded.contains(&get_hop(index)))
    }
}
