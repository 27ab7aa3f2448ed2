//! Detects rules whose variables are written in lower case, as some Datalog dialects allow.
//!
//! Here those are names, so such a rule would silently derive nothing.

use cob_kg::QueryError;
use cob_kg::syntax::{TermKind, parse_datalog_query};

use super::compile::Program;
use crate::rule::{Atom, Literal, Rule};
use crate::term::{Term, Value};

impl Program {
    /// Returns an error for the first rule without variables that can never apply, because names
    /// that it uses like variables occur in no fact.
    pub(super) fn find_lower_case_variables(&self) -> Option<QueryError> {
        if self.rules.iter().all(has_shared_variables) {
            return None;
        }
        let is_defined = self.mark_defined_constants();
        let uses_variables = self.rules.iter().any(has_shared_variables);
        self.rules.iter().filter(|rule| !has_shared_variables(rule)).find_map(|rule| {
            let names = self.find_undefined_names(rule, &is_defined);
            let is_letter_from = |first: u8, name: &String| {
                matches!(name.trim_end_matches(|digit: char| digit.is_ascii_digit()).as_bytes(), &[letter] if (first..=b'z').contains(&letter))
            };
            // `p(a) :- q(a).` and `happy(bob) :- rich(bob).` are plausible as they stand.
            let are_variables = names.iter().any(|name| is_letter_from(b'u', name))
                || names.len() > 1 && (!uses_variables || names.iter().all(|name| is_letter_from(b'a', name)));
            are_variables.then(|| {
                let message = format!(
                    "this rule has no variable in common between its atoms, and no fact contains `{}`; start a variable with a capital letter, or put a name in quotes",
                    names.join("`, `")
                );
                QueryError::new(&self.text, self.rule_locations[rule.id as usize].span.clone(), message)
            })
        })
    }

    /// Marks each constant that is an entity, occurs in a fact, or that a rule can introduce.
    fn mark_defined_constants(&self) -> Vec<bool> {
        let mut is_defined = vec![false; self.symbols.constants.len()];
        is_defined[..self.vocabulary.as_ref().map_or(0, |graph| graph.entity_count())].fill(true);
        for row in self.definitions.iter().flat_map(|definition| definition.facts.iter()) {
            row.iter().for_each(|&value| is_defined[value as usize] = true);
        }
        for rule in &self.rules {
            let in_body = |term: &Term| get_atoms(rule).any(|atom| atom.terms.contains(term));
            let mut terms: Vec<_> = rule.head.terms.iter().filter(|term| !in_body(term)).collect();
            for literal in rule.body.iter().filter(|_| has_shared_variables(rule)) {
                if let Literal::Compare(left, _, right) = literal {
                    terms.extend([left, right]);
                }
            }
            for value in terms.into_iter().filter_map(get_constant) {
                is_defined[value as usize] = true;
            }
        }
        is_defined
    }

    /// Returns the unquoted, undefined names that `rule` uses in more than one atom, provided that
    /// one of them is looked up in a predicate that is not empty.
    fn find_undefined_names(&self, rule: &Rule, is_defined: &[bool]) -> Vec<String> {
        let is_undefined =
            |term: &&Term| get_constant(term).is_some_and(|value| !is_defined[value as usize]);
        let is_failed_lookup = |atom: &Atom| {
            let definition = &self.definitions[atom.predicate as usize];
            (!definition.facts.is_empty() || definition.has_rules && !definition.is_recursive)
                && atom.terms.iter().any(|term| is_undefined(&term))
        };
        let text = &self.text[self.rule_locations[rule.id as usize].span.clone()];
        let clause = get_atoms(rule).any(is_failed_lookup).then(|| parse_datalog_query(text).ok());
        let Some((_, body)) = clause.flatten() else { return Vec::new() };
        let is_shared = |term: &&Term| {
            get_atoms(rule).chain([&rule.head]).filter(|atom| atom.terms.contains(term)).count() > 1
        };
        let terms =
            get_atoms(rule).flat_map(|atom| &atom.terms).filter(is_undefined).filter(is_shared);
        let undefined: Vec<_> = terms
            .filter_map(get_constant)
            .map(|value| self.symbols.constants[value as usize].text())
            .collect();
        let mut names = Vec::new();
        body.for_each_term(&mut |term, _| {
            if let TermKind::Symbol(name) = &term.kind
                && *name == text[term.span.clone()]
                && undefined.contains(name)
            {
                names.push(name.clone());
            }
        });
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// Returns true if a variable occurs twice in `rule`, which `_` never does.
fn has_shared_variables(rule: &Rule) -> bool {
    let mut is_seen = vec![false; rule.variable_count as usize];
    let mut is_repeated = rule.head.variables().next().is_some();
    for literal in &rule.body {
        literal.for_each_variable(|variable| {
            is_repeated |= std::mem::replace(&mut is_seen[variable], true);
        });
    }
    is_repeated
}

fn get_atoms(rule: &Rule) -> impl Iterator<Item = &Atom> {
    rule.body.iter().filter_map(Literal::as_atom)
}

fn get_constant(term: &Term) -> Option<Value> {
    match term {
        Term::Constant(value) => Some(*value),
        Term::Variable(_) => None,
    }
}
