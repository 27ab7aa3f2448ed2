use std::cell::Cell;

use cob_kg::{Dataset, EntityId, Graph, Hop, Query, Triple, Unsupported};
use cob_prompt::{Context, Facts, SCAN_LIMIT, retrieve, retrieve_excluding};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use crate::{build_graph, path_query};

fn collect_triples(context: &Context) -> Vec<Triple> {
    context.facts.iter().flat_map(Facts::triples).collect()
}

fn star_triples(head: &str, relation: &str, tails: std::ops::Range<usize>) -> String {
    tails.map(|tail| format!("{head} {relation} e{tail} ")).collect()
}

fn random_query(rng: &mut Rng, graph: &Graph, depth: usize) -> Query {
    let inner = |rng: &mut Rng| random_query(rng, graph, depth - 1);
    match rng.random_range(if depth == 0 { 0..4 } else { 3..12 }) {
        0 => Query::Any,
        1..4 => Query::Entity(EntityId(rng.random_range(0..graph.entity_count() as u32))),
        4..9 => inner(rng).project(Hop::from_index(rng.random_range(0..graph.hop_count()))),
        9 => Query::And(vec![inner(rng), inner(rng)]),
        10 => Query::Or(vec![inner(rng), inner(rng)]),
        _ => Query::Not(Box::new(inner(rng))),
    }
}

/// Calls `check` with seeded random graphs, queries and token budgets.
fn for_random_cases(check: impl Fn(&Graph, &Query, usize)) {
    let mut rng = Rng::seed_from_u64(1);
    for _ in 0..20 {
        let mut id = |count: u32| rng.random_range(0..count);
        let graph = build_graph(
            &(0..60).map(|_| format!("e{} r{} e{} ", id(15), id(2), id(15))).collect::<String>(),
        );
        for _ in 0..100 {
            check(&graph, &random_query(&mut rng, &graph, 4), rng.random_range(0..40));
        }
    }
}

#[test]
fn context_is_sound_and_within_the_token_budget() {
    for_random_cases(|graph, query, tokens| {
        let context = retrieve(graph, query, tokens).unwrap();
        let retrieved = collect_triples(&context);
        let answers = graph.answers(query);
        assert!(context.token_count() <= tokens);
        assert!(retrieved.iter().all(|&triple| graph.contains(triple)));
        assert!(context.support.iter().all(|triple| retrieved.contains(triple)));
        assert!(context.answers.iter().all(|answer| answers.contains(answer)), "{query:?}");
        assert_eq!(context, retrieve(graph, query, tokens).unwrap());
    });
}

#[test]
fn unlimited_budget_retrieves_every_answer() {
    for_random_cases(|graph, query, _| {
        if query.require_positive().is_ok() {
            assert_eq!(retrieve(graph, query, usize::MAX).unwrap().answers, graph.answers(query));
        }
    });
}

#[test]
fn hidden_triples_are_neither_retrieved_nor_followed() {
    let graph = build_graph("a r b  a r c  b s x  c s y");
    let b = graph.vocabulary().entity("b").unwrap();
    let context =
        retrieve_excluding(&graph, &path_query(&graph, "a", &["r", "s"]), 99, |t| t.tail == b)
            .unwrap();
    assert_eq!(collect_triples(&context).len(), 2);
    assert_eq!(context.answers, graph.answers(&path_query(&graph, "c", &["s"])));
}

#[test]
fn truncation_keeps_the_path_to_an_answer() {
    let graph = build_graph(&(star_triples("a", "r", 0..500) + "e321 s b  e17 s dead  b t goal"));
    let context = retrieve(&graph, &path_query(&graph, "a", &["r", "s", "t"]), 9).unwrap();
    assert_eq!(context.answers, [graph.vocabulary().entity("goal").unwrap()]);
    assert_eq!(context.support, collect_triples(&context));
}

#[test]
fn truncated_branches_keep_the_same_answers() {
    let graph = build_graph(&(star_triples("a", "r", 0..300) + &star_triples("b", "r", 200..500)));
    let query = Query::And(vec![path_query(&graph, "a", &["r"]), path_query(&graph, "b", &["r"])]);
    let context = retrieve(&graph, &query, 12).unwrap();
    assert_eq!(context.facts[0].to, context.facts[1].to);
    assert_eq!(context.answers.len(), 4);
}

#[test]
fn negated_branch_retrieves_the_excluded_candidates() {
    let graph = build_graph(&(star_triples("a", "r", 0..2) + &star_triples("b", "r", 1..300)));
    let negated = Query::Not(Box::new(path_query(&graph, "b", &["r"])));
    let context =
        retrieve(&graph, &Query::And(vec![path_query(&graph, "a", &["r"]), negated]), 6).unwrap();
    let id = |name| graph.vocabulary().entity(name).unwrap();
    assert_eq!((&context.facts[0].to, &context.facts[1].to), (&vec![id("e0")], &vec![id("e1")]));
}

#[test]
fn unused_tokens_go_to_later_projections() {
    let graph = build_graph(&("a r b ".to_owned() + &star_triples("b", "s", 0..50)));
    let context = retrieve(&graph, &path_query(&graph, "a", &["r", "s"]), 20).unwrap();
    assert_eq!((context.token_count(), context.answers.len()), (20, 15));
}

#[test]
fn scan_limit_bounds_the_edges_read_from_a_hub() {
    let tails: Vec<_> = (0..SCAN_LIMIT).map(|tail| tail.to_string()).collect();
    let graph =
        Dataset::from_triples(tails.iter().map(|tail| ("hub", "r", tail.as_str()))).observed();
    let hop = graph.vocabulary().hop("r").unwrap();
    let query = path_query(&graph, "hub", &["r"]).project(hop.inverse()).project(hop);
    let scanned = Cell::new(0);
    let count = |_| {
        scanned.set(scanned.get() + 1);
        false
    };
    assert_eq!(retrieve_excluding(&graph, &query, 30, count).unwrap().token_count(), 30);
    assert!(scanned.get() <= SCAN_LIMIT);
}

#[test]
fn unknown_id_is_rejected() {
    assert_eq!(
        retrieve(&build_graph("a r b"), &Query::Entity(EntityId(2)), 9),
        Err(Unsupported::UnknownId)
    );
}
