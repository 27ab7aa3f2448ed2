//! Detection of tail recursion, as in `path(X, Y) :- edge(X, Z), path(Z, Y)` with `X` bound. One
//! call to such a predicate needs the set of goals that it reaches, but not the answers of each,
//! which saves a factor of the number of goals.

use crate::program::Program;
use crate::rule::{Atom, Literal, PredicateId, Rule};

/// Returns true if every recursive rule of `predicate` is tail-recursive for the arguments marked
/// in `bound`.
pub(super) fn is_tail_recursive(program: &Program, predicate: PredicateId, bound: &[bool]) -> bool {
    let stratum = |predicate: PredicateId| program.definitions[predicate as usize].stratum;
    let is_eligible = |rule: &Rule| {
        let atoms = rule.body.iter().filter_map(Literal::as_atom);
        let mut calls = atoms.filter(|atom| stratum(atom.predicate) == stratum(predicate));
        match (calls.next(), calls.next()) {
            (None, _) => true,
            (Some(call), None) => call.predicate == predicate && is_tail_call(rule, call, bound),
            _ => false,
        }
    };
    bound.contains(&false)
        && program
            .head_index
            .find_by_predicate(predicate)
            .all(|rule| is_eligible(&program.rules[rule]))
}

/// Returns true if the free arguments pass unchanged from `call` to the head, and the rest of the
/// body does not depend on `call`.
fn is_tail_call(rule: &Rule, call: &Atom, bound: &[bool]) -> bool {
    let mut use_counts = vec![0; rule.variable_count as usize];
    rule.head.variables().for_each(|variable| use_counts[variable] += 1);
    rule.body
        .iter()
        .for_each(|literal| literal.for_each_variable(|variable| use_counts[variable] += 1));
    let mut is_known = vec![false; use_counts.len()];
    let bound_terms = rule.head.terms.iter().zip(bound).filter(|(_, bound)| **bound);
    let others = rule.body.iter().filter_map(Literal::as_atom).filter(|&atom| atom != call);
    let variables = bound_terms
        .filter_map(|(term, _)| term.as_variable())
        .chain(others.flat_map(Atom::variables));
    variables.for_each(|variable| is_known[variable] = true);
    let only_atoms_bind = rule.body.iter().all(|literal| {
        let mut is_ready = true;
        literal.for_each_variable(|variable| is_ready &= is_known[variable]);
        literal.as_atom().is_some() || is_ready && !matches!(literal, Literal::Compute(_))
    });
    only_atoms_bind
        && call.terms.iter().zip(&rule.head.terms).zip(bound).all(|((term, head), &bound)| {
            match bound {
                true => term.is_bound(&is_known),
                false => {
                    term == head
                        && term.as_variable().is_some_and(|variable| use_counts[variable] == 2)
                }
            }
        })
}
