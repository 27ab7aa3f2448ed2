//! Stratified removal of training triples, which imitates the triples that the graph is missing.

use foldhash::HashMap;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::slice::ParallelSliceMut;

use super::Dataset;
use super::equivalence::TripleGroups;
use super::holdout::Stratum;
use super::split::Split;
use crate::graph::ids::{RelationId, Triple};

/// The maximum probability with which a triple of any stratum is removed.
const MAX_REMOVAL_PROBABILITY: f64 = 0.5;
/// The pseudocount that shrinks the rate of a relation towards the overall rate.
const SMOOTHING: f64 = 2.0;

impl Dataset {
    /// Returns a copy without about `fraction` of the training triples, and without a test split.
    /// An engine that is trained on it cannot have memorized the removed triples.
    ///
    /// The sample is stratified to match the validation triples, by relation and by whether another
    /// triple links the same pair. It is deterministic, and every entity and relation keeps a
    /// triple. A triple is removed with its mirror, inverse or duplicate, as in
    /// [`hold_back_validation`](Self::hold_back_validation).
    pub fn subsample_train(&self, fraction: f64) -> Self {
        let train = self.triples(Split::Train);
        let groups = TripleGroups::new(train);
        let get_pair = |t: &Triple| (t.head.min(t.tail), t.head.max(t.tail));
        let roots = (0..train.len()).filter(|&index| groups.get_root(index) == index);
        let mut pairs: Vec<_> = roots.map(|index| get_pair(&train[index])).collect();
        pairs.par_sort_unstable();
        // The group of a training triple is itself among the pairs, so `own_count` is 1 for it.
        let get_kind = |triple: &Triple, own_count: usize| {
            let first = pairs.partition_point(|&pair| pair < get_pair(triple));
            (triple.relation, pairs.get(first + own_count) == Some(&get_pair(triple)))
        };
        let kinds: Vec<_> = train.iter().map(|triple| get_kind(triple, 1)).collect();
        let mut missing: Vec<_> =
            self.split_validation().0.iter().map(|t| get_kind(t, 0)).collect();
        if missing.is_empty() {
            missing.clone_from(&kinds);
        }

        let rates = compute_removal_rates(&kinds, &missing);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        let draw = |kind: &Kind| {
            rng.random::<f64>() < (fraction * rates[kind]).min(MAX_REMOVAL_PROBABILITY)
        };
        let is_drawn: Vec<_> = kinds.iter().map(draw).collect();
        // The draw of a group's root decides for the group, which preserves `fraction`.
        let indices = (0..train.len() as u32).filter(|&i| is_drawn[groups.get_root(i as usize)]);
        let stratum = Stratum { indices: indices.collect(), target_count: usize::MAX };
        let mut subsampled = self.clone();
        subsampled.move_to_validation(self.draw_holdout(&groups, vec![stratum]));
        subsampled.splits[Split::Valid as usize] = self.triples(Split::Valid).to_vec();
        subsampled.splits[Split::Test as usize].clear();
        Self { held_back: self.held_back, ..subsampled }
    }
}

/// A triple's relation, and whether another triple links its ends.
type Kind = (RelationId, bool);

/// Returns the smoothed ratio of each kind's frequency in `missing` to its frequency in `known`.
fn compute_removal_rates(known: &[Kind], missing: &[Kind]) -> HashMap<Kind, f64> {
    let mut by_kind = HashMap::<Kind, [f64; 2]>::default();
    let mut by_link = [[0.0; 2]; 2];
    for (side, kinds) in [known, missing].into_iter().enumerate() {
        for &kind in kinds {
            by_kind.entry(kind).or_default()[side] += 1.0;
            by_link[usize::from(kind.1)][side] += 1.0;
        }
    }
    let overall = missing.len() as f64 / known.len() as f64;
    let rate = |(kind, [known, missing]): (Kind, [f64; 2])| {
        let [all_known, all_missing] = by_link[usize::from(kind.1)];
        let base_rate = all_missing / all_known;
        (kind, base_rate * (missing + SMOOTHING) / (known * base_rate + SMOOTHING) / overall)
    };
    by_kind.into_iter().map(rate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_triples_match_the_validation_strata() {
        let names: Vec<_> = (0..100).map(|id| id.to_string()).collect();
        let pairs = (0..100).flat_map(|a| (1..=20).map(move |step| (a, (a + step) % 100, step)));
        // The near pairs are linked twice, and none of them is held out.
        let triples = pairs.flat_map(|(a, b, step)| {
            let relations = if step <= 5 { &["r", "s"][..] } else { &["r"] };
            relations.iter().map(|&relation| (&*names[a], relation, &*names[b])).collect::<Vec<_>>()
        });
        let mut dataset = Dataset::from_triples(triples);
        let is_near = |t: &Triple| (t.tail.0 + 100 - t.head.0) % 100 <= 5;
        let far = dataset.triples(Split::Train).iter().copied().filter(|t| !is_near(t));
        dataset.move_to_validation(far.step_by(15).collect());

        let subsampled = dataset.subsample_train(0.1);
        let kept = subsampled.graph(Split::Train);
        let removed: Vec<_> =
            dataset.triples(Split::Train).iter().filter(|&&t| !kept.contains(t)).collect();
        assert!((200..280).contains(&removed.len()) && !removed.into_iter().any(is_near));
        assert_eq!(subsampled.triples(Split::Valid), dataset.triples(Split::Valid));
        assert_eq!(
            Dataset::from_triples([("a", "r", "b")])
                .subsample_train(0.5)
                .triples(Split::Train)
                .len(),
            1
        );
    }
}
