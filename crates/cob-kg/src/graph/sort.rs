//! Parallel sorting and deduplication of triples.

use rayon::prelude::*;

use super::ids::{EntityId, RelationId, Triple};

/// Triples bucketed by relation. Each head and tail is packed into a `u64`, which sorts quickly.
#[derive(Default)]
pub(crate) struct TripleSorter(Vec<Vec<u64>>);

impl TripleSorter {
    #[inline]
    pub fn push(&mut self, Triple { relation, head, tail }: Triple) {
        if relation.index() >= self.0.len() {
            self.0.resize_with(relation.index() + 1, Vec::new);
        }
        self.0[relation.index()].push(u64::from(head.0) << 32 | u64::from(tail.0));
    }

    /// Returns the distinct triples in ascending order.
    pub fn finish(mut self) -> Vec<Triple> {
        // A sequential sort is more efficient, so only a bucket that exceeds one thread's fraction
        // of the work is sorted in parallel.
        let total_count: usize = self.0.iter().map(Vec::len).sum();
        self.0.par_iter_mut().with_max_len(1).for_each(|pairs| {
            match pairs.len() > total_count / rayon::current_num_threads() {
                true => pairs.par_sort_unstable(),
                false => pairs.sort_unstable(),
            }
            pairs.dedup();
        });
        let mut triples = Vec::with_capacity(self.0.iter().map(Vec::len).sum());
        for (relation, pairs) in (0..).map(RelationId).zip(self.0) {
            triples.par_extend(pairs.par_iter().with_min_len(1 << 12).map(|&pair| Triple {
                relation,
                head: EntityId((pair >> 32) as u32),
                tail: EntityId(pair as u32),
            }));
        }
        triples
    }
}

/// Sorts `triples` and keeps each once.
pub(crate) fn sort_distinct(triples: &mut Vec<Triple>) {
    if !triples.is_sorted_by(|a, b| a < b) {
        let mut sorter = TripleSorter::default();
        std::mem::take(triples).into_iter().for_each(|triple| sorter.push(triple));
        *triples = sorter.finish();
    }
}
