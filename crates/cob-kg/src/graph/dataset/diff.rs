//! Comparing a dataset with an earlier one, and inheriting from it. Triples are matched by keys.

use std::sync::Arc;

use rayon::prelude::*;

use super::Dataset;
use super::id_mapping::IdMapping;
use super::split::Split;
use crate::graph::ids::{EntityId, Triple};

/// The difference between two versions of a [`Dataset`], which determines whether weights that were
/// trained on the earlier one can be reused.
#[derive(Debug)]
#[non_exhaustive]
pub enum DatasetDiff {
    /// Each split has the same triples, possibly with other ids.
    Same,
    /// Triples were added or removed, and the training splits overlap.
    Grown(IdMapping),
    /// Test leakage: the weights were trained on this many triples that are now held out, which
    /// would inflate the metrics.
    Leakage(usize),
    /// The training splits have no triple in common.
    Unrelated,
}

impl Dataset {
    /// Classifies the change from `earlier` to this dataset.
    pub fn diff_from(&self, earlier: &Self) -> DatasetDiff {
        if self.has_same_triples(earlier) && self.held_back == earlier.held_back {
            return DatasetDiff::Same;
        }
        let mapping = IdMapping::between(self, earlier);
        let is_same = |split: Split| {
            let [triples, old_triples] = [self, earlier].map(|dataset| dataset.triples(split));
            triples.len() == old_triples.len()
                && triples.par_iter().all(|triple| mapping.was_in(triple, old_triples))
        };
        // Queries in the BetaE layout name entities by their ids, so there the ids must agree too.
        let has_numbered_hops = self.vocabulary.numbered_hops || earlier.vocabulary.numbered_hops;
        // Typed literals can correspond to one untyped literal, which makes them another graph.
        let is_bijective = self.vocabulary.rdf.is_some() == earlier.vocabulary.rdf.is_some()
            || self.vocabulary.entity_count() == earlier.vocabulary.entity_count();
        if !has_numbered_hops
            && is_bijective
            && self.held_back == earlier.held_back
            && Split::ALL.into_iter().all(is_same)
        {
            return DatasetDiff::Same;
        }
        let was_trained = |triple: &Triple| mapping.was_in(triple, earlier.triples(Split::Train));
        let is_leaked = |triple: &&Triple| was_trained(triple) || self.was_dropped(triple, earlier);
        let leak_count = self.splits[1..].iter().flatten().filter(is_leaked).count();
        let train = self.triples(Split::Train);
        match train.par_iter().filter(|triple| was_trained(triple)).count() {
            0 => DatasetDiff::Unrelated,
            _ if leak_count > 0 => DatasetDiff::Leakage(leak_count),
            kept_count => DatasetDiff::Grown(
                mapping.with_new_triple_fraction(1.0 - kept_count as f64 / train.len() as f64),
            ),
        }
    }

    /// Counts the triples of this dataset that `other` lacks. A triple of the
    /// [`observed`](Self::observed) graph also counts if `other` has it only as a held-out triple,
    /// because queries no longer see it there. RDF labels are counted too.
    pub fn count_triples_missing_from(&self, other: &Self) -> usize {
        let [own, other] = [self, other].map(Self::with_labels);
        let mapping = IdMapping::between(&other, &own);
        let other_splits = other.splits.each_ref().map(|split| {
            let mut mapped: Vec<_> = split.iter().filter_map(|t| mapping.map_triple(t)).collect();
            mapped.par_sort_unstable();
            mapped
        });
        let count_missing = |(index, triples): (usize, &Vec<Triple>)| {
            let is_observed = index <= usize::from(own.held_back);
            let last_index = if is_observed { usize::from(other.held_back) } else { 2 };
            let splits = &other_splits[..=last_index];
            let is_missing = |t: &&Triple| splits.iter().all(|s| s.binary_search(t).is_err());
            triples.par_iter().filter(is_missing).count()
        };
        own.splits.iter().enumerate().map(count_missing).sum()
    }

