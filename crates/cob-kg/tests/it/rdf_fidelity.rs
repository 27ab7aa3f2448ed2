//! No triple of an RDF file is lost, and a query finds the literal that it spells.

use cob_kg::{Dataset, Query, Question, ReadError, Split};

use crate::common::{assert_message_contains, create_directory};

const BANDS: &str = r#"@prefix ex: <http://e/> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
ex:Queen ex:name "Queen" ; ex:members 4 ; ex:color ex:red ; ex:likes ex:b2 .
ex:b2 ex:name "Abba" ; rdfs:label "Abba" ; ex:code "4" ; ex:color "red" ; ex:likes ex:Queen .
"#;

fn open_file(name: &str, content: impl AsRef<[u8]>) -> Result<Dataset, ReadError> {
    Dataset::open(create_directory(&[(name, content)]).path().join(name))
}

fn list_answers(dataset: &Dataset, query: &str) -> Vec<String> {
    let vocabulary = dataset.vocabulary();
    let answers = dataset.observed().answers(&Query::parse(query, vocabulary).expect(query));
    answers
        .into_iter()
        .map(|id| vocabulary.abbreviate_key(vocabulary.entity_key(id)).into())
        .collect()
}

#[test]
fn a_compared_name_is_the_term_that_its_variable_can_hold() {
    let dataset = open_file("g.ttl", BANDS).unwrap();
    for (body, expected) in [
        (r#"name(X, N), N = "Queen""#, "ex:Queen"),
        (r#"name(X, N), "Abba" != N"#, "ex:Queen"),
        (r#"name(X, N), not N = "Queen""#, "ex:b2"),
        (r#"name(X, N), N = M, M = "Abba""#, "ex:b2"),
        (r#"likes(X, Y), Y = "Abba""#, "ex:Queen"),
        (r#"code(X, C), C = "4""#, "ex:b2"),
        ("code(X, C), C = 4", "ex:b2"),
        (r#"members(X, C), C = "4""#, "ex:Queen"),
        ("color(X, C), C = ex:red", "ex:Queen"),
        (r#"color(X, C), C = '"red"'"#, "ex:b2"),
    ] {
        assert_eq!(list_answers(&dataset, &format!("answer(X) :- {body}")), [expected], "{body}");
    }
    let parse = |text| Question::parse(text, dataset.vocabulary());
    let error = parse(r#"answer(X) :- color(X, C), C = "red""#).unwrap_err();
    assert_message_contains(error, &["ambiguous", "ex:red"]);
    for text in [r#"name(X, N), N != "Abba""#, r#"rdfs:label(X, N), N != "Abba""#] {
        let Ok(Question::Join(join)) = parse(text) else { panic!("{text} is a join") };
        assert!(join.rule.ends_with(r#"N != "<\"Abba\">""#), "{}", join.rule);
    }
}

#[test]
fn a_plus_sign_before_a_number_is_not_a_path_operator() {
    let turtle = "@prefix ex: <http://e/> . ex:a ex:size +5, +.5, +1.5e+3, 1e+3 . ex:b ex:size 5 .";
    let dataset = open_file("g.ttl", turtle).unwrap();
    for pattern in [
        "?x ex:size +5",
        "?x ex:size+5.",
        "?x ex:size +.5 ; ex:size +1.5e+3, 1e+3",
        "?x (ex:size) +5 # +6\n",
        "?x ex:size [] FILTER(NOT EXISTS { ?x ex:size 5 ; ex:size 5 }) ?x <http://e/size> +5",
    ] {
        assert_eq!(list_answers(&dataset, &format!("SELECT ?x {{ {pattern} }}")), ["ex:a"]);
    }
    let error = Query::parse("SELECT ?x { ?x ex:size+ 5 }", dataset.vocabulary()).unwrap_err();
    assert_message_contains(error, &["not supported"]);
}

#[test]
fn json_ld_that_would_lose_a_triple_is_an_error() {
    let open_node = |members: &str| {
        let context = r#"{"e": "http://e/", "note": null}"#;
        let nodes = format!(r#"{{"@id": "e:a", "e:p": 1}}, {{{members}}}"#);
        open_file("g.jsonld", format!(r#"{{"@context": {context}, "@graph": [{nodes}]}}"#))
    };
    for (members, expected) in [
        (r#""@id": "e:New York", "e:p": 2"#, r#""http://e/New York" is not a valid IRI"#),
        (r#""e:p": {"@id": "a b"}"#, r#""a b" is not a valid IRI"#),
        (r#""@type": "e:A B""#, r#""http://e/A B" is not a valid IRI"#),
        (r#""e:p q": 2"#, r#""http://e/p q" is not a valid IRI"#),
        (r#""@id": "_:a b", "e:p": 2"#, "blank node label"),
        (r#""e:p": {"@value": "x", "@language": "en_US"}"#, "language tag"),
        (r#""e:p": {"@value": "x", "@type": "e:a b"}"#, "not a valid IRI"),
        (r#""knows": {"@id": "e:a", "e:p": 3}"#, r#"no IRI for the key "knows""#),
    ] {
        assert_message_contains(open_node(members).unwrap_err(), &["g.jsonld", expected]);
    }
    let dataset = open_node(r#""note": 1, "e:p": {"@value": "x", "@language": "EN"}"#).unwrap();
    assert_eq!(dataset.triples(Split::Train).len(), 2);
    assert!(dataset.vocabulary().entity_by_key("\"x\"@en").is_some());
}

#[test]
fn rdf_xml_is_decoded_whichever_encoding_it_declares() {
    let format_document = |encoding: &str| {
        format!(
            r#"<?xml version="1.0" encoding="{encoding}"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://e/">
<rdf:Description rdf:about="http://e/a"><e:name>Zoë</e:name></rdf:Description></rdf:RDF>"#
        )
    };
    let utf16 = format!("\u{feff}{}", format_document("UTF-16"));
    let latin1 = format_document("ISO-8859-1");
    for content in
        [utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(), latin1.as_bytes().to_vec()]
    {
        assert_eq!(list_answers(&open_file("g.rdf", content).unwrap(), "name(a, X)"), ["\"Zoë\""]);
    }
    let bytes: Vec<_> = latin1.chars().map(|character| character as u8).collect();
    assert_message_contains(open_file("g.rdf", bytes).unwrap_err(), &["g.rdf:3:", "UTF-8"]);
}
