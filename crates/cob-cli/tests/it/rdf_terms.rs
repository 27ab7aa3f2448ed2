//! RDF terms keep their identity in queries, programs, output and stored models.

use std::fs;

use serde_json::{Value, json};

use crate::common::{SMALL_SETTINGS, TestDirectory, get_fixture_path};

const GRAPH: &str = r#"@prefix ex: <http://example.org/> .
@prefix GO: <http://example.org/GO_> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
GO:7 ex:id "GO:7" ; rdfs:subClassOf GO:6 .
ex:rodent rdfs:label "Rat"@en ; ex:term "Rat"@en ; ex:eats ex:corn .
ex:council rdfs:label "Council"@en, "Rat"@de ; ex:term "Rat"@de ; ex:motto "Concordia"@la .
ex:kim ex:age 30 ; ex:height "180"^^xsd:int ; ex:born "1995-04-02"^^xsd:date ; ex:likes ex:corn .
ex:lee ex:age 9 ; ex:height "95"^^xsd:int ; ex:born "2016-11-20"^^xsd:date .
ex:office ex:room "30" .
ex:Oslo ex:name "Oslo" .
ex:orphan rdfs:label "Orphan" .
"#;

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("g.ttl", GRAPH);
    directory
}

fn ask_query(directory: &TestDirectory, source: &str, query: &str) -> Value {
    directory.run_json(&format!("ask {source}"), &[query]).remove(0)
}

/// Returns the entities of `answers`, sorted and without the namespace.
fn list_entities(answers: &Value) -> Vec<String> {
    let shorten =
        |answer: &Value| answer["entity"].as_str().unwrap().replace("http://example.org/", "");
    let mut entities: Vec<_> = answers.as_array().unwrap().iter().map(shorten).collect();
    entities.sort();
    entities
}

#[test]
fn a_graph_and_its_model_match_terms_by_identity() {
    let directory = create_directory();
    directory.run_json(
        &format!("train g.ttl --out model --engine box --updates 2 {SMALL_SETTINGS}"),
        &[],
    );
    for (query, expected) in [
        ("SELECT ?x { GO:7 rdfs:subClassOf ?x }", &["GO_6"][..]),
        ("rdfs:subClassOf('GO:7', X)", &["GO_6"]),
        ("ex:id(X, 'GO:7')", &["GO_7"]),
        ("SELECT ?x { ?x ex:id GO:7 }", &[]),
        ("SELECT ?x { ?x rdfs:label 'Rat'@de }", &["council"]),
        ("SELECT ?x { ?x rdfs:label 'Rat'@fr }", &[]),
        ("SELECT ?x { ?x rdfs:label 'Council' }", &["council"]),
        ("SELECT ?x { ?x rdfs:label 'Orphan' }", &["orphan"]),
        ("SELECT ?l { ex:council rdfs:label ?l }", &["Council", "Rat"]),
        ("SELECT ?l { ex:orphan rdfs:label ?l }", &["Orphan"]),
        ("SELECT ?x { ?x rdfs:label ?l . ex:council ex:term ?l }", &["council"]),
        ("answer(L) :- eats(X, corn), rdfs:label(X, L).", &["Rat"]),
        ("SELECT ?x { ?x ex:term 'Rat'@en }", &["rodent"]),
        ("SELECT ?x { ?x ex:motto 'Concordia' }", &["council"]),
        ("SELECT ?y { ex:kim ex:age ?v . ?y ex:room ?v }", &[]),
        ("SELECT ?y { ?y ex:room 30 }", &[]),
        ("SELECT ?y { ?y ex:age '30' }", &[]),
        ("SELECT ?y { ?y ex:height 180 }", &[]),
        ("SELECT ?y { ?y ex:height '180'^^xsd:int }", &["kim"]),
        ("SELECT ?x { ?x ex:likes 'corn' }", &[]),
        ("SELECT ?x { { ?x ex:likes 'corn' } UNION { ?x ex:eats :corn } }", &["rodent"]),
        ("SELECT ?x { ?x ex:age [] MINUS { ?x ex:likes 'corn' } }", &["kim", "lee"]),
        ("SELECT ?x { :Rat ex:eats ?x }", &["corn"]),
    ] {
        for source in ["g.ttl", "model --engine exact"] {
            let reply = ask_query(&directory, source, query);
            assert_eq!(list_entities(&reply["known"]), expected, "{source}: {query}");
        }
    }

    // A constant label still allows predictions, and no term that only labels have is predicted.
    let query = "SELECT ?y { ?x rdfs:label 'Rat'@en ; ex:eats ?y }";
    let predicted = list_entities(&ask_query(&directory, "model --top 99", query)["predicted"]);
    assert!(predicted.contains(&"kim".into()));
    assert!(!predicted.contains(&"Council".into()) && !predicted.contains(&"orphan".into()));
}

