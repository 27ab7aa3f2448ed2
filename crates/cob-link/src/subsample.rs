//! Deterministic subsampling and lookups, which bound the cost of high-degree entities.

use cob_kg::{EntityId, Graph, Hop};

/// A path does not continue through an adjacency list longer than this, which would be weak
/// evidence for any one of its tails.
pub(crate) const MAX_FAN_OUT: usize = 1024;
/// The maximum number of intermediate entities on the paths from one head by one hop.
const MAX_INTERMEDIATES: usize = 64;

/// A hop and a neighbour that it reaches.
pub(crate) type Attribute = (Hop, EntityId);

/// The second hop of a path, and the tails that it reaches from one intermediate entity.
pub(crate) type PathEnds<'a> = (Hop, &'a [EntityId]);

/// Returns at most `max_count` evenly spaced elements of `items`.
#[inline]
pub(crate) fn subsample_evenly<T: Copy>(
    items: &[T],
    max_count: usize,
) -> impl ExactSizeIterator<Item = T> + Clone {
    items.iter().step_by(items.len().div_ceil(max_count.max(1)).max(1)).copied()
}

/// Returns the indices of the elements of `ids` that are in `entities`. Both must be sorted. It does
/// one binary search for each element of the shorter list.
pub(crate) fn find_indices(ids: &[u32], entities: &[EntityId]) -> Vec<u32> {
    if entities.len() <= ids.len() {
        let indices = entities.iter().flat_map(|entity| ids.binary_search(&entity.0));
        indices.map(|index| index as u32).collect()
    } else {
        let is_member =
            |&index: &u32| entities.binary_search(&EntityId(ids[index as usize])).is_ok();
        (0..ids.len() as u32).filter(is_member).collect()
    }
}

/// Sets `path_ends` to the adjacency lists of `intermediates` that pass `filter`, sorted by hop.
/// Mining and prediction both use this traversal, so a rule's confidence is measured on the paths
/// that prediction follows.
#[inline]
pub(crate) fn collect_path_ends<'a>(
    graph: &'a Graph,
    intermediates: &[EntityId],
    filter: impl Fn(Hop, &[EntityId]) -> bool,
    path_ends: &mut Vec<PathEnds<'a>>,
) {
    path_ends.clear();
    for intermediate in subsample_evenly(intermediates, MAX_INTERMEDIATES) {
        let edges = graph.edges(intermediate);
        path_ends
            .extend(edges.filter(|&(hop, tails)| tails.len() <= MAX_FAN_OUT && filter(hop, tails)));
    }
    path_ends.sort_by_key(|&(hop, _)| hop);
}

/// Returns up to about `max_count` attributes of `entity`, divided equally among its hops.
#[inline]
pub(crate) fn sample_attributes(
    graph: &Graph,
    entity: EntityId,
    max_count: usize,
) -> impl Iterator<Item = Attribute> {
    let edges = graph.edges(entity);
    let count_per_hop = max_count.div_ceil(edges.len().max(1));
    let stride = edges.len().div_ceil(max_count).max(1);
    edges.step_by(stride).flat_map(move |(hop, tails)| {
        subsample_evenly(tails, count_per_hop).map(move |tail| (hop, tail))
    })
}
