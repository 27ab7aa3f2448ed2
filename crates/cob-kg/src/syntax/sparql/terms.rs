//! Resolution of SPARQL terms to entities and relations.

use oxrdf::vocab::xsd;
use oxrdf::{Literal, NamedNode};
use percent_encoding::percent_decode_str;

use super::error::TranslateError;
use crate::graph::ids::{EntityId, Hop};
use crate::graph::unicode::normalize_nfc;
use crate::graph::vocabulary::Vocabulary;
use crate::graph::vocabulary::error::NameError;
use crate::graph::{iri, term};

/// Returns the name to look up for an IRI. The ids of a table are rarely IRIs, so there the local
/// name serves too, percent-decoded. `has_key` tells whether the graph has a key.
fn get_lookup_name(
    node: &NamedNode,
    vocabulary: &Vocabulary,
    has_key: impl Fn(&str) -> bool,
) -> String {
    let key = normalize_nfc(iri::encode_key(node.as_str()));
    let name = iri::strip_base(node.as_str());
    let bracketed = format!("<{name}>");
    if has_key(&key) {
        key.into()
    } else if vocabulary.is_rdf() || has_key(&normalize_nfc(name.into())) {
        // The prefixed form gets the better suggestions.
        vocabulary.abbreviate_key(name).into()
    } else if has_key(&bracketed) {
        bracketed
    } else {
        percent_decode_str(iri::local_name(name).unwrap_or(name)).decode_utf8_lossy().into()
    }
}

fn locate_error(error: NameError, node: &NamedNode) -> TranslateError {
    let name = iri::strip_base(node.as_str());
    let markers = [Some(name), iri::local_name(name)].into_iter().flatten();
    TranslateError { message: error.to_string(), markers: markers.map(Into::into).collect() }
}

pub(super) fn resolve_predicate(
    node: &NamedNode,
    vocabulary: &Vocabulary,
) -> Result<Hop, TranslateError> {
    let name = get_lookup_name(node, vocabulary, |key| vocabulary.relation_by_name(key).is_some());
    vocabulary.hop(&name).map_err(|error| locate_error(error, node))
}

/// Returns the entity that an IRI denotes. In an RDF graph that is never a literal, and a relative
/// IRI such as `:name` may also be a display name or a local name.
pub(super) fn resolve_iri(
    node: &NamedNode,
    vocabulary: &Vocabulary,
) -> Result<EntityId, TranslateError> {
    let name = get_lookup_name(node, vocabulary, |key| vocabulary.entity_by_key(key).is_some());
    let entity = match vocabulary.entity_by_term(node) {
        Some(entity) => Ok(entity),
        None if vocabulary.rdf_metadata().is_none() => vocabulary.entity(&name),
        None if node.as_str().starts_with(iri::BASE) => vocabulary.resolve_resource(&name),
        None => Err(vocabulary.report_unknown_resource(&name)),
    };
    entity.map_err(|error| locate_error(error, node))
}

/// Returns the entity that a literal denotes, or `None` if an RDF graph has no such term.
///
/// A string without a language tag that the graph lacks denotes the only tagged string with its
/// value or, as a subject, the entity with that name. Other graphs match by the value alone.
pub(super) fn resolve_literal(
    literal: &Literal,
    is_subject: bool,
    vocabulary: &Vocabulary,
) -> Result<Option<EntityId>, TranslateError> {
    let value = &*normalize_nfc(literal.value().into());
    let locate = |error| TranslateError::new(error, literal.value());
    if vocabulary.rdf_metadata().is_none() {
        let entity = vocabulary.find_untyped_literal(value);
        return entity.map_or_else(|| vocabulary.entity(value), Ok).map(Some).map_err(locate);
    }
    let is_plain = literal.datatype() == xsd::STRING;
    if is_plain && is_subject {
        return vocabulary.resolve_resource(value).map(Some).map_err(locate);
    }
    if let Some(entity) = vocabulary.entity_by_term(literal) {
        return Ok(Some(entity));
    }
    let has_language =
        |entity| vocabulary.entity_literal(entity).is_some_and(|l| l.language().is_some());
    let same_value = vocabulary.find_literals(value);
    if is_plain
        && let &[entity] = same_value
        && has_language(entity)
    {
        return Ok(Some(entity));
    }
    let similar = same_value.iter().chain(vocabulary.find_named_resources(value)).take(5);
    let similar: Vec<_> =
        similar.map(|&e| vocabulary.abbreviate_key(vocabulary.entity_key(e))).collect();
    let hint = if similar.is_empty() { "" } else { "; the graph has " };
    let key = term::encode_term(literal.as_ref().into());
    tracing::warn!("no triple has the literal {key:.200}{hint}{:.400}", similar.join(", "));
    Ok(None)
}

/// Returns the keys of the subjects that have `label` in a graph with RDF metadata. A string
/// without a language tag also matches display names.
pub(super) fn find_label_subjects<'a>(label: &Literal, vocabulary: &'a Vocabulary) -> Vec<&'a str> {
    let label_key = term::encode_term(label.as_ref().into());
    let metadata = vocabulary.rdf_metadata();
    let mut keys = metadata.map(|found| found.find_label_subjects(&label_key)).unwrap_or_default();
    if label.datatype() == xsd::STRING {
        let named = vocabulary.entities_named(&normalize_nfc(label.value().into())).iter().copied();
        let named = named.filter(|&entity| vocabulary.display_name(entity).is_some());
        keys.extend(named.map(|entity| vocabulary.entity_key(entity)));
    }
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Returns the entities with the display name `label` in a graph without RDF metadata.
pub(super) fn resolve_display_name(
    label: &Literal,
    vocabulary: &Vocabulary,
) -> Result<Vec<EntityId>, TranslateError> {
    match vocabulary.entities_named(&normalize_nfc(label.value().into())) {
        [] if vocabulary.is_rdf() => Err(report_unknown_label(label)),
        [] => Ok(resolve_literal(label, false, vocabulary)?.into_iter().collect()),
        named => Ok(named.to_vec()),
    }
}

pub(super) fn report_unknown_label(label: &Literal) -> TranslateError {
    TranslateError::new(format!("no entity has the label {:?}", label.value()), label.value())
}
