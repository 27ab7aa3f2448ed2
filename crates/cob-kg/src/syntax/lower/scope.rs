//! Analysis of the variables that goals share.

use foldhash::HashMap;

use crate::syntax::ast::{Goal, GoalKind, Term};

/// Appends the conjuncts of `goal` to `flat`.
pub(super) fn flatten_conjunction<'g>(goal: &'g Goal, flat: &mut Vec<&'g Goal>) {
    match &goal.kind {
        GoalKind::And(goals) => goals.iter().for_each(|goal| flatten_conjunction(goal, flat)),
        _ => flat.push(goal),
    }
}

pub(super) fn mentions_variable(goal: &Goal, variable: &Term) -> bool {
    let mut found = false;
    goal.for_each_term(&mut |term, _| found |= term.kind == variable.kind);
    found
}

/// Returns the connected component of each goal, where variables other than `cut` connect goals. A
/// variable that occurs only under negations is local to each, and connects nothing.
pub(super) fn label_components(goals: &[&Goal], cut: &Term) -> Vec<usize> {
    fn find_root(labels: &mut [usize], mut index: usize) -> usize {
        while labels[index] != index {
            labels[index] = labels[labels[index]];
            index = labels[index];
        }
        index
    }
    let binders = find_binders(goals, cut);
    let mut labels: Vec<_> = (0..goals.len()).collect();
    for (index, goal) in goals.iter().enumerate() {
        goal.for_each_term(&mut |term, _| {
            if let Some(&binder) = term.variable().and_then(|name| binders.get(name)) {
                let own = find_root(&mut labels, index);
                labels[own] = find_root(&mut labels, binder);
            }
        });
    }
    (0..goals.len()).map(|index| find_root(&mut labels, index)).collect()
}

/// Maps each variable other than `cut` to the index of the first goal that has it outside a
/// negation.
pub(super) fn find_binders<'g>(goals: &[&'g Goal], cut: &Term) -> HashMap<&'g str, usize> {
    let mut binders = HashMap::default();
    for (index, goal) in goals.iter().enumerate() {
        goal.for_each_term(&mut |term, negated| {
            if let Some(name) = term.variable().filter(|_| !negated && term.kind != cut.kind) {
                binders.entry(name).or_insert(index);
            }
        });
    }
    binders
}

/// Finds a variable of `bound` that occurs in `goals` only under negations. It is ambiguous between
/// a local variable and the one that another branch of a union binds.
pub(super) fn find_negated_only<'g>(
    goals: &[&'g Goal],
    cut: &Term,
    bound: &HashMap<&str, usize>,
) -> Option<&'g Term> {
    let own = find_binders(goals, cut);
    let mut found = None;
    for goal in goals {
        goal.for_each_term(&mut |term, _| {
            if term
                .variable()
                .is_some_and(|name| bound.contains_key(name) && !own.contains_key(name))
            {
                found.get_or_insert(term);
            }
        });
    }
    found
}
