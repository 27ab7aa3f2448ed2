use cob_datalog::{Error, Limits, Program, StopReason};
use cob_kg::{Dataset, Split};

use crate::arithmetic::evaluate_with_all_strategies;
use crate::common::get_answers;

fn build_people_dataset() -> Dataset {
    let mut dataset = Dataset::from_triples([
        ("Q1", "parent", "Q2"),
        ("Q2", "parent", "Q3"),
        ("Q1", "age", "70"),
        ("Q2", "age", "9"),
        ("Q3", "agent", "007"),
    ]);
    let names = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&names, "Q1\tAda\nQ2\tKim\nQ3\tKim\n").unwrap();
    dataset.read_names(&names).unwrap();
    dataset
}

fn parse_over_people(text: &str) -> Result<Program, Error> {
    let graph = build_people_dataset();
    Program::parse(text)?.over(graph.vocabulary(), graph.triples(Split::Train))
}

#[test]
fn names_find_entities_by_id_or_display_name() {
    let program =
        parse_over_people("child(X) :- parent(\"Ada\", X).  parent(\"Q3\", baby).").unwrap();
    assert_eq!(
        get_answers(&program, "child(X), parent(X, \"Q3\"), parent(\"Q3\", Y)"),
        ["\"Q2\" baby"]
    );
    let message = program.query("parent(\"Kim\", X)").unwrap_err().to_string();
    assert!(message.contains("\"Q2\", \"Q3\""), "{message}");
    assert!(parse_over_people("p(\"Kim\").").is_err());
    let warnings: Vec<_> =
        program.query("parent(\"Adda\", baby)").unwrap().collect_warnings().collect();
    assert_eq!(warnings, ["unknown entity \"Adda\"; did you mean \"Ada\"?"]);
}

#[test]
fn an_id_that_is_a_number_is_an_integer() {
    let program = parse_over_people("").unwrap();
    assert_eq!(get_answers(&program, "age(X, A), A > 18"), ["\"Q1\" 70"]);
    assert_eq!(get_answers(&program, "age(X, 9), age(X, \"9\")"), ["\"Q2\""]);
    assert_eq!(
        get_answers(&program, "agent(X, 007), agent(X, Y), not agent(X, 7)"),
        ["\"Q3\" \"007\""]
    );
}

#[test]
fn derived_triples_are_the_binary_facts_that_the_graph_lacks() {
    let graph = build_people_dataset();
    let text = "parent(X, Z) :- parent(X, Y), parent(Y, Z).  old(X) :- age(X, A), A > 60.
        is(X, elder) :- old(X).  age(\"Q3\", 1).  age(\"Ada\", 70).";
    let derive = |limits| {
        Program::parse(text).unwrap().derive_triples(
            graph.vocabulary(),
            graph.triples(Split::Train),
            &limits,
        )
    };
    let facts = derive(Limits::default()).unwrap();
    let facts: Vec<_> =
        facts.iter().map(|(head, relation, tail)| format!("{head} {relation} {tail}")).collect();
    assert_eq!(facts, ["Q1 is elder", "Q1 parent Q3", "Q3 age 1"]);
    assert!(matches!(
        derive(Limits { nodes: Some(2), ..Limits::default() }),
        Err(Error::Limit(StopReason::Nodes))
    ));
}

#[test]
fn numeric_ids_are_compared_by_value() {
    #[rustfmt::skip]
    let ascending = [
        "-99999999999999999999", "-99999999999999999998", "-1.5", "-0.0", "1e-3", "1.5", "+5", "007",
        "9.5", "10.25", "500", "9007199254740992.5", "9007199254740993",
    ];
    let subjects: Vec<_> = (0..ascending.len()).map(|index| format!("n{index:02}")).collect();
    let graph =
        Dataset::from_triples(subjects.iter().zip(ascending).map(|(n, v)| (&n[..], "is", v)));
    let program =
        Program::parse("").unwrap().over(graph.vocabulary(), graph.triples(Split::Train)).unwrap();
    let count = |text| get_answers(&program, text).len();
    assert_eq!(count("is(A, X), is(B, Y), A < B, X < Y"), 13 * 12 / 2);
    assert_eq!(count("is(A, X), is(B, Y), A > B, X <= Y"), 0);
    assert_eq!(get_answers(&program, "is(_, X), X > \"9.50\", X < 100"), ["\"10.25\""]);
    assert_eq!(get_answers(&program, "is(_, X), X >= 0, X <= 0"), ["\"-0.0\""]);
}

#[test]
fn a_program_over_rdf_uses_its_prefixes_and_local_names() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "@prefix e: <http://e/> . e:a e:age 70 ; e:parent e:b .").unwrap();
    let graph = Dataset::open(&file).unwrap();
    let program = Program::parse("old(X) :- e:age(X, A), A > 65, parent(X, b).").unwrap();
    let program = program.over(graph.vocabulary(), graph.triples(Split::Train)).unwrap();
    assert_eq!(get_answers(&program, "old(X), X = e:a"), ["\"http://e/a\""]);
}

