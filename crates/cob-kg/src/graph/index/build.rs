//! Parallel construction of the index in linear time, with sequential memory access.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::bitset::BitSet;
use super::{AdjacencyEntry, Graph, get_range};
use crate::graph::ids::{EntityId, Hop, Triple};
use crate::graph::pages::HugePageBuffer;
use crate::graph::vocabulary::Vocabulary;

/// Shorter edge lists use a comparison sort.
const MIN_RADIX_SORT_LENGTH: usize = 1024;
/// The minimum number of entities whose adjacency lists one task fills. They fit in the cache.
const MIN_BLOCK_SIZE: usize = 2048;

/// The source in the high 32 bits and the target in the low 32 bits, so that edges sort as
/// integers.
type Edge = u64;

/// The output slices for the rows of one hop. Each has one element per edge.
struct RowWriter<'a> {
    /// The offset of `targets` in the graph's array of targets.
    start: usize,
    sources: &'a mut [EntityId],
    row_starts: &'a mut [u32],
    targets: &'a mut [EntityId],
}

impl RowWriter<'_> {
    fn split_off(&mut self, edges: usize) -> Self {
        self.start += edges;
        Self {
            start: self.start - edges,
            sources: self.sources.split_off_mut(..edges).unwrap_or_default(),
            row_starts: self.row_starts.split_off_mut(..edges).unwrap_or_default(),
            targets: self.targets.split_off_mut(..edges).unwrap_or_default(),
        }
    }

    /// Writes the rows of the sorted `edges`, and returns the range of indices that they occupy.
    fn write_rows(self, edges: &[Edge]) -> Range<usize> {
        let mut rows = 0;
        let mut last = u64::MAX;
        for (offset, (&edge, target)) in edges.iter().zip(self.targets).enumerate() {
            *target = EntityId(edge as u32);
            // The next row's entry is written whether or not a row starts here, which avoids a
            // branch.
            self.sources[rows] = EntityId((edge >> 32) as u32);
            self.row_starts[rows] = (self.start + offset) as u32;
            rows += usize::from(edge >> 32 != last);
            last = edge >> 32;
        }
        self.start..self.start + rows
    }
}

impl Graph {
    /// Builds the index of `splits`, which must be sorted and pairwise disjoint.
    pub(crate) fn new(vocabulary: Arc<Vocabulary>, splits: &[&[Triple]]) -> Self {
        let entity_count = vocabulary.entity_count();
        let count = 2 * splits.iter().map(|split| split.len()).sum::<usize>();
        let mut sources = HugePageBuffer::zeros(count);
        let mut targets = HugePageBuffer::zeros(count);
        let mut row_starts = HugePageBuffer::zeros(count + 1);
        let mut remaining = RowWriter {
            start: 0,
            sources: &mut sources,
            row_starts: &mut row_starts,
            targets: &mut targets,
        };
        let mut rest = splits.to_vec();
        let relation = |relation: usize| {
            let runs = rest.iter_mut().filter_map(|split| {
                split.split_off(..split.partition_point(|t| t.relation.index() <= relation))
            });
            let runs: Vec<&[Triple]> = runs.collect();
            let edges = runs.iter().map(|run| run.len()).sum();
            (runs, remaining.split_off(edges), remaining.split_off(edges))
        };
        let relations: Vec<_> = (0..vocabulary.relation_count()).map(relation).collect();
        let write_rows = |(runs, forward, backward): (Vec<&[Triple]>, RowWriter, RowWriter)| {
            let edges = merge_runs(&runs);
            [forward.write_rows(&edges), backward.write_rows(&reverse_edges(edges, entity_count))]
        };
        let hops: Vec<_> = relations.into_par_iter().with_max_len(1).map(write_rows).collect();

        let mut hop_starts = vec![0];
        let mut rows = 0;
        for row_range in hops.into_iter().flatten() {
            sources.copy_within(row_range.clone(), rows);
            row_starts.copy_within(row_range.clone(), rows);
            rows += row_range.len();
            hop_starts.push(rows as u32);
        }
        row_starts[rows] = count as u32;
        sources.truncate(rows);
        row_starts.truncate(rows + 1);

        let (adjacency, entity_starts) = build_adjacency(&sources, &hop_starts, entity_count);
        // A bit set is then at most four times the size of its row.
        let min_long_row_length = (entity_count / 128).max(16);
        let is_long = |rows: Range<usize>| {
            (row_starts[rows.end] - row_starts[rows.start]) as usize >= min_long_row_length
        };
        // Nearly all rows are short, so a run of 64 rows is skipped if its total length is short.
        let runs = (0..rows).step_by(64).map(|first| first..rows.min(first + 64));
        let long = runs.filter(|run| is_long(run.clone())).flatten().filter(|&r| is_long(r..r + 1));
        let bits = |row| {
            (row as u32, BitSet::from_members(&targets[get_range(&row_starts, row)], entity_count))
        };
        let long_rows = long.map(bits).collect();
        Self {
            vocabulary,
            hop_starts,
            sources,
            row_starts,
            targets,
            entity_starts,
            adjacency,
            long_rows,
            min_long_row_length,
        }
    }

