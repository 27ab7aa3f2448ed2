//! The index, exact answers, steps and normal forms.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use cob_kg::{Dataset, EntityId, Graph, Hop, Operand, Query, Split, Step, Unsupported, limits};
use proptest::prelude::*;

use crate::common::{any_query, evaluate_naively, random_dataset, seeded_config};

/// Sizes on both sides of a word of bits, and one at which unions start as lists.
static GRAPHS: LazyLock<[(Dataset, Graph); 4]> = LazyLock::new(|| {
    [(20, 40), (64, 400), (65, 100), (3000, 5000)].map(|(entities, edges)| {
        let dataset = random_dataset(entities, edges, 1);
        let graph = dataset.observed();
        (dataset, graph)
    })
});

fn project_entity(entity: u32) -> Query {
    Query::Entity(EntityId(entity)).project(Hop::from_index(0))
}

fn has_union(query: &Query) -> bool {
    matches!(query, Query::Or(_)) || query.children().iter().any(has_union)
}

proptest! {
    #![proptest_config(seeded_config(300))]

    #[test]
    fn answers_match_the_reference(query in any_query(20)) {
        for (dataset, graph) in GRAPHS.iter() {
            let expected = evaluate_naively(&query, dataset.triples(Split::Train), graph.entity_count());
            prop_assert_eq!(graph.answers(&query), Vec::from_iter(expected));
        }
    }

    #[test]
    fn dnf_preserves_the_answers(query in any_query(20)) {
        let branches = query.to_dnf().unwrap();
        prop_assert!(!branches.iter().any(has_union));
        let graph = &GRAPHS[1].1;
        prop_assert_eq!(graph.answers(&Query::Or(branches)), graph.answers(&query));
    }

    #[test]
    fn proof_triples_entail_the_answer(query in any_query(20)) {
        let graph = &GRAPHS[0].1;
        let proofs = graph.prepare_proofs(&query); let answers = graph.answers(&query);
        for entity in (0..20).map(EntityId) {
            let proof = proofs.get_proof(entity);
            prop_assert_eq!(proof.is_some(), answers.contains(&entity));
            if let Some(proof) = proof {
                prop_assert!(proof.iter().all(|&triple| graph.contains(triple)));
                prop_assert!(query.has_negation() || evaluate_naively(&query, &proof, 20).contains(&entity));
            }
        }
    }

    #[test]
    fn the_steps_rebuild_the_query(query in any_query(20)) {
        let mut built: Vec<Query> = Vec::new();
        for step in query.steps() {
            let get = |operand: &Operand| match *operand {
                Operand::Entity(entity) => Query::Entity(entity),
                Operand::Any => Query::Any,
                Operand::Step(index) => built[index].clone(),
            };
            built.push(match &step {
                Step::Project(hop, from) => get(from).project(*hop),
                Step::And(parts) => Query::and(parts.iter().map(get)),
                Step::Or(parts) => Query::Or(parts.iter().map(get).collect()),
                Step::Not(inner) => Query::Not(Box::new(get(inner))),
            });
        }
        prop_assert_eq!(built.last(), Some(&query));
    }
}

#[test]
fn the_index_has_each_triple_in_both_directions() {
    let (dataset, graph) = &GRAPHS[1];
    let triples = dataset.triples(Split::Train);
    assert_eq!(graph.triples().collect::<Vec<_>>(), triples);
    assert_eq!(graph.triple_count(), triples.len());
    for entity in (0..64).map(EntityId) {
        let ends = triples.iter().flat_map(|triple| [triple.head, triple.tail]);
        assert_eq!(graph.degree(entity), ends.filter(|&end| end == entity).count());
        for hop in (0..graph.hop_count()).map(Hop::from_index) {
            let linked = |&other: &EntityId| triples.contains(&hop.triple(entity, other));
            let expected: Vec<_> = (0..64).map(EntityId).filter(linked).collect();
            assert_eq!(graph.neighbours(entity, hop), expected);
            assert_eq!(graph.hops(entity).any(|h| h == hop), !expected.is_empty());
            assert_eq!(graph.contains(hop.triple(entity, entity)), linked(&entity));
        }
    }
}

#[test]
fn out_of_range_ids_have_no_answers_and_fail_validation() {
    let graph = &GRAPHS[0].1;
    for query in [project_entity(u32::MAX), Query::Any.project(Hop::from_index(99))] {
        assert_eq!(graph.answers(&query), []);
        assert_eq!(query.check_against(graph.vocabulary()), Err(Unsupported::UnknownId));
    }
    assert_eq!(
        Query::Or(Vec::new()).check_against(graph.vocabulary()),
        Err(Unsupported::EmptyGroup)
    );
    assert_eq!(Dataset::from_triples([]).observed().answers(&Query::Any), []);
}

#[test]
fn a_dnf_that_exceeds_the_limits_is_rejected() {
    let unions = |count| vec![Query::Or(vec![project_entity(0), project_entity(1)]); count];
    assert_eq!(Query::And(unions(10)).to_dnf().unwrap().len(), limits::DNF_BRANCHES);
    assert!(matches!(Query::And(unions(200)).to_dnf(), Err(Unsupported::TooManyBranches { .. })));
    let wide = Query::And([unions(10), vec![project_entity(2); 100]].concat());
    assert!(matches!(wide.to_dnf(), Err(Unsupported::TooLarge { .. })));
}

#[test]
fn the_index_has_the_rows_of_the_triples_in_both_directions() {
    // Enough for the counting sort, for several blocks of entities, and for two splits to merge.
    let mut dataset = random_dataset(9000, 30_000, 2);
    dataset.hold_back_validation();
    let graph = dataset.observed();
    let mut rows = BTreeMap::<_, BTreeSet<_>>::new();
    for triple in [Split::Train, Split::Valid].iter().flat_map(|&split| dataset.triples(split)) {
        rows.entry((triple.head, Hop::forward(triple.relation))).or_default().insert(triple.tail);
        rows.entry((triple.tail, Hop::backward(triple.relation))).or_default().insert(triple.head);
    }
    let actual = (0..9000).map(EntityId).flat_map(|entity| {
        graph.edges(entity).map(move |(hop, ends)| ((entity, hop), ends.to_vec()))
    });
    assert!(actual.eq(rows.into_iter().map(|(row, ends)| (row, Vec::from_iter(ends)))));
}
