//! Comparison of a dataset with an earlier version.

use std::collections::BTreeSet;

use cob_kg::{Dataset, DatasetDiff, Split};

use crate::common::create_directory;

type NamedTriple = [String; 3];

/// Each person lives in one of ten towns, and knows the next.
fn generate_people(range: std::ops::Range<usize>) -> Vec<NamedTriple> {
    let facts = |p: usize| {
        [("lives_in", format!("town{}", p % 10)), ("knows", format!("p{}", p + 1))]
            .map(|(relation, tail)| [format!("p{p}"), relation.into(), tail])
    };
    range.flat_map(facts).collect()
}

fn dataset(triples: &[NamedTriple]) -> Dataset {
    Dataset::from_triples(triples.iter().map(|[h, r, t]| (&**h, &**r, &**t)))
}

fn earlier() -> Dataset {
    let mut earlier = dataset(&generate_people(0..400));
    earlier.hold_back_validation();
    earlier
}

fn collect_triples(dataset: &Dataset, split: Split) -> BTreeSet<NamedTriple> {
    let names = dataset.vocabulary();
    let name = |t: &cob_kg::Triple| {
        [names.entity_key(t.head), names.relation_name(t.relation), names.entity_key(t.tail)]
    };
    dataset.triples(split).iter().map(|triple| name(triple).map(String::from)).collect()
}

#[test]
fn the_same_triples_in_another_order_are_the_same_graph() {
    let mut later = dataset(&generate_people(0..400).into_iter().rev().collect::<Vec<_>>());
    later.hold_back_validation_after(&earlier());
    assert!(!later.has_same_triples(&earlier()));
    assert!(matches!(later.diff_from(&earlier()), DatasetDiff::Same));
}

#[test]
fn the_holdout_excludes_earlier_training_triples() {
    // A few triples have gone, and the new ones come first.
    let earlier = earlier();
    let mut later = dataset(&[generate_people(400..800), generate_people(5..400)].concat());
    later.hold_back_validation_after(&earlier);
    let valid = collect_triples(&later, Split::Valid);
    assert!(valid.is_disjoint(&collect_triples(&earlier, Split::Train)));
    let old = valid.intersection(&collect_triples(&earlier, Split::Valid)).count();
    assert!((38..=40).contains(&old) && valid.len() - old == 41, "{old} of {}", valid.len());

    let DatasetDiff::Grown(growth) = later.diff_from(&earlier) else { panic!("it has grown") };
    assert_eq!((growth.new_entity_count(), growth.new_relation_count()), (400, 0));
    assert!((growth.new_triple_fraction() - 0.5).abs() < 0.01);
    let origins = |key| {
        let entity = later.vocabulary().entity(key).unwrap().index();
        let origins = growth.find_entity_sources(&later.observed(), entity).into_iter();
        origins
            .map(|(id, _)| earlier.vocabulary().entity_key(cob_kg::EntityId(id)))
            .collect::<Vec<_>>()
    };
    assert_eq!(origins("p17"), ["p17"]);
    let same_town = origins("p603");
    assert!(!same_town.is_empty() && same_town.iter().all(|key| key.ends_with('3')));
}

#[test]
fn leakage_into_a_supplied_split_is_detected() {
    let lines =
        |triples: &[NamedTriple]| triples.iter().map(|t| t.join("\t") + "\n").collect::<String>();
    let seen = collect_triples(&earlier(), Split::Train).pop_first().unwrap();
    let train: Vec<_> =
        generate_people(0..500).into_iter().filter(|triple| *triple != seen).collect();
    for held in ["valid.txt", "test.txt"] {
        let files = create_directory(&[
            ("train.txt", lines(&train)),
            (held, lines(std::slice::from_ref(&seen))),
        ]);
        let mut later = Dataset::open(files.path()).unwrap();
        later.hold_back_validation_after(&earlier());
        assert!(matches!(later.diff_from(&earlier()), DatasetDiff::Leakage(1)));
    }
}

#[test]
fn an_unrelated_graph_gets_the_default_holdout() {
    let mut later = dataset(&generate_people(400..900));
    let mut alone = dataset(&generate_people(400..900));
    later.hold_back_validation_after(&earlier());
    alone.hold_back_validation();
    assert_eq!(later, alone);
    assert!(matches!(later.diff_from(&earlier()), DatasetDiff::Unrelated));
}

#[test]
fn display_names_are_inherited_by_key() {
    let mut earlier = earlier();
    let files = create_directory(&[("names.txt", "p7\tAda\n")]);
    earlier.read_names(files.path().join("names.txt")).unwrap();
    let mut later = dataset(&[generate_people(400..410), generate_people(0..400)].concat());
    assert!(earlier.has_names() && !later.has_names());
    later.inherit_names(&earlier);
    assert_eq!(later.vocabulary().entity("Ada"), later.vocabulary().entity("p7"));
}

#[test]
fn missing_triples_are_counted_by_key_in_both_directions() {
    let mut later = dataset(&[generate_people(400..403), generate_people(5..400)].concat());
    later.hold_back_validation_after(&earlier());
    assert_eq!(earlier().count_triples_missing_from(&later), 10);
    assert_eq!(later.count_triples_missing_from(&earlier()), 6);
}

#[test]
fn an_observed_triple_that_moves_to_the_test_split_is_missing() {
    let files = create_directory(&[("train.txt", "a\tr\tb\n"), ("test.txt", "b\tr\ta\n")]);
    let split = Dataset::open(files.path()).unwrap();
    let merged = Dataset::from_triples([("a", "r", "b"), ("b", "r", "a")]);
    assert_eq!(merged.count_triples_missing_from(&split), 1);
    assert_eq!(split.count_triples_missing_from(&merged), 0);
}

#[test]
fn a_subset_without_unseen_triples_gets_a_new_validation_split() {
    let trained: Vec<_> = collect_triples(&earlier(), Split::Train).into_iter().collect();
    let mut later = dataset(&trained);
    later.hold_back_validation_after(&earlier());
    assert_eq!(later.triples(Split::Valid).len(), 38);
    assert!(matches!(later.diff_from(&earlier()), DatasetDiff::Leakage(38)));
}

#[test]
fn rdf_labels_count_as_triples() {
    let edge = "<urn:a> <urn:r> <urn:b> .\n";
    let label = "<urn:a> <http://www.w3.org/2000/01/rdf-schema#label> \"A\" .\n";
    let files =
        create_directory(&[("labelled.nt", [edge, label].concat()), ("plain.nt", edge.into())]);
    let [labelled, plain] =
        ["labelled.nt", "plain.nt"].map(|name| Dataset::open(files.path().join(name)).unwrap());
    assert_eq!(labelled.count_triples_missing_from(&plain), 1);
    assert_eq!(plain.count_triples_missing_from(&labelled), 0);
}

#[test]
fn typed_literals_match_the_untyped_ones_of_an_earlier_model() {
    let text = "<urn:a> <urn:r> \"Gift\"@de .\n<urn:b> <urn:r> \"Gift\"@en .\n";
    let files = create_directory(&[("graph.nt", text)]);
    let typed = Dataset::open(files.path().join("graph.nt")).unwrap();
    let untyped = Dataset::from_triples([("urn:a", "urn:r", "Gift"), ("urn:b", "urn:r", "Gift")]);
    assert_eq!(untyped.count_triples_missing_from(&typed), 0);
    assert!(matches!(typed.diff_from(&untyped), DatasetDiff::Grown(_)));
}
