//! Choosing validation triples from the training split, and dividing the validation split.

use foldhash::HashSet;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::Dataset;
use super::equivalence::TripleGroups;
use super::id_mapping::IdMapping;
use super::split::Split;
use crate::graph::ids::Triple;

/// [`Dataset::hold_back_validation`] moves one triple in this many.
const HOLDOUT_DIVISOR: usize = 20;
const MAX_HOLDOUT_COUNT: usize = 20_000;
/// [`Dataset::split_validation`] reserves one triple in this many for comparing engines.
const COMPARISON_DIVISOR: usize = 5;
/// A stored holdout is discarded if more than one of its triples in this many leaks.
const LEAK_DIVISOR: usize = 100;

/// Training triples from which a holdout is drawn.
pub(crate) struct Stratum {
    /// Indices into the training split, in ascending order.
    pub indices: Vec<u32>,
    /// How many triples to draw. The last group may exceed the count.
    pub target_count: usize,
}

impl Dataset {
    /// If there is no validation split, moves 5% of the training triples there, 20,000 at most.
    /// The choice is always the same, and every entity and relation keeps a training triple.
    /// A triple moves with its mirror, inverse or duplicate if 99% of its relation's have one.
    pub fn hold_back_validation(&mut self) {
        if self.triples(Split::Valid).is_empty() {
            let groups = TripleGroups::new(self.triples(Split::Train));
            self.move_to_validation(self.draw_default_holdout(&groups));
        }
    }

    /// [`hold_back_validation`](Self::hold_back_validation) for training that starts from weights
    /// of `earlier`. No training triple of `earlier` is held back: its validation triples stay, and
    /// new triples join them in proportion.
    ///
    /// If the stored validation split leaks through mirrors or inverses, or fewer than half of the
    /// usual number of triples are eligible, `earlier` is ignored.
    /// [`diff_from`](Self::diff_from) then reports that its weights are unusable.
    pub fn hold_back_validation_after(&mut self, earlier: &Self) {
        if !self.triples(Split::Valid).is_empty() {
            return;
        }
        let train = self.triples(Split::Train);
        let groups = TripleGroups::new(train);
        let mapping = IdMapping::between(self, earlier);
        let is_unseen = |&index: &u32| {
            let triple = &train[index as usize];
            !mapping.was_in(triple, earlier.triples(Split::Train))
                && !self.was_dropped(triple, earlier)
        };
        let was_held =
            |&index: &u32| mapping.was_in(&train[index as usize], earlier.triples(Split::Valid));
        let (old, new): (Vec<_>, Vec<_>) =
            (0..train.len() as u32).into_par_iter().filter(is_unseen).partition(was_held);

        let is_leaked = |&&index: &&u32| {
            groups.iter_members(index as usize).any(|member| !is_unseen(&(member as u32)))
        };
        let leak_count = old.iter().filter(is_leaked).count().max(earlier.count_leaks(self));
        let is_leaky = leak_count * LEAK_DIVISOR > old.len();

        let target_count = self.get_holdout_size();
        let new_count = (target_count * new.len()).div_ceil(train.len().max(1));
        // An unchanged graph keeps its whole split, which may exceed the target by a group.
        let keeps_all = new.is_empty() && old.len() <= 2 * target_count;
        let old_count = if keeps_all { old.len() } else { target_count - new_count };
        let strata = vec![
            Stratum { indices: old, target_count: old_count },
            Stratum { indices: new, target_count: new_count },
        ];
        let mut holdout = self.draw_holdout(&groups, strata);
        if is_leaky || 2 * holdout.len() < target_count {
            let default = self.draw_default_holdout(&groups);
            if is_leaky || 2 * holdout.len() < default.len() {
                holdout = default;
            }
        }
        self.move_to_validation(holdout);
    }

    /// Divides the validation split, always in the same way. One triple in five, to compare engines
    /// on, is the validation split of the returned dataset, which has the same training split and
    /// no test split. The list has the others, to fit calibrators, less the mirrors, inverses and
    /// duplicates of the compared ones.
    pub fn split_validation(&self) -> (Vec<Triple>, Self) {
        let mut fitted = self.triples(Split::Valid).to_vec();
        fitted.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        // Stored calibrators were fitted without exactly these triples, so the choice is fixed.
        let mut compared =
            fitted.split_off(fitted.len() - fitted.len().div_ceil(COMPARISON_DIVISOR));
        compared.sort_unstable();

        let known = self.merge_train_and_valid();
        let groups = TripleGroups::new(&known);
        let find_root = |triple: &Triple| groups.get_root(known.partition_point(|t| t < triple));
        let compared_roots: HashSet<_> = compared.iter().map(find_root).collect();
        fitted.retain(|triple| !compared_roots.contains(&find_root(triple)));

        let mut comparison = self.clone();
        comparison.splits[Split::Valid as usize] = compared;
        comparison.splits[Split::Test as usize].clear();
        (
            fitted,
            Self { dropped: 0, held_back: false, removed_triple_hashes: Vec::new(), ..comparison },
        )
    }

