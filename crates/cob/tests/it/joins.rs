//! Cycles, several answer variables and SPARQL, against the definitions.

use std::collections::{BTreeMap, BTreeSet};

use cob::kg::{Question, RelationId};
use cob::{AskOptions, Dataset, EngineKind, Error, Model, Reason, Reply};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::common::{create_box_config, open_countries};

const EDGES: [(&str, &str, &str); 9] = [
    ("a", "r", "b"),
    ("b", "r", "c"),
    ("c", "r", "a"),
    ("c", "r", "7"),
    ("7", "r", "7"),
    ("a", "s", "b"),
    ("b", "s", "a"),
    ("7", "s", "b"),
    ("c", "s", "c"),
];
const ENTITIES: [&str; 4] = ["a", "b", "c", "7"];
const VARIABLES: [&str; 3] = ["X", "Y", "Z"];

type Solution = BTreeMap<&'static str, &'static str>;

#[derive(Clone, Debug)]
enum Pattern {
    Edge(&'static str, &'static str, &'static str),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
    /// In a clause, `first, not (second)`.
    NotExists(Box<[Self; 2]>),
    /// In a clause, `first, X != Y, second`.
    Minus(Box<[Self; 2]>),
}

fn create_pattern_strategy() -> impl Strategy<Value = Pattern> {
    let term = || prop::sample::select(&["X", "X", "X", "Y", "Y", "Z", "a", "7"][..]);
    let edge = (term(), prop::sample::select(&["r", "s"][..]), term());
    edge.prop_map(|(s, r, o)| Pattern::Edge(s, r, o)).prop_recursive(3, 6, 2, |inner| {
        let kinds = &[Pattern::And, Pattern::And, Pattern::Or, Pattern::NotExists, Pattern::Minus];
        (0..5_usize, inner.clone(), inner).prop_map(|(kind, a, b)| kinds[kind](Box::new([a, b])))
    })
}

impl Pattern {
    fn to_sparql(&self) -> String {
        let term = |name| format!("{}{name}", if VARIABLES.contains(&name) { '?' } else { ':' });
        let both =
            |[a, b]: &[Self; 2], word| format!("{{ {} {word} {} }}", a.to_sparql(), b.to_sparql());
        match self {
            Self::Edge(s, r, o) => format!("{{ {} :{r} {} }}", term(s), term(o)),
            Self::And(parts) => both(parts, ""),
            Self::Or(parts) => both(parts, "UNION"),
            Self::NotExists(parts) => both(parts, "FILTER NOT EXISTS"),
            Self::Minus(parts) => both(parts, "MINUS"),
        }
    }

    /// The solutions by SPARQL's algebra, where `given` holds what an `EXISTS` has substituted.
    fn compute_solutions(&self, given: &Solution) -> Vec<Solution> {
        let agree =
            |a: &Solution, b: &Solution| a.iter().all(|(v, x)| b.get(v).is_none_or(|y| x == y));
        let merge = |a: &Solution, b: &Solution| a.iter().chain(b).map(|(&v, &x)| (v, x)).collect();
        let both = |parts: &[Self; 2]| parts.each_ref().map(|part| part.compute_solutions(given));
        match self {
            &Self::Edge(s, r, o) => {
                let matching =
                    EDGES.iter().filter(|edge| edge.1 == r).filter_map(|&(head, _, tail)| {
                        let ends = [(s, head), (o, tail)];
                        let own = Solution::from_iter(
                            ends.into_iter().filter(|end| VARIABLES.contains(&end.0)),
                        );
                        let fits =
                            ends.iter().all(|(term, value)| own.get(term).unwrap_or(term) == value);
                        (fits && agree(&own, given)).then_some(own)
                    });
                matching.collect()
            }
            Self::And(parts) => {
                let [left, right] = both(parts);
                let pairs = left.iter().flat_map(|a| right.iter().map(move |b| (a, b)));
                pairs.filter(|(a, b)| agree(a, b)).map(|(a, b)| merge(a, b)).collect()
            }
            Self::Or(parts) => both(parts).concat(),
            Self::NotExists(parts) => {
                let kept = parts[0].compute_solutions(given).into_iter();
                kept.filter(|a| parts[1].compute_solutions(&merge(given, a)).is_empty()).collect()
            }
            Self::Minus(parts) => {
                let [mut left, right] = both(parts);
                left.retain(|a| {
                    !right.iter().any(|b| agree(a, b) && a.keys().any(|v| b.contains_key(v)))
                });
                left
            }
        }
    }

