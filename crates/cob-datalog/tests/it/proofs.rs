use std::collections::HashMap;

use cob_datalog::{Justification, Options, Program, Proof, Prover, Strategy};
use cob_kg::syntax::{Atom, GoalKind, TermKind, parse_program};

use crate::common::{COMPLETE_STRATEGIES, PATHS, build_chain_program, make_options};

fn make_explain_options(strategy: Strategy) -> Options {
    Options { explain: true, ..make_options(strategy) }
}

fn parse_atom(claim: &str) -> Atom {
    parse_program(&format!("{claim}.")).unwrap().remove(0).head.unwrap()
}

/// Asserts that facts are stated, that each rule step is an instance of its rule, and that the
/// proof is acyclic. The rules must not contain `;`.
pub fn assert_valid_proof(program: &Program, proof: &Proof) {
    let mut is_proved = vec![false; proof.steps.len()];
    while let Some(index) =
        (0..is_proved.len()).rev().find(|&index| match &proof.steps[index].justification {
            Justification::Rule { premises, .. } => {
                !is_proved[index] && premises.iter().all(|&other| is_proved[other])
            }
            _ => !is_proved[index],
        })
    {
        is_proved[index] = true;
        let step = &proof.steps[index];
        match &step.justification {
            Justification::Fact => {
                let states_fact = |line: &str| {
                    line.replace("()", "")
                        .split("  ")
                        .any(|fact| fact.strip_suffix('.') == Some(&step.literal))
                };
                assert!(program.text().lines().any(states_fact), "{} is not stated", step.literal);
            }
            Justification::Rule { rule, premises, .. } => {
                let clause = parse_program(&format!("{rule}.")).unwrap().remove(0);
                let body = clause.body.unwrap();
                let goals = if let GoalKind::And(goals) = body.kind { goals } else { vec![body] };
                let mut patterns = vec![clause.head.unwrap()];
                let mut texts = Vec::new();
                for goal in goals {
                    if !texts.contains(&&rule[goal.span.clone()])
                        && let GoalKind::Atom(atom) = goal.kind
                    {
                        patterns.push(atom);
                        // Equal atoms are merged, unless each computes an argument.
                        let text = &rule[goal.span];
                        texts.extend(
                            (!text.contains("((") && !text.contains(", (")).then_some(text),
                        );
                    }
                }
                let steps =
                    std::iter::once(step).chain(premises.iter().map(|&index| &proof.steps[index]));
                let claims: Vec<_> = steps
                    .filter(|step| {
                        matches!(
                            step.justification,
                            Justification::Fact | Justification::Rule { .. }
                        )
                    })
                    .collect();
                assert_eq!(claims.len(), patterns.len(), "{proof}");
                let mut values = HashMap::new();
                for (pattern, claim) in
                    patterns.iter().zip(claims.iter().map(|step| parse_atom(&step.literal)))
                {
                    assert_eq!(pattern.predicate, claim.predicate);
                    for (term, value) in pattern.arguments.iter().zip(claim.arguments) {
                        if matches!(term.kind, TermKind::Arithmetic(_)) {
                            continue;
                        }
                        let expected = term.variable().map_or(&term.kind, |name| {
                            values.entry(name).or_insert(value.kind.clone())
                        });
                        assert_eq!(*expected, value.kind, "{proof}");
                    }
                }
            }
            _ => {}
        }
    }
    assert!(!is_proved.contains(&false) && !proof.goals.is_empty(), "{proof:?}");
}

#[test]
fn a_proof_prints_as_a_tree() {
    let program = Program::parse(PATHS).unwrap();
    let query = program.query("path(b, d), not edge(d, _), 1 < 2").unwrap();
    for strategy in [Strategy::Forward, Strategy::Tabled] {
        let outcome = Prover::new(&program, make_explain_options(strategy)).prove(&query).unwrap();
        let tree = "\
path(b, d)  % by the rule on line 4
  edge(b, c)
  path(c, d)  % by the rule on line 3
    edge(c, d)
not (edge(d, X0))
1 < 2
";
        assert_eq!(outcome.proof(0).unwrap().to_string(), tree);
        assert_eq!(outcome.proof(1), None);
    }
    assert_eq!(Prover::new(&program, Options::default()).prove(&query).unwrap().proof(0), None);
}