    /// Counts the entities that have a display name here, and that `other` has without one.
    pub fn count_names_missing_from(&self, other: &Self) -> usize {
        let shared = IdMapping::between(self, other).into_entity_pairs();
        shared.filter(|&(own, other_id)| self.is_named(own) && !other.is_named(other_id)).count()
    }

    /// The sorted hashes of triples that this dataset lacks, but that warm-started weights were
    /// trained on. The serde form omits them, so code that stores a dataset must store them
    /// separately.
    pub fn removed_triple_hashes(&self) -> &[u64] {
        &self.removed_triple_hashes
    }

    /// Restores the hashes that [`removed_triple_hashes`](Self::removed_triple_hashes) returns.
    pub fn set_removed_triple_hashes(&mut self, mut hashes: Vec<u64>) {
        hashes.sort_unstable();
        hashes.dedup();
        self.removed_triple_hashes = hashes;
    }

    /// Records the triples that the weights of `earlier` were trained on and that this training
    /// split lacks, so that leakage is detected if a later dataset holds them out.
    pub fn record_removed_triples(&mut self, earlier: &Self) {
        let mapping = IdMapping::between(earlier, self);
        let old_triples = earlier.triples(Split::Train).par_iter();
        let removed = old_triples.filter(|t| !mapping.was_in(t, self.triples(Split::Train)));
        let hashes = removed.map(|triple| earlier.hash_triple(triple));
        self.set_removed_triple_hashes(
            hashes.chain(earlier.removed_triple_hashes.par_iter().copied()).collect(),
        );
    }

    /// Returns true if `triple` is one of the [`removed_triple_hashes`](Self::removed_triple_hashes) triples of `earlier`.
    pub(crate) fn was_dropped(&self, triple: &Triple, earlier: &Self) -> bool {
        !earlier.removed_triple_hashes.is_empty()
            && earlier.removed_triple_hashes.binary_search(&self.hash_triple(triple)).is_ok()
    }

    fn hash_triple(&self, &Triple { head, relation, tail }: &Triple) -> u64 {
        let names = self.vocabulary();
        let keys =
            [names.entity_value(head), names.relation_name(relation), names.entity_value(tail)];
        xxhash_rust::xxh3::xxh3_64(keys.join("\0").as_bytes())
    }

    fn is_named(&self, entity: EntityId) -> bool {
        self.vocabulary.display_name(entity).is_some()
    }

    /// Returns true if any entity has a display name.
    pub fn has_names(&self) -> bool {
        (0..self.vocabulary.entity_count() as u32).any(|id| self.is_named(EntityId(id)))
    }

    /// Gives each entity without a display name the one that it has in `other`.
    pub fn inherit_names(&mut self, other: &Self) {
        let shared = IdMapping::between(self, other).into_entity_pairs();
        let names: Vec<_> = shared
            .filter(|&(own, other_id)| !self.is_named(own) && other.is_named(other_id))
            .map(|(own, other_id)| (own, other.vocabulary.entity_name(other_id).into()))
            .collect();
        if !names.is_empty() {
            Arc::make_mut(&mut self.vocabulary).set_display_names(names);
        }
    }

    /// Returns `earlier`, which must be the [same](DatasetDiff::Same) graph under other ids, with the
    /// display names, prefixes and [`dropped_count`](Self::dropped_count) count of this dataset.
    pub fn renumber_as(&self, earlier: &Self) -> Self {
        let mut renumbered = Self { dropped: self.dropped, ..earlier.clone() };
        if self.has_names() || earlier.has_names() {
            let shared = IdMapping::between(earlier, self).into_entity_pairs();
            let get_name = |entity| self.vocabulary.display_name(entity).unwrap_or_default();
            let names = shared.map(|(old, own)| (old, get_name(own).into()));
            Arc::make_mut(&mut renumbered.vocabulary).set_display_names(names);
        }
        renumbered.inherit_prefixes(self);
        renumbered
    }
}