    fn merge_train_and_valid(&self) -> Vec<Triple> {
        let mut triples = [self.triples(Split::Train), self.triples(Split::Valid)].concat();
        // The stable sort merges the two sorted runs in linear time.
        triples.sort();
        triples
    }

    /// Counts the validation triples that `later` has and that are equivalent to a training triple
    /// of this dataset. Relations that `later` lacks, such as derived ones, are ignored.
    fn count_leaks(&self, later: &Self) -> usize {
        let mapping = IdMapping::between(self, later);
        let mut known = self.merge_train_and_valid();
        known.retain(|triple| mapping.had_relation(triple.relation));
        let groups = TripleGroups::new(&known);
        let is_trained =
            |index: usize| self.triples(Split::Train).binary_search(&known[index]).is_ok();
        let valid = self.triples(Split::Valid).iter();
        let kept = valid.filter(|triple| mapping.was_in(triple, later.triples(Split::Train)));
        let indices = kept.filter_map(|triple| known.binary_search(triple).ok());
        indices.filter(|&index| groups.iter_members(index).any(is_trained)).count()
    }

    fn get_holdout_size(&self) -> usize {
        self.triples(Split::Train).len().div_ceil(HOLDOUT_DIVISOR).min(MAX_HOLDOUT_COUNT)
    }

    fn draw_default_holdout(&self, groups: &TripleGroups) -> Vec<Triple> {
        let indices = (0..self.triples(Split::Train).len() as u32).collect();
        self.draw_holdout(groups, vec![Stratum { indices, target_count: self.get_holdout_size() }])
    }

    /// Draws whole `groups` of training triples from each stratum. A group is skipped if a member
    /// is in no stratum, or if it has the last triple of an entity or relation.
    pub(crate) fn draw_holdout(&self, groups: &TripleGroups, strata: Vec<Stratum>) -> Vec<Triple> {
        let train = self.triples(Split::Train);
        // One counter per entity, then one per relation.
        let entity_count = self.vocabulary.entity_count();
        let get_counters = |index: usize| {
            let Triple { head, relation, tail } = train[index];
            [head.index(), tail.index(), entity_count + relation.index()]
        };
        let mut use_counts = vec![0_u32; entity_count + self.vocabulary.relation_count()];
        (0..train.len()).flat_map(get_counters).for_each(|counter| use_counts[counter] += 1);
        let mut is_eligible = vec![false; train.len()];
        for &index in strata.iter().flat_map(|stratum| &stratum.indices) {
            is_eligible[index as usize] = true;
        }

        let mut holdout = Vec::new();
        for Stratum { mut indices, target_count } in strata {
            indices.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
            let target_length = holdout.len().saturating_add(target_count);
            for index in indices.into_iter().map(|index| index as usize) {
                if holdout.len() >= target_length {
                    break;
                }
                if !is_eligible[index] {
                    continue;
                }
                // Each group is examined once, whether or not it is drawn.
                let members = groups.iter_members(index);
                let is_complete = members.clone().all(|member| is_eligible[member]);
                members.clone().for_each(|member| is_eligible[member] = false);
                let counters = members.clone().flat_map(get_counters);
                counters.clone().for_each(|counter| use_counts[counter] -= 1);
                if is_complete && counters.clone().all(|counter| use_counts[counter] > 0) {
                    holdout.extend(members.map(|member| train[member]));
                } else {
                    counters.for_each(|counter| use_counts[counter] += 1);
                }
            }
        }
        holdout
    }

    /// Removes `holdout` from the training split and makes it the validation split.
    pub(crate) fn move_to_validation(&mut self, mut holdout: Vec<Triple>) {
        holdout.sort_unstable();
        let [train, valid, _] = &mut self.splits;
        let mut moved = holdout.iter().peekable();
        train.retain(|triple| moved.next_if_eq(&triple).is_none());
        self.held_back = !holdout.is_empty();
        *valid = holdout;
    }
}
