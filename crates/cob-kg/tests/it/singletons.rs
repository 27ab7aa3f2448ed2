//! Entity names that are written as variables.

use cob_kg::{Dataset, Question};

use crate::common::{assert_message_contains, create_directory};

fn open_dataset() -> Dataset {
    let triples = "france capital paris|Q30 capital e1|uk capital x|Q5 capital v1|éire capital p|\
                   city capital e2";
    let directory = create_directory(&[
        ("train.txt", triples.replace(' ', "\t").replace('|', "\n")),
        ("entity2text.txt", "e1\tWASHINGTON\ne2\tP\n".into()),
    ]);
    Dataset::open(directory.path()).expect("a graph")
}

#[test]
fn a_singleton_variable_named_like_an_entity_is_rejected() {
    let dataset = open_dataset();
    for (text, variable, entity) in [
        ("answer(X) :- capital(France, X).", "France", "france"),
        ("capital(FRANCE, X)", "FRANCE", "france"),
        ("answer(X) :- capital(UK, X).", "UK", "uk"),
        ("answer(X) :- capital(Q30, X).", "Q30", "\"Q30\""),
        ("answer(X) :- capital(Q5, X).", "Q5", "\"Q5\""),
        ("answer(X) :- capital(Éire, X).", "Éire", "\"éire\""),
        ("answer(X) :- capital(X, Washington).", "Washington", "\"WASHINGTON\""),
        ("answer(X) :- capital(France, X) ; capital(X, France).", "France", "france"),
        ("answer(X) :- not capital(France, X), not capital(X, France).", "France", "france"),
        ("answer(X, Y) :- capital(X, Y), capital(X, Paris).", "Paris", "paris"),
        ("capital(X, _), not capital(X, Paris)", "Paris", "paris"),
    ] {
        let error = Question::parse(text, dataset.vocabulary()).unwrap_err();
        assert_message_contains(
            &error,
            &["singleton variable", &format!("`{entity}` is an entity")],
        );
        assert_eq!(&text[error.span()], variable, "{text}");
    }
}

#[test]
fn intended_variables_are_accepted() {
    let dataset = open_dataset();
    for text in [
        "answer(X) :- capital(_France, X).",
        "answer(X) :- capital(Country, X).",
        "answer(X) :- capital(P, X).",
        "answer(Y) :- capital(Y, X), capital(Y, V1).",
        "answer(City) :- capital(france, City).",
        "capital(france, City)",
        "answer(X) :- capital(X, City), capital(france, City).",
        "answer(X) :- capital(X, City), not capital(france, City).",
        "answer(X) :- not (capital(X, City), capital(france, City)).",
        "SELECT ?x { ?France :capital ?x }",
    ] {
        assert_eq!(Question::parse(text, dataset.vocabulary()).err(), None, "{text}");
    }
}

#[test]
fn a_local_name_is_compared_too() {
    let turtle = "@prefix ex: <http://example.org/> . ex:france ex:capital ex:paris . \
                  ex:paris <http://www.w3.org/2000/01/rdf-schema#label> \"Paris\" .";
    let directory = create_directory(&[("graph.ttl", turtle)]);
    let dataset = Dataset::open(directory.path().join("graph.ttl")).unwrap();
    for body in ["capital(France, X)", "capital(France, C), rdfs:label(C, X)"] {
        let result = Question::parse(&format!("answer(X) :- {body}."), dataset.vocabulary());
        assert_message_contains(result.unwrap_err(), &["`France` is a singleton variable"]);
    }
}