#[test]
fn shared_subproof_is_stored_and_printed_once() {
    let program = build_chain_program(
        200,
        "a(0). b(0).  a(Y) :- edge(X, Y), a(X), b(X).  b(Y) :- edge(X, Y), a(X), b(X).",
    );
    let query = program.query("a(200)").unwrap();
    for strategy in COMPLETE_STRATEGIES {
        let proof = Prover::new(&program, make_explain_options(strategy))
            .prove(&query)
            .unwrap()
            .proof(0)
            .unwrap();
        assert_eq!((proof.steps.len(), proof.lines().count()), (601, 1198));
    }
}

#[test]
fn a_proof_a_million_steps_deep_is_found_printed_and_dropped() {
    let depth = 1_000_000;
    let program = build_chain_program(
        depth,
        "path(X, Y) :- edge(X, Y).  path(X, Z) :- edge(X, Y), path(Y, Z).",
    );
    let query = program.query(&format!("path(0, {depth})")).unwrap();
    for strategy in COMPLETE_STRATEGIES {
        let options = Options { first: true, ..make_explain_options(strategy) };
        let proof = Prover::new(&program, options).prove(&query).unwrap().proof(0).unwrap();
        let (lines, max_line_length) =
            proof.lines().fold((0, 0), |(n, max_length), line| (n + 1, line.len().max(max_length)));
        assert!(
            lines == 2 * depth && max_line_length < 120,
            "{lines} lines, up to {max_line_length} bytes"
        );
    }
}

#[test]
fn long_rule_chains_do_not_overflow_the_stack() {
    let count = 50_000;
    let chain = |rule: fn(usize, usize) -> String| {
        (0..count).map(|index| rule(index + 1, index) + "\n").collect::<String>()
    };
    for (rules, goal) in [
        (chain(|a, b| format!("p{a} :- p{b}.")), format!("p{count}")),
        (chain(|a, b| format!("p{a} :- not p{b}.")), format!("p{count}")),
        (
            chain(|a, b| format!("p{a}(X) :- p{b}(X).")) + &format!("p0(X) :- p{count}(X)."),
            format!("p{count}(0)"),
        ),
        (chain(|a, b| format!("p0({a}) :- p0({b}).")), format!("p0({count})")),
    ] {
        let program = Program::parse(&format!("p0. p0(0). {rules}")).unwrap();
        assert_eq!(crate::common::get_answers(&program, &goal), [""]);
    }
}

#[test]
fn a_bound_right_recursion_is_explained_in_linear_time() {
    let rules = "path(2999, end).
path(X, Y) :- edge(X, Y).
path(X, Z) :- edge(X, Y), path(Y, Z).";
    let program = build_chain_program(3000, rules);
    for (text, steps) in [("path(0, X), X < 3", 3), ("path(0, X), X > 3000", 5999 + 1)] {
        let query = program.query(text).unwrap();
        let outcome =
            Prover::new(&program, make_explain_options(Strategy::Auto)).prove(&query).unwrap();
        assert!(outcome.nodes < 30_000, "{text}: {}", outcome.nodes);
        assert_eq!(outcome.proof(0).unwrap().steps.len(), steps, "{text}");
    }
    let program = build_chain_program(10, &format!("edge(9, 2).\n{}", rules.replace("2999", "7")));
    let mut prover = Prover::new(&program, make_explain_options(Strategy::Auto));
    for (text, count) in [("path(0, X)", 11), ("path(3, X), path(X, 4)", 8)] {
        let query = program.query(text).unwrap();
        let outcome = prover.prove(&query).unwrap();
        assert_eq!(outcome.len(), count);
        (0..count).for_each(|answer| assert_valid_proof(&program, &outcome.proof(answer).unwrap()));
    }
}
