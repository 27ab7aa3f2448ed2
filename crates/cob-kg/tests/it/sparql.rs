//! Which SPARQL is supported, and how the rest is rejected. The facade's tests check its meaning.

use cob_kg::{Dataset, Query, Question, limits};

use crate::common::assert_message_contains;

fn graph() -> Dataset {
    Dataset::from_triples([("a", "r", "b"), ("b", "s", "New York"), ("Q30", "P31", "/m/0x")])
}

#[test]
fn a_select_parses_to_the_same_tree_as_its_clause() {
    let graph = graph();
    for (sparql, clause) in [
        ("select distinct ?x where { :a :r/:s ?x }", "a(X) :- r(a, V), s(V, X)"),
        ("# why\nSELECT*{'New York' ^(<r>/<s>) $x}", "a(X) :- r(X, V), s(V, 'New York')"),
        (
            "SELECT ?x { { :a :r ?y } UNION { :b :r ?y } ?y :s ?x }",
            "a(X) :- (r(a, Y) ; r(b, Y)), s(Y, X)",
        ),
        ("SELECT ?x { ?x :s <New%20York> }", "s(X, 'New York')"),
        ("SELECT ?x { ?x :r [] MINUS { ?x :s :b } }", "r(X, _), not s(X, b)"),
        ("SELECT ?x { ?x :r :b MINUS { ?y :s :b } }", "r(X, b)"),
        ("SELECT ?x { FILTER NOT EXISTS { ?x :s ?y } ?x :r :b }", "r(X, b), not s(X, _)"),
        ("SELECT ?x { ?x wdt:P31 </m/0x> . wd:Q30 :r ?x }", "P31(X, /m/0x), r('Q30', X)"),
    ] {
        let parse = |text| Query::parse(text, graph.vocabulary()).unwrap();
        assert_eq!(parse(sparql), parse(clause), "{sparql}");
    }
}

#[test]
fn unsupported_features_report_their_name_and_span() {
    let graph = graph();
    for (text, cause, expected_span) in [
        ("ASK { :a :r :b }", "ASK", "ASK"),
        ("CONSTRUCT WHERE { ?x :r ?y }", "CONSTRUCT", "CONSTRUCT"),
        ("DESCRIBE :a", "DESCRIBE", "DESCRIBE"),
        ("INSERT DATA { :a :r :b }", "INSERT", "INSERT"),
        ("SELECT * FROM :g { ?x :r ?y }", "FROM", "FROM"),
        ("SELECT * { ?optional :r ?y optional { ?y :s ?z } }", "OPTIONAL", "optional"),
        ("SELECT * { ?x :r ?y } LIMIT 5", "LIMIT", "LIMIT"),
        ("SELECT * { ?x :r ?y } OFFSET 5", "OFFSET", "OFFSET"),
        ("SELECT * { ?x :r ?y } ORDER BY ?x", "ORDER BY", "ORDER"),
        ("SELECT ?x { ?x :r ?y } GROUP BY ?x", "GROUP BY", "GROUP"),
        ("SELECT (COUNT(?x) AS ?n) { ?x :r ?y }", "COUNT", "COUNT"),
        ("SELECT * { ?x :r ?y BIND(?y AS ?z) }", "BIND", "AS"),
        ("SELECT * { ?x :r ?y VALUES ?y { :a } }", "VALUES", "VALUES"),
        ("SELECT * { GRAPH :g { ?x :r ?y } }", "GRAPH", "GRAPH"),
        ("SELECT * { ?x :r ?y SERVICE wikibase:label { } }", "SERVICE", "SERVICE"),
        ("SELECT * { ?x :r ?y FILTER(?x != ?y) }", "FILTER", "FILTER"),
        ("SELECT * { ?x :r ?y FILTER regex(?x, 'a') }", "REGEX", "FILTER"),
        ("SELECT * { ?x :r ?y FILTER EXISTS { ?y :s ?x } }", "FILTER EXISTS", "FILTER"),
        ("SELECT ?x { { SELECT ?x { ?x :r ?y } } }", "subquery", "SELECT"),
        ("SELECT ?x { ?x :s/:r* :a }", "zero-or-more", "*"),
        ("SELECT ?x { ?x :r+ :a }", "one-or-more", "+"),
        ("SELECT ?x { ?x :r? :a }", "zero-or-one", "? "),
        ("SELECT ?x { ?x :r|:s :a }", "alternative", "|"),
        ("SELECT ?x { ?x !:r :a }", "negated path", "!"),
        ("SELECT ?x { ?x ?p :a }", "variable as a predicate", "?p"),
        ("SELECT ?y { { ?x :r ?y } UNION { ?x :r :b } }", "only some branches", "?y"),
        ("SELECT ?z { ?x :r ?y }", "no triple pattern", "?z"),
        ("SELECT ?x { ?x :r 'New Yrok' }", "mean \"New York\"", "New Yrok"),
        ("SELECT ?x { ?x :rr :a }", "unknown relation", "rr"),
        ("SELECT ?x { ?x no:r :a }", "prefix no:", "no"),
        ("SELECT ?x {\n ?x :r }", "not valid SPARQL", ""),
    ] {
        let error = Question::parse(text, graph.vocabulary()).unwrap_err();
        assert_message_contains(error.message(), &[cause]);
        assert_eq!(&text[error.span()], expected_span, "{text}");
    }
}

#[test]
fn queries_are_accepted_up_to_the_limits() {
    let graph = graph();
    let parse =
        |body: String| Question::parse(&format!("SELECT ?x {{ {body} }}"), graph.vocabulary());
    let nested = |open: &str, inner, close: &str, n| open.repeat(n) + inner + &close.repeat(n);
    let depth = limits::SPARQL_GROUPS - 1;
    let unions = |n| vec!["{ ?x <r> :a }"; n].join(" UNION ");
    assert!(parse(nested("{", "?x :r :a", "}", depth)).is_ok());
    assert!(parse(unions(limits::SPARQL_MARKS - 1)).is_ok());
    for (body, cause) in [
        (nested("{", "?x :r :a", "}", depth + 1), "32 levels"),
        (unions(limits::SPARQL_MARKS), "500 groups and operators"),
        (format!("FILTER({})", nested("!(", "?x", ")", 40)), "5 levels"),
        (format!("FILTER(?x<{}>1)", nested("(", "1", ")", 9000)), "5 levels"),
        (format!("FILTER({}?x)", "!".repeat(9000)), "500 groups"),
        (format!("?x {}:r :a", ":r/".repeat(9000)), "500 groups"),
        (" ".repeat(limits::SPARQL_BYTES), "64 KiB"),
        // Within the limits, a parser that backtracks must not take long.
        (format!("?x :r {}", nested("[ :r ", "", "]", depth)), "not valid"),
        (nested("FILTER NOT EXISTS { ", "?x", "}", depth), "not valid"),
        (format!("FILTER({})", nested("!REGEX(", "", ")", 4)), "not valid"),
        (format!("FILTER({}1)", "1+".repeat(490)), "FILTER"),
    ] {
        assert_message_contains(parse(body).unwrap_err().message(), &[cause]);
    }
}
