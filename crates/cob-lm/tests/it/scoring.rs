//! Scoring queries with the default form, and its limits.

use cob_kg::{Dataset, Engine, EntityId, Hop, Query, Unsupported};
use cob_lm::LmConfig;

use crate::fixture::{FIXTURE, compute_scores, create_trained, list_queries};

fn create_anchor(id: u32) -> Query {
    Query::Entity(EntityId(id))
}

#[test]
fn scores_are_independent_of_the_batch() {
    let trainer = create_trained(LmConfig { prior: false, ..LmConfig::default() }, 20);
    let batched = compute_scores(trainer.model());
    let engine = trainer.model().engine(&FIXTURE.graph);
    assert!(batched.std(0.0) > 0.1);
    for (query, row) in list_queries().into_iter().zip(batched.outer_iter()) {
        let difference = engine.score(&[query]).unwrap() - row;
        assert!(difference.iter().all(|difference| difference.abs() < 1e-4));
    }
}

#[test]
fn accepts_any_positive_query_within_the_limits() {
    let trainer = create_trained(LmConfig::default(), 2);
    let engine = trainer.model().engine(&FIXTURE.graph);
    let project = |query: Query| query.project(Hop::from_index(0));
    let wide = |count| Query::And((0..count).map(|id| project(create_anchor(id % 60))).collect());
    let deep = (0..60).fold(create_anchor(0), |query, _| project(query));
    let union = Query::Or(vec![
        create_anchor(1),
        project(Query::Or(vec![project(create_anchor(2)), create_anchor(3)])),
    ]);
    let scores = engine.score(&[&create_anchor(0), &wide(100), &deep, &union]).unwrap();
    assert!(scores.dim() == (4, 60) && scores.iter().all(|score| score.is_finite()));
    assert_eq!(engine.score(&[]).unwrap().dim(), (0, 60));

    for (query, expected) in [
        (Query::Not(Box::new(create_anchor(0))), Unsupported::Negation),
        (project(Query::Any), Unsupported::FreeLeaf),
        (create_anchor(60), Unsupported::UnknownId),
        (wide(200), Unsupported::TooLarge { limit: 256 }),
    ] {
        assert_eq!(engine.accepts(&query), Err(expected));
        assert!(engine.score(&[&query]).is_err());
    }
}

#[test]
fn mismatched_graph_is_rejected() {
    let other = Dataset::from_triples([("a", "r", "b")]).observed();
    let error = create_trained(LmConfig::default(), 0)
        .model()
        .engine(&other)
        .score(&[&create_anchor(0)])
        .unwrap_err();
    assert!(error.to_string().contains("the graph has 2 entities"), "{error}");
}

#[test]
fn prompt_is_rendered_with_display_names() {
    let query =
        Query::parse(r#"answer(X) :- visits("person 3", X)."#, FIXTURE.graph.vocabulary()).unwrap();
    let prompt = create_trained(LmConfig::default(), 0)
        .model()
        .render_prompt(&FIXTURE.graph, &query)
        .unwrap();
    assert!(prompt.starts_with("facts\n\"person 3\" [visits] \"person "), "{prompt}");
    assert!(prompt.ends_with("A is [visits] of \"person 3\"\nfind A"), "{prompt}");
}

#[test]
fn model_without_prior_accepts_negation_and_free_variables() {
    let trainer = create_trained(LmConfig { prior: false, ..LmConfig::default() }, 3);
    let project = |query: Query| query.project(Hop::from_index(0));
    let not = |query| Query::Not(Box::new(query));
    let queries = [
        Query::And(vec![project(create_anchor(0)), not(project(create_anchor(1)))]),
        not(create_anchor(0)),
        project(Query::Any),
    ];
    let scores = trainer.model().engine(&FIXTURE.graph).score(&queries.each_ref()).unwrap();
    assert!(scores.iter().all(|score| score.is_finite()) && scores.row(0) != scores.row(1));
}
