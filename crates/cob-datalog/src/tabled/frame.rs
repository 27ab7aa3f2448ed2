//! Partially proved bodies.
//!
//! The *state* of a body is the slots of its rule's variables, followed by [`PENDING`] or
//! [`PROVED`] for each literal.

use crate::rule::{Literal, Rule};

pub(super) const PENDING: u32 = 0;
pub(super) const PROVED: u32 = 1;

/// The body of a rule, or of a negation in one.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub rule: &'a Rule,
    /// The index of the rule in the program or in the query.
    pub rule_index: u32,
    pub literals: &'a [Literal],
    /// The table that receives its answers.
    pub table: u32,
}

/// A body with a saved state and a selected literal.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub body: Body<'a>,
    /// The offset of the state in the search's `states`.
    pub state_offset: usize,
    pub next_literal: u16,
    /// Whether nothing else reads the variables that the next literal binds, so that one answer
    /// suffices.
    pub is_existential: bool,
    /// The cost of the other pending literals.
    pub remaining_cost: f32,
}

impl Body<'_> {
    pub fn variable_count(&self) -> usize {
        self.rule.variable_count as usize
    }
}

impl<'a> Frame<'a> {
    pub fn literal(&self) -> &'a Literal {
        &self.body.literals[usize::from(self.next_literal)]
    }
}
