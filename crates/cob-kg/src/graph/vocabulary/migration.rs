//! Matching entities between graphs, including RDF graphs in models of formats 1 to 3.
//!
//! Those formats store no language or datatype. The key of a literal is its value, which is in
//! double quotes only if it is also a label, a local name or another key.

use super::Vocabulary;
use crate::graph::ids::EntityId;
use crate::graph::unicode::normalize_nfc;

impl Vocabulary {
    /// In an RDF graph of formats 1 to 3, returns the literal whose key is `value` in quotes.
    pub(crate) fn find_untyped_literal(&self, value: &str) -> Option<EntityId> {
        let is_untyped = self.is_rdf() && self.rdf.is_none();
        is_untyped.then(|| self.entity_by_key(&format!("\"{}\"", normalize_nfc(value.into()))))?
    }

    /// Returns true if one entity of this vocabulary may correspond to several literals of `other`.
    pub(crate) fn merges_literals_of(&self, other: &Self) -> bool {
        self.rdf.is_none() && other.rdf.is_some()
    }

    /// Returns the entity of this vocabulary that corresponds to `entity` of `later`. If this one
    /// has no literal types, all literals of `later` with one value correspond to the same entity.
    pub(crate) fn find_predecessor(&self, later: &Self, entity: EntityId) -> Option<EntityId> {
        let key = later.entity_key(entity);
        if !self.merges_literals_of(later) {
            return self.entity_by_key(key);
        }
        match later.entity_literal(entity) {
            Some(literal) => self
                .find_untyped_literal(literal.value())
                .or_else(|| self.entity_by_key(literal.value())),
            None => self.entity_by_key(key.strip_prefix("./").unwrap_or(key)),
        }
    }
}