fn parse_over(text: &str, triples: &[(&str, &str, &str)]) -> Result<Program, Error> {
    let graph = Dataset::from_triples(triples.iter().copied());
    Program::parse(text)?.over(graph.vocabulary(), graph.triples(Split::Train))
}

#[test]
fn ordering_a_number_against_another_value_of_the_graph_is_an_error() {
    let triples =
        [("old", "date", "1963-03-22"), ("new", "date", "1970-05-08"), ("old", "age", "60")];
    let program = parse_over("own(5).  own(word).", &triples).unwrap();
    for query in
        ["date(A, D), D >= 1969", "date(A, D), \"19.5\" > D", "date(A, D), age(A, N), not N < D"]
    {
        let error = evaluate_with_all_strategies(&program, query).unwrap_err();
        assert!(error.contains("value of the graph that is not a number"), "{error}");
    }
    let query = "date(A, D), D >= \"1969-01-01\"";
    assert_eq!(evaluate_with_all_strategies(&program, query).unwrap(), ["new \"1970-05-08\""]);
    assert_eq!(program.query(query).unwrap().collect_warnings().count(), 0);
    assert_eq!(evaluate_with_all_strategies(&program, "own(X), X > 7").unwrap(), ["word"]);
    let guarded = "a(V) :- (date(_, V) ; age(_, V)), V > 18, not date(_, V)";
    assert_eq!(evaluate_with_all_strategies(&program, guarded).unwrap(), ["60"]);
}

#[test]
fn a_singleton_variable_named_like_an_entity_is_an_error() {
    let triples = [("france", "capital", "paris"), ("spain", "capital", "madrid")];
    let rule = "seat(X) :- capital(France, X).";
    let program = parse_over("", &triples).unwrap();
    for error in [parse_over(rule, &triples).unwrap_err(), program.query(rule).unwrap_err()] {
        assert!(error.to_string().contains("`France` is a singleton variable"), "{error}");
    }
    assert_eq!(get_answers(&program, "seat(X) :- capital(_France, X)"), ["madrid", "paris"]);
}

#[test]
fn derive_computes_integers_and_rejects_failed_operations_and_mined_rules() {
    let graph = build_people_dataset();
    let derive = |text| {
        let program = Program::parse(text).unwrap();
        program.derive_triples(graph.vocabulary(), graph.triples(Split::Train), &Limits::default())
    };
    let facts = derive("months(X, 12*A) :- age(X, A), A < 10.  % mined by hand").unwrap();
    assert_eq!(facts, [("Q2".into(), "months".into(), "108".into())]);
    for (text, expected) in [
        ("ratio(X, 1 / (A-9)) :- age(X, A).", "division by zero"),
        ("a(X, Y) :- age(X, Y).\nchild(X, Y) :- parent(Y, X).  % mined: 0.1, 1 of 5", "2:31"),
        ("child(X, Y) :- parent(Y, X). % mined\r\n", "marked as mined"),
    ] {
        let error = derive(text).unwrap_err();
        assert!(error.is_bad_input() && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn a_graph_can_define_the_names_of_a_rule_without_variables() {
    let text = "capital(a, b).  seat(france, paris) :- capital(france, paris).";
    assert!(Program::parse(text).unwrap().check_names().is_err());
    let program = parse_over(text, &[("france", "capital", "paris")]).unwrap();
    assert_eq!(get_answers(&program, "seat(X, Y)"), ["france paris"]);
}
