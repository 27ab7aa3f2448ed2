//! What a query's text means, and which texts are rejected.

use std::collections::BTreeSet;

use cob_kg::syntax::{Goal, GoalKind, Term, TermKind, parse_query};
use cob_kg::{Dataset, EntityId, Graph, Query, QueryError, Unsupported, limits, read_queries};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::common::{
    any_query, assert_message_contains, create_directory, gzip, random_dataset, seeded_config,
};

fn open_films() -> Dataset {
    let triples = "Nolan directed f1|Nolan directed f2|Nolan wrote f3|Scott directed f4|f1 genre war|\
                   f2 genre noir|f3 genre noir|f4 genre war|Nolan born_in uk|007 P31 spy";
    let directory = create_directory(&[
        ("train.txt", triples.replace(' ', "\t").replace('|', "\n")),
        ("entity2text.txt", "f1\tDunkirk\nf2\tTwin\nf3\tTwin\nf4\twar\n".into()),
    ]);
    Dataset::open(directory.path()).expect("a graph")
}

#[test]
fn queries_give_their_answers() {
    let dataset = open_films();
    let names = dataset.vocabulary();
    let graph = dataset.observed();
    for (text, expected) in [
        (r#"answer(X) :- (directed("Nolan", F) ; wrote("Nolan", F)), "genre"(F, X)."#, "war noir"),
        ("answer(X) :- directed(X, _), not (directed(X, F), genre(F, noir)).", "Scott"),
        ("answer(X) :- (directed(P, X) ; wrote(P, X)), born_in(P, uk).", "f1 f2 f3"),
        ("answer(X) :- directed('Nolan', X), not wrote('Nolan', X), X != 'Dunkirk'.", "f2"),
        ("answer(X) :- directed(X, Y), not wrote(X, Z), not born_in(X, Z).", "Scott"),
        ("answer(X) :- directed(P, X), P = 'Scott'", "f4"),
        ("?- genre(Film, war), not (directed(P, Film), born_in(P, _)) % a bare body", "f4"),
        ("directed(X, 'Dunkirk')", "Nolan"),
        ("P31(007, X)", "spy"),
    ] {
        let answers = graph.answers(&Query::parse(text, names).unwrap());
        let keys: Vec<_> = answers.into_iter().map(|entity| names.entity_key(entity)).collect();
        assert_eq!(keys.join(" "), expected, "{text}");
    }
}

#[test]
fn a_rejected_query_reports_its_cause_and_span() {
    let dataset = open_films();
    for (text, cause, expected_span) in [
        ("a(X) :- directed(P, X), wrote(P, X)", "cycle through X", "wrote(P, X)"),
        ("a(X) :- genre(X, X)", "cycle through X", "genre(X, X)"),
        ("a(X) :- directed(P, X), not wrote(P, X)", "negation shares", "not wrote(P, X)"),
        ("a(X) :- not wrote(P, X), born_in(P, uk)", "negation shares", "not wrote(P, X)"),
        ("a(X) :- genre(X, war), born_in(P, uk)", "connects this to X", "born_in(P, uk)"),
        ("a(X) :- genre(X, war) ; born_in(P, uk)", "connects this to X", "born_in(P, uk)"),
        ("a(X) :- genre(X, war), genre(f1, war)", "no named variable", "genre(f1, war)"),
        ("a(X) :- genre(X, G) ; not wrote(G, X)", "another branch", "G"),
        ("a(X) :- not genre(F, G), (wrote(X, F) ; genre(X, G))", "another branch", "G"),
        ("a(X, Y) :- genre(X, Y)", "one answer variable", "Y"),
        ("a(Z) :- genre(X, war)", "Z does not occur", "Z"),
        ("a(_) :- genre(_, war)", "named variable", "a(_)"),
        ("directed(Nolan, X)", "singleton variable", "Nolan"),
        ("directed(Nolan, X), wrote(Nolan, X)", "quote any name", "X"),
        ("genre(f1, war)", "no variable", "genre(f1, war)"),
        ("genre(X)", "2 arguments", "genre(X)"),
        ("genre(X, war), X < 3", "no order", "X < 3"),
        ("a(X) :- genre(Y, war), X != Y", "one side", "X != Y"),
        ("genre('Twin', X)", r#""f2", "f3""#, "'Twin'"),
        ("genre('dunkrik', X)", r#"did you mean "Dunkirk""#, "'dunkrik'"),
        ("born(X, uk)", r#"relation "born"; did you mean "born_in""#, "born"),
        ("genre(“Dunkirk”, X)", "curly quotes", "“"),
        ("genre(\"Dunkirk”, X)", "curly quotes", "\"Dunkirk”, X)"),
        (r#"genre("a\q", X)"#, "escapes", r"\q"),
        ("genre(f1, X). genre(f2, X).", "after the full stop", "genre"),
        ("", "the text ends", ""),
    ] {
        let error = Query::parse(text, dataset.vocabulary()).unwrap_err();
        assert_message_contains(&error, &[cause]);
        assert_eq!(&text[error.span()], expected_span, "{text}");
    }
}

#[test]
fn an_unsupported_query_reports_the_offending_span() {
    let text = "a(X) :- genre(X, war), (directed(P, X) ; wrote(P, X)), not genre(X, noir)";
    for (reason, expected_span) in
        [(Unsupported::Negation, "not genre(X, noir)"), (Unsupported::FreeLeaf, "P")]
    {
        let error = QueryError::from_unsupported(text, "box", &reason);
        assert_message_contains(&error, &["the box engine", &reason.to_string()]);
        assert_eq!(&text[error.span()], expected_span);
    }
}

#[test]
fn queries_are_accepted_up_to_the_limits() {
    let dataset = open_films();
    let parse = |text: &str| Query::parse(text, dataset.vocabulary());
    let path = |hops: usize| {
        let atoms: String = (0..hops - 1).map(|i| format!("genre(V{}, V{i}), ", i + 1)).collect();
        format!("a(V0) :- {atoms} genre(f1, V{})", hops - 1)
    };
    let deepest = parse(&path(limits::QUERY_DEPTH - 1)).unwrap();
    assert_eq!(parse(&deepest.to_text(dataset.vocabulary())), Ok(deepest));
    assert_message_contains(
        parse(&path(limits::QUERY_DEPTH)).unwrap_err(),
        &["128 operations deep"],
    );
    assert_message_contains(parse(&path(5000)).unwrap_err(), &["128 operations deep"]);
    let wide = |atoms| vec!["genre(X, war)"; atoms].join(" ; ");
    assert_eq!(parse(&wide(4999)).unwrap(), parse(&wide(1)).unwrap());
    assert_message_contains(parse(&wide(5000)).unwrap_err(), &["10000 operations"]);
    let doubling: String =
        (0..40).map(|i| format!("(genre(V{i}, V{0}) ; wrote(V{i}, V{0})), ", i + 1)).collect();
    assert_message_contains(
        parse(&format!("a(V0) :- {doubling} V40 = f1")).unwrap_err(),
        &["10000 operations"],
    );
    for opening in ["(", "not "] {
        let message = parse(&opening.repeat(100_000)).unwrap_err().to_string();
        assert!(message.contains("nested") && message.len() < 1000, "{message}");
    }
    assert_message_contains(parse(&" ".repeat(2 << 20)).unwrap_err(), &["1 MiB"]);
}

#[test]
fn query_files_are_read_in_every_format() {
    let dataset = open_films();
    let lines = "\u{feff}% films\r\n genre(f1, X) \r\n\r\n{\"n\": 1, \"query\": \"genre(_, X)\"}\r\n\
                 \"directed(\"\"Nolan\"\", X)\"\r\n";
    let directory = create_directory(&[
        ("good", gzip(lines.as_bytes())),
        ("typo", b"genre(f1, X)\ngenra(f1, X)\ngenre(".into()),
        ("json", b"{\"text\": 1}".into()),
    ]);
    let read = |name| read_queries(&directory.path().join(name), dataset.vocabulary());
    let listed = read("good").unwrap();
    let actual: Vec<_> = listed.iter().map(|q| (&*q.text, &*q.shape, q.line.unwrap())).collect();
    assert_eq!(
        actual,
        [
            ("genre(f1, X)", "1p", 2),
            ("genre(_, X)", "other", 4),
            ("directed(\"Nolan\", X)", "1p", 5)
        ]
    );
    assert_message_contains(
        read("typo").unwrap_err(),
        &["typo:2: unknown relation", "2:1", "^^^^^"],
    );
    assert_message_contains(read("json").unwrap_err(), &["json:1:", "missing field `query`"]);
}

proptest! {
    #![proptest_config(seeded_config(1000))]

    #[test]
    fn text_round_trips(query in any_query(4), keys in prop::collection::hash_set("not|X|_|007|-0|.{0,4}", 4)) {
        let keys = Vec::from_iter(&keys);
        let dataset = Dataset::from_triples((0..3).map(|i| (&**keys[i], &**keys[i], &**keys[i + 1])));
        let names = dataset.vocabulary();
        prop_assert_eq!(Query::parse(&query.to_text(names), names), Ok(query.normalize()));
    }
}

type Bindings = Vec<(String, EntityId)>;

/// Whether some values for the new variables outside any `not` make `goal` true, by trying all.
fn is_satisfiable(goal: &Goal, bound: &Bindings, graph: &Graph) -> bool {
    let mut free = BTreeSet::new();
    goal.for_each_term(&mut |term, negated| {
        free.extend(term.variable().filter(|name| !negated && bound.iter().all(|b| b.0 != *name)));
    });
    let Some(name) = free.first() else { return evaluate_goal(goal, bound, graph) };
    (0..graph.entity_count() as u32).any(|value| {
        is_satisfiable(goal, &[&bound[..], &[(name.to_string(), EntityId(value))]].concat(), graph)
    })
}

fn evaluate_goal(goal: &Goal, bound: &Bindings, graph: &Graph) -> bool {
    let names = graph.vocabulary();
    let value = |term: &Term| match &term.kind {
        TermKind::Symbol(name) => names.entity(name).expect("an entity"),
        _ => bound.iter().find(|b| Some(&*b.0) == term.variable()).expect("a binding").1,
    };
    match &goal.kind {
        GoalKind::Atom(atom) => {
            let hop = names.hop(&atom.predicate).expect("a relation");
            graph.contains(hop.triple(value(&atom.arguments[0]), value(&atom.arguments[1])))
        }
        GoalKind::Compare(left, _, right) => value(left) == value(right),
        GoalKind::And(goals) => goals.iter().all(|goal| evaluate_goal(goal, bound, graph)),
        GoalKind::Or(goals) => goals.iter().any(|goal| evaluate_goal(goal, bound, graph)),
        GoalKind::Not(inner) => !is_satisfiable(inner, bound, graph),
    }
}

/// Most random bodies are not trees. Those that are accepted must mean what logic says.
#[test]
fn accepted_bodies_match_brute_force_evaluation() {
    let graph = random_dataset(4, 8, 2).observed();
    let atom = prop_oneof![9 => "r[012]\\((X|Y|Z|e[01]), (X|X|Y)\\)", 1 => "[XY] = (Y|Z|e1)"];
    let body = atom.prop_recursive(3, 6, 2, |inner| {
        (inner.clone(), inner, 0..4).prop_map(|(a, b, kind)| match kind {
            0 => format!("not ({a})"),
            1 => format!("({a} ; {b})"),
            _ => format!("{a}, {b}"),
        })
    });
    let accepted = std::cell::Cell::new(0);
    let check = |body: String| {
        let text = format!("answer(X) :- {body}");
        let Ok(query) = Query::parse(&text, graph.vocabulary()) else { return Ok(()) };
        accepted.set(accepted.get() + 1);
        let (_, goal) = parse_query(&text)?;
        let is_answer = |&x: &EntityId| is_satisfiable(&goal, &vec![("X".into(), x)], &graph);
        let expected: Vec<_> = (0..4).map(EntityId).filter(is_answer).collect();
        prop_assert_eq!(graph.answers(&query), expected);
        Ok(())
    };
    TestRunner::new(seeded_config(30_000)).run(&body, check).unwrap();
    assert!(accepted.get() > 2000, "{}", accepted.get());
}
