//! Cases from other engines' test suites, in the directory that `COB_DATA` names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cob_datalog::{Program, Prover};
use cob_kg::syntax::{GoalKind, TermKind, parse_query};
use serde_json::Value;

use crate::common::{COMPLETE_STRATEGIES, make_options};

#[test]
#[ignore = "needs COB_DATA"]
fn test_cases_from_other_engines_pass() {
    let data = PathBuf::from(std::env::var_os("COB_DATA").expect("COB_DATA is not set"));
    let cases = std::fs::read_to_string(data.join("datalog-cases.jsonl")).unwrap();
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let [name, text, query] =
            ["name", "program", "query"].map(|key| case[key].as_str().unwrap());
        let program = Program::parse(text);
        if let Some(kind) = case["error"].as_str() {
            let message = program.unwrap_err().to_string();
            let expected = if kind == "unsafe" { kind } else { "negation in a cycle" };
            assert!(message.contains(expected), "{name}: {message}");
            continue;
        }
        let program = program.unwrap_or_else(|error| panic!("{name}: {error}"));
        let GoalKind::Atom(atom) = parse_query(query).unwrap().1.kind else { panic!("{name}") };
        let query = program.query(query).unwrap();
        let expected: BTreeSet<Vec<String>> =
            serde_json::from_value(case["answers"].clone()).unwrap();
        for strategy in COMPLETE_STRATEGIES {
            let outcome = Prover::new(&program, make_options(strategy)).prove(&query).unwrap();
            let tuples = outcome.answers().map(|answer| {
                let value = |kind: &TermKind| match kind {
                    TermKind::Symbol(name) => name.clone(),
                    TermKind::Integer(integer) => integer.to_string(),
                    TermKind::Variable(name) => answer
                        [query.variables().iter().position(|variable| variable == name).unwrap()]
                    .text(),
                    TermKind::Wildcard | TermKind::Arithmetic(_) => panic!("{name}"),
                };
                atom.arguments.iter().map(|term| value(&term.kind)).collect()
            });
            assert_eq!(tuples.collect::<BTreeSet<_>>(), expected, "{name} by {strategy}");
        }
    }
    assert_eq!(cases.lines().count(), 112);
}
