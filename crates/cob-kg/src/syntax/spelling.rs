//! Formatting of entities and relations as they are written in a clause.

use std::borrow::Cow;

use super::lexer::{is_bare_name, quote_name};
use crate::graph::ids::{EntityId, RelationId};
use crate::graph::iri;
use crate::graph::vocabulary::Vocabulary;

impl Vocabulary {
    /// Formats a display name or a key for a clause, with a prefix if one matches.
    pub fn format_name(&self, name: &str) -> String {
        match self.abbreviate_key(name) {
            Cow::Owned(short) if is_bare_name(&short) => short,
            other => quote_name(&other).into(),
        }
    }

    /// Formats `entity` for a clause: by its display name if that resolves to it, and otherwise by
    /// its key.
    pub fn format_entity(&self, entity: EntityId) -> String {
        let name = self.entity_name(entity);
        let is_unambiguous = self.find_entity(name) == Ok(Some(entity));
        self.format_name(if is_unambiguous { name } else { self.entity_key(entity) })
    }

    /// Formats `relation` for a clause. An IRI without a matching prefix is shortened to its local
    /// name if that is unambiguous.
    pub fn format_relation(&self, relation: RelationId) -> String {
        let key = self.relation_name(relation);
        let local = iri::local_name(key).filter(|local| {
            self.abbreviate_key(key) == key && self.find_relation(local) == Ok(Some(relation))
        });
        self.format_name(local.unwrap_or(key))
    }
}
