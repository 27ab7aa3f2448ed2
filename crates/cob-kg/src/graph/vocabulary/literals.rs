//! Entities as RDF terms, and the lookup of literals by value.

use std::borrow::Cow;

use oxrdf::vocab::xsd;
use oxrdf::{LiteralRef, Term, TermRef};
use serde::Serialize;

use super::Vocabulary;
use super::error::NameError;
use crate::graph::ids::{EntityId, RelationId};
use crate::graph::term;
use crate::graph::unicode::normalize_nfc;

/// What distinguishes an RDF literal from others with the same value. Its serde form has
/// `"type": "literal"` and the fields that are present.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "literal")]
#[non_exhaustive]
pub struct LiteralType {
    /// The IRI of the datatype, unless the literal is a string.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub datatype: Option<String>,
    /// The language tag, in lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

fn is_string(literal: LiteralRef<'_>) -> bool {
    literal.language().is_some() || literal.datatype() == xsd::STRING
}

impl From<LiteralRef<'_>> for LiteralType {
    fn from(literal: LiteralRef<'_>) -> Self {
        Self {
            datatype: (!is_string(literal)).then(|| literal.datatype().as_str().into()),
            language: literal.language().map(Into::into),
        }
    }
}

impl Vocabulary {
    /// The RDF term of an entity, or `None` if the graph has no
    /// [`rdf_metadata`](Self::rdf_metadata).
    pub fn entity_term(&self, entity: EntityId) -> Option<Term> {
        self.rdf.as_ref().map(|_| term::decode_term(self.entity_key(entity)))
    }

