//! Lookup by prefixed name, by the local name of an IRI, and by BetaE's original keys.

use std::borrow::Cow;

use super::Vocabulary;
use super::aliases::Aliases;
use crate::graph::ids::{EntityId, RelationId};
use crate::graph::iri;

impl Vocabulary {
    /// The alternative spellings of this graph's keys.
    pub fn aliases(&self) -> &Aliases {
        &self.aliases
    }

    pub(crate) fn is_rdf(&self) -> bool {
        !self.aliases.prefixes.is_empty()
    }

    /// Expands `prefix:name` to an IRI, if the prefix is declared.
    pub(super) fn expand_prefix(&self, name: &str) -> Option<String> {
        let (prefix, local) = name.split_once(':')?;
        Some(format!("{}{local}", self.aliases.prefixes.get(prefix)?))
    }

    /// Abbreviates `key` to `prefix:name` with the longest matching namespace, if there is one.
    pub fn abbreviate_key<'a>(&self, key: &'a str) -> Cow<'a, str> {
        let prefixes = self.aliases.prefixes.iter().filter(|(_, iri)| !iri.is_empty());
        let matching = prefixes.filter_map(|(prefix, iri)| Some((key.strip_prefix(iri)?, prefix)));
        match matching.min_by_key(|(local, _)| local.len()) {
            Some((local, prefix)) => format!("{prefix}:{local}").into(),
            None => key.into(),
        }
    }

    /// Formats `key` in the style of `name`: as a whole IRI, a prefixed name or a local name.
    pub(super) fn format_key_like<'a>(&self, name: &str, key: &'a str) -> Cow<'a, str> {
        match name.split_once(':') {
            _ if let Some(literal) = self.decode_literal(key) => literal.value().into(),
            None if self.is_rdf() => iri::local_name(key).unwrap_or(key).into(),
            Some((_, rest)) if !rest.starts_with("//") => self.abbreviate_key(key),
            _ => key.into(),
        }
    }

    /// Returns the entity with `key`, in any of its spellings.
    pub(crate) fn entity_by_any_key(&self, key: &str) -> Option<EntityId> {
        let original = || self.aliases.originals.find_id(key).map(EntityId);
        self.entity_by_key(key)
            .or_else(|| self.find_by_exact_name(key))
            .or_else(|| self.entity_by_key(&self.expand_prefix(key)?))
            .or_else(|| original().filter(|entity| entity.index() < self.entity_count()))
    }

    pub(super) fn entities_with_local_name(&self, name: &str) -> &[EntityId] {
        if !self.is_rdf() {
            return &[];
        }
        self.search_index(
            &self.indexes.by_local_name,
            |e| iri::local_name(self.entity_key(e)),
            name,
        )
    }

    pub(super) fn relations_with_local_name(&self, name: &str) -> Vec<RelationId> {
        let count = if self.is_rdf() { self.relation_count() as u32 } else { 0 };
        let all = (0..count).map(RelationId);
        all.filter(|&relation| iri::local_name(self.relation_name(relation)) == Some(name))
            .collect()
    }
}
