//! Each RDF syntax gives the same graph, and bad input gives its location and cause.

use std::collections::BTreeSet;

use cob_kg::{Dataset, ReadError, ReadOptions, limits};

use crate::common::{assert_message_contains, create_directory, gzip};

const N_TRIPLES: &str = r#"<http://e/oslo> <http://e/in> <http://e/norway> .
<http://e/oslo> <http://e/founded> "1040"^^<http://www.w3.org/2001/XMLSchema#integer> .
<http://e/norway> <http://www.w3.org/2000/01/rdf-schema#label> "Norge"@nb .
"#;
const N_QUADS: &str = r#"<http://e/oslo> <http://e/in> <http://e/norway> .
<http://e/oslo> <http://e/in> <http://e/norway> <http://e/g1> .
<http://e/oslo> <http://e/founded> "1040"^^<http://www.w3.org/2001/XMLSchema#integer> _:g2 .
<http://e/norway> <http://www.w3.org/2000/01/rdf-schema#label> "Norge"@nb <http://e/g1> .
"#;
const TURTLE: &str = r#"<http://e/oslo>
    <http://e/in> <http://e/norway> ;
    <http://e/founded> 1040 .
<http://e/norway> <http://www.w3.org/2000/01/rdf-schema#label> "Norge"@NB .
"#;
const TRIG: &str = r#"PREFIX e: <http://e/>
e:g { e:oslo e:in e:norway ; e:founded 1040 }
{ e:norway <http://www.w3.org/2000/01/rdf-schema#label> "Norge"@nb }
"#;
const RDF_XML: &str = r#"<?xml version="1.0"?>
<!DOCTYPE rdf:RDF [ <!ENTITY e "http://e/"> ]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="&e;"
         xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
  <rdf:Description rdf:about="&e;oslo">
    <e:in rdf:resource="&e;norway"/>
    <e:founded rdf:datatype="http://www.w3.org/2001/XMLSchema#integer">1040</e:founded>
  </rdf:Description>
  <rdf:Description rdf:about="&e;norway"><rdfs:label xml:lang="nb">Norge</rdfs:label></rdf:Description>
</rdf:RDF>
"#;
const JSON_LD: &str = r#"{
  "@context": {"e": "http://e/", "label": "http://www.w3.org/2000/01/rdf-schema#label"},
  "@id": "e:oslo", "e:founded": 1040,
  "e:in": {"@id": "e:norway", "label": {"@value": "Norge", "@language": "nb"}}
}"#;
const RESULTS_TSV: &str = "?a\t?b\t?c
<http://e/oslo>\t<http://e/in>\t<http://e/norway>
<http://e/oslo>\t<http://e/founded>\t1040
<http://e/norway>\t<http://www.w3.org/2000/01/rdf-schema#label>\t\"Norge\"@nb
";

fn open_file(name: &str, content: impl AsRef<[u8]>) -> Result<Dataset, ReadError> {
    Dataset::open(create_directory(&[(name, content)]).path().join(name))
}

fn list_triples(dataset: &Dataset) -> BTreeSet<String> {
    let graph = dataset.with_labels().observed();
    let vocabulary = graph.vocabulary();
    let format_triple = |triple: cob_kg::Triple| {
        let [subject, object] = [triple.head, triple.tail]
            .map(|entity| vocabulary.entity_term(entity).expect("an RDF graph"));
        format!("{subject} <{}> {object} .", vocabulary.relation_name(triple.relation))
    };
    graph.triples().map(format_triple).collect()
}

fn get_expected_triples() -> BTreeSet<String> {
    N_TRIPLES.lines().map(String::from).collect()
}

