//! The clause parser by itself.

use cob_kg::syntax::{
    Comparison, Expression, GoalKind, Term, TermKind, parse_datalog_query, parse_program,
    parse_query, quote_name,
};
use cob_kg::{Dataset, Question};
use proptest::prelude::*;

use crate::common::{assert_message_contains, seeded_config};

fn parse_arguments(text: &str) -> Vec<TermKind> {
    let head = parse_program(text).expect("a fact").remove(0).head.expect("a head");
    head.arguments.into_iter().map(|term| term.kind).collect()
}

#[test]
fn terms_have_their_kinds() {
    let symbol = |name: &str| TermKind::Symbol(name.into());
    let variable = |name: &str| TermKind::Variable(name.into());
    assert_eq!(
        parse_arguments(r#"p(abc, 'abc', "abc")."#),
        [symbol("abc"), symbol("abc"), symbol("abc")]
    );
    assert_eq!(
        parse_arguments(r#"p(12, -3, "12")."#),
        [TermKind::Integer(12), TermKind::Integer(-3), symbol("12")]
    );
    assert_eq!(
        parse_arguments("p(X, _y, Émile, _)."),
        [variable("X"), variable("_y"), variable("Émile"), TermKind::Wildcard]
    );
    assert_eq!(
        parse_arguments("p(/m/0b_6, a.b:c-d, 東京)."),
        [symbol("/m/0b_6"), symbol("a.b:c-d"), symbol("東京")]
    );
    assert_eq!(
        parse_arguments(r#"p('it\'s "%"', "\u00e9\n\ud83d\ude00")."#),
        [symbol("it's \"%\""), symbol("é\n😀")]
    );
    assert_eq!(parse_arguments("p."), []);
}

#[test]
fn a_program_has_facts_rules_and_queries() {
    let text = "% facts\rp(a, b, c). q:-p(X,_,_), \\+ r(X) ; s. % rule\n?- q.";
    let clauses = parse_program(text).unwrap();
    let parts: Vec<_> = clauses.iter().map(|c| (c.head.is_some(), c.body.is_some())).collect();
    assert_eq!(parts, [(true, false), (true, true), (false, true)]);
    let GoalKind::Or(branches) = &clauses[1].body.as_ref().unwrap().kind else { panic!() };
    let GoalKind::And(goals) = &branches[0].kind else { panic!() };
    assert!(matches!(goals[1].kind, GoalKind::Not(_)));
    assert_eq!(&text[goals[1].span.clone()], "\\+ r(X)");
    assert_message_contains(
        parse_program("p(a).\r\nq(b)\r\nr(c).").unwrap_err(),
        &["full stop", "3:1"],
    );
}

#[test]
fn comparisons_have_both_spellings() {
    use Comparison::*;
    let operators = ["=", "!=", "\\=", "<", "<=", "=<", ">", ">="];
    let meanings =
        [Equal, NotEqual, NotEqual, Less, LessOrEqual, LessOrEqual, Greater, GreaterOrEqual];
    for (operator, meaning) in operators.into_iter().zip(meanings) {
        let (_, body) = parse_query(&format!("X{operator}3.")).unwrap();
        assert!(
            matches!(body.kind, GoalKind::Compare(_, found, _) if found == meaning),
            "{operator}"
        );
    }
}

#[test]
fn an_error_displays_its_location() {
    let error = parse_query("answer(X) :-\n  né(X, New York)").unwrap_err();
    let expected = "\
expected `,` or `)` (a name with spaces needs quotes), but found `York`
 --> 2:13
  |
2 |   né(X, New York)
  |             ^^^^";
    assert_eq!(error.to_string(), expected);
}

/// Formats a term with every operation in parentheses and every name in quotes.
fn format_term(term: &Term) -> String {
    match &term.kind {
        TermKind::Variable(name) => name.clone(),
        TermKind::Wildcard => "_".into(),
        TermKind::Symbol(name) => format!("'{name}'"),
        TermKind::Integer(integer) => integer.to_string(),
        TermKind::Arithmetic(expression) => match &**expression {
            Expression::Negate(operand) => format!("(-{})", format_term(operand)),
            Expression::Binary(left, operator, right) => {
                format!("({} {} {})", format_term(left), operator.as_str(), format_term(right))
            }
        },
    }
}

#[test]
fn expressions_follow_precedence_with_any_spacing() {
    for (text, expected) in [
        ("X+1", "(X + 1)"),
        ("X-1", "(X - 1)"),
        ("X -1", "(X - 1)"),
        ("X- 1", "(X - 1)"),
        ("10/X", "(10 / X)"),
        ("10 / 2", "(10 / 2)"),
        ("4*1024", "(4 * 1024)"),
        ("-4*-2", "(-4 * -2)"),
        ("X-1-2", "((X - 1) - 2)"),
        ("1+2*3", "(1 + (2 * 3))"),
        ("(X+1)/2-Y", "(((X + 1) / 2) - Y)"),
        ("2*(X - -Y)", "(2 * (X - (-Y)))"),
        ("-X*2", "((-X) * 2)"),
        ("-(X + 1)", "(-(X + 1))"),
        ("1 + X mod -3 * 2", "(1 + ((X mod -3) * 2))"),
        ("((X))", "X"),
    ] {
        for query in [format!("{text} < 9"), format!("(({text} < 9))"), format!("{text} is 9.")] {
            let GoalKind::Compare(left, ..) = parse_datalog_query(&query).unwrap().1.kind else {
                panic!("{query}")
            };
            assert_eq!(format_term(&left), expected, "{query}");
        }
        let GoalKind::Atom(atom) = parse_datalog_query(&format!("p({text}, a)")).unwrap().1.kind
        else {
            panic!("{text}")
        };
        assert_eq!(format_term(&atom.arguments[0]), expected);
    }
}

#[test]
fn names_with_operator_characters_stay_names() {
    let names = "covid-19 2020-01-01 /m/06rf7 /Users/Ada 10/2 anti-Semitism c++ 18+ +1-555-0100 \
        2020-01-01T10:00+01:00 + - * / mod is";
    for name in names.split(' ') {
        let expected = TermKind::Symbol(name.into());
        assert_eq!(parse_arguments(&format!("p({name}, {name}).")), [expected.clone(), expected]);
    }
    for predicate in ["Has-Part", "part-of", "is", "mod"] {
        let head = parse_program(&format!("{predicate}(a, b).")).unwrap().remove(0).head;
        assert_eq!(head.unwrap().predicate, predicate);
    }
}

#[test]
fn malformed_expressions_are_errors() {
    for (text, expected) in [
        ("X is 10/2", "write spaces around"),
        ("p(X+y)", "`y` is neither"),
        ("p(1.5*X)", "`1.5` is neither"),
        ("p(X^2)", "cannot contain `^`"),
        ("p(X−1)", "cannot contain `−`"),
        ("p(X+)", "expected an integer or a variable"),
        ("p(X), X + 1", "or a comparison"),
        (&format!("p({}1)", "X+".repeat(100_000)), "at most 256 operators"),
        (&format!("p({}X)", "-".repeat(100_000)), "at most 256 operators"),
        (&format!("p({}X)", "(".repeat(100_000)), "at most 256 operators"),
    ] {
        assert_message_contains(parse_datalog_query(text).unwrap_err(), &[expected]);
    }
}

#[test]
fn graph_queries_reject_arithmetic() {
    let graph = Dataset::from_triples([("1", "next", "2"), ("2", "next", "3")]);
    for text in [
        "next(X, X+1)",
        "next(1+1, X)",
        "answer(X) :- next(X, Y), next(Y-1, _)",
        "answer(X) :- next(X, Y), Y = X + 1",
        "answer(X) :- next(1, Y), X is Y * 2",
        "answer(X) :- next(X, _), X != 2 - 1",
        "answer(X) :- next(X, _), not next(X+1, _)",
        "next(X, Y), Y = X + 1",
    ] {
        assert_message_contains(
            Question::parse(text, graph.vocabulary()).unwrap_err(),
            &["no arithmetic"],
        );
    }
}

proptest! {
    #![proptest_config(seeded_config(2000))]

    #[test]
    fn quoting_round_trips(name in prop_oneof![any::<String>(), "[a-z_\"'\\\\\n\0 .%]{0,5}", "not|12|_"]) {
        prop_assert_eq!(parse_arguments(&format!("p({}).", quote_name(&name))), [TermKind::Symbol(name)]);
    }

    #[test]
    fn every_error_can_be_displayed(text in "(p|X|1|not | mod |[-+*/(),;.%'\"=<\\\\]|:-|\\?-|[ \t\r\n\0é東“\u{301}\u{feff}]|é{150}){0,12}") {
        for error in [parse_datalog_query(&text).err(), parse_program(&text).err()].into_iter().flatten() {
            prop_assert!(error.span().start <= text.len());
            prop_assert!(error.to_string().starts_with(error.message()));
        }
    }
}
