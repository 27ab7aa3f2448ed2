use cob_datalog::{Error, Options, Program, Prover};

use crate::common::{PATHS, parse_and_answer};

fn get_parse_error(text: &str) -> (String, usize, usize) {
    match Program::parse(text) {
        Err(Error::Clause { error, .. }) => (error.message().into(), error.line(), error.column()),
        other => panic!("{text}: {other:?}"),
    }
}

#[test]
fn integers_symbols_and_arities_are_distinct() {
    let program = "p(12).  p(\"12\").  p(abc).  p('abc').  p(-3).  p(100).  p(1, 2).  p.";
    assert_eq!(parse_and_answer(program, "p(X)"), ["-3", "12", "100", "\"12\"", "abc"]);
    assert_eq!(parse_and_answer(program, "?- p(X), X > 12, X =< \"12\"."), ["100", "\"12\""]);
    assert_eq!(parse_and_answer(program, "p(X, Y), X \\= Y, \\+ p(Y, X), p"), ["1 2"]);
    assert_eq!(parse_and_answer("p(\"e\u{301}\").", "p(\u{e9})"), [""]);
}

#[test]
fn query_returns_named_variables_or_head_variables() {
    assert_eq!(parse_and_answer(PATHS, "edge(X, _)"), ["a", "b", "c"]);
    assert_eq!(
        parse_and_answer(PATHS, "answer(Z, X) :- edge(X, Y), edge(Y, Z), edge(Z, X)"),
        ["a b", "b c", "c a"]
    );
    assert_eq!(parse_and_answer(PATHS, "edge(a, X) ; edge(X, d) ; X = new"), ["b", "c", "new"]);
    assert_eq!(parse_and_answer(PATHS, "path(d, X)"), [""; 0]);
    assert_eq!(
        parse_and_answer(PATHS, "path(new, X) ; missing(X) ; edge(a, X), not missing(X, X)"),
        ["b"]
    );
}

#[test]
fn a_variable_in_a_negated_group_is_local() {
    let program = "n(1).  n(7).  n(3).  top(X) :- n(X), not (n(Y), Y > X).";
    assert_eq!(parse_and_answer(program, "top(X)"), ["7"]);
    assert_eq!(parse_and_answer(program, "n(X), not (X = 1 ; top(X))"), ["3"]);
    assert_eq!(parse_and_answer(program, "n(X), not (n(Y), Y < X), not (top(Y), Y < X)"), ["1"]);
}

#[test]
fn tuples_with_30_columns_are_supported() {
    let row = |shift: usize| {
        (0..30).map(|index| (index + shift).to_string()).collect::<Vec<_>>().join(", ")
    };
    let variables: Vec<_> = (0..30).map(|index| format!("X{index}")).collect();
    let all = variables.join(", ");
    let rotated = format!("{}, X0", variables[1..].join(", "));
    let program = format!("w({}).  w({}).  w({rotated}) :- w({all}).", row(0), row(1));
    assert_eq!(parse_and_answer(&program, &format!("w({all}), w({rotated})")).len(), 60);
}

#[test]
fn unsafe_rule_error_names_variable_and_location() {
    for (text, variable, column) in [
        ("p(a, Name).", "Name", 6),
        ("p(X, Y) :- q(X).", "Y", 6),
        ("p(_) :- q(a).", "_", 3),
        ("p(X) :- q(X), X < Limit.", "Limit", 19),
        ("p(X) :- q(X), not r(X, Z).", "Z", 24),
        ("p(X) :- q(X) ; r(a).", "X", 3),
        ("p :- (q(X) ; r(a)), not (s(X), t).", "X", 9),
        ("p :- q(a), not (r(X), Y > X).", "Y", 23),
        ("p(X) :- X = Y.", "X", 3),
    ] {
        let (message, line, actual_column) = get_parse_error(&format!("q(a).\n{text}"));
        assert!(
            message.contains("unsafe") && message.contains(&format!("variable {variable}")),
            "{message}"
        );
        assert_eq!((line, actual_column), (2, column), "{text}");
    }
}

