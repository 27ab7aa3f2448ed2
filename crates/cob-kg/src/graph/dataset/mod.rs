//! A vocabulary with its triples, split for training, validation and testing.

pub(crate) mod derive;
pub(crate) mod diff;
pub(crate) mod equivalence;
pub(crate) mod holdout;
pub(crate) mod id_mapping;
pub(crate) mod rdf;
pub(crate) mod reverse_index;
pub(crate) mod split;
pub(crate) mod subsample;

use std::fmt;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::split::Split;
use super::error::InvalidDataset;
use super::ids::{RelationId, Triple};
use super::index::Graph;
use super::sort::sort_distinct;
use super::unicode::normalize_nfc;
use super::vocabulary::Vocabulary;

/// The triples of a graph, in three sorted and disjoint splits.
///
/// ```
/// use cob_kg::{Dataset, Split};
///
/// let dataset = Dataset::from_triples([("a", "r", "b"), ("b", "r", "c"), ("a", "r", "b")]);
/// assert_eq!(dataset.triples(Split::Train).len(), 2);
/// assert_eq!(dataset.vocabulary().entity_count(), 3);
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedDataset")]
pub struct Dataset {
    pub(crate) vocabulary: Arc<Vocabulary>,
    pub(crate) splits: [Vec<Triple>; 3],
    pub(crate) dropped: usize,
    /// Whether the validation split was taken from the training split.
    pub(crate) held_back: bool,
    /// Sorted hashes of removed triples that warm-started weights were trained on.
    #[serde(skip)]
    pub(crate) removed_triple_hashes: Vec<u64>,
}

#[derive(Deserialize)]
struct UncheckedDataset {
    vocabulary: Arc<Vocabulary>,
    splits: [Vec<Triple>; 3],
    dropped: usize,
    held_back: bool,
}

impl TryFrom<UncheckedDataset> for Dataset {
    type Error = InvalidDataset;

    fn try_from(data: UncheckedDataset) -> Result<Self, Self::Error> {
        Self::from_fields(data.vocabulary, data.splits, data.dropped, data.held_back)
    }
}

impl Dataset {
    /// Builds a dataset from the fields of its serde form, for a reader that decodes them itself.
    ///
    /// # Errors
    /// Returns an error if an id is out of range, a split is unsorted or two splits overlap.
    pub fn from_fields(
        vocabulary: Arc<Vocabulary>,
        splits: [Vec<Triple>; 3],
        dropped: usize,
        held_back: bool,
    ) -> Result<Self, InvalidDataset> {
        let is_in_range = |triple: &Triple| {
            triple.head.max(triple.tail).index() < vocabulary.entity_count()
                && triple.relation.index() < vocabulary.relation_count()
        };
        let (has_valid_ids, is_sorted) = rayon::join(
            || splits.iter().flatten().all(is_in_range),
            || splits.iter().all(|split| split.is_sorted_by(|a, b| a < b)),
        );
        if !has_valid_ids {
            return Err(InvalidDataset::UnknownId);
        }
        if !is_sorted {
            return Err(InvalidDataset::UnsortedSplit);
        }
        let overlaps = |(earlier, later): (usize, usize)| {
            splits[later].iter().any(|triple| splits[earlier].binary_search(triple).is_ok())
        };
        if [(0, 1), (0, 2), (1, 2)].into_iter().any(overlaps) {
            return Err(InvalidDataset::OverlappingSplits);
        }
        Ok(Self { vocabulary, splits, dropped, held_back, removed_triple_hashes: Vec::new() })
    }

    /// Sorts `splits`, and keeps each triple only in the earliest split that has it.
    pub(crate) fn new(
        vocabulary: Vocabulary,
        mut splits: [Vec<Triple>; 3],
        dropped: usize,
    ) -> Self {
        for index in 0..splits.len() {
            let (earlier, rest) = splits.split_at_mut(index);
            let split = &mut rest[0];
            sort_distinct(split);
            split.retain(|triple| earlier.iter().all(|known| known.binary_search(triple).is_err()));
            split.shrink_to_fit();
        }
        Self {
            vocabulary: Arc::new(vocabulary),
            splits,
            dropped,
            held_back: false,
            removed_triple_hashes: Vec::new(),
        }
    }

    /// Builds a dataset whose training split has these (head, relation, tail) keys. Ids are
    /// assigned in order of first occurrence.
    pub fn from_triples<'a>(
        triples: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>,
    ) -> Self {
        let mut vocabulary = Vocabulary::default();
        let train = triples
            .into_iter()
            .map(|(h, r, t)| {
                vocabulary.intern_triple(
                    [h, r, t].map(|name| normalize_nfc(name.into())).each_ref().map(|name| &**name),
                )
            })
            .collect();
        Self::new(vocabulary, [train, Vec::new(), Vec::new()], 0)
    }

    /// The vocabulary that defines the ids.
    pub fn vocabulary(&self) -> &Arc<Vocabulary> {
        &self.vocabulary
    }

    /// The triples of one split, sorted.
    pub fn triples(&self, split: Split) -> &[Triple] {
        &self.splits[split as usize]
    }

    /// The number of held-out triples that were dropped because the training split lacks one of
    /// their entities or their relation.
    pub fn dropped_count(&self) -> usize {
        self.dropped
    }

    /// Returns true if both datasets have the same ids and splits. Display names are ignored.
    pub fn has_same_triples(&self, other: &Self) -> bool {
        self.vocabulary.has_same_ids(&other.vocabulary) && self.splits == other.splits
    }

    /// Builds the observed graph: the training split, and any triples that
    /// [`hold_back_validation`](Self::hold_back_validation) moved out of it.
    pub fn observed(&self) -> Graph {
        self.graph(if self.held_back { Split::Valid } else { Split::Train })
    }

    /// Iterates over the triples of `relation` in the [`observed`](Self::observed) graph, without
    /// building an index.
    pub fn observed_triples(&self, relation: RelationId) -> impl Iterator<Item = &Triple> {
        self.splits[..=usize::from(self.held_back)].iter().flat_map(move |split| {
            let rest = &split[split.partition_point(|triple| triple.relation < relation)..];
            &rest[..rest.partition_point(|triple| triple.relation == relation)]
        })
    }

    /// Builds the graph of `split` and all earlier splits.
    pub fn graph(&self, split: Split) -> Graph {
        self.build_graph(&Split::ALL[..=split as usize])
    }

    /// Builds the graph of `splits`, which must be distinct.
    pub(crate) fn build_graph(&self, splits: &[Split]) -> Graph {
        let splits: Vec<_> = splits.iter().map(|&split| self.triples(split)).collect();
        Graph::new(self.vocabulary.clone(), &splits)
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dataset")
            .field("vocabulary", &self.vocabulary)
            .field("triples", &self.splits.each_ref().map(Vec::len))
            .field("dropped", &self.dropped)
            .finish()
    }
}