    fn to_clause(&self) -> String {
        let both =
            |[a, b]: &[Self; 2], word| format!("({} {word} ({}))", a.to_clause(), b.to_clause());
        match self {
            Self::Edge(s, r, o) => format!("{r}({s}, {o})"),
            Self::And(parts) => both(parts, ","),
            Self::Or(parts) => both(parts, ";"),
            Self::NotExists(parts) => both(parts, ", not"),
            Self::Minus(parts) => both(parts, ", X != Y,"),
        }
    }

    /// Whether the clause has `variable` outside any `not`.
    fn binds_variable(&self, variable: &str) -> bool {
        match self {
            Self::Edge(s, _, o) => [*s, *o].contains(&variable),
            Self::NotExists(parts) => parts[0].binds_variable(variable),
            Self::Minus(_) if variable != "Z" => true,
            Self::And(parts) | Self::Or(parts) | Self::Minus(parts) => {
                parts.iter().any(|p| p.binds_variable(variable))
            }
        }
    }

    /// Whether some entities for the variables that lack one make the clause true.
    fn is_satisfiable(&self, values: &Solution) -> bool {
        match VARIABLES.into_iter().find(|v| self.binds_variable(v) && !values.contains_key(v)) {
            Some(open) => ENTITIES.into_iter().any(|entity| {
                self.is_satisfiable(&values.clone().into_iter().chain([(open, entity)]).collect())
            }),
            None => self.is_satisfied(values),
        }
    }

