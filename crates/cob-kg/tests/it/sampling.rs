//! Shapes and the BetaE protocol.

use std::collections::BTreeSet;

use cob_kg::{Dataset, Hop, Protocol, Query, Shape, Split, read_cases};
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::common::{create_directory, evaluate_naively, random_dataset};

fn dataset() -> Dataset {
    let mut dataset = random_dataset(300, 3000, 5);
    dataset.hold_back_validation();
    dataset
}

#[test]
fn a_sampled_query_has_its_shape_and_an_answer() {
    let graph = dataset().observed();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    for shape in Shape::ALL {
        assert_eq!(shape.to_string().parse(), Ok(shape));
        assert_eq!(shape.has_negation(), !Shape::POSITIVE.contains(&shape));
        let sampled: Vec<_> =
            (0..200).filter_map(|_| shape.sample_query(&graph, &mut rng)).collect();
        assert!(sampled.len() > 100, "{shape}");
        for mut query in sampled {
            assert!(shape.has_negation() || !graph.answers(&query).is_empty());
            if let Query::Project(last, from) = &query
                && let Query::Project(before, _) = **from
            {
                assert_ne!(last.inverse(), before);
            }
            assert_eq!(Shape::of(&query), Some(shape));
            query.sort_branches();
            assert_eq!(Shape::of(&query), Some(shape));
        }
    }
}

#[test]
fn samples_follow_the_protocol() {
    let dataset = dataset();
    let train = dataset.triples(Split::Train);
    let all = [train, dataset.triples(Split::Valid)].concat();
    let mut seen = BTreeSet::new();
    let cases = Protocol::new(&dataset, Split::Valid).sample(&Shape::ALL, Some(30), 7);
    assert_eq!(cases.len(), 14 * 30);
    for mut case in cases {
        let before = evaluate_naively(&case.query, train, 300);
        let after = evaluate_naively(&case.query, &all, 300);
        assert!(case.easy.iter().eq(&before) && case.hard.iter().eq(after.difference(&before)));
        assert!((1..=100).contains(&case.hard.len()));
        assert_eq!(case.query.has_negation(), !before.is_subset(&after));
        case.query.sort_branches();
        assert!(seen.insert(case.query));
    }
}

/// The held-out split adds one answer to `member(group, X), not left(group, X)`, and removes
/// `removed_count`. Returns true if the sampler draws that query.
fn is_negation_sampled(removed_count: usize) -> bool {
    let members = (0..=removed_count).map(|index| format!("group\tmember\tp{index}\n"));
    let train = members.collect::<String>() + "group\tleft\tp0\nnew\tknows\tp0\n";
    let leavers = (1..=removed_count).map(|index| format!("group\tleft\tp{index}\n"));
    let valid = leavers.collect::<String>() + "group\tmember\tnew\n";
    let directory = create_directory(&[("train.txt", train), ("valid.txt", valid)]);
    let dataset = Dataset::open(directory.path()).expect("a graph");
    let query =
        Query::parse("member(group, X), not left(group, X)", dataset.vocabulary()).expect("a tree");
    let cases = Protocol::new(&dataset, Split::Valid).sample(&[Shape::In2], Some(1000), 0);
    cases.iter().any(|case| case.query == query)
}

#[test]
fn a_negation_removes_at_most_100_easy_answers() {
    assert!(is_negation_sampled(100));
    assert!(!is_negation_sampled(101));
}

#[test]
fn single_hops_cover_the_split() {
    let dataset = dataset();
    let expected: BTreeSet<_> = (dataset.triples(Split::Valid).iter())
        .flat_map(|t| [(t.head, Hop::forward(t.relation)), (t.tail, Hop::backward(t.relation))])
        .map(|(entity, hop)| Query::Entity(entity).project(hop))
        .collect();
    let cases = Protocol::new(&dataset, Split::Valid).sample(&[Shape::P1, Shape::P1], None, 0);
    assert_eq!(cases.len(), expected.len());
    assert_eq!(cases.into_iter().map(|case| case.query).collect::<BTreeSet<_>>(), expected);
}

#[test]
fn a_sample_depends_only_on_the_seed() {
    let protocol = Protocol::new(&dataset(), Split::Valid);
    let sample = |threads, shapes: &[Shape], seed| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| protocol.sample(shapes, Some(50), seed))
    };
    let all = sample(1, &Shape::ALL, 1);
    assert_eq!(all, sample(3, &Shape::ALL, 1));
    assert_eq!(all[50..100], sample(2, &[Shape::P2], 1));
    assert_ne!(all, sample(1, &Shape::ALL, 2));
}

