use std::time::Duration;

use cob_datalog::{Limits, Options, Program, Prover, StopReason, Strategy};

use crate::common::{
    COMPLETE_STRATEGIES, PATHS, build_chain_program, get_answers, make_first_answer_options,
    make_options,
};

const CLOSURE: &str = "path(X, Y) :- edge(X, Y).  path(X, Z) :- path(X, Y), path(Y, Z).";
const RIGHT_RECURSION: &str = "path(X, Y) :- edge(X, Y).  path(X, Z) :- edge(X, Y), path(Y, Z).";
const LEFT_RECURSION: &str = "path(X, Y) :- edge(X, Y).  path(X, Z) :- path(X, Y), edge(Y, Z).";

#[test]
fn each_limit_ends_a_search_with_its_reason() {
    let program = build_chain_program(5000, CLOSURE);
    let defaults = Limits::default();
    for (limits, stop) in [
        (Limits { nodes: Some(1000), ..defaults }, StopReason::Nodes),
        (Limits { time: Some(Duration::from_micros(100)), ..defaults }, StopReason::Time),
        (Limits { memory: Some(1 << 20), ..defaults }, StopReason::Memory),
    ] {
        for strategy in COMPLETE_STRATEGIES {
            let mut prover = Prover::new(&program, Options { limits, ..make_options(strategy) });
            // An incomplete search must not report either query as false.
            for text in ["path(0, 5000)", "not path(0, 5000)"] {
                let query = program.query(text).unwrap();
                let outcome = prover.prove(&query).unwrap();
                assert_eq!(
                    (outcome.stop_reason, outcome.len()),
                    (Some(stop), 0),
                    "{strategy} {text}"
                );
                assert!(limits.nodes.is_none_or(|max_nodes| outcome.nodes == max_nodes));
            }
            let query = program.query("edge(0, 1)").unwrap();
            assert!(stop == StopReason::Time || prover.prove(&query).unwrap().is_complete());
        }
    }
}

#[test]
fn depth_first_search_reports_the_depth_limit() {
    let program = build_chain_program(20, RIGHT_RECURSION);
    let stop = |text| {
        Prover::new(&program, make_first_answer_options(Strategy::Standard))
            .prove(&program.query(text).unwrap())
            .unwrap()
            .stop_reason
    };
    assert_eq!([stop("path(0, 15)"), stop("path(10, 5)")], [None, None]);
    assert_eq!([stop("path(0, 16)"), stop("not path(0, 20)")], [Some(StopReason::Depth); 2]);
}

#[test]
fn nodes_are_clauses_tried_and_answers_consumed() {
    let program =
        Program::parse(&format!("{PATHS}  hop(X, Z) :- edge(X, Y), edge(Y, Z).")).unwrap();
    let nodes = |options, text| {
        let mut prover = Prover::new(&program, options);
        let query = program.query(text).unwrap();
        let counts = [(); 2].map(|()| prover.prove(&query).unwrap().nodes);
        assert_eq!(counts[0], counts[1], "tables are not kept");
        counts[0]
    };
    assert_eq!(nodes(make_first_answer_options(Strategy::Tabled), "edge(c, X)"), 1);
    assert_eq!(nodes(make_options(Strategy::Tabled), "edge(c, X)"), 2);
    // A rule and two facts; with tables, also the answer.
    assert_eq!(nodes(make_first_answer_options(Strategy::Standard), "hop(a, X)"), 3);
    assert_eq!(nodes(make_first_answer_options(Strategy::Tabled), "hop(a, X)"), 4);
}

#[test]
fn bound_query_derives_only_reachable_facts() {
    for rules in [LEFT_RECURSION, RIGHT_RECURSION] {
        let program = build_chain_program(
            3000,
            &format!("{rules}  start(2990).  near(X) :- start(S), path(S, X)."),
        );
        for (text, count) in
            [("path(0, X)", 3000), ("path(X, 3000)", 3000), ("near(X)", 10), ("path(5, 2995)", 1)]
        {
            let query = program.query(text).unwrap();
            let outcome = Prover::new(&program, Options::default()).prove(&query).unwrap();
            assert!(outcome.len() == count && outcome.nodes < 30_000, "{text}: {}", outcome.nodes);
        }
    }
}

#[test]
fn repeated_bound_queries_trigger_materialization() {
    let program = build_chain_program(300, CLOSURE);
    let mut prover = Prover::new(&program, Options::default());
    let nodes = (0..20).map(|from| {
        prover.prove(&program.query(&format!("path({from}, X)")).unwrap()).unwrap().nodes
    });
    assert_eq!(nodes.reduce(|_, last| last), Some(281));
}

#[test]
fn long_first_answer_search_falls_back_to_forward_chaining() {
    let program = build_chain_program(300, CLOSURE);
    let query = program.query("path(X, Y), path(Y, X)").unwrap();
    let limits = Limits { memory: Some(100 << 20), ..Limits::default() };
    let outcome =
        Prover::new(&program, Options { limits, ..make_first_answer_options(Strategy::Auto) })
            .prove(&query)
            .unwrap();
    assert!(outcome.is_complete() && outcome.is_empty());
}

