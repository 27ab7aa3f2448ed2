//! IRIs as keys, and the predeclared prefixes.

use std::borrow::Cow;

/// The base for relative IRIs. Its host is reserved, so no real IRI starts with it.
pub(crate) const BASE: &str = "cob://graph.invalid/names/";

/// The prefixes that need no declaration.
pub(crate) const WELL_KNOWN_PREFIXES: [(&str, &str); 12] = [
    ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
    ("rdfs", "http://www.w3.org/2000/01/rdf-schema#"),
    ("owl", "http://www.w3.org/2002/07/owl#"),
    ("xsd", "http://www.w3.org/2001/XMLSchema#"),
    ("skos", "http://www.w3.org/2004/02/skos/core#"),
    ("foaf", "http://xmlns.com/foaf/0.1/"),
    ("dcterms", "http://purl.org/dc/terms/"),
    ("schema", "http://schema.org/"),
    ("wd", "http://www.wikidata.org/entity/"),
    ("wdt", "http://www.wikidata.org/prop/direct/"),
    ("dbr", "http://dbpedia.org/resource/"),
    ("dbo", "http://dbpedia.org/ontology/"),
];

/// The key of the empty relative IRI, which resolves to [`BASE`].
const BASE_KEY: &str = "<>";

fn get_base_origin() -> &'static str {
    &BASE[..BASE.len() - "/names/".len()]
}

/// Returns `iri` relative to [`BASE`] if it was resolved against it, and otherwise unchanged.
pub(crate) fn strip_base(iri: &str) -> &str {
    let absolute_path = || iri.strip_prefix(get_base_origin()).filter(|path| path.starts_with('/'));
    iri.strip_prefix(BASE).or_else(absolute_path).unwrap_or(iri)
}

/// Returns the key of an IRI. A relative IRI stays relative, with a leading `./` if it could be
/// mistaken for an integer, a blank node, an absolute path or an absolute IRI.
pub(crate) fn encode_key(iri: &str) -> Cow<'_, str> {
    match iri.strip_prefix(BASE) {
        Some("") => BASE_KEY.into(),
        Some(path) if is_canonical_integer(path) || path.starts_with('/') || has_scheme(path) => {
            format!("./{path}").into()
        }
        _ => strip_base(iri).into(),
    }
}

/// The inverse of [`encode_key`].
pub(crate) fn decode_key(key: &str) -> String {
    match key {
        BASE_KEY => BASE.into(),
        _ if has_scheme(key) => key.into(),
        _ if key.starts_with('/') => format!("{}{key}", get_base_origin()),
        _ => format!("{BASE}{}", key.strip_prefix("./").unwrap_or(key)),
    }
}

/// Returns true if the first path segment of `reference` contains a colon.
fn has_scheme(reference: &str) -> bool {
    reference.split(['/', '?', '#']).next().is_some_and(|segment| segment.contains(':'))
}

/// Returns the text after the last `#` or `/` of a key that is an IRI.
pub(crate) fn local_name(key: &str) -> Option<&str> {
    let is_iri = key.starts_with('#')
        || key.starts_with("./")
        || key.contains("://") && !key.starts_with('"');
    key.rsplit(['#', '/']).next().filter(|local| is_iri && !local.is_empty())
}

/// Returns true if `text` is a 64-bit integer without a plus sign or leading zeros.
pub(crate) fn is_canonical_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok_and(|integer| integer.to_string() == text)
}