#[test]
fn sampling_terminates_on_tiny_graphs() {
    let dataset = Dataset::from_triples([("a", "r", "b"), ("b", "s", "c")]);
    let cases = Protocol::new(&dataset, Split::Train).sample(&Shape::TRAINING, Some(usize::MAX), 0);
    let shapes: Vec<_> = cases.iter().map(|case| &*case.shape).collect();
    assert_eq!(shapes, ["1p", "1p", "1p", "1p", "2p", "2p", "2i"]);
    assert!(cases.iter().all(|case| case.easy.len() == 1 && case.hard.is_empty()));
    assert_eq!(Protocol::new(&dataset, Split::Test).sample(&Shape::ALL, None, 0), []);
    assert_eq!(
        Protocol::new(&Dataset::from_triples([]), Split::Train).sample(&Shape::ALL, None, 0),
        []
    );
}

#[test]
fn a_saved_sample_reads_back_capped_by_shape() {
    let dataset = dataset();
    let protocol = Protocol::new(&dataset, Split::Valid);
    let cases = protocol.sample(&Shape::ALL, Some(5), 0);
    let lines: Vec<_> = cases.iter().map(|case| case.query.to_text(dataset.vocabulary())).collect();
    let directory = create_directory(&[("q", lines.join("\n"))]);
    let read = read_cases(&directory.path().join("q"), &dataset, Split::Valid, Some(2)).unwrap();
    assert_eq!(read, protocol.sample(&Shape::ALL, Some(2), 0));
}

#[test]
fn sampling_against_train_ignores_the_other_held_out_split() {
    let files = [
        ("train.txt", "a\tr\tb\nc\tr\td\ne\tr\ta\n"),
        ("valid.txt", "a\tr\tc\n"),
        ("test.txt", "a\tr\td\n"),
    ];
    let dataset = Dataset::open(create_directory(&files).path()).unwrap();
    let names = dataset.vocabulary();
    let [b, c, d] = ["b", "c", "d"].map(|name| names.entity(name).unwrap());
    let query = Query::parse("answer(X) :- r(a, X).", names).unwrap();
    let alone = Protocol::against_train(&dataset, Split::Test);
    let case = alone.label_query(query.clone());
    assert_eq!((&case.easy[..], &case.hard[..]), (&[b][..], &[d][..]));

    let both = cob_kg::Case { hard: vec![c, d], ..case.clone() };
    assert_eq!(alone.restrict_hard_answers(&both), Some(cob_kg::Case { easy: vec![b, c], ..case }));
    assert_eq!(
        alone.restrict_hard_answers(&Protocol::new(&dataset, Split::Valid).label_query(query)),
        None
    );
    let any = alone.sample_any(&[Shape::P1], 100, 0);
    assert!(
        any.iter().any(|case| case.hard.is_empty()) && any.iter().any(|case| !case.hard.is_empty())
    );
}

#[test]
fn the_light_protocol_bounds_the_fanout() {
    let spokes: Vec<_> = (0..30_000).map(|spoke| spoke.to_string()).collect();
    let star = spokes.iter().map(|spoke| (&**spoke, "in", "hub"));
    let ring = spokes.windows(2).map(|pair| (&*pair[0], "next", &*pair[1]));
    let protocol = Protocol::new(&Dataset::from_triples(star.chain(ring)), Split::Train);
    let largest = |protocol: &Protocol| {
        protocol.sample_any(&[Shape::P2], 50, 0).iter().map(|case| case.easy.len()).max().unwrap()
    };
    assert!(largest(&protocol) > 25_000 && largest(&protocol.with_bounded_fanout()) == 1);
}

#[test]
fn a_large_graph_with_little_held_out_has_queries_of_every_shape() {
    let mut dataset = random_dataset(300_000, 520_000, 3);
    dataset.hold_back_validation();
    let protocol = Protocol::new(&dataset, Split::Valid);
    assert_eq!(protocol.name(), "light");
    let cases = protocol.sample(&Shape::ALL, Some(5), 0);
    assert_eq!(cases.len(), 5 * Shape::ALL.len());
    assert!(cases.iter().all(|case| !case.hard.is_empty()));
}