#[test]
fn a_literal_is_shown_as_its_value_with_its_type() {
    let directory = create_directory();
    let integer = "http://www.w3.org/2001/XMLSchema#integer";
    for (query, expected, text, csv) in [
        (
            "name(ex:Oslo, X)",
            json!({"entity": "Oslo", "name": "Oslo", "type": "literal", "score": 1.0}),
            "Oslo  literal\n",
            r#""Oslo","Oslo",literal,,"#,
        ),
        (
            "term(council, X)",
            json!({"entity": "Rat", "name": "Rat", "type": "literal", "language": "de", "score": 1.0}),
            "Rat  literal @de\n",
            r#""Rat","Rat",literal,,"de""#,
        ),
        (
            "age(kim, X)",
            json!({"entity": "30", "name": "30", "type": "literal", "datatype": integer, "score": 1.0}),
            "30  literal xsd:integer\n",
            &format!(r#""30","30",literal,"{integer}","#),
        ),
        (
            "age(X, 30)",
            json!({"entity": "http://example.org/kim", "name": "http://example.org/kim", "score": 1.0}),
            "http://example.org/kim\n",
            r#"/kim",,,"#,
        ),
    ] {
        assert_eq!(ask_query(&directory, "g.ttl", query)["known"], json!([expected]));
        assert!(directory.run_text("ask g.ttl", &[query]).ends_with(text), "{query}");
        let table = directory.run_text("ask g.ttl --csv", &[query]);
        assert!(table.starts_with("query,status,score,entity,name,type,datatype,language\n"));
        assert!(table.trim_end().ends_with(csv), "{table}");
    }
    let pair = ask_query(&directory, "g.ttl", "SELECT ?x ?y { ?x ex:room ?y }");
    let expected = json!({"entity": "30", "name": "30", "type": "literal"});
    assert_eq!(pair["known"][0]["bindings"][1], expected);
}

#[test]
fn stats_counts_label_triples() {
    assert_eq!(create_directory().run_json("stats g.ttl", &[])[0]["triples"], 19);
}

#[test]
fn datalog_joins_by_identity_and_compares_by_value() {
    let directory = create_directory();
    directory
        .write_file("g.ttl", format!("{GRAPH} ex:cat ex:height '30'^^xsd:int ; ex:weight 4.5 ."));
    directory.write_file("rules.pl", "tall(X) :- height(X, H), H > 100.");
    let kim = json!([{"X": "http://example.org/kim"}]);
    for (query, expected) in [
        ("tall(X)", &kim),
        ("height(X, 180)", &kim),
        ("answer(X) :- height(X, H), H = 180.", &kim),
        ("answer(X) :- born(X, D), D < '2000-01-01'.", &kim),
        ("answer(X) :- height(cat, H), X is H + 1.", &json!([{"X": 31}])),
        ("answer(X) :- weight(cat, X), X > 4, X < 5.", &json!([{"X": "4.5"}])),
        ("height(lee, X)", &json!([{"X": 95}])),
        ("age(kim, V), room(X, V)", &json!([])),
        ("age(kim, V), height(X, V)", &json!([])),
        ("room(X, '30')", &json!([{"X": "http://example.org/office"}])),
        ("term(rodent, T), term(council, T)", &json!([])),
        ("term(council, X), rdfs:label(council, X)", &json!([{"X": "Rat"}])),
        ("name(X, 'Oslo')", &json!([{"X": "http://example.org/Oslo"}])),
    ] {
        let reply = directory.run_json("prove rules.pl --graph g.ttl", &[query]).remove(0);
        assert_eq!(&reply["answers"], expected, "{query}");
    }
    let text = directory.run_text("prove rules.pl --graph g.ttl", &["term(council, X)"]);
    assert_eq!(text, "X = \"Rat\"@de\n");

    let query = "SELECT ?h ?x { ?x ex:height ?h ; ex:likes [] }";
    let answer = &ask_query(&directory, "g.ttl --explain", query)["known"][0];
    assert_eq!(answer["datatype"], "http://www.w3.org/2001/XMLSchema#int");
    assert_eq!(answer["because"].as_array().unwrap().len(), 2);
}

#[test]
fn derived_triples_keep_their_literals() {
    let directory = create_directory();
    directory.write_file("rules.pl", "size(X, H) :- height(X, H). alias(X, T) :- term(X, T).");
    let command = format!(
        "train g.ttl --out model --rules rules.pl --engine box --updates 2 {SMALL_SETTINGS}"
    );
    directory.run_json(&command, &[]);
    let size = ask_query(&directory, "model", "size(kim, X)");
    assert_eq!(size["known"][0]["datatype"], "http://www.w3.org/2001/XMLSchema#int");
    assert_eq!(ask_query(&directory, "model", "alias(council, X)")["known"][0]["language"], "de");
}

#[test]
fn a_model_without_literal_types_is_retrained_on_its_file_without_loss() {
    let turtle = fs::read_to_string(get_fixture_path("literals.ttl")).unwrap();
    let command = format!("train g.ttl --out model --engine box --updates 2 {SMALL_SETTINGS}");
    // The model has one entity for "France"@en and "France"@fr, so it splits in the first case.
    let one_name = turtle.replace(r#"ex:name "France"@en, "France"@fr"#, r#"ex:name "France"@fr"#);
    for (graph, expected) in [(&turtle, &["France", "France"][..]), (&one_name, &["France"])] {
        let directory = TestDirectory::new();
        directory.copy_fixture("model-v3-literals", "model");
        directory.write_file("g.ttl", graph.replace(r#"ex:calling_code "43" ;"#, ""));
        directory.assert_usage_error(&command, &[], &["1 triple", "--replace"]);

        directory.write_file("g.ttl", graph);
        directory.run_json(&command, &[]);
        let names = ask_query(&directory, "model", "name(france, X)");
        assert_eq!(list_entities(&names["known"]), expected);
        let labelled = ask_query(&directory, "model", "SELECT ?x { ?x rdfs:label 'Wien'@de }");
        assert_eq!(list_entities(&labelled["known"]), ["vienna"]);

        directory.write_file("g.ttl", graph.replace(r#", "Wien"@de"#, ""));
        directory.assert_usage_error(&command, &[], &["1 triple", "--replace"]);
    }
}