    /// Returns an upper bound on the memory of the index of a graph of this size, in bytes.
    pub fn estimate_bytes(entity_count: usize, triples: usize) -> u64 {
        4 * entity_count as u64 + 40 * triples as u64
    }
}

/// Merges sorted runs of one relation's triples into sorted edges. The first run should be the
/// longest.
fn merge_runs(runs: &[&[Triple]]) -> Vec<Edge> {
    let edge = |triple: &Triple| Edge::from(triple.head.0) << 32 | Edge::from(triple.tail.0);
    let Some((&(mut first), others)) = runs.split_first() else { return Vec::new() };
    let mut others = others.concat();
    others.sort();
    let mut edges = Vec::with_capacity(first.len() + others.len());
    for other in &others {
        let before = first.split_off(..first.partition_point(|triple| triple < other));
        edges.extend(before.unwrap_or_default().iter().chain([other]).map(edge));
    }
    edges.extend(first.iter().map(edge));
    edges
}

/// Reverses each of the sorted `edges`, and sorts the result. A stable sort by the new source is
/// sufficient, so this is a radix sort in two passes.
fn reverse_edges(mut edges: Vec<Edge>, entity_count: usize) -> Vec<Edge> {
    edges.iter_mut().for_each(|edge| *edge = edge.rotate_left(32));
    if edges.len() < MIN_RADIX_SORT_LENGTH {
        edges.sort_unstable();
        return edges;
    }
    let bits = (entity_count.ilog2() + 1).div_ceil(2);
    let mut sorted = vec![0; edges.len()];
    for shift in [32, 32 + bits] {
        let digit = |edge: Edge| (edge >> shift) as usize & ((1 << bits) - 1);
        let mut next = compute_offsets(edges.iter().map(|&edge| digit(edge)), 1 << bits);
        for &edge in &edges {
            let next_index = &mut next[digit(edge)];
            sorted[*next_index as usize] = edge;
            *next_index += 1;
        }
        std::mem::swap(&mut edges, &mut sorted);
    }
    edges
}

/// Returns the offset that each value below `bound` would have in the sorted `keys`, followed by
/// their count.
fn compute_offsets(keys: impl Iterator<Item = usize>, bound: usize) -> Vec<u32> {
    let mut starts = vec![0_u32; bound + 1];
    keys.for_each(|key| starts[key + 1] += 1);
    (0..bound).for_each(|key| starts[key + 1] += starts[key]);
    starts
}

/// Returns the concatenated adjacency lists, and the offset of each entity's list.
fn build_adjacency(
    sources: &[EntityId],
    hop_starts: &[u32],
    entity_count: usize,
) -> (HugePageBuffer<AdjacencyEntry>, Vec<u32>) {
    let mut adjacency = HugePageBuffer::zeros(sources.len());
    let entity_starts = compute_offsets(sources.iter().map(|source| source.index()), entity_count);
    // Each block searches the sources of every hop, so blocks grow with the number of hops.
    let hops = hop_starts.len() - 1;
    let size = (64 * hops * entity_count / sources.len().max(1)).max(MIN_BLOCK_SIZE);
    let mut remaining = &mut adjacency[..];
    let block = |first: usize| {
        let block = first..entity_count.min(first + size);
        let count = (entity_starts[block.end] - entity_starts[first]) as usize;
        (block, remaining.split_off_mut(..count).unwrap_or_default())
    };
    let blocks: Vec<_> = (0..entity_count).step_by(size).map(block).collect();
    blocks.into_par_iter().for_each(|(block, adjacency)| {
        let starts = entity_starts[block.clone()].iter();
        let mut next: Vec<_> = starts.map(|start| start - entity_starts[block.start]).collect();
        for hop in 0..hops {
            let rows = get_range(hop_starts, hop);
            let before = sources[rows.clone()].partition_point(|s| s.index() < block.start);
            let within = (rows.start + before..rows.end).map(|row| (row, sources[row].index()));
            for (row, source) in within.take_while(|&(_, source)| source < block.end) {
                let next_index = &mut next[source - block.start];
                adjacency[*next_index as usize] = AdjacencyEntry(Hop::from_index(hop), row as u32);
                *next_index += 1;
            }
        }
    });
    (adjacency, entity_starts)
}