    fn is_satisfied(&self, values: &Solution) -> bool {
        let value = |term: &'static str| values.get(term).copied().unwrap_or(term);
        match self {
            Self::Edge(s, r, o) => EDGES.contains(&(value(s), r, value(o))),
            Self::And(parts) => parts.iter().all(|part| part.is_satisfied(values)),
            Self::Or(parts) => parts.iter().any(|part| part.is_satisfied(values)),
            Self::NotExists(parts) => {
                parts[0].is_satisfied(values) && !parts[1].is_satisfiable(values)
            }
            Self::Minus(parts) => {
                value("X") != value("Y") && parts.iter().all(|p| p.is_satisfied(values))
            }
        }
    }
}

fn collect_rows(reply: &Reply) -> BTreeSet<Vec<&str>> {
    let rows: BTreeSet<_> = (reply.known.iter())
        .map(|answer| match &answer.bindings[..] {
            [] => vec![&*answer.entity],
            several => several.iter().map(|binding| &*binding.entity).collect(),
        })
        .collect();
    assert_eq!(rows.len(), reply.known.len());
    rows
}

/// Checks each query that `write` makes and that is not rejected, and counts those.
fn count_matching_queries(
    write: impl Fn(&Pattern, &[&str]) -> String,
    expect: impl Fn(&Pattern, &[&'static str]) -> BTreeSet<Vec<&'static str>>,
) -> usize {
    let model = Model::from(Dataset::from_triples(EDGES));
    let count = std::cell::Cell::new(0);
    let config = Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let check = |(pattern, variables): (Pattern, usize)| {
        let text = write(&pattern, &VARIABLES[..variables]);
        if let Ok(question) = Question::parse(&text, model.dataset().vocabulary()) {
            let reply = model.ask(question.text(), &AskOptions::default())?;
            prop_assert_eq!(
                collect_rows(&reply),
                expect(&pattern, &VARIABLES[..variables]),
                "{}",
                text
            );
            count.set(count.get() + 1);
        }
        Ok(())
    };
    TestRunner::new(config).run(&(create_pattern_strategy(), 1..3_usize), check).unwrap();
    count.get()
}

#[test]
fn sparql_answers_match_the_reference_algebra() {
    let count = count_matching_queries(
        |pattern, selected| format!("SELECT ?{} {}", selected.join(" ?"), pattern.to_sparql()),
        |pattern, selected| {
            let solutions = pattern.compute_solutions(&Solution::new());
            solutions.iter().map(|one| selected.iter().map(|v| one[v]).collect()).collect()
        },
    );
    assert!(count > 1200, "{count}");
}

#[test]
fn clause_answers_match_first_order_semantics() {
    let count = count_matching_queries(
        |pattern, head| format!("answer({}) :- {}", head.join(", "), pattern.to_clause()),
        |pattern, head| {
            let pairs =
                ENTITIES.into_iter().flat_map(|x| ENTITIES.map(|y| [x, y][..head.len()].to_vec()));
            pairs
                .filter(|row| {
                    pattern.is_satisfiable(&head.iter().copied().zip(row.clone()).collect())
                })
                .collect()
        },
    );
    assert!(count > 2500, "{count}");
}

#[test]
fn a_join_is_explained_by_its_triples() {
    let model = Model::from(Dataset::from_triples(EDGES));
    let options = AskOptions { explain: true, ..AskOptions::default() };
    let reply =
        model.ask("r(From, To), s(To, b), From != To, not s(From, _Other), r(_, From)", &options);
    assert!(reply.unwrap().known.is_empty());
    let reply = model.ask("r(From, To), s(To, b), r(To, To), From != To", &options).unwrap();
    assert_eq!(
        (&reply.variables, collect_rows(&reply)),
        (&vec!["From".into(), "To".into()], [vec!["c", "7"]].into())
    );
    let text = |reason: &Reason| match reason {
        Reason::Edge { text, .. } => text.clone(),
        other => panic!("{other:?}"),
    };
    let texts: Vec<_> = reply.known[0].because.iter().flatten().map(text).collect();
    assert_eq!(texts, [r#"r(c, "7")"#, r#"s("7", b)"#, r#"r("7", "7")"#]);
}

#[test]
fn join_uses_all_known_triples_and_predicts_nothing() {
    let mut dataset =
        Dataset::open(crate::common::get_fixture_path("countries/train.txt")).unwrap();
    dataset.hold_back_validation();
    let model = Model::train(&dataset, &create_box_config(1)).unwrap();
    let reply = model.ask("borders(X, Y)", &AskOptions::default()).unwrap();
    let all = open_countries().observed_triples(RelationId(0)).count();
    assert_eq!(
        (reply.engine, reply.known.len(), reply.predicted.len()),
        (EngineKind::Exact, all, 0)
    );

    let boxes = AskOptions { engine: Some(EngineKind::Box), ..AskOptions::default() };
    let text = "answer(X) :- borders(X, Y), borders(Y, X)";
    let Err(Error::Query(error)) = model.ask(text, &boxes) else { panic!() };
    assert_eq!(&text[error.span()], "borders(Y, X)");
}

#[test]
fn a_saved_model_keeps_its_prefixes() {
    let directory = tempfile::tempdir().unwrap();
    let graph = directory.path().join("g.ttl");
    let saved = directory.path().join("model");
    std::fs::write(&graph, "@prefix e: <http://e/> . e:a e:r e:b .").unwrap();
    Model::open_any(&graph).unwrap().save(&saved).unwrap();
    let model = Model::open(&saved).unwrap();
    for text in ["e:r(e:a, X)", "SELECT * { e:a e:r ?x }", "answer(X) :- r(Y, X), not e:r(X, Y)"] {
        assert_eq!(model.ask(text, &AskOptions::default()).unwrap().known[0].entity, "http://e/b");
    }
}
