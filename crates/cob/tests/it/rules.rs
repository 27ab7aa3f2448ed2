use cob::datalog::Program;
use cob::kg::Graph;
use cob::{AskOptions, Dataset, Model, Query, Split, Training};

use crate::common::{create_default_config, open_countries};

fn train_with_rules(dataset: Dataset, rules: &str) -> Model {
    let training =
        Training::new(dataset, create_default_config(2)).with_rules(Program::parse(rules).unwrap());
    training.run().unwrap().model
}

/// The training split of the bundled graph, as one file would give it.
fn load_unsplit_countries() -> Dataset {
    let data = open_countries();
    let names = data.vocabulary();
    Dataset::from_triples(data.triples(Split::Train).iter().map(|t| {
        (names.entity_key(t.head), names.relation_name(t.relation), names.entity_key(t.tail))
    }))
}

fn list_answers(graph: &Graph, body: &str) -> Vec<String> {
    let names = graph.vocabulary();
    let query = Query::parse(&format!("answer(X) :- {body}."), names).unwrap();
    graph.answers(&query).into_iter().map(|entity| names.entity_key(entity).into()).collect()
}

#[test]
fn derived_facts_are_known_and_those_that_need_a_held_out_edge_are_held_out() {
    for dataset in [open_countries(), load_unsplit_countries()] {
        let given = dataset.observed();
        let model = train_with_rules(
            dataset,
            "seat_of(City, Land) :- capital(Land, City). tag(chile, narrow).",
        );
        assert_eq!(
            list_answers(model.graph(), "seat_of(X, _)"),
            list_answers(&given, "capital(_, X)")
        );
        for graph in Split::ALL.map(|split| model.dataset().graph(split)) {
            assert_eq!(
                list_answers(&graph, "seat_of(X, _)"),
                list_answers(&graph, "capital(_, X)")
            );
        }
        let [train, valid] = [Split::Train, Split::Valid]
            .map(|split| list_answers(&model.dataset().graph(split), "seat_of(X, _)").len());
        assert!(train < valid);
        let reply = model.ask("answer(X) :- tag(chile, X).", &AskOptions::default()).unwrap();
        assert_eq!(reply.known[0].name, "narrow");
    }
}

#[test]
fn holdout_never_makes_a_negation_true() {
    let model = train_with_rules(
        load_unsplit_countries(),
        "one_way(A, B) :- borders(A, B), not borders(B, A).",
    );
    let given = load_unsplit_countries().observed();
    for land in list_answers(&given, "borders(X, _)") {
        let expected = list_answers(&given, &format!("borders({land}, X), not borders(X, {land})"));
        assert_eq!(list_answers(model.graph(), &format!("one_way({land}, X)")), expected);
    }
}