#[test]
fn unstratified_negation_error_names_the_cycle() {
    let (message, line, column) =
        get_parse_error("a(X) :- e(X), not b(X).\nb(X) :- c(X, X).\nc(X, X) :- a(X).");
    assert_eq!(message, "negation in a cycle: a/1 -> not b/1 -> c/2 -> a/1");
    assert_eq!((line, column), (1, 15));
    assert_eq!(get_parse_error("p :- not p.").0, "negation in a cycle: p/0 -> not p/0");
}

#[test]
fn body_above_size_limit_is_rejected() {
    assert!(
        get_parse_error(&format!("p :- {} q.", "(a ; b), ".repeat(40)))
            .0
            .contains("multiplied out")
    );
    assert!(get_parse_error(&format!("p :- {} q.", "q, ".repeat(1000))).0.contains("at most 1000"));
}

#[test]
fn undefined_predicates_and_foreign_queries_are_reported() {
    let program = Program::parse("p(X) :- q(X), r(X).  q(a).").unwrap();
    assert_eq!(Vec::from_iter(program.undefined_predicates()), ["r/1"]);
    let query = program.query("p(X, b)").unwrap();
    assert_eq!(Vec::from_iter(query.collect_warnings()), ["nothing defines p/2"]);
    assert!(Prover::new(&program.clone(), Options::default()).prove(&query).is_err());
}

#[test]
fn canonical_string_ignores_variable_names() {
    let program = Program::parse(PATHS).unwrap();
    let canonicalize = |text| program.query(text).unwrap().to_canonical_string();
    assert_eq!(canonicalize("path(A, B), edge(B, a)"), canonicalize("?- path(Y,X), edge(X,'a')."));
    assert_eq!(canonicalize("path(_, B)"), canonicalize("path(A, B)"));
    assert_ne!(canonicalize("path(A, B)"), canonicalize("path(A, A)"));
}

#[test]
fn unquoted_non_integer_numeral_is_rejected() {
    let program = Program::parse("p('1.5').  p(3d).  p(inf).  p(1.2.3).  p(e_1).").unwrap();
    for numeral in ["1.5", "-.5", "+5", "2e9", "1_000", "-99999999999999999999"] {
        let (message, line, column) = get_parse_error(&format!("q(a).\np(a, {numeral})."));
        assert!(message.starts_with(numeral) && message.ends_with("in quotes"), "{message}");
        assert_eq!((line, column), (2, 6));
        assert!(program.query(&format!("p(X), X > {numeral}")).is_err());
        assert!(program.query(&format!("p(X), X > \"{numeral}\"")).is_ok());
    }
}

#[test]
fn lower_case_variables_are_an_error() {
    for (rules, expected) in [
        ("Reach(y, x) :- Edge(y, x).", "`x`, `y`"),
        ("Reach(from, to) :- Edge(from, to).", "`from`, `to`"),
        ("Reach(X, Y) :- Edge(X, Y).  Reach(a, c) :- Edge(a, b), Reach(b, c).", "`a`, `b`, `c`"),
        ("Source(x) :- Edge(x, 2).", "`x`"),
        ("Source(x) :- Edge(x, _).", "`x`"),
    ] {
        let program = Program::parse(&format!("Edge(1, 2).\n{rules}")).unwrap();
        let message = program.query("Reach(X, Y)").unwrap_err().to_string();
        assert!(message.contains(expected) && message.contains("--> 2:"), "{message}");
    }
    for (text, expected) in [
        ("q(x).  p(x) :- q(x).", &["x"][..]),
        ("r.  q(x) :- r.  p(x) :- q(x).", &["x"]),
        ("q(ann).  p(bob) :- q(bob).", &[]),
        ("q(ann).  p('x') :- q('x').", &[]),
    ] {
        assert_eq!(parse_and_answer(text, "p(X)"), expected, "{text}");
    }
}
