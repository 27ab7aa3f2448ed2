//! Equivalent triples are held out together.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;

use cob_kg::{Dataset, DatasetDiff, Split, Triple, Vocabulary};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

type Row = [String; 3];

/// Returns `count` triples of `relation` on distinct unordered pairs of 200 entities.
fn generate_rows(relation: &str, count: usize, reversed: bool) -> Vec<Row> {
    let generate_row = |index: usize| {
        let mut ends = [index % 200, (index + 1 + index / 200) % 200].map(|id| format!("e{id}"));
        ends.rotate_left(usize::from(reversed));
        let [head, tail] = ends;
        [head, relation.into(), tail]
    };
    (0..count).map(generate_row).collect()
}

/// Returns 1,000 triples of `r`, followed by counterparts of the first `count` in `relation`.
fn generate_graph(relation: &str, count: usize, reversed: bool) -> Vec<Row> {
    [generate_rows("r", 1000, false), generate_rows(relation, count, reversed)].concat()
}

fn build_dataset(rows: &[Row]) -> Dataset {
    Dataset::from_triples(rows.iter().map(|[h, r, t]| (&**h, &**r, &**t)))
}

fn split_dataset(rows: &[Row]) -> Dataset {
    let mut dataset = build_dataset(rows);
    dataset.hold_back_validation();
    dataset
}

fn collect_pairs(triples: &[Triple]) -> BTreeSet<[u32; 2]> {
    triples.iter().map(|t| [t.head.min(t.tail).0, t.head.max(t.tail).0]).collect()
}

fn count_leaked_pairs(dataset: &Dataset) -> usize {
    let [train, valid] = [Split::Train, Split::Valid].map(|s| collect_pairs(dataset.triples(s)));
    train.intersection(&valid).count()
}

/// Draws the validation split one triple at a time, without regard to mirrors.
fn split_independently(rows: &[Row]) -> Dataset {
    let source = build_dataset(rows);
    let mut train = source.triples(Split::Train).to_vec();
    train.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
    let mut valid: Vec<_> = train.drain(..train.len().div_ceil(20)).collect();
    train.sort_unstable();
    valid.sort_unstable();
    Dataset::from_fields(source.vocabulary().clone(), [train, valid, Vec::new()], 0, true)
        .expect("the splits are sorted and disjoint")
}

const EQUIVALENCES: [(&str, bool); 3] = [("r", true), ("inverse", true), ("duplicate", false)];

#[test]
fn mirrors_inverses_and_duplicates_stay_in_one_split() {
    for (relation, reversed) in EQUIVALENCES {
        let dataset = split_dataset(&generate_graph(relation, 1000, reversed));
        assert_eq!(dataset.triples(Split::Valid).len(), 100);
        assert_eq!(count_leaked_pairs(&dataset), 0, "{relation}");

        let (fitted, comparison) = dataset.split_validation();
        let compared = comparison.triples(Split::Valid);
        assert!(collect_pairs(&fitted).is_disjoint(&collect_pairs(compared)));
        assert_eq!(compared.len(), 20);
        assert_eq!(fitted.len(), 100 - 2 * collect_pairs(compared).len());
    }
}

/// Returns 1,000 triples of two relations, and the reverses of the first `count` in two others.
fn generate_family(count: usize) -> Vec<Row> {
    let mut parents = generate_rows("father", 1000, false);
    parents.iter_mut().step_by(2).for_each(|row| row[1] = "mother".into());
    let mut children = generate_rows("son", count, true);
    children.iter_mut().step_by(3).for_each(|row| row[1] = "daughter".into());
    [parents, children].concat()
}

#[test]
fn inverses_in_several_relations_stay_in_one_split() {
    let rows = generate_family(1000);
    let dataset = split_dataset(&rows);
    assert_eq!(dataset.triples(Split::Valid).len(), 100);
    assert_eq!(count_leaked_pairs(&dataset), 0);
    let subsampled = dataset.subsample_train(0.2);
    let kept = subsampled.triples(Split::Train);
    assert_eq!(2 * collect_pairs(kept).len(), kept.len());

    // The relation `child` reverses every triple by itself, and must not hide the others.
    let children = generate_rows("child", 1000, true);
    let mut rows = [rows, children].concat();
    for relation in ["son", "daughter"] {
        rows.extend(generate_rows(relation, 3000, true).split_off(2500));
    }
    let dataset = split_dataset(&rows);
    let father = dataset.vocabulary().relation_by_name("father").unwrap();
    let son = dataset.vocabulary().relation_by_name("son").unwrap();
    let select = |split, relation| {
        let triples = dataset.triples(split).iter().filter(|t| t.relation == relation);
        collect_pairs(&triples.copied().collect::<Vec<_>>())
    };
    assert!(select(Split::Valid, father).len() > 10);
    assert!(select(Split::Valid, father).is_disjoint(&select(Split::Train, son)));
}

#[test]
fn the_threshold_for_inverses_in_several_relations_is_99_percent() {
    // The extra triples of `son` and `daughter` have no reverse, so only the parents can qualify.
    let generate = |count| {
        let extra = ["son", "daughter"]
            .into_iter()
            .zip([2000, 3000])
            .flat_map(|(name, start)| generate_rows(name, start + 100, true).split_off(start));
        generate_family(count).into_iter().chain(extra).collect::<Vec<_>>()
    };
    assert_eq!(count_leaked_pairs(&split_dataset(&generate(990))), 0);
    assert_eq!(split_dataset(&generate(988)), split_independently(&generate(988)));
}