    /// The inverse of [`entity_term`](Self::entity_term).
    pub fn entity_by_term<'a>(&self, term: impl Into<TermRef<'a>>) -> Option<EntityId> {
        self.rdf.as_ref().and_then(|_| self.entity_by_key(&term::encode_term(term.into())))
    }

    /// The RDF literal that an entity is, if it is one.
    pub fn entity_literal(&self, entity: EntityId) -> Option<LiteralRef<'_>> {
        self.decode_literal(self.entity_key(entity))
    }

    /// The RDF literal that `key` encodes, if this graph's keys encode RDF terms.
    pub fn decode_literal<'a>(&self, key: &'a str) -> Option<LiteralRef<'a>> {
        self.rdf.as_ref().and_then(|_| term::decode_literal(key))
    }

    /// The value of an RDF literal, without quotes, or the key of any other entity.
    pub fn entity_value(&self, entity: EntityId) -> &str {
        self.entity_literal(entity).map_or_else(|| self.entity_key(entity), LiteralRef::value)
    }

    /// A name for generated clauses that finds `entity` in any argument of any relation. In an RDF
    /// graph it is the key in angle brackets, because a bare key may be the value of a literal.
    pub fn format_unambiguous_name(&self, entity: EntityId) -> Cow<'_, str> {
        let key = self.entity_key(entity);
        if self.rdf.is_some() { format!("<{key}>").into() } else { key.into() }
    }

    pub(crate) fn find_by_exact_name(&self, name: &str) -> Option<EntityId> {
        self.rdf.as_ref().and_then(|_| self.entity_by_key(name.strip_circumfix('<', '>')?))
    }

    /// The RDF literals with `value`, which must be in NFC, in any language or datatype.
    pub fn find_literals(&self, value: &str) -> &[EntityId] {
        if self.rdf.is_none() {
            return &[];
        }
        let get_value = |entity| Some(self.entity_literal(entity)?.value());
        self.search_index(&self.indexes.by_literal_value, get_value, value)
    }

    /// The value of an RDF literal that is not a string, if it is a 64-bit integer.
    pub fn integer_value(&self, entity: EntityId) -> Option<i64> {
        self.entity_literal(entity).filter(|&literal| !is_string(literal))?.value().parse().ok()
    }

    /// The entity that stands for `integer` in Datalog: the one with that key, or else the first
    /// RDF literal with that [`integer_value`](Self::integer_value), such as `"7"^^xsd:int`.
    pub fn find_integer(&self, integer: i64) -> Option<EntityId> {
        let build_index = || {
            // Collected in reverse, so that the first entity with a value replaces the later ones.
            let entities = (0..self.entity_count() as u32).rev().map(EntityId);
            entities.filter_map(|entity| Some((self.integer_value(entity)?, entity))).collect()
        };
        self.entity_by_key(&integer.to_string()).or_else(|| {
            self.rdf.as_ref()?;
            self.indexes.by_integer_value.get_or_init(build_index).get(&integer).copied()
        })
    }

    /// Returns true if some object of `relation` is a literal.
    pub(crate) fn has_literal_objects(&self, relation: RelationId) -> bool {
        self.rdf_metadata().is_some_and(|rdf| rdf.has_literal_objects(self.relation_name(relation)))
    }

    /// Returns true if `entity` is a literal, and some object of `relation` has the same type.
    pub(crate) fn has_literal_type(&self, relation: RelationId, entity: EntityId) -> bool {
        self.rdf_metadata().zip(self.entity_literal(entity)).is_some_and(|(metadata, literal)| {
            metadata.has_literal_type(self.relation_name(relation), literal)
        })
    }

    /// The literal that `name` denotes as the object of `relation`, if that relation has only
    /// literal objects. Literals of a type that the relation never has are not considered.
    ///
    /// # Errors
    /// [`NameError::Ambiguous`] if several literals have the value `name` and none has it as its
    /// key.
    pub fn find_literal_object(
        &self,
        name: &str,
        relation: RelationId,
    ) -> Result<Option<EntityId>, NameError> {
        if !self.aliases.attributes.contains(&relation) || self.find_by_exact_name(name).is_some() {
            return Ok(None);
        }
        let name = &*normalize_nfc(name.into());
        if self.rdf.is_none() {
            return Ok(self.find_untyped_literal(name));
        }
        let has_type = |&entity: &EntityId| self.has_literal_type(relation, entity);
        let candidates: Vec<_> =
            self.find_literals(name).iter().copied().filter(has_type).collect();
        match self.entity_by_key(name).filter(|entity| candidates.contains(entity)) {
            None => self.require_unique(name, &candidates, |entity| self.entity_key(entity)),
            integer => Ok(integer),
        }
    }

    /// The IRI or blank node that has `name` as its key, display name or local name.
    #[cfg(feature = "sparql")]
    pub(crate) fn resolve_resource(&self, name: &str) -> Result<EntityId, NameError> {
        let name = &*normalize_nfc(name.into());
        let entity =
            match self.entity_by_any_key(name).filter(|&id| self.entity_literal(id).is_none()) {
                None => self.require_unique(name, self.find_named_resources(name), |id| {
                    self.entity_key(id)
                })?,
                found => found,
            };
        entity.ok_or_else(|| self.report_unknown_resource(name))
    }

    /// The error for `name`, with suggestions that are not literals.
    #[cfg(feature = "sparql")]
    pub(crate) fn report_unknown_resource(&self, name: &str) -> NameError {
        let names = self.names.iter().map(|name| Cow::Borrowed(&**name));
        let keys = self.entities.iter().filter(|key| self.decode_literal(key).is_none());
        super::error::report_unknown_name(
            "entity",
            name,
            names.chain(keys.map(|key| self.format_key_like(name, key))),
        )
    }

    /// The entity that `name` denotes in an atom, where it may be the object of a relation.
    pub(crate) fn resolve_argument(
        &self,
        name: &str,
        object_of: Option<RelationId>,
    ) -> Result<EntityId, NameError> {
        let literal = object_of.map(|relation| self.find_literal_object(name, relation));
        literal.transpose()?.flatten().map_or_else(|| self.entity(name), Ok)
    }
}
