//! The adjacency index of a set of triples.
//!
//! The targets of the edges that leave one entity by one hop form a *row*, as in a CSR matrix. Rows
//! are grouped by hop, so that a projection from many entities reads memory sequentially. Each
//! entity also has an adjacency list of its rows.

pub(crate) mod bitset;
pub(crate) mod build;
pub(crate) mod project;
pub(crate) mod set;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;

use self::bitset::BitSet;
use super::ids::{EntityId, Hop, RelationId, Triple};
use super::pages::HugePageBuffer;
use super::vocabulary::Vocabulary;

/// Triples indexed in both directions, in memory linear in their number. An id that is out of range
/// has no edges.
///
/// ```
/// use cob_kg::Dataset;
///
/// let graph = Dataset::from_triples([("ada", "knows", "bob"), ("cy", "knows", "bob")]).observed();
/// let vocabulary = graph.vocabulary();
/// let known_by = vocabulary.hop("knows")?.inverse();
/// let expected = [vocabulary.entity("ada")?, vocabulary.entity("cy")?];
/// assert_eq!(graph.neighbours(vocabulary.entity("bob")?, known_by), expected);
/// # Ok::<(), cob_kg::NameError>(())
/// ```
#[derive(Clone)]
pub struct Graph {
    vocabulary: Arc<Vocabulary>,
    /// The index of each hop's first row.
    hop_starts: Vec<u32>,
    /// The source entity of each row.
    sources: HugePageBuffer<EntityId>,
    /// The offset of each row in `targets`.
    row_starts: HugePageBuffer<u32>,
    targets: HugePageBuffer<EntityId>,
    /// The offset of each entity's list in `adjacency`.
    entity_starts: Vec<u32>,
    /// The concatenated adjacency lists, each sorted by hop.
    adjacency: HugePageBuffer<AdjacencyEntry>,
    /// Bit sets for the rows with at least `min_long_row_length` targets, by row index.
    long_rows: HashMap<u32, BitSet>,
    min_long_row_length: usize,
}

/// A hop that has edges from an entity, and the index of their row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct AdjacencyEntry(pub Hop, pub u32);

/// Returns the range from `starts[index]` to the next start, or an empty range if there is none.
#[inline]
fn get_range(starts: &[u32], index: usize) -> Range<usize> {
    match starts.get(index..index + 2) {
        Some(&[start, end]) => start as usize..end as usize,
        _ => 0..0,
    }
}

impl Graph {
    /// The vocabulary that defines the ids.
    pub fn vocabulary(&self) -> &Arc<Vocabulary> {
        &self.vocabulary
    }

    /// The number of entities in the vocabulary.
    pub fn entity_count(&self) -> usize {
        self.vocabulary.entity_count()
    }

    /// The number of relations in the vocabulary.
    pub fn relation_count(&self) -> usize {
        self.vocabulary.relation_count()
    }

    /// The number of directed relations, which is twice the number of relations.
    pub fn hop_count(&self) -> usize {
        2 * self.relation_count()
    }

    /// The number of distinct triples.
    pub fn triple_count(&self) -> usize {
        self.targets.len() / 2
    }

    /// Returns the sorted targets of the edges from `entity` by `hop`.
    #[inline]
    pub fn neighbours(&self, entity: EntityId, hop: Hop) -> &[EntityId] {
        self.find_row(entity, hop).map_or(&[], |row| self.row(row))
    }

    /// Iterates in ascending order over the hops that have an edge from `entity`.
    pub fn hops(&self, entity: EntityId) -> impl ExactSizeIterator<Item = Hop> + Clone {
        self.get_adjacency_list(entity).iter().map(|&AdjacencyEntry(hop, _)| hop)
    }

    /// Returns the sorted entities that have an edge by `hop`.
    pub fn sources(&self, hop: Hop) -> &[EntityId] {
        &self.sources[get_range(&self.hop_starts, hop.index())]
    }

    /// Iterates in ascending order over the hops that have an edge from `entity`, each with its
    /// targets.
    #[inline]
    pub fn edges(
        &self,
        entity: EntityId,
    ) -> impl ExactSizeIterator<Item = (Hop, &[EntityId])> + Clone {
        self.get_adjacency_list(entity)
            .iter()
            .map(|&AdjacencyEntry(hop, row)| (hop, self.row(row as usize)))
    }

    /// Iterates over the [`sources`](Self::sources) of `hop`, each with its targets.
    pub fn rows(&self, hop: Hop) -> impl ExactSizeIterator<Item = (EntityId, &[EntityId])> + Clone {
        get_range(&self.hop_starts, hop.index()).map(|row| (self.sources[row], self.row(row)))
    }

    /// The number of triples of `hop`'s relation.
    pub fn edge_count(&self, hop: Hop) -> usize {
        let rows = get_range(&self.hop_starts, hop.index());
        (self.row_starts[rows.end] - self.row_starts[rows.start]) as usize
    }

    /// The number of edges that are incident to `entity`. A self-loop counts twice.
    pub fn degree(&self, entity: EntityId) -> usize {
        self.get_adjacency_list(entity)
            .iter()
            .map(|&AdjacencyEntry(_, row)| self.row(row as usize).len())
            .sum()
    }

    /// Returns true if the graph has `triple`.
    pub fn contains(&self, triple: Triple) -> bool {
        let tails = self.neighbours(triple.head, Hop::forward(triple.relation));
        tails.binary_search(&triple.tail).is_ok()
    }

    /// Iterates over all triples in ascending order.
    pub fn triples(&self) -> impl Iterator<Item = Triple> {
        (0..self.relation_count() as u32).flat_map(move |relation| {
            let hop = Hop::forward(RelationId(relation));
            get_range(&self.hop_starts, hop.index()).flat_map(move |row| {
                self.row(row).iter().map(move |&tail| hop.triple(self.sources[row], tail))
            })
        })
    }

    /// Returns the adjacency list of `entity`.
    #[inline]
    pub(crate) fn get_adjacency_list(&self, entity: EntityId) -> &[AdjacencyEntry] {
        &self.adjacency[get_range(&self.entity_starts, entity.index())]
    }

    #[inline]
    pub(crate) fn row(&self, row: usize) -> &[EntityId] {
        &self.targets[get_range(&self.row_starts, row)]
    }

    #[inline]
    fn find_row(&self, entity: EntityId, hop: Hop) -> Option<usize> {
        let adjacency = self.get_adjacency_list(entity);
        let index = adjacency.binary_search_by_key(&hop, |&AdjacencyEntry(hop, _)| hop).ok()?;
        Some(adjacency[index].1 as usize)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph")
            .field("vocabulary", &self.vocabulary)
            .field("triples", &self.triple_count())
            .finish()
    }
}
