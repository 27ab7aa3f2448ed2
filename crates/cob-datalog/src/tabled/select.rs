//! Evaluation of the tests of a body, and selection of its next literal.

use cob_kg::syntax::Comparison;

use super::estimate::{DEFAULT_RULE_COST, Estimate};
use super::frame::{Body, Frame, PENDING, PROVED};
use super::search::Search;
use crate::goal::{self, is_free};
use crate::limits::StopReason;
use crate::rule::{Atom, Literal};
use crate::term::{Term, Value};

impl<'a> Search<'a, '_> {
    /// Evaluates every comparison and computation that is ready, and returns whether they all hold.
    pub(super) fn evaluate_tests(&mut self, body: Body) -> Result<bool, StopReason> {
        let (slots, marks) = self.state.split_at_mut(body.variable_count());
        let rule = body.rule;
        let mut next_index = 0;
        while let Some(literal) = body.literals.get(next_index) {
            let index = next_index;
            next_index += 1;
            if !matches!(literal, Literal::Compare(..) | Literal::Compute(_))
                || marks[index] == PROVED
                || !literal.is_ready(|term| !is_free(term.resolve_value(slots)))
            {
                continue;
            }
            let holds = match literal {
                &Literal::Compare(left, comparison, right) => {
                    let [left, right] = [left, right].map(|term| term.resolve_value(slots));
                    if comparison == Comparison::Equal {
                        next_index = 0;
                        goal::unify_values(slots, left, right)
                    } else {
                        self.query.test_comparison(left, comparison, right, rule.id, self.budget)
                    }
                }
                Literal::Compute(computation) => {
                    // A negation calls only lower strata, so its goals cannot diverge.
                    let is_negated = !std::ptr::eq(body.literals, &rule.body[..]);
                    if !is_negated
                        && !rule.has_proved_operands(literal, |index| marks[index] == PROVED)
                    {
                        continue;
                    }
                    next_index = 0;
                    let get_value = |term: Term| term.resolve_value(slots);
                    let value = self.query.compute_value(
                        &computation.expression,
                        get_value,
                        rule.id,
                        self.budget,
                    )?;
                    let result = computation.result.resolve_value(slots);
                    value.is_some_and(|value| goal::unify_values(slots, result, value))
                }
                _ => continue,
            };
            if !holds {
                return Ok(false);
            }
            marks[index] = PROVED;
        }
        Ok(true)
    }

    /// Selects the next pending literal, if there is one. Returns a frame for the current state,
    /// and the total cost of the pending literals.
    pub(super) fn select_literal(&mut self, body: Body<'a>) -> Option<(Frame<'a>, f32)> {
        let variable_count = body.variable_count();
        self.count_variable_uses(body);
        let mut best = None::<(f32, usize, bool, f32)>;
        let mut total = 0.0;
        for (position, literal) in body.literals.iter().enumerate() {
            let slots = &self.state[..variable_count];
            let (estimate, is_existential) = match literal {
                _ if self.state[variable_count + position] == PROVED => continue,
                Literal::Atom(atom) => {
                    let is_used_once = |variable: usize| {
                        !is_free(slots[variable]) || self.get_use_count(slots[variable]) == 1
                    };
                    let is_existential = atom.variables().all(is_used_once);
                    (self.estimate_atom(atom), is_existential)
                }
                Literal::Not(_) if literal.is_ready(|term| !is_free(term.resolve_value(slots))) => {
                    (Estimate::UNKNOWN, true)
                }
                _ => continue,
            };
            let score = estimate.compute_selection_score(is_existential);
            let cost = estimate.compute_cost();
            total += cost;
            if best.is_none_or(|(min_score, ..)| score < min_score) {
                best = Some((score, position, is_existential, cost));
            }
        }
        let (_, next, is_existential, selected_cost) = best?;
        let state_offset = self.states.len();
        self.states.extend_from_slice(&self.state);
        Some((
            Frame {
                body,
                state_offset,
                next_literal: next as u16,
                is_existential,
                remaining_cost: total - selected_cost,
            },
            total,
        ))
    }

    /// Counts, for each free variable, the pending literals that use it, plus the head if its
    /// values are needed.
    fn count_variable_uses(&mut self, body: Body) {
        let (slots, marks) = self.state.split_at(body.variable_count());
        self.variable_uses.clear();
        self.variable_uses.resize(slots.len(), (0, usize::MAX));
        let mut record_use = |variable: usize, literal_index: usize| {
            if is_free(slots[variable]) {
                let (count, last) =
                    &mut self.variable_uses[(slots[variable] - goal::FREE) as usize];
                *count += u32::from(std::mem::replace(last, literal_index) != literal_index);
            }
        };
        for (position, literal) in
            body.literals.iter().enumerate().filter(|&(position, _)| marks[position] == PENDING)
        {
            literal.for_each_variable(|variable| record_use(variable, position));
        }
        if !self.tables.get_goal(body.table).is_empty() || (body.table == 0 && !self.first) {
            body.rule.head.variables().for_each(|variable| record_use(variable, marks.len()));
        }
    }

    fn get_use_count(&self, variable: Value) -> u32 {
        self.variable_uses[(variable - goal::FREE) as usize].0
    }

    /// Returns the estimate for `atom` in the current state.
    fn estimate_atom(&mut self, atom: &Atom) -> Estimate {
        goal::write_goal(atom, &self.state, &mut self.subgoal);
        let learned = self
            .cost_model
            .as_mut()
            .and_then(|model| model.estimate_goal(self.query, &self.subgoal));
        learned.unwrap_or_else(|| self.heuristic.estimate_goal(&self.subgoal))
    }

    /// Returns the cost of proving the current goal by a rule whose head has just been unified with
    /// it.
    pub(super) fn estimate_rule_cost(&mut self, rule_index: usize) -> f32 {
        let learned = self
            .cost_model
            .as_mut()
            .and_then(|model| model.estimate_rule(self.query, &self.goal, rule_index));
        learned.map(Estimate::compute_cost).unwrap_or_else(|| {
            let atoms =
                self.query.program.rules[rule_index].body.iter().filter_map(Literal::as_atom);
            atoms.map(|atom| self.estimate_atom(atom).compute_cost()).sum::<f32>()
                + DEFAULT_RULE_COST
        })
    }
}
