//! The safety check: every variable of a rule must be bound by its body.

use crate::rule::{Literal, Rule};

/// Returns a variable of `rule` that no positive atom binds, directly or through `=`.
pub(super) fn find_unbound_variable(rule: &Rule) -> Option<usize> {
    let mut bound = vec![false; rule.variable_count as usize];
    find_unbound_in_body(&rule.body, &mut bound)
        .or_else(|| rule.head.variables().find(|&variable| !bound[variable]))
}

fn find_unbound_in_body(body: &[Literal], bound: &mut [bool]) -> Option<usize> {
    let mut pending: Vec<_> = body.iter().collect();
    loop {
        let pending_count = pending.len();
        pending.retain(|literal| {
            let is_ready = literal.is_ready(|term| term.is_bound(bound));
            if is_ready {
                literal.for_each_variable(|variable| bound[variable] = true);
            }
            !is_ready
        });
        if pending.len() == pending_count {
            break;
        }
    }
    let mut unbound = None;
    for literal in pending {
        literal.for_each_variable(|variable| {
            unbound = unbound.or((!bound[variable]).then_some(variable));
        });
    }
    unbound.or_else(|| {
        body.iter().find_map(|literal| match literal {
            Literal::Not(negation) => find_unbound_in_body(&negation.body, &mut bound.to_vec()),
            _ => None,
        })
    })
}
