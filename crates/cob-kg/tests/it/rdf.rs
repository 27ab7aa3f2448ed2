//! RDF terms, and the names that queries may use for them.

use cob_kg::oxrdf::{BlankNode, Literal, NamedNode, Term};
use cob_kg::{Dataset, EntityId, Query, ReadError, ReadOptions, Split, limits};
use proptest::prelude::*;

use crate::common::{assert_message_contains, create_directory, gzip, seeded_config};

pub const PEOPLE: &str = r#"# Who knows whom
@prefix ex: <http://example.org/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
ex:ada a ex:Person ; ex:knows ex:bob, <http://other.org/bob> ; ex:age 36 ; ex:name "Ada" ;
    rdfs:label "Адa"@ru, "Ada"@en-GB, "Adèle"@fr .
ex:bob ex:knows [ ex:knows ex:ada ] ; ex:says """two
lines""" .
ex:nobody rdfs:label "Nobody" .
"#;

fn open_file(name: &str, content: impl AsRef<[u8]>) -> Result<Dataset, ReadError> {
    Dataset::open(create_directory(&[(name, content)]).path().join(name))
}

pub fn people() -> Dataset {
    open_file("g.ttl", PEOPLE).expect("valid Turtle")
}

fn list_answers(dataset: &Dataset, query: &str) -> Vec<String> {
    let names = dataset.vocabulary();
    let found = dataset.observed().answers(&Query::parse(query, names).expect(query));
    found.into_iter().map(|entity| names.entity_name(entity).into()).collect()
}

