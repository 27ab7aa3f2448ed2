//! The variables of every rule on the current path, with a trail to undo their bindings.

use crate::goal::{FREE, is_free};
use crate::rule::Rule;
use crate::term::{Term, Value};

#[derive(Default)]
pub(super) struct Bindings {
    /// For each variable, a constant or [`FREE`] plus a cell index: that of an earlier variable to
    /// which it is bound, or its own.
    cells: Vec<Value>,
    trail: Vec<u32>,
}

/// A state to backtrack to.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    /// This is also the offset of the next rule's variables.
    pub cell_count: usize,
    trail_length: usize,
}

impl Bindings {
    pub fn get_mark(&self) -> Mark {
        Mark { cell_count: self.cells.len(), trail_length: self.trail.len() }
    }

    pub fn backtrack_to(&mut self, mark: Mark) {
        self.trail
            .drain(mark.trail_length..)
            .for_each(|cell| self.cells[cell as usize] = FREE | cell);
        self.cells.truncate(mark.cell_count);
    }

    /// Adds fresh variables for `rule`, and returns their offset.
    pub fn allocate_variables(&mut self, rule: &Rule) -> usize {
        let base = self.cells.len();
        self.cells.extend((FREE + base as u32..).take(rule.variable_count as usize));
        base
    }

    /// Dereferences a `term` of the rule whose variables start at offset `base`.
    pub fn resolve_term(&self, term: Term, base: usize) -> Value {
        let mut value = term.resolve_value(&self.cells[base..]);
        while is_free(value) && self.cells[(value - FREE) as usize] != value {
            value = self.cells[(value - FREE) as usize];
        }
        value
    }

    pub fn resolve_slots(&self, rule: &Rule, base: usize) -> Vec<Value> {
        (0..rule.variable_count)
            .map(|variable| self.resolve_term(Term::Variable(variable), base))
            .collect()
    }

    /// Unifies two results of [`resolve_term`](Self::resolve_term). Returns false if they are
    /// different constants.
    pub fn unify_values(&mut self, left: Value, right: Value) -> bool {
        let kept = left.min(right);
        let replaced = left.max(right);
        if left != right && is_free(replaced) {
            self.cells[(replaced - FREE) as usize] = kept;
            self.trail.push(replaced - FREE);
        }
        left == right || is_free(replaced)
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.cells[..]) + size_of_val(&self.trail[..])
    }
}