#[test]
fn every_syntax_is_detected_with_or_without_its_extension() {
    for (name, content) in [
        ("g.nt", N_TRIPLES),
        ("g.nq", N_QUADS),
        ("g.ttl", TURTLE),
        ("g.n3", TURTLE),
        ("g.trig", TRIG),
        ("g.owl", RDF_XML),
        ("g.jsonld", JSON_LD),
        ("g.tsv", RESULTS_TSV),
    ] {
        let windows_text = format!("\u{feff}{}", content.replace('\n', "\r\n"));
        for dataset in
            [open_file(name, content), open_file("export", gzip(windows_text.as_bytes()))]
        {
            let dataset = dataset.expect(name);
            assert_eq!(list_triples(&dataset), get_expected_triples(), "{name}");
            let vocabulary = dataset.vocabulary();
            assert_eq!(
                vocabulary.entity_key(vocabulary.entity("Norge").unwrap()),
                "http://e/norway"
            );
        }
    }
    assert_eq!(open_file("g.tsv", RESULTS_TSV).unwrap(), open_file("g.nt", N_TRIPLES).unwrap());
}

#[test]
fn minified_json_ld_may_exceed_the_line_limit() {
    let content = JSON_LD.replace('\n', "") + &" ".repeat(2 * limits::LINE_BYTES);
    assert_eq!(list_triples(&open_file("g.json", content).unwrap()), get_expected_triples());
}

#[test]
fn result_columns_are_chosen_by_name() {
    let expected = BTreeSet::from(["<http://e/a> <http://e/r> \"b\" .".to_string()]);
    let reordered = "?o\t?s\t?p\n\"b\"\t<http://e/a>\t<http://e/r>\n";
    assert_eq!(list_triples(&open_file("g.tsv", reordered).unwrap()), expected);

    let wide = "?n\t?x\t?y\t?z\n1\t<http://e/a>\t<http://e/r>\t\"b\"\n";
    assert_message_contains(open_file("g.tsv", wide).unwrap_err(), &["g.tsv:1:", "--columns"]);
    let columns = Some(["x", "?y", "4"].map(String::from));
    let options = ReadOptions { columns, ..ReadOptions::default() };
    let dataset =
        Dataset::open_with(create_directory(&[("g.tsv", wide)]).path().join("g.tsv"), &options);
    assert_eq!(list_triples(&dataset.unwrap()), expected);
}

#[test]
fn bad_input_gives_its_location_and_cause() {
    let entities: String = (1..12)
        .map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(9)))
        .collect();
    let expanding = RDF_XML.replace("]>", &format!("<!ENTITY e0 \"text\">{entities}]>"));
    let nested = "{\"@graph\":".repeat(limits::JSON_LD_DEPTH + 1);
    for (name, content, expected) in [
        ("g.nq", &*format!("{N_QUADS}<http://e/a> oops ."), ["g.nq:5:", "not N-Quads"]),
        ("g.rdf", &RDF_XML.replace("</e:founded>", "</e:other>"), ["g.rdf:7:", "not RDF/XML"]),
        ("g.rdf", &expanding, ["g.rdf:2:", "XML entity"]),
        ("g.xml", "<?xml version=\"1.0\"?>\n<graphml><node/></graphml>", ["g.xml", "not RDF/XML"]),
        ("g.json", r#"{"nodes": []}"#, ["g.json", "not JSON-LD"]),
        ("g.jsonld", "{\"@id\":\n oops}", ["g.jsonld:2:", "not JSON-LD"]),
        ("g.jsonld", &nested, ["g.jsonld:1:", "128 levels"]),
        (
            "g.jsonld",
            r#"{"@context": "context.jsonld", "a": 1}"#,
            ["never fetched", "context.jsonld"],
        ),
        ("g.n3", "<a> <believes> { <b> <is> <c> } .", ["g.n3", "formula"]),
        ("g.tsv", &format!("{RESULTS_TSV}<a>\t<r>\t\n"), ["g.tsv:5:", "column 3 is unbound"]),
        ("g.tsv", &format!("{RESULTS_TSV}<a>\t\"r\"\t<b>\n"), ["g.tsv:5:", "--columns"]),
        ("g.tsv", &format!("{RESULTS_TSV}<a>\t<r>\t<b>, <c>\n"), ["g.tsv:5:", "more than one"]),
    ] {
        assert_message_contains(open_file(name, content).unwrap_err(), &expected);
    }
}