#[test]
fn failed_lookup_counts_as_a_node() {
    let facts: String =
        (0..1000).map(|index| format!("a({index}).  b(x{index}).  c(x{index}).\n")).collect();
    let rules = "p(X) :- a(X), b(X).  two(k, 1) :- a(1).  two(k, 2) :- a(2).
        one(X) :- X = 5.  some(0).  some(X) :- X = 5.";
    let program = Program::parse(&(facts + rules)).unwrap();
    let nodes = |options, text| {
        Prover::new(&program, options).prove(&program.query(text).unwrap()).unwrap().nodes
    };
    assert_eq!(nodes(make_first_answer_options(Strategy::Auto), "a(zz) ; b(zz) ; c(zz)"), 3);
    // The nodes are the rule, then each candidate and its lookup.
    assert_eq!(nodes(make_first_answer_options(Strategy::Tabled), "p(X)"), 2001);
    // A head that does not unify, a rule, a fact and the answer.
    assert_eq!(nodes(make_first_answer_options(Strategy::Tabled), "two(k, 2)"), 4);
    assert_eq!(nodes(make_options(Strategy::Tabled), "one(X)"), 2);
    // There is also a fact, and a lookup of the rule's conclusion among the facts.
    assert_eq!(nodes(make_options(Strategy::Tabled), "some(X)"), 4);
}

#[test]
fn work_between_nodes_counts_towards_the_limits() {
    let rules: String =
        (0..5000).map(|index| format!("p(X) :- q(X), r{index}(X), s(X).  r{index}(a).")).collect();
    let recursive_rules =
        "p(X) :- edge(X, Y), p(Y).  q(X) :- edge(X, Y), edge(Y, X), s(Y).  s(X) :- q(X).";
    let program = build_chain_program(3000, &format!("{recursive_rules}{rules}"));
    let limits = Limits { memory: Some(10 << 20), ..Limits::default() };
    let query = program.query("p(0)").unwrap();
    let outcome =
        Prover::new(&program, Options { limits, ..make_first_answer_options(Strategy::Tabled) })
            .prove(&query)
            .unwrap();
    // Each goal takes two nodes, and queues over 250 kB of rules.
    assert!(
        outcome.stop_reason == Some(StopReason::Memory) && outcome.nodes < 100,
        "{}",
        outcome.nodes
    );

    // Rewriting these rules comes before any node.
    let limits = Limits { time: Some(Duration::ZERO), ..Limits::default() };
    let program = Program::parse(&rules).unwrap();
    let query = program.query("p(X)").unwrap();
    let outcome = Prover::new(&program, Options { limits, ..Options::default() }).prove(&query);
    assert_eq!(outcome.unwrap().stop_reason, Some(StopReason::Time));
}

#[test]
fn join_memoizes_results_across_dead_variables() {
    let edges: String =
        (0..3600).map(|index| format!("e({}, {}).", index / 60, index % 60)).collect();
    let program = Program::parse(&edges).unwrap();
    let walk = "e(X, A), e(A, B), e(B, C), e(C, D), e(D, E)";
    for (text, count, max_nodes) in [
        (format!("a(X) :- {walk}, E > 100"), 0, 5 * 3600),
        (format!("a(X) :- {walk}, E > 58"), 60, 5 * 3600),
        (format!("not ({walk}, E > 100)"), 1, 5 * 3600),
        (format!("a(X, E) :- {walk}"), 3600, 5 * 3600 * 60),
    ] {
        let limits = Limits { nodes: Some(max_nodes), ..Limits::default() };
        let query = program.query(&text).unwrap();
        let outcome =
            Prover::new(&program, Options { limits, ..Options::default() }).prove(&query).unwrap();
        assert_eq!((outcome.len(), outcome.stop_reason), (count, None), "{text}");
    }
}

#[test]
fn long_joins_agree_with_backward_chaining() {
    let edges: String = (0..150)
        .map(|index| format!("e({}, {}).", index * index % 19, (index * 7 + index / 19) % 23))
        .collect();
    let rules = "far(X, Y) :- e(X, Y), X < 2.  far(X, W) :- far(X, Y), e(Y, Z), e(Z, W), W < Y.";
    let program = Program::parse(&(edges + rules)).unwrap();
    for text in [
        "a(X, D) :- e(X, A), e(A, B), e(B, C), e(C, D), D < A",
        "a(X) :- e(X, A), e(A, B), e(B, C), C > 21, e(X, C)",
        "a(X, B) :- e(X, A), e(A, B), not (e(B, C), e(C, D), e(D, X), D < 2)",
        "far(X, Y)",
    ] {
        assert!(!get_answers(&program, text).is_empty(), "{text}");
    }
}
