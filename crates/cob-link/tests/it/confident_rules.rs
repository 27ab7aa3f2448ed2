//! No cap on candidates drops an answer that a confident rule implies, and explanations are bounded.

use std::sync::Arc;

use cob_compute::Device;
use cob_kg::{Engine, Graph, Query, logit_to_probability};
use cob_link::{EdgeEvidence, LinkConfig, LinkEngine, LinkTrainer, Support};

use crate::common::build_dataset;

type NamedTriple = [String; 3];

/// Trains on `triples` without every tenth edge of `relation`, which calibrates the model.
fn train_engine(mut triples: Vec<NamedTriple>, relation: &str) -> (LinkEngine, Arc<Graph>) {
    let mut edge_count = 0;
    let is_held_out = |triple: &mut NamedTriple| {
        edge_count += usize::from(triple[1] == relation);
        triple[1] == relation && edge_count % 10 == 0
    };
    let held_out: Vec<_> = triples.extract_if(.., is_held_out).collect();
    let graph = Arc::new(build_dataset(triples).observed());
    let vocabulary = graph.vocabulary();
    let find_triple = |[head, relation, tail]: &NamedTriple| {
        vocabulary
            .hop(relation)
            .unwrap()
            .triple(vocabulary.entity(head).unwrap(), vocabulary.entity(tail).unwrap())
    };
    let held_out = held_out.iter().map(find_triple).collect::<Vec<_>>().into();
    let config = LinkConfig { rank: Some(4), ..LinkConfig::default() };
    let mut trainer = LinkTrainer::new(graph.clone(), held_out, config, &Device::cpu()).unwrap();
    trainer.run(20).unwrap();
    let model = Arc::new(trainer.finish(None).unwrap());
    (LinkEngine::new(model, graph.clone()).unwrap(), graph)
}

/// Each city is in one of two countries, and determines the nationality. Three in ten people lack it.
fn generate_nationalities(city_count: usize, people_per_city: usize) -> Vec<NamedTriple> {
    let mut triples = Vec::new();
    for city in 0..city_count {
        let country = format!("country{}", city % 2);
        triples.push([format!("city{city}"), "in".into(), country.clone()]);
        for person in city * people_per_city..(city + 1) * people_per_city {
            triples.push([format!("p{person}"), "lives_in".into(), format!("city{city}")]);
            if person % 10 >= 3 {
                triples.push([format!("p{person}"), "nationality".into(), country.clone()]);
            }
        }
    }
    triples
}

/// Asserts that the best predictions for `text` are exactly the new answers of `implying_text`, and
/// that a rule explains each.
fn assert_implied_rank_first(engine: &LinkEngine, graph: &Graph, text: &str, implying_text: &str) {
    let [query, implying] =
        [text, implying_text].map(|text| Query::parse(text, graph.vocabulary()).unwrap());
    let known = graph.answers(&query);
    let mut expected = graph.answers(&implying);
    expected.retain(|answer| known.binary_search(answer).is_err());
    assert!(expected.len() > 100);
    let best = engine.top(&[&query], &[&known], expected.len()).unwrap().remove(0);
    let missing_count = best.iter().filter(|(answer, _)| !expected.contains(answer)).count();
    assert_eq!((best.len(), missing_count), (expected.len(), 0), "{text}");
    for chain in engine.explain(&query, &expected).unwrap() {
        let Some(Support::Predicted { grounds, .. }) = chain.last() else { panic!("{chain:?}") };
        assert!(matches!(grounds[0], EdgeEvidence::Rule { .. }), "{grounds:?}");
    }
}

const CITIZENS: &str = "nationality(X, country0)";
const RESIDENTS: &str = "answer(X) :- lives_in(X, C), in(C, country0).";

/// The row exceeds both the limit on intermediate entities and the limit on extra candidates.
#[test]
fn a_confident_rule_ignores_the_limit_on_intermediate_entities() {
    let (engine, graph) = train_engine(generate_nationalities(300, 20), "nationality");
    assert_implied_rank_first(&engine, &graph, CITIZENS, RESIDENTS);
}

/// Mining finds this rule only from person to country.
#[test]
fn a_confident_rule_ignores_the_limit_on_fan_out() {
    let (engine, graph) = train_engine(generate_nationalities(4, 1100), "nationality");
    assert_implied_rank_first(&engine, &graph, CITIZENS, RESIDENTS);
}

/// The calibrator is less reliable for the few rows of countries than for the many rows of people.
#[test]
fn the_implied_tails_of_a_hub_are_about_as_likely_as_in_the_opposite_direction() {
    let (engine, graph) = train_engine(generate_nationalities(300, 20), "nationality");
    let parse = |text| Query::parse(text, graph.vocabulary()).unwrap();
    let [from_country, from_person] =
        [CITIZENS, "nationality(p0, X)"].map(|text| engine.score(&[&parse(text)]).unwrap());
    let country = graph.vocabulary().entity("country0").unwrap();
    let expected = logit_to_probability(from_person[[0, country.index()]]);
    for person in graph.answers(&parse(RESIDENTS)) {
        assert!(logit_to_probability(from_country[[0, person.index()]]) > 0.03 * expected);
    }
}

#[test]
fn a_rule_applies_to_sources_outside_the_beam() {
    let mut triples = Vec::new();
    for couple in 0..1200 {
        let [left, right] = ["a", "b"].map(|side| format!("{side}{couple}"));
        triples.push([left.clone(), "works_at".into(), format!("firm{}", couple % 2)]);
        triples.push([right.clone(), "married".into(), left.clone()]);
        if couple % 10 >= 3 {
            triples.push([left, "spouse".into(), right]);
        }
    }
    let (engine, graph) = train_engine(triples, "spouse");
    let spouses = "answer(X) :- works_at(P, firm0), spouse(P, X).";
    assert_implied_rank_first(
        &engine,
        &graph,
        spouses,
        &spouses.replace("spouse(P, X)", "married(X, P)"),
    );
}

/// There are more answers than rows that an explanation may compute.
#[test]
fn every_answer_of_a_free_variable_has_a_predicted_edge() {
    let members = (0..3000).map(|id| [format!("n{id}"), "member".into(), "hub".into()]);
    let pairs =
        (0..1500).map(|id| [format!("n{}", 2 * id), "knows".into(), format!("n{}", id * 7 % 3000)]);
    let (engine, graph) = train_engine(members.chain(pairs).collect(), "knows");
    let query = Query::parse("member(X, hub), not knows(X, _)", graph.vocabulary()).unwrap();
    let answers = graph.answers(&query);
    let mut explained_count = 0;
    for (answer, chain) in answers.iter().zip(engine.explain(&query, &answers).unwrap()) {
        let [Support::Known(known), Support::Negation { probability, chain, .. }] = &chain[..]
        else {
            panic!("{chain:?}")
        };
        assert_eq!(known.head, *answer);
        let is_explained =
            matches!(chain[..], [Support::Predicted { triple, .. }] if triple.head == *answer);
        assert_eq!(is_explained, *probability >= 0.001);
        explained_count += usize::from(is_explained);
    }
    assert!(explained_count > 1000, "{explained_count}");
}
