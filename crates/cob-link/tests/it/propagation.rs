//! Properties of query evaluation.

use cob_kg::{Engine, EntityId, Hop, Query, RelationId, logit_to_probability};
use cob_link::{LinkEngine, LinkError, Propagation};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::common::{GRAPH, MODEL, create_engine, parse_query};

/// Generates query trees in which most anchors have an edge of the hop that is applied to them.
fn any_query() -> impl Strategy<Value = Query> {
    let hop = || (0..GRAPH.hop_count()).prop_map(Hop::from_index);
    let anchored = (hop(), any::<prop::sample::Index>())
        .prop_map(|(hop, index)| Query::Entity(*index.get(GRAPH.sources(hop))).project(hop));
    let leaf = prop_oneof![
        8 => anchored,
        2 => hop().prop_map(|hop| Query::Any.project(hop)),
        1 => (0..GRAPH.entity_count() as u32).prop_map(|id| Query::Entity(EntityId(id))),
        1 => Just(Query::Any),
    ];
    leaf.prop_recursive(4, 16, 6, move |inner| {
        prop_oneof![
            3 => (inner.clone(), hop()).prop_map(|(from, hop)| from.project(hop)),
            2 => prop::collection::vec(inner.clone(), 2..4).prop_map(Query::and),
            2 => prop::collection::vec(inner.clone(), 2..7).prop_map(Query::Or),
            2 => inner.prop_map(|inner| Query::Not(Box::new(inner))),
        ]
    })
}

fn check_random_queries(test: impl Fn(&Query)) {
    let config = ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let test = |query| {
        test(&query);
        Ok(())
    };
    TestRunner::new(config).run(&any_query(), test).unwrap();
}

fn compute_probabilities(engine: &LinkEngine, query: &Query) -> Vec<f64> {
    engine.score(&[query]).unwrap().into_iter().map(logit_to_probability).collect()
}

#[test]
fn a_beam_of_zero_matches_the_exact_engine() {
    let exact_engine =
        create_engine().with_propagation(Propagation { beam: 0, ..MODEL.propagation() }).unwrap();
    check_random_queries(|query| {
        assert_eq!(exact_engine.score(&[query]).unwrap(), GRAPH.score(&[query]).unwrap());
    });
}

#[test]
fn only_known_answers_have_probability_one() {
    let engine = create_engine();
    check_random_queries(|query| {
        let known = GRAPH.answers(query);
        let probabilities = compute_probabilities(&engine, query);
        assert!(probabilities.iter().all(|probability| (0.0..=1.0).contains(probability)));
        let certain =
            (0..).map(EntityId).zip(probabilities).filter(|&(_, probability)| probability == 1.0);
        let certain: Vec<_> = certain.map(|(entity, _)| entity).collect();
        assert!(certain.iter().all(|entity| known.contains(entity)));
        assert!(query.has_negation() || certain == known);
    });
}

#[test]
fn scores_are_independent_of_the_cache_and_query_order() {
    let cached_engine = create_engine();
    check_random_queries(|query| {
        assert_eq!(
            cached_engine.score(&[query]).unwrap(),
            create_engine().score(&[query]).unwrap()
        );
    });
}

#[test]
fn the_operators_follow_their_formulas() {
    let engine = create_engine();
    let Propagation { power, doubt, .. } = MODEL.propagation();
    let power = f64::from(power);
    let doubt = f64::from(doubt);
    let [a, b] = ["spain", "italy"]
        .map(|country| parse_query(&format!("answer(X) :- borders({country}, X).")));
    let [and, or, not] = [
        Query::And(vec![a.clone(), b.clone()]),
        Query::Or(vec![a.clone(), b.clone()]),
        Query::Not(Box::new(a.clone())),
    ]
    .map(|query| compute_probabilities(&engine, &query));
    for (index, (p, q)) in compute_probabilities(&engine, &a)
        .into_iter()
        .zip(compute_probabilities(&engine, &b))
        .enumerate()
    {
        let expected_union =
            (1.0 - (1.0 - p.powf(power)) * (1.0 - q.powf(power))).powf(power.recip());
        assert!((and[index] - p * q).abs() < 1e-5);
        assert!((or[index] - expected_union).abs() < 1e-5);
        assert!((not[index] - (1.0 - p).powf(doubt)).abs() < 1e-5);
    }
}

#[test]
fn a_free_variable_ranks_entities_of_the_relation_domain_first() {
    let query = parse_query("answer(X) :- capital(X, _).");
    let countries = parse_query("answer(X) :- in_continent(X, _) ; currency(X, _).");
    let best = create_engine().top(&[&query], &[&GRAPH.answers(&query)], 5).unwrap().remove(0);
    assert_eq!(best.len(), 5);
    assert!(best.iter().all(|(entity, _)| GRAPH.answers(&countries).contains(entity)), "{best:?}");
}

#[test]
fn an_entity_excluded_by_a_known_edge_is_not_predicted() {
    let query = parse_query("answer(X) :- borders(spain, X), not borders(X, spain).");
    let excluded = GRAPH.answers(&parse_query("answer(X) :- borders(X, spain)."));
    let all = create_engine().top(&[&query], &[&[]], usize::MAX).unwrap().remove(0);
    assert!(!excluded.is_empty() && all.iter().all(|(entity, _)| !excluded.contains(entity)));
}

#[test]
fn out_of_range_ids_and_a_mismatched_graph_are_rejected() {
    let engine = create_engine();
    let invalid_id = EntityId(u32::MAX);
    let valid_id = EntityId(0);
    let hop = Hop::forward(RelationId(0));
    assert!(engine.score(&[&Query::Entity(invalid_id).project(hop)]).is_err());
    assert!(engine.explain(&Query::Entity(valid_id).project(hop), &[invalid_id]).is_err());
    assert!(engine.predict_probability(hop.triple(valid_id, invalid_id)).is_err());
    let other = crate::common::build_dataset([["a", "r", "b"].map(String::from)]).observed();
    let error = LinkEngine::new(MODEL.clone(), other.into()).unwrap_err();
    assert!(
        matches!(error, LinkError::GraphMismatch { what: "entities", found: 2, .. }),
        "{error}"
    );
}
