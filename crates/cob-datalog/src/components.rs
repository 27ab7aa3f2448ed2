//! Strongly connected components of a dependency graph.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// Returns the component index of each vertex. No edge leads to a component with a higher index.
///
/// Components are indexed in the order in which a depth-first search over ascending vertices
/// finishes them. Kosaraju's algorithm is used because petgraph's `tarjan_scc` is recursive, and
/// would overflow the stack on a long chain of rules.
pub(crate) fn find_components(vertex_count: usize, mut edges: Vec<(u32, u32)>) -> Vec<u32> {
    edges.sort_unstable();
    // `kosaraju_scc` runs its first search against the direction of the edges.
    let mut reversed = DiGraph::<(), ()>::with_capacity(vertex_count, edges.len());
    (0..vertex_count).for_each(|_| _ = reversed.add_node(()));
    reversed.extend_with_edges(edges.into_iter().map(|(source, target)| (target, source)));
    let mut component_indices = vec![0; vertex_count];
    for (index, members) in (0..).zip(kosaraju_scc(&reversed).into_iter().rev()) {
        members.into_iter().for_each(|vertex| component_indices[vertex.index()] = index);
    }
    component_indices
}

#[cfg(test)]
mod tests {
    use super::find_components;

    #[test]
    fn components_are_indexed_in_depth_first_finish_order() {
        let edges = vec![(0, 4), (0, 2), (2, 3), (3, 2), (3, 5), (1, 0), (6, 6)];
        assert_eq!(find_components(8, edges), [3, 4, 1, 1, 2, 0, 5, 6]);
    }
}
