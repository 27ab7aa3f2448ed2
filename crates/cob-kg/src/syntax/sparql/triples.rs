//! Translation of a triple pattern to goals.

use oxrdf::Literal;
use oxrdf::vocab::rdfs;
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

use super::error::TranslateError;
use super::terms;
use crate::graph::ids::EntityId;
use crate::graph::term;
use crate::graph::unicode::normalize_nfc;
use crate::graph::vocabulary::Vocabulary;
use crate::syntax::lexer::quote_name;

/// Translates the triple patterns of one query.
pub(super) struct TripleTranslator<'a> {
    vocabulary: &'a Vocabulary,
    /// The number of variables that the clause has so far.
    variable_count: usize,
    /// True if a pattern needs label triples or has a literal that the graph lacks. Engines have
    /// no ids for those, so the query has known answers only.
    pub is_exact_only: bool,
}

impl<'a> TripleTranslator<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self { vocabulary, variable_count: 0, is_exact_only: false }
    }

    pub fn create_variable(&mut self) -> String {
        self.variable_count += 1;
        format!("_{}", self.variable_count)
    }

    /// Returns the goals of `triple`. `variables` holds the clause's names for its subject and its
    /// object where those are variables or blank nodes.
    pub fn translate_triple(
        &mut self,
        triple: &TriplePattern,
        variables: [Option<String>; 2],
    ) -> Result<String, TranslateError> {
        let NamedNodePattern::NamedNode(predicate) = &triple.predicate else {
            let variable = triple.predicate.to_string();
            return Err(TranslateError::unsupported("variable as a predicate", &variable));
        };
        let [subject_variable, object_variable] = variables;
        let mut hop = terms::resolve_predicate(predicate, self.vocabulary);
        let has_metadata = self.vocabulary.rdf_metadata().is_some();
        if *predicate == rdfs::LABEL && (has_metadata || hop.is_err()) {
            if let TermPattern::Literal(label) = &triple.object
                && (subject_variable.is_some() || !has_metadata)
                && let entities @ [_, ..] = &self.find_labelled(label)?[..]
            {
                let subject = self.translate_term(&triple.subject, subject_variable, true)?;
                let subject = subject.unwrap_or_default();
                let equate = |&entity| format!("{subject} = {}", self.quote_entity(entity));
                let goals: Vec<_> = entities.iter().map(equate).collect();
                return Ok(format!("({})", goals.join(" ; ")));
            } else if !has_metadata {
                let message = "this graph has display names, which every answer shows, but no \
                               rdfs:label triples; remove this pattern, or give it a text to find";
                return Err(TranslateError::new(message, "label"));
            }
        }
        let predicate_key = term::encode_term(predicate.as_ref().into());
        if hop.is_err() && self.vocabulary.is_label_relation(&predicate_key) {
            self.include_labels();
            hop = terms::resolve_predicate(predicate, self.vocabulary);
        }
        let hop = hop?;
        let subject = self.translate_term(&triple.subject, subject_variable, true)?;
        let object = self.translate_term(&triple.object, object_variable, false)?;
        let mut conditions = String::new();
        let mut arguments = [subject, object].map(|argument| {
            argument.unwrap_or_else(|| {
                // A literal that the graph lacks matches nothing.
                let variable = self.create_variable();
                conditions += &format!(", {variable} != {variable}");
                self.is_exact_only = true;
                variable
            })
        });
        if hop.is_backward() {
            arguments.reverse();
        }
        let relation = quote_name(self.vocabulary.relation_name(hop.relation()));
        Ok(format!("{relation}({}){conditions}", arguments.join(", ")))
    }

    fn include_labels(&mut self) {
        self.vocabulary = self.vocabulary.with_labels();
        self.is_exact_only = true;
    }

    /// Returns the entities that have `label`. As constants, they keep the query predictable.
    fn find_labelled(&mut self, label: &Literal) -> Result<Vec<EntityId>, TranslateError> {
        if self.vocabulary.rdf_metadata().is_none() {
            return terms::resolve_display_name(label, self.vocabulary);
        }
        let keys = terms::find_label_subjects(label, self.vocabulary);
        let value = normalize_nfc(label.value().into());
        if keys.is_empty() && self.vocabulary.with_labels().find_literals(&value).is_empty() {
            return Err(terms::report_unknown_label(label));
        }
        if keys.iter().any(|key| self.vocabulary.entity_by_key(key).is_none()) {
            self.include_labels();
        }
        Ok(keys.into_iter().filter_map(|key| self.vocabulary.entity_by_key(key)).collect())
    }

    /// Returns `term` as an argument of an atom, or `None` for a literal that the graph lacks.
    fn translate_term(
        &mut self,
        term: &TermPattern,
        variable: Option<String>,
        is_subject: bool,
    ) -> Result<Option<String>, TranslateError> {
        let entity = match term {
            TermPattern::NamedNode(node) => {
                let is_label_term = self.vocabulary.entity_by_term(node).is_none()
                    && self.vocabulary.has_label_term(node.as_ref().into());
                if is_label_term {
                    self.include_labels();
                }
                Some(terms::resolve_iri(node, self.vocabulary)?)
            }
            TermPattern::Literal(literal) => {
                terms::resolve_literal(literal, is_subject, self.vocabulary)?
            }
            _ => return Ok(variable),
        };
        Ok(entity.map(|entity| self.quote_entity(entity)))
    }

    fn quote_entity(&self, entity: EntityId) -> String {
        quote_name(&self.vocabulary.format_unambiguous_name(entity)).into()
    }
}
