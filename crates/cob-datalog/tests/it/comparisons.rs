//! Comparisons with literals and dates give the right rows or an error.

use cob_datalog::{Error, Program};
use cob_kg::{Dataset, Split};

use crate::arithmetic::evaluate_with_all_strategies;
use crate::common::{get_answers, parse_and_answer};

const PEOPLE: &str = r#"@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
<p1> rdfs:label "Ada" ; <name> "Ada" ; <age> 42 ; <knows> <p2> ; <likes> <p2> ; <word> "Rat"@en .
<p2> rdfs:label "Bob" ; <name> "Bob" ; <code> "42", "9" ; <knows> <p1> ; <likes> "Bob" ; <word> "Rat"@de .
<p2> <knows> <http://e/Alma> ."#;

fn parse_over_people(text: &str) -> Result<Program, Error> {
    let file = tempfile::NamedTempFile::with_suffix(".ttl").unwrap();
    std::fs::write(&file, PEOPLE).unwrap();
    let dataset = Dataset::open(&file).unwrap();
    let labelled = dataset.with_labels();
    Program::parse(text)?.over(labelled.vocabulary(), labelled.triples(Split::Train))
}

#[test]
fn a_name_is_the_term_that_its_arguments_can_hold() {
    let program = parse_over_people(
        r#"vip("Ada").  vip_name(X) :- name(X, N), vip(N).
        friend("Ada").  has_friend(X) :- knows(X, Y), friend(Y).
        first("Alma").  is_later(X) :- name(X, N), first(F), N > F.
        alias(X, N) :- name(X, N)."#,
    )
    .unwrap();
    for (body, expected) in [
        (r#"name(X, N), N != "Ada""#, "p2"),
        (r#"name(X, N), N = "Ada""#, "p1"),
        (r#"name(X, N), N >= "Bob""#, "p2"),
        (r#"name(X, N), N < "Alma""#, "p1"),
        (r#"rdfs:label(X, N), N = "Bob""#, "p2"),
        (r#"word(X, W), W >= "Rat", X != p1"#, "p2"),
        (r#"knows(X, Y), Y = "Bob""#, "p1"),
        (r#"code(X, C), C = "42""#, "p2"),
        ("code(X, C), C = 9", "p2"),
        (r#"age(X, A), A = "42", A > 41"#, "p1"),
        (r#"likes(X, Y), Y = '"Bob"'"#, "p2"),
        (r#"alias(X, "Bob")"#, "p2"),
        (r#"name(X, _), vip("Ada"), vip_name(X)"#, "p1"),
        ("has_friend(X)", "p2"),
        ("is_later(X)", "p2"),
    ] {
        assert_eq!(get_answers(&program, &format!("answer(X) :- {body}")), [expected], "{body}");
    }
}

#[test]
fn a_name_with_several_possible_terms_is_an_error() {
    let program = parse_over_people(r#"vip("Ada")."#).unwrap();
    assert_eq!(get_answers(&program, "vip(X), age(X, A)"), ["p1 42"]);
    for (query, expected) in [
        (r#"likes(X, Y), Y != "Bob""#, "ambiguous"),
        (r#"word(X, W), W = "Rat""#, "ambiguous"),
        ("name(X, N), vip(N)", r#"the name "Ada" in the program"#),
    ] {
        let message = program.query(query).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let both = r#"vip("Ada").  p(X) :- name(X, N), vip(N).  p(X) :- vip(X), age(X, _)."#;
    assert!(parse_over_people(both).unwrap_err().to_string().contains("ambiguous"));
}

/// Returns a program in which the subject `n00` has the first of `dates`, and so on.
fn parse_over_dates(dates: &[&str]) -> Program {
    let subjects: Vec<_> = (0..dates.len()).map(|index| format!("n{index:02}")).collect();
    let triples = subjects.iter().zip(dates).map(|(subject, &date)| (&**subject, "born", date));
    let graph = Dataset::from_triples(triples);
    Program::parse("").unwrap().over(graph.vocabulary(), graph.triples(Split::Train)).unwrap()
}

#[test]
fn dates_are_ordered_by_time() {
    let program = parse_over_dates(&[
        "-0500-01-01",
        "-0300-01-01",
        "987-06-01",
        "1969-02",
        "1969/2/28",
        "+1969-03-00T00:00:00Z",
        "1969-10-01",
        "2000-03-01T01:00:00+02:00",
        "2000-02-29T23:30:00Z",
        "2000-02-29 23:30:00.5+00:00",
        "12000-01-01",
    ]);
    let count = |query| get_answers(&program, query).len();
    assert_eq!(count("born(A, X), born(B, Y), A < B, X < Y"), 11 * 10 / 2);
    assert_eq!(count("born(A, X), born(B, Y), A > B, X <= Y"), 0);
    let query = r#"answer(A) :- born(A, X), X >= "1969-03-01", X <= "1969-03-01""#;
    assert_eq!(get_answers(&program, query), ["n05"]);
}

#[test]
fn ordering_a_date_against_another_kind_of_value_is_an_error() {
    for (value, comparison, expected) in [
        ("2001", r#"D >= "1969-01-01""#, "a number is ordered against a date"),
        ("2001", r#""1969-01" > D"#, "a number is ordered against a date"),
        ("2001", r#"Y = D + 1, Y >= "1969-01-01""#, "a number is ordered against a date"),
        ("unknown", r#"D >= "1969-01-01""#, "not a date"),
        ("03/04/1950", r#"D >= "01/01/1969""#, "year comes first"),
        ("1950-03-04", r#"D >= "01.01.1969""#, "year comes first"),
    ] {
        let query = format!("born(A, D), {comparison}");
        let error = evaluate_with_all_strategies(&parse_over_dates(&[value]), &query).unwrap_err();
        assert!(error.contains(expected), "{query}: {error}");
    }
}

#[test]
fn a_percent_sign_between_operands_is_an_error() {
    let program = Program::parse("n(7).").unwrap();
    for rest in ["X%2", "X % 2", "(X + 1) % 2, n(Y)", "7%X", "X % X", "X%(X-1)", "X % 2 + 1."] {
        let message = program.query(&format!("n(X), Y is {rest}")).unwrap_err().to_string();
        assert!(message.contains("write `mod`"), "{rest}: {message}");
    }
    for comment in ["% odd", "%odd", "% Adults", "% 2 is prime", "% 5+ only", "% (1)", "%% 2"] {
        let text = format!("n(7). % 1\np(X) :- n(X) % 2\n, X > 5 {comment}\n.");
        assert_eq!(parse_and_answer(&text, "p(X)"), ["7"], "{comment}");
    }
}
