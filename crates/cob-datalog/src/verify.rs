//! Decides whether an operation that failed during a search is an error.
//!
//! It is one if its rule has a *failing instance*: values for which the operation fails and no other
//! literal of the body is false. The operation's result is left unbound there, so an atom that uses
//! it needs only some match, and a test that uses it is skipped. This depends on the program alone,
//! not on the order in which a strategy evaluated the body.

use std::collections::BTreeSet;

use cob_kg::QueryError;
use cob_kg::syntax::Comparison;

use crate::error::Result;
use crate::expression::EvaluationError;
use crate::forward::ForwardEngine;
use crate::goal::{self, is_free};
use crate::limits::{Budget, StopReason};
use crate::program::Query;
use crate::rule::{Atom, Literal, Rule, RuleId, for_each_atom};
use crate::store::Matches;
use crate::term::Value;

/// Searches each rule of `rule_ids` for a failing instance.
///
/// # Errors
///
/// Returns [`crate::Error::Clause`] for the first failing instance, or [`crate::Error::Limit`] if
/// `budget` is exhausted.
pub(crate) fn verify_rules(
    query: &Query,
    rule_ids: &BTreeSet<RuleId>,
    budget: &mut Budget,
) -> Result<()> {
    let program = query.program;
    let forward = ForwardEngine::new(program, false);
    let mut verifier = Verifier { query, forward, budget, goal: Vec::new() };
    for &id in rule_ids {
        let rules = program.rules.get(id as usize).map_or(&query.rules[..], std::slice::from_ref);
        for rule in rules {
            let Some(message) = verifier.find_failing_instance(rule)? else { continue };
            return Err(match program.rule_locations.get(id as usize) {
                Some(location) => program.make_clause_error(QueryError::new(
                    &program.text,
                    location.span.clone(),
                    message,
                )),
                None => {
                    let error = QueryError::new(query.text(), 0..query.text().len(), message);
                    query.make_clause_error(error)
                }
            });
        }
    }
    Ok(())
}

struct Verifier<'a, 'p> {
    query: &'a Query<'p>,
    forward: ForwardEngine<'p>,
    budget: &'a mut Budget,
    goal: Vec<u32>,
}

/// A partial instance of a body.
#[derive(Clone)]
struct Instance<'r> {
    slots: Vec<Value>,
    pending: Vec<&'r Literal>,
    /// The first operation that failed.
    failure: Option<Failure<'r>>,
}

#[derive(Clone)]
struct Failure<'r> {
    error: EvaluationError,
    literal: &'r Literal,
    slots: Vec<Value>,
}

impl Verifier<'_, '_> {
    /// Returns an error message for a failing instance of `rule`, if it has one.
    fn find_failing_instance(&mut self, rule: &Rule) -> Result<Option<String>, StopReason> {
        let mut predicates = Vec::new();
        for_each_atom(&rule.body, &mut |atom, _| predicates.push(atom.predicate));
        predicates.retain(|&predicate| self.query.program.has_rules(predicate));
        self.forward.materialize_predicates(predicates.into_iter(), self.budget)?;
        let mut first_failure = None;
        self.search_body(&rule.body, goal::make_unbound_slots(rule).collect(), &mut |failure| {
            first_failure = failure;
            first_failure.is_some()
        })?;
        Ok(first_failure.map(|Failure { error, literal, slots }| {
            let operation = match literal {
                Literal::Compute(computation) => {
                    self.query.format_expression(&computation.expression, &slots)
                }
                _ => self.query.format_literal(literal, &slots),
            };
            format!("{error} in `{operation:.200}`")
        }))
    }

    /// Calls `is_done` with the failure, if any, of each instance of `body` in which no literal is
    /// false. Returns true as soon as `is_done` does.
    fn search_body<'r>(
        &mut self,
        body: &'r [Literal],
        slots: Vec<Value>,
        is_done: &mut dyn FnMut(Option<Failure<'r>>) -> bool,
    ) -> Result<bool, StopReason> {
        self.extend_instance(
            Instance { slots, pending: body.iter().collect(), failure: None },
            is_done,
        )
    }

    fn extend_instance<'r>(
        &mut self,
        mut instance: Instance<'r>,
        is_done: &mut dyn FnMut(Option<Failure<'r>>) -> bool,
    ) -> Result<bool, StopReason> {
        self.budget.count_node(|| self.forward.byte_count())?;
        if !self.evaluate_tests(&mut instance)? {
            return Ok(false);
        }
        let atoms = instance
            .pending
            .iter()
            .enumerate()
            .filter_map(|(position, literal)| Some((position, literal.as_atom()?)));
        let candidates =
            atoms.map(|(position, atom)| (position, atom, self.probe_atom(atom, &instance.slots)));
        let Some((position, atom, (index, mut matches))) =
            candidates.min_by_key(|(.., (_, matches))| matches.len)
        else {
            return Ok(is_done(instance.failure));
        };
        instance.pending.remove(position);
        while matches.len > 0 {
            let mut extended = instance.clone();
            let values = self.forward.get_relation_mut(atom.predicate).indexes[index]
                .pop_match(&mut matches);
            goal::bind_free_variables(atom, values, &mut extended.slots);
            if self.extend_instance(extended, is_done)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the id of the index for `atom`, and the tuples in it that match.
    fn probe_atom(&mut self, atom: &Atom, slots: &[Value]) -> (usize, Matches) {
        if atom.predicate as usize >= self.query.program.definitions.len() {
            return Default::default();
        }
        goal::write_goal(atom, slots, &mut self.goal);
        self.forward.get_relation_mut(atom.predicate).find_matches(&self.goal[1..])
    }

    /// Evaluates every pending literal that is ready and is not an atom. Returns false if one is false.
    fn evaluate_tests(&mut self, instance: &mut Instance) -> Result<bool, StopReason> {
        let Instance { slots, pending, failure } = instance;
        while let Some(position) = pending.iter().position(|literal| {
            literal.as_atom().is_none()
                && literal.is_ready(|term| !is_free(term.resolve_value(slots)))
        }) {
            let literal = pending.remove(position);
            let result = match literal {
                Literal::Atom(_) => continue,
                &Literal::Compare(left, comparison, right) => {
                    let [left, right] = [left, right].map(|term| term.resolve_value(slots));
                    match comparison {
                        Comparison::Equal => Ok(goal::unify_values(slots, left, right)),
                        _ => self.query.compare_values(left, comparison, right),
                    }
                }
                Literal::Compute(computation) => {
                    match self.query.evaluate_expression(&computation.expression, |term| {
                        term.resolve_value(slots)
                    }) {
                        Ok(integer) => {
                            let result = computation.result.resolve_value(slots);
                            Ok(goal::unify_values(
                                slots,
                                result,
                                self.query.encode_integer(integer, self.budget)?,
                            ))
                        }
                        Err(error) => Err(error),
                    }
                }
                // An instance without a failure refutes the negation, whatever the others do.
                Literal::Not(negation) => {
                    let is_refuted =
                        self.search_body(&negation.body, slots.clone(), &mut |inner| {
                            inner.map(|inner| _ = failure.get_or_insert(inner)).is_none()
                        })?;
                    Ok(!is_refuted)
                }
            };
            match result {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(error) => {
                    _ = failure.get_or_insert_with(|| Failure {
                        error,
                        literal,
                        slots: slots.clone(),
                    });
                }
            }
        }
        Ok(true)
    }
}
