//! Resolution of names by the arguments that they are joined or compared with.
//!
//! In an RDF graph, `"Ada"` can be the value of a literal and the label of an IRI. In
//! `name(X, N), N = "Ada"` it is the literal, because `name` has only literal objects.

mod domain;
mod flow;

use std::collections::BTreeMap;
use std::mem;

use foldhash::HashMap;

use self::domain::{Domain, Name};
use self::flow::{Argument, DomainInference, Occurrence};
use super::ast::{Goal, GoalKind, Term, TermKind};
use super::error::QueryError;
use super::parser::for_each_clause;
use crate::graph::vocabulary::Vocabulary;

const EXACT_NAME_ADVICE: &str =
    "write an IRI or an integer without quotes, and a string as '\"text\"' or '\"text\"@en'";

/// The meanings that the names in a program or a query get from their context. It is empty unless
/// the graph was read from RDF.
#[derive(Clone, Debug, Default)]
pub struct NameContext {
    /// The exact names that replace constants, by the byte offset of the constant.
    replacements: HashMap<usize, String>,
    /// The key in `classes` of each argument of the predicates that are not relations.
    argument_classes: HashMap<Argument, usize>,
    classes: HashMap<usize, Class>,
}

/// A set of arguments that are joined or compared.
#[derive(Clone, Debug, Default)]
struct Class {
    domain: Domain,
    /// The names that occur there, each with its replacement.
    names: BTreeMap<Name, Option<String>>,
}

impl NameContext {
    /// Analyzes the facts and rules of the program `text`.
    ///
    /// # Errors
    /// Returns an error for invalid syntax, and for a name that is ambiguous in its context.
    pub fn for_program(text: &str, vocabulary: &Vocabulary) -> Result<Self, QueryError> {
        if vocabulary.rdf_metadata().is_none() {
            return Ok(Self::default());
        }
        let mut flow = DomainInference::new(text, vocabulary);
        for_each_clause(text, |clause| {
            if clause.head.is_some() {
                flow.add_clause(clause.head.as_ref(), clause.body.as_ref());
            }
            Ok(())
        })?;
        Self::from_flow(flow)
    }

    /// Analyzes `body`, which was parsed from `text`, as a query to the program of this context.
    ///
    /// # Errors
    /// Returns an error for a name that is ambiguous in its context, and if the query would change
    /// the meaning of a name in the program.
    pub fn analyze_query(
        &self,
        text: &str,
        body: &Goal,
        vocabulary: &Vocabulary,
    ) -> Result<Self, QueryError> {
        if vocabulary.rdf_metadata().is_none() {
            return Ok(Self::default());
        }
        let mut flow = DomainInference::new(text, vocabulary);
        flow.add_clause(None, Some(body));
        let mut class_nodes = BTreeMap::new();
        for (argument, node) in flow.argument_nodes.clone() {
            let Some(&key) = self.argument_classes.get(&argument) else { continue };
            let add_class = || flow.add_node(self.classes[&key].domain.clone());
            let class_node = *class_nodes.entry(key).or_insert_with(add_class);
            flow.sets.union(node, class_node);
        }
        class_nodes.values_mut().for_each(|node| *node = flow.sets.find(*node));
        let context = Self::from_flow(flow)?;
        for (key, root) in class_nodes {
            let domain = &context.classes[&root].domain;
            if let Some(name) = self.classes[&key].find_changed_name(domain, vocabulary) {
                let message = format!(
                    "the name \"{:.200}\" in the program matches several terms of the graph, and \
                     the program does not determine the one that this query needs",
                    name.text
                );
                let error = QueryError::new(text, body.span.clone(), message);
                return Err(error.with_advice(EXACT_NAME_ADVICE));
            }
        }
        Ok(context)
    }

    /// Gives `term` an exact name if its context requires that. Its span is unchanged.
    pub fn rewrite_term(&self, term: &mut Term) {
        if let Some(name) = self.replacements.get(&term.span.start) {
            term.kind = TermKind::Symbol(name.clone());
        }
    }

    /// Rewrites the operands of each comparison in `goal`.
    pub(super) fn rewrite_comparisons(&self, goal: &mut Goal) {
        match &mut goal.kind {
            GoalKind::Atom(_) => {}
            GoalKind::Compare(left, _, right) => {
                self.rewrite_term(left);
                self.rewrite_term(right);
            }
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                goals.iter_mut().for_each(|goal| self.rewrite_comparisons(goal));
            }
            GoalKind::Not(inner) => self.rewrite_comparisons(inner),
        }
    }

    fn from_flow(mut flow: DomainInference) -> Result<Self, QueryError> {
        let mut context = Self::default();
        for (node, domain) in mem::take(&mut flow.domains).into_iter().enumerate() {
            context.classes.entry(flow.sets.find(node)).or_default().domain.merge_with(domain);
        }
        for Occurrence { name, span, node } in flow.occurrences {
            let class = context.classes.entry(flow.sets.find(node)).or_default();
            let replacement =
                class.domain.resolve_name(&name, flow.vocabulary).map_err(|error| {
                    QueryError::new(flow.text, span.clone(), error).with_advice(EXACT_NAME_ADVICE)
                })?;
            context.replacements.extend(replacement.clone().map(|exact| (span.start, exact)));
            class.names.insert(name, replacement);
        }
        flow.argument_nodes.values_mut().for_each(|node| *node = flow.sets.find(*node));
        Ok(Self { argument_classes: flow.argument_nodes, ..context })
    }
}

impl Class {
    /// Returns a name of this class that `domain` resolves differently.
    fn find_changed_name(&self, domain: &Domain, vocabulary: &Vocabulary) -> Option<&Name> {
        if *domain == self.domain {
            return None;
        }
        let mut names = self.names.iter();
        let changed = names.find(|(name, replacement)| {
            domain.resolve_name(name, vocabulary).as_ref() != Ok(replacement)
        });
        changed.map(|(name, _)| name)
    }
}