#[test]
fn a_complete_graph_gets_a_holdout_of_the_usual_size() {
    let pairs = (0..60).flat_map(|head| (0..60).map(move |tail| (head, tail)));
    let rows = pairs.filter(|(head, tail)| head != tail).flat_map(|(head, tail)| {
        [(head + 2 * tail) % 7, 7 + (3 * head + tail) % 5]
            .map(|relation| [format!("e{head}"), format!("r{relation}"), format!("e{tail}")])
    });
    let dataset = split_dataset(&rows.collect::<Vec<_>>());
    // The target is 354 of 7,080 triples, and each pair of entities has four.
    assert_eq!(dataset.triples(Split::Valid).len(), 356);
    assert_eq!(count_leaked_pairs(&dataset), 0);
}

#[test]
fn subsampling_removes_whole_groups_at_the_given_fraction() {
    for (relation, reversed) in EQUIVALENCES {
        let dataset = split_dataset(&generate_graph(relation, 1000, reversed));
        let subsampled = dataset.subsample_train(0.2);
        let kept = subsampled.triples(Split::Train);
        assert_eq!(2 * collect_pairs(kept).len(), kept.len(), "{relation}");
        assert!((1440..1600).contains(&kept.len()), "{relation}: {}", kept.len());
    }
}

#[test]
fn the_threshold_is_99_percent_and_other_graphs_keep_the_independent_split() {
    // 1,962 of 1,981 triples have a mirror, which is 99.04%. One mirror fewer gives 98.99%.
    assert_eq!(count_leaked_pairs(&split_dataset(&generate_graph("r", 981, true))), 0);
    for rows in [generate_graph("r", 980, true), generate_graph("subrelation", 500, false)] {
        assert_eq!(split_dataset(&rows), split_independently(&rows));
    }
    assert_eq!(count_leaked_pairs(&split_dataset(&generate_graph("inverse", 500, true))), 0);
}

#[test]
fn the_same_graph_keeps_its_split_in_any_order() {
    for seed in 0..20 {
        // Groups of one and of two triples, so that the split can exceed its target size.
        let mut rows = generate_graph("inverse", 400 + 7 * seed, true);
        let earlier = split_dataset(&rows);
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed as u64));
        let mut later = build_dataset(&rows);
        later.hold_back_validation_after(&earlier);
        assert!(matches!(later.diff_from(&earlier), DatasetDiff::Same), "seed {seed}");
    }
}

#[test]
fn added_mirrors_join_the_split_of_their_counterparts() {
    let earlier = split_dataset(&generate_rows("r", 1000, false));
    let mut later = build_dataset(&generate_graph("r", 1000, true));
    later.hold_back_validation_after(&earlier);
    assert_eq!(later.triples(Split::Valid).len(), 100);
    assert_eq!(count_leaked_pairs(&later), 0);
    assert!(matches!(later.diff_from(&earlier), DatasetDiff::Grown(_)));
}

#[test]
fn a_leaky_stored_split_is_drawn_again_and_its_weights_are_unusable() {
    let mirrored = generate_graph("r", 1000, true);
    let earlier = split_independently(&mirrored);
    assert!(count_leaked_pairs(&earlier) > 80);
    for rows in [&mirrored[..], &mirrored[..1000]] {
        let mut later = build_dataset(rows);
        later.hold_back_validation_after(&earlier);
        assert_eq!(later, split_dataset(rows));
        assert!(matches!(later.diff_from(&earlier), DatasetDiff::Leakage(_)));
    }
}

#[test]
fn thousands_of_relations_on_the_same_pairs_form_one_group_per_pair() {
    let rows = (0..5000).flat_map(|id| generate_rows(&format!("r{id}"), 3, id % 2 == 1));
    let dataset = split_dataset(&rows.collect::<Vec<_>>());
    assert_eq!(dataset.triples(Split::Valid).len(), 5000);
    assert_eq!(count_leaked_pairs(&dataset), 0);
}

#[test]
fn subsampling_removes_facts_derived_from_removed_triples() {
    // derived(H, T) :- r(H, T), for every third head. A subrelation is not grouped with its source.
    let derive = |names: &Arc<Vocabulary>, triples: &[Triple]| {
        let sources = triples.iter().filter(|t| t.relation.0 == 0 && t.head.0.is_multiple_of(3));
        let get_key = |entity| names.entity_key(entity).to_string();
        Ok::<_, Infallible>(
            sources.map(|t| (get_key(t.head), "derived".to_string(), get_key(t.tail))).collect(),
        )
    };
    let base = split_dataset(&generate_rows("r", 1000, false));
    let mut full = base.clone();
    full.add_derived(derive).unwrap();
    let subsampled = full.subsample_train_with_rules(0.2, &base, derive).unwrap();
    let (mut given, derived): (Vec<_>, Vec<_>) =
        subsampled.triples(Split::Train).iter().partition(|triple| triple.relation.0 == 0);
    assert!(given.len() < 900, "{}", given.len());
    given.retain(|triple: &Triple| triple.head.0.is_multiple_of(3));
    assert_eq!(collect_pairs(&derived), collect_pairs(&given));
}
