//! Validation of the triples of a JSON-LD document.
//!
//! A conforming parser discards each triple that has an invalid term, without an error. The parser
//! therefore runs in lenient mode, and its triples are validated here.

use oxrdf::{BlankNodeRef, Literal, NamedNodeRef, Quad, Term, TermRef};

use crate::graph::iri;

/// Returns `quad` with its language tag in lower case, or the reason why it is not valid RDF.
pub(super) fn validate_quad(mut quad: Quad) -> Result<Quad, String> {
    let predicate = quad.predicate.as_str();
    if !predicate.contains(':') {
        return Err(format!(
            "the @context gives no IRI for the key \"{predicate:.200}\"; define the key or @vocab \
             there, or map the key to null to ignore it"
        ));
    }
    validate_term(quad.subject.as_ref().into())?;
    validate_term(quad.predicate.as_ref().into())?;
    validate_term(quad.object.as_ref())?;
    if let Term::Literal(literal) = &mut quad.object
        && let Some(tag) = literal.language()
    {
        *literal = Literal::new_language_tagged_literal(literal.value(), tag)
            .map_err(|error| format!("\"{tag:.200}\" is not a valid language tag: {error}"))?;
    }
    Ok(quad)
}

fn validate_term(term: TermRef) -> Result<(), String> {
    match term {
        TermRef::NamedNode(node) => NamedNodeRef::new(node.as_str()).map(drop).map_err(|error| {
            format!("\"{:.200}\" is not a valid IRI: {error}", iri::strip_base(node.as_str()))
        }),
        TermRef::BlankNode(node) => BlankNodeRef::new(node.as_str())
            .map(drop)
            .map_err(|_| format!("\"{:.200}\" is not a valid blank node label", node.as_str())),
        TermRef::Literal(literal) => validate_term(literal.datatype().into()),
    }
}
