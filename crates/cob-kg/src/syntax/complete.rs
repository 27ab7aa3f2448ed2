//! Completion of the last name in a partial query.

use super::sparql::scan::is_sparql;
use crate::graph::ids::{EntityId, RelationId};
use crate::graph::iri;
use crate::graph::vocabulary::Vocabulary;

/// The maximum number of completions of one name.
const MAX_COMPLETIONS: usize = 200;

impl Vocabulary {
    /// Returns the byte offset of the unfinished name at the end of `query`, and its completions,
    /// sorted and quoted as necessary. Case is ignored. Inside an atom the completions are
    /// entities, and elsewhere relations followed by `(`. Of more than 200, the first 199 and the
    /// last are returned.
    pub fn complete_name(&self, query: &str) -> (usize, Vec<String>) {
        let (start, in_atom) = find_last_word(query);
        let typed = query[start..].trim_start_matches(['"', '\'']).to_lowercase();
        let has_prefix = |name: &str| {
            let mut letters = name.chars().flat_map(char::to_lowercase);
            typed.chars().all(|letter| letters.next() == Some(letter))
        };
        let key_has_prefix = |key: &str| {
            let short = self.abbreviate_key(key);
            let local = iri::local_name(key).filter(|_| self.is_rdf());
            has_prefix(&short) || has_prefix(key) || local.is_some_and(has_prefix)
        };
        let entities = (0..self.entity_count() as u32).map(EntityId);
        let relations = (0..self.relation_count() as u32).map(RelationId);
        let mut completions: Vec<_> = if is_sparql(query) {
            let keys = self.relations.iter().chain(self.entities.iter());
            let term = |key| {
                if self.is_rdf() { self.abbreviate_key(key).into() } else { format!(":{key}") }
            };
            keys.map(term).filter(|term| has_prefix(term) && !term.contains([' ', '/'])).collect()
        } else if in_atom {
            let format_match = |entity| match self.entity_key(entity) {
                _ if has_prefix(self.entity_name(entity)) => Some(self.format_entity(entity)),
                key => key_has_prefix(key).then(|| self.format_name(key)),
            };
            entities.filter_map(format_match).collect()
        } else {
            let matching =
                relations.filter(|&relation| key_has_prefix(self.relation_name(relation)));
            matching.map(|relation| self.format_relation(relation) + "(").collect()
        };
        // A line editor inserts the common prefix, so after a quote every completion must start
        // with one.
        if query[start..].starts_with('"') && in_atom {
            for name in completions.iter_mut().filter(|name| !name.starts_with('"')) {
                *name = format!("\"{name}\"");
            }
        }
        completions.sort_unstable();
        completions.dedup();
        if completions.len() > MAX_COMPLETIONS {
            completions.drain(MAX_COMPLETIONS - 1..completions.len() - 1);
        }
        (start, completions)
    }
}

/// Returns the offset of the last word or unclosed quote, and whether it is an argument.
fn find_last_word(query: &str) -> (usize, bool) {
    let mut start = 0;
    let mut in_atom = false;
    let mut quote = None;
    let mut is_escaped = false;
    let mut in_comparison = false;
    for (offset, c) in query.char_indices() {
        match (quote, c) {
            _ if is_escaped => is_escaped = false,
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => (start, quote) = (offset, Some(c)),
            (None, '(' | ')' | ',' | ';' | '=' | '{' | '^') => {
                let is_predicate = !matches!(&query[start..offset], "" | "not");
                in_atom = c == '(' && is_predicate || c == ',' && in_atom;
                in_comparison = c == '=';
                start = offset + 1;
            }
            _ if c.is_whitespace() => start = offset + c.len_utf8(),
            _ => {}
        }
    }
    (start, in_atom || in_comparison)
}