#[test]
fn queries_find_terms_by_iri_label_local_name_or_value() {
    let dataset = people();
    assert_eq!(
        (dataset.triples(Split::Train).len(), dataset.vocabulary().relation_count()),
        (8, 5)
    );
    for (query, expected) in [
        ("rdf:type(X, ex:Person)", "Ada"),
        ("<http://example.org/age>(X, 36)", "Ada"),
        ("'http://example.org/age'(<http://example.org/ada>, X)", "36"),
        ("knows(X, 'Ada')", "_:[1]"),
        ("name(X, 'Ada')", "Ada"),
        ("name(ada, X)", "Ada"),
        ("says(ex:bob, X)", "two\nlines"),
        ("SELECT ?x { ?x a ex:Person ; ex:name 'Ada' ; ex:age 36 }", "Ada"),
        ("SELECT ?x { ?x ex:knows/ex:knows [ rdfs:label 'Ada'@en-GB ] }", "http://example.org/bob"),
        ("PREFIX o: <http://other.org/> SELECT ?x { o:bob ^ex:knows ?x }", "Ada"),
    ] {
        assert_eq!(list_answers(&dataset, query), [expected], "{query}");
    }
    for (query, parts) in [
        ("knows(X, bob)", ["ambiguous", r#""ex:bob", "http://other.org/bob""#]),
        ("ex:knoes(X, ada)", ["unknown relation", r#"mean "ex:knows""#]),
        ("knoes(X, ada)", ["unknown relation", r#"mean "knows""#]),
        ("SELECT ?x { ?x rdfs:label 'bob' }", ["no entity has the label", "bob"]),
        ("SELECT ?x { ?x rdfs:label ?name }", ["label triples", "only a tree"]),
        ("SELECT ?x { ?x ex:name :36 }", ["unknown entity", "36"]),
        ("SELECT ?x { ?x ex:knows <urn:ada> }", ["unknown entity", "urn:ada"]),
    ] {
        assert_message_contains(Query::parse(query, dataset.vocabulary()).unwrap_err(), &parts);
    }
}

#[test]
fn label_triples_are_outside_the_splits() {
    let mut dataset = people();
    dataset.hold_back_validation();
    assert!(dataset.vocabulary().hop("rdfs:label").is_err());
    assert!(dataset.vocabulary().entity("ex:nobody").is_err());
    let labelled = dataset.with_labels();
    assert_eq!(labelled.observed().triple_count(), 8 + 4);
    assert_eq!(list_answers(&labelled, "rdfs:label(X, 'Adèle')"), ["Ada"]);
    assert_eq!(list_answers(&labelled, "label(nobody, X)"), ["Nobody"]);
    for entity in (0..dataset.vocabulary().entity_count() as u32).map(EntityId) {
        assert_eq!(
            labelled.vocabulary().entity_key(entity),
            dataset.vocabulary().entity_key(entity)
        );
    }
}

#[test]
fn terms_with_equal_lexical_forms_are_distinct_entities() {
    let turtle = r#"@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        <s> <p> 7, 07, +7, "7", "7"@en, "7"^^xsd:int, 7.0, <7>, </7>, <./_:b>, _:b, "_:b", [], <>,
            "<>", "s", <./urn:x>, <urn:x>, "urn:x", "", "7\"@en", "7"^^xsd:integer, "7"^^xsd:string ."#;
    let dataset = open_file("g.ttl", turtle).unwrap();
    let vocabulary = dataset.vocabulary();
    // The last two objects repeat earlier ones.
    assert_eq!(dataset.triples(Split::Train).len(), 21);
    for entity in (0..vocabulary.entity_count() as u32).map(EntityId) {
        let term = vocabulary.entity_term(entity).unwrap();
        assert_eq!(vocabulary.entity_by_term(&term), Some(entity), "{term}");
        assert_eq!(term.to_string().parse::<Term>().unwrap(), term);
        assert_eq!(vocabulary.entity(&vocabulary.format_unambiguous_name(entity)), Ok(entity));
    }
}

fn generate_term() -> impl Strategy<Value = Term> {
    let value = r#"[a1 "@^<>\\\n_:é-]{0,6}"#;
    let datatype = "http://www\\.w3\\.org/2001/XMLSchema#(integer|string|int)";
    prop_oneof![
        "urn:[a1:/#]{0,3}".prop_filter_map("invalid", |iri| Some(NamedNode::new(iri).ok()?.into())),
        "[a1]{1,3}".prop_map(|label| BlankNode::new(label).expect("a valid term").into()),
        (value, "en|de-ch").prop_map(|(value, language)| {
            Literal::new_language_tagged_literal(value, language).expect("a valid term").into()
        }),
        (prop_oneof![value, "[-+]?[01]{1,2}"], datatype).prop_map(|(value, datatype)| {
            Literal::new_typed_literal(value, NamedNode::new(datatype).expect("a valid term"))
                .into()
        }),
    ]
}

proptest! {
    #![proptest_config(seeded_config(64))]

    #[test]
    fn every_term_maps_to_an_entity_and_back(terms in prop::collection::vec(generate_term(), 1..20)) {
        let lines: Vec<_> = terms.iter().map(|term| format!("<http://e/s> <http://e/p> {term} .")).collect();
        let dataset = open_file("g.nt", lines.join("\n")).unwrap();
        for term in terms {
            let entity = dataset.vocabulary().entity_by_term(&term).unwrap();
            prop_assert_eq!(dataset.vocabulary().entity_term(entity), Some(term));
        }
    }
}

#[test]
fn a_bare_value_finds_the_literal_of_its_relation_unless_it_is_ambiguous() {
    let turtle = r#"<a> <size> 5 ; <term> "Rat"@en . <b> <code> "5" ; <term> "Rat"@de ."#;
    let dataset = open_file("g.ttl", turtle).unwrap();
    assert_eq!(list_answers(&dataset, "size(X, 5)"), ["a"]);
    assert_eq!(list_answers(&dataset, "code(X, '5')"), ["b"]);
    assert_eq!(list_answers(&dataset, r#"term(X, '"Rat"@de')"#), ["b"]);
    let error = Query::parse("term(X, 'Rat')", dataset.vocabulary()).unwrap_err();
    assert_message_contains(error, &["ambiguous", "@en", "@de"]);
}

#[test]
fn prefixed_names_may_have_any_number_of_dots() {
    let turtle = r#"@prefix v: <http://e/v/> . v:a v:p.q.r v:1.2.3.4 ; v:note "v:1.2.3" ."#;
    let dataset = open_file("g.ttl", turtle).unwrap();
    for query in [
        "SELECT ?x { ?x v:p.q.r v:1.2.3.4 }",
        "SELECT ?x { ?x v:p.q.r v:1.2.3.4. ?x v:note 'v:1.2.3'.}",
        r"SELECT ?x { ?x v:p\.q.r <http://e/v/1.2.3.4> ; v:note _:b.c.d } # v:x.y.z",
        "SELECT ?x { v:1.2.3.4 ^(v:p.q.r) ?x.?x v:note [] }",
    ] {
        assert_eq!(list_answers(&dataset, query), ["http://e/v/a"], "{query}");
    }
    let invalid = "SELECT ?x { ?x v:p.q.r v:1.2.3.4 ?y }";
    let error = Query::parse(invalid, dataset.vocabulary()).unwrap_err();
    assert!((invalid.find("?y").unwrap()..=invalid.len()).contains(&error.span().start));
}

#[test]
fn the_language_of_the_labels_can_be_chosen() {
    let options = ReadOptions { language: Some("FR".into()), ..ReadOptions::default() };
    let dataset =
        Dataset::open_with(create_directory(&[("g", PEOPLE)]).path().join("g"), &options).unwrap();
    assert_eq!(list_answers(&dataset, "age(X, 36)"), ["Adèle"]);
}

#[test]
fn rdf_is_detected_in_any_encoding() {
    let utf16: Vec<_> =
        format!("\u{feff}{PEOPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [gzip(PEOPLE.as_bytes()), PEOPLE.replace('\n', "\r\n").into(), utf16] {
        assert_eq!(open_file("export", content).unwrap(), people());
    }
    let lines = "<http://e/a>\t<http://e/r>\t_:b1\t.\n_:b1 <http://e/r> <http://e/Zo\\u00EB> .\n";
    assert_eq!(
        list_answers(&open_file("g.txt", lines).unwrap(), "answer(X) :- r(a, B), r(B, X)"),
        ["http://e/Zoë"]
    );
    let relative = open_file("g.TTL", "@prefix : <#> . :a <r> </m/b> .").unwrap();
    assert_eq!(list_answers(&relative, "SELECT * { :a <r> ?x }"), ["/m/b"]);
    let table = open_file("g.tsv", "<a>\t<r>\t<b>\n").unwrap();
    assert_eq!(table, Dataset::from_triples([("<a>", "<r>", "<b>")]));
}

#[test]
fn a_directory_may_have_rdf_splits() {
    let files = create_directory(&[
        ("train.nt", "<a> <r> \"1\" .\n<b> <r> \"2\" ."),
        ("valid.nt", "<a> <r> \"2\" ."),
    ]);
    assert_eq!(Dataset::open(files.path()).unwrap().triples(Split::Valid).len(), 1);
}

#[test]
fn invalid_rdf_reports_its_line_and_cause() {
    let unterminated = format!("<a> <r> \"\"\"{}", "line\n".repeat(limits::STATEMENT_BYTES / 4));
    for (content, parts) in [
        ("<a> <r> <b> .\n\n<a> <r> ex:b .", ["g.ttl:3:", "ex:"]),
        ("<a> <r> <b> .\n<a> <r> <b c> .", ["g.ttl:2:", "column 9"]),
        ("<a> <r> <b>", ["g.ttl:", "not Turtle"]),
        ("# nothing", ["g.ttl", "no triples"]),
        ("<?xml version=\"1.0\"?>", ["XML", "Turtle"]),
        (&unterminated, ["g.ttl:1:", "16 MiB"]),
    ] {
        assert_message_contains(open_file("g.ttl", content).unwrap_err(), &parts);
    }
}

#[test]
fn completions_are_quoted_and_prefixed() {
    let table = Dataset::from_triples([("New York", "near", "newark"), ("nepal", "in", "asia")]);
    let people = people();
    for (dataset, typed, start, expected) in [
        (&table, "answer(X) :- ne", 13, &["near("][..]),
        (&table, "in(X, asia), not (n", 18, &["near("]),
        (&table, "near(X, new", 8, &["\"New York\"", "newark"]),
        (&table, "near(\"new", 5, &["\"New York\"", "\"newark\""]),
        (&table, "near(\"New Y", 5, &["\"New York\""]),
        (&table, "in(X, Y), Y != as", 15, &["asia"]),
        (&table, "SELECT * { ?x :in :a", 18, &[":asia"]),
        (&people, "kn", 0, &["ex:knows("]),
        (&people, "ex:knows(ex:b", 9, &["ex:bob"]),
    ] {
        let (from, names) = dataset.vocabulary().complete_name(typed);
        assert_eq!(
            (from, names),
            (start, expected.iter().map(|&name| name.into()).collect()),
            "{typed}"
        );
    }
}
