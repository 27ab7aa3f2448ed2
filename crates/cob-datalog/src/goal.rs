//! Goals, and their unification with the heads of rules.
//!
//! A goal is a slice that holds the predicate and then the arguments. An argument is a constant, or
//! [`FREE`] plus the first position at which its variable occurs, so goals that differ only in
//! variable names are equal. The *slots* of a rule hold, for each variable, a constant or [`FREE`]
//! plus the index of its representative variable.

use crate::rule::{Atom, Rule};
use crate::term::{Term, Value};

/// The tag bit of a free variable.
pub(crate) const FREE: u32 = 1 << 31;

#[inline]
pub(crate) fn is_free(value: Value) -> bool {
    value >= FREE
}

/// Renames each variable in `arguments` to the position of its first occurrence.
pub(crate) fn canonicalize_variables(arguments: &mut [Value]) {
    for position in (0..arguments.len()).rev() {
        if is_free(arguments[position]) {
            let first =
                arguments[..position].iter().position(|&other| other == arguments[position]);
            arguments[position] = FREE | first.unwrap_or(position) as u32;
        }
    }
}

/// Overwrites `goal` with the canonical instance of `atom` under `slots`.
pub(crate) fn write_goal(atom: &Atom, slots: &[Value], goal: &mut Vec<u32>) {
    goal.clear();
    goal.extend(atom.instantiate(slots));
    canonicalize_variables(&mut goal[1..]);
}

/// Converts `goal` to an atom.
pub(crate) fn to_atom(goal: &[u32]) -> Atom {
    let term = |&value: &u32| {
        if is_free(value) { Term::Variable(value - FREE) } else { Term::Constant(value) }
    };
    Atom { predicate: goal[0], terms: goal[1..].iter().map(term).collect() }
}

/// Yields the constants in `arguments`.
pub(crate) fn filter_constants(arguments: &[Value]) -> impl Iterator<Item = Value> + Clone {
    arguments.iter().copied().filter(|&value| !is_free(value))
}

/// Yields the initial slots of `rule`, in which every variable is free.
pub(crate) fn make_unbound_slots(rule: &Rule) -> impl Iterator<Item = Value> + use<> {
    FREE..FREE + rule.variable_count
}

/// Unifies `left` and `right` throughout `slots`. Returns false if they are different constants.
pub(crate) fn unify_values(slots: &mut [Value], left: Value, right: Value) -> bool {
    let kept = left.min(right);
    let replaced = left.max(right);
    if is_free(replaced) {
        slots.iter_mut().filter(|slot| **slot == replaced).for_each(|slot| *slot = kept);
    }
    is_free(replaced) || left == right
}

/// Unifies `atom` with a goal's `arguments`, and leaves the result in `slots`.
pub(crate) fn unify_atom(atom: &Atom, arguments: &[Value], slots: &mut [Value]) -> bool {
    atom.terms.iter().zip(arguments).all(|(term, &argument)| {
        let other = match is_free(argument) {
            true => atom.terms[(argument - FREE) as usize].resolve_value(slots),
            false => argument,
        };
        let value = term.resolve_value(slots);
        value == other || unify_values(slots, value, other)
    })
}

/// Binds the free variables of `atom`, in the order of their first occurrences, to `values`.
#[inline]
pub(crate) fn bind_free_variables(atom: &Atom, values: &[Value], slots: &mut [Value]) {
    let mut values = values.iter();
    for variable in atom.variables() {
        let slot = slots[variable];
        if let Some(&value) = is_free(slot).then(|| values.next()).flatten() {
            unify_values(slots, slot, value);
        }
    }
}

/// Resets `slots` and unifies the head of `rule` with a goal's `arguments`. Returns true on
/// success.
pub(crate) fn unify_head(rule: &Rule, arguments: &[Value], slots: &mut Vec<Value>) -> bool {
    slots.clear();
    slots.extend(make_unbound_slots(rule));
    unify_atom(&rule.head, arguments, slots)
}
