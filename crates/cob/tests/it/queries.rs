use cob::kg::{Protocol, Shape};
use cob::{AskOptions, Dataset, EngineKind, Error, Model, Reason, Split};

use crate::common::{QUESTION, ask_with_engine, create_box_config, open_countries};

fn create_explain_options() -> AskOptions {
    AskOptions { explain: true, ..AskOptions::default() }
}

#[test]
fn known_answers_are_exact_and_predictions_are_the_top_other_entities() {
    let model = Model::train(&open_countries(), &create_box_config(20)).unwrap();
    let reply = ask_with_engine(&model, EngineKind::Box);
    let exact = ask_with_engine(&open_countries().into(), EngineKind::Exact);
    assert!(!exact.known.is_empty() && exact.predicted.is_empty());
    assert_eq!(reply.known, exact.known);
    assert!(reply.known.iter().all(|answer| answer.score == 1.0));

    assert_eq!(reply.predicted.len(), 10);
    assert!(reply.predicted.is_sorted_by(|a, b| a.score >= b.score));
    let all =
        model.ask(QUESTION, &AskOptions { top: usize::MAX, ..AskOptions::default() }).unwrap();
    assert_eq!(all.predicted[..10], reply.predicted);
    assert_eq!(all.predicted.len() + all.known.len(), model.graph().entity_count());
    assert!(all.predicted.iter().all(|answer| (0.0..1.0).contains(&answer.score)));
}

#[test]
fn validation_holdout_of_a_single_file_is_known_at_query_time() {
    let names = open_countries().vocabulary().clone();
    let data = open_countries();
    let triples = data.triples(Split::Train).iter();
    let named = triples.map(|t| {
        (names.entity_key(t.head), names.relation_name(t.relation), names.entity_key(t.tail))
    });
    let single = Dataset::from_triples(named);
    let model = Model::train(&single, &create_box_config(5)).unwrap();
    assert!(model.engines().all(|(_, summary)| summary.mrr().is_some()));
    assert_eq!(model.last_split(), Split::Valid);
    assert!(model.graph().triples().eq(single.observed().triples()));
}

#[test]
fn a_known_answer_is_explained_by_its_triples() {
    let graph =
        [("a", "r", "b"), ("a", "r", "c"), ("d", "s", "c"), ("e", "s", "b"), ("e", "t", "a")];
    let model = Model::from(Dataset::from_triples(graph));
    let reply = model
        .ask("answer(X) :- r(a, Y), s(X, Y), not t(X, a).", &create_explain_options())
        .unwrap();
    let text = |reason: &Reason| {
        if let Reason::Edge { text, .. } = reason { text.clone() } else { panic!() }
    };
    assert_eq!(reply.known.len(), 1);
    assert_eq!(
        reply.known[0].because.iter().flatten().map(text).collect::<Vec<_>>(),
        ["r(a, c)", "s(d, c)"]
    );
}

#[test]
fn a_prediction_is_explained_by_the_distance_that_scored_it() {
    let model = Model::train(&open_countries(), &create_box_config(20)).unwrap();
    let query = "answer(X) :- (borders(chile, C) ; borders(C, spain)), capital(C, X).";
    let reply = model.ask(query, &create_explain_options()).unwrap();
    let steps = reply.steps.unwrap();
    let texts: Vec<_> = steps.iter().map(|step| (step.step, &*step.text)).collect();
    let union = (3, "S1 or S2");
    let last = (4, "capital(S3, ?)");
    assert_eq!(
        texts,
        [(1, "borders(chile, ?)"), (2, "borders(?, spain)"), union, union, last, last]
    );
    for answer in reply.predicted {
        let Some([Reason::Box { index: 4 | 5, distance, .. }]) = answer.because.as_deref() else {
            panic!()
        };
        let logit = model.boxes(EngineKind::Box).unwrap().logit(*distance);
        assert!((1.0 / (1.0 + f64::from(-logit).exp()) - answer.score).abs() < 1e-5);
    }
}

#[test]
fn unsupported_query_and_untrained_engine_give_typed_errors() {
    let model = Model::train(&open_countries(), &create_box_config(1)).unwrap();
    let negated = "answer(X) :- borders(chile, X), not borders(peru, X).";
    let Err(Error::Query(error)) = model.ask(negated, &AskOptions::default()) else { panic!() };
    assert!(negated[error.span()].starts_with("not") && error.message().contains("negation"));
    let lm =
        model.ask(QUESTION, &AskOptions { engine: Some(EngineKind::Lm), ..AskOptions::default() });
    assert!(matches!(lm, Err(Error::Untrained(EngineKind::Lm))));
}

#[test]
fn evaluation_skips_negations_for_boxes_and_hides_held_out_triples() {
    let model = Model::train(&open_countries(), &create_box_config(1)).unwrap();
    let cases =
        Protocol::new(model.dataset(), Split::Test).sample(&[Shape::P1, Shape::In2], Some(5), 0);
    let boxes = model.evaluate(EngineKind::Box, &cases, &mut |_| {}).unwrap();
    assert_eq!((boxes.positive.unwrap().queries, boxes.negation, boxes.skipped), (5, None, 5));
    let exact = model.evaluate(EngineKind::Exact, &cases, &mut |_| {}).unwrap();
    assert_eq!((exact.positive.unwrap().hits10, exact.skipped), (0.0, 0));
}
