//! The RDF terms that an argument can hold, and the meaning of a name among them.

use std::collections::BTreeSet;

use oxrdf::LiteralRef;

use crate::graph::ids::{EntityId, RelationId};
use crate::graph::term::encode_term;
use crate::graph::vocabulary::Vocabulary;
use crate::graph::vocabulary::error::NameError;

/// What is known about the values of a set of arguments that are joined or compared.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Domain {
    /// Whether one argument is the subject of a relation of the graph.
    pub has_subjects: bool,
    /// The relations of the graph of which one argument is the object.
    pub object_relations: BTreeSet<RelationId>,
    /// Whether one argument holds integers that a program states or computes.
    pub has_integers: bool,
    /// Whether one argument is compared by `<`, `<=`, `>` or `>=`.
    pub is_ordered: bool,
}

/// How a name is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spelling {
    Integer,
    Bare,
    Quoted,
}

/// A constant in a clause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    /// The name without quotes, in NFC.
    pub text: String,
    pub spelling: Spelling,
    /// Whether it is an operand of `<`, `<=`, `>` or `>=`.
    pub is_bound: bool,
}

impl Domain {
    pub fn merge_with(&mut self, other: Self) {
        self.has_subjects |= other.has_subjects;
        self.object_relations.extend(other.object_relations);
        self.has_integers |= other.has_integers;
        self.is_ordered |= other.is_ordered;
    }

    /// Returns the exact name that must replace `name`, or `None` if the usual lookup is right.
    pub fn resolve_name(
        &self,
        name: &Name,
        vocabulary: &Vocabulary,
    ) -> Result<Option<String>, NameError> {
        let text = &*name.text;
        let by_key = vocabulary.entity_by_any_key(text);
        let is_id = name.spelling != Spelling::Quoted
            && by_key.is_some_and(|entity| self.contains_entity(entity, vocabulary));
        if is_id || name.spelling == Spelling::Integer && self.has_integers {
            return Ok(None);
        }
        let resources = match &by_key {
            _ if name.spelling == Spelling::Integer => &[],
            Some(entity) if vocabulary.entity_literal(*entity).is_none() => {
                std::slice::from_ref(entity)
            }
            _ => vocabulary.find_named_resources(text),
        };
        let all = resources.iter().chain(vocabulary.find_literals(text)).copied();
        let candidates: Vec<_> =
            all.filter(|&entity| self.contains_entity(entity, vocabulary)).collect();

        let usual = vocabulary.find_entity(text);
        if self.is_ordered
            && self.has_literals(vocabulary)
            && (name.is_bound || candidates.is_empty())
        {
            // Order depends on the text alone, so the graph need not have this literal.
            let is_text = usual
                .is_ok_and(|found| found.is_none_or(|id| vocabulary.entity_literal(id).is_some()));
            let literal = LiteralRef::new_simple_literal(text);
            return Ok((!is_text).then(|| encode_term(literal.into()).into()));
        }
        let entity =
            vocabulary.require_unique(text, &candidates, |id| vocabulary.entity_key(id))?;
        // Datalog looks up unquoted digits only as an id.
        let is_usual = |entity| name.spelling != Spelling::Integer && usual == Ok(Some(entity));
        let entity = entity.filter(|&entity| !is_usual(entity));
        Ok(entity.map(|entity| vocabulary.format_unambiguous_name(entity).into()))
    }

    fn has_literals(&self, vocabulary: &Vocabulary) -> bool {
        self.object_relations.iter().any(|&relation| vocabulary.has_literal_objects(relation))
    }

    /// Returns true if one of the arguments can hold `entity`, judging by its type.
    fn contains_entity(&self, entity: EntityId, vocabulary: &Vocabulary) -> bool {
        let mut relations = self.object_relations.iter();
        if vocabulary.entity_literal(entity).is_some() {
            relations.any(|&relation| vocabulary.has_literal_type(relation, entity))
        } else {
            self.has_subjects
                || relations.any(|relation| !vocabulary.aliases.attributes.contains(relation))
        }
    }
}
