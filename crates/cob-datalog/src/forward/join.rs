//! Execution of a join plan as nested loops.

use std::ops::Range;

use super::memo::{Checkpoint, MIN_MEMOIZED_NODES, Memo};
use super::plan::{ComputeMode, LoopExit, Step};
use crate::expression::Expression;
use crate::limits::{Budget, StopReason};
use crate::program::Query;
use crate::proof::Provenance;
use crate::rule::RuleId;
use crate::store::{Relation, Rows, TupleSet};
use crate::term::{Term, Value};

pub(super) struct Join<'a> {
    pub query: &'a Query<'a>,
    pub rule_id: RuleId,
    pub relations: &'a [Relation<'a>],
    pub sets: &'a mut [Option<TupleSet>],
    pub delta_rows: Range<usize>,
    pub registers: &'a mut [Value],
    pub head: &'a [usize],
    /// The relation whose set filters out duplicate head tuples. It is `None` if no duplicate can
    /// occur.
    pub deduplicating_relation: Option<usize>,
    /// The new tuples of the head.
    pub new_rows: Rows,
    pub sink: Option<ProvenanceSink<'a>>,
    pub memo: Memo,
    pub budget: &'a mut Budget,
    /// The memory in use, apart from the new tuples, their set and their derivations.
    pub other_bytes: usize,
}

/// The destination of the derivations of new tuples.
pub(super) struct ProvenanceSink<'a> {
    pub provenance: &'a mut Provenance,
    /// The predicate under which they are recorded. Answers have none.
    pub predicate: Option<u32>,
    pub rule: usize,
    pub variable_count: usize,
}

impl Join<'_> {
    /// Returns true if `steps` have a solution. With `EMIT`, each solution adds its head tuple to
    /// `new_rows`.
    pub fn run_steps<const EMIT: bool>(&mut self, steps: &[Step]) -> Result<bool, StopReason> {
        let Some((step, remaining_steps)) = steps.split_first() else {
            return self.continue_join::<EMIT>(steps);
        };
        let relations = self.relations;
        let mut is_solved = false;
        let should_exit = |exit, is_solved| {
            exit == LoopExit::FirstMatch || (is_solved && exit == LoopExit::FirstSolution)
        };
        let passed = match step {
            Step::Scan { relation, is_delta, binds, checks, exit } => {
                let Relation { rows, visible_row_count: visible, .. } = &relations[*relation];
                let rows: &Rows = rows;
                for row in if *is_delta { self.delta_rows.clone() } else { 0..*visible } {
                    self.count_node()?;
                    let row = rows.get(row);
                    binds.iter().for_each(|&(column, to)| self.registers[to] = row[column]);
                    if checks.iter().all(|&(column, from)| self.registers[from] == row[column]) {
                        is_solved |= self.continue_join::<EMIT>(remaining_steps)?;
                        if should_exit(*exit, is_solved) {
                            break;
                        }
                    }
                }
                return Ok(is_solved);
            }
            Step::Lookup { relation, index, key, binds, exit } => {
                let index = &relations[*relation].indexes[*index];
                let values = index.get_values(
                    index.find_bucket(key.iter().map(|&register| self.registers[register])),
                );
                // This fast path handles the most common loop, which binds one register.
                if *exit == LoopExit::Exhaustion
                    && let [to] = binds[..]
                {
                    for &value in values {
                        self.count_node()?;
                        self.registers[to] = value;
                        is_solved |= self.continue_join::<EMIT>(remaining_steps)?;
                    }
                    return Ok(is_solved);
                }
                for tuple in values.chunks_exact(binds.len()) {
                    self.count_node()?;
                    binds.iter().zip(tuple).for_each(|(&to, &value)| self.registers[to] = value);
                    is_solved |= self.continue_join::<EMIT>(remaining_steps)?;
                    if should_exit(*exit, is_solved) {
                        break;
                    }
                }
                return Ok(is_solved);
            }
            Step::Test { relation, tuple } => {
                self.count_node()?;
                let tuple = tuple.iter().map(|&register| self.registers[register]);
                self.sets[*relation].as_mut().is_some_and(|set| set.contains(tuple))
            }
            &Step::Compare(left, comparison, right) => self.query.test_comparison(
                self.registers[left],
                comparison,
                self.registers[right],
                self.rule_id,
                self.budget,
            ),
            Step::Compute { expression, result, mode } => {
                self.run_computation(expression, *result, *mode)?
            }
            &Step::Copy { from, to } => {
                self.registers[to] = self.registers[from];
                true
            }
            Step::Negate(steps) => !self.run_steps::<false>(steps)?,
            Step::Memoize(checkpoint) => {
                return self.run_memoized::<EMIT>(checkpoint, remaining_steps);
            }
        };
        Ok(passed && self.continue_join::<EMIT>(remaining_steps)?)
    }

    /// Runs a [`Step::Compute`], and returns true if it succeeds.
    #[inline(never)]
    fn run_computation(
        &mut self,
        expression: &Expression,
        result: usize,
        mode: ComputeMode,
    ) -> Result<bool, StopReason> {
        let get_value = |term: Term| term.resolve_value(self.registers);
        let integer = match self.query.evaluate_expression(expression, get_value) {
            Ok(integer) => integer,
            Err(_) => {
                if mode != ComputeMode::Solve {
                    self.budget.record_failed_rule(self.rule_id);
                }
                return Ok(false);
            }
        };
        if mode == ComputeMode::Compare {
            return Ok(self.query.get_integer(self.registers[result]) == Some(integer));
        }
        self.registers[result] = self.query.encode_integer(integer, self.budget)?;
        Ok(true)
    }

    #[inline(never)]
    fn run_memoized<const EMIT: bool>(
        &mut self,
        checkpoint: &Checkpoint,
        remaining_steps: &[Step],
    ) -> Result<bool, StopReason> {
        if let Some(is_solved) = self.memo.get_result(checkpoint, self.registers) {
            return Ok(is_solved);
        }
        let initial_nodes = self.budget.node_count();
        let is_solved = self.run_steps::<EMIT>(remaining_steps)?;
        if self.budget.node_count() - initial_nodes >= MIN_MEMOIZED_NODES {
            self.other_bytes -= self.memo.byte_count();
            self.memo.insert_result(checkpoint, self.registers, is_solved);
            self.other_bytes += self.memo.byte_count();
        }
        Ok(is_solved)
    }

    #[inline(always)]
    fn continue_join<const EMIT: bool>(&mut self, steps: &[Step]) -> Result<bool, StopReason> {
        if !steps.is_empty() {
            return self.run_steps::<EMIT>(steps);
        }
        if EMIT {
            let registers = &*self.registers;
            let is_new = match (
                self.deduplicating_relation.and_then(|relation| self.sets[relation].as_mut()),
                self.head,
            ) {
                (None, _) => true,
                (Some(set), &[a, b]) => set.insert([registers[a], registers[b]].into_iter()),
                (Some(set), head) => set.insert(head.iter().map(|&register| registers[register])),
            };
            if is_new {
                self.emit_tuple();
            }
        }
        Ok(true)
    }

    fn emit_tuple(&mut self) {
        let tuple = self.head.iter().map(|&register| self.registers[register]);
        self.new_rows.push(tuple.clone());
        if let Some(ProvenanceSink { provenance, predicate, rule, variable_count }) = &mut self.sink
        {
            let atom: Vec<_> = predicate.iter().copied().chain(tuple).collect();
            provenance.record_atom(&atom, Some((*rule, &self.registers[..*variable_count])));
        }
    }

    #[inline(always)]
    fn count_node(&mut self) -> Result<(), StopReason> {
        self.budget.count_node(|| {
            let set = self
                .deduplicating_relation
                .and_then(|relation| self.sets[relation].as_ref())
                .map_or(0, TupleSet::byte_count);
            let provenance = self.sink.as_ref().map_or(0, |sink| sink.provenance.byte_count());
            // The new tuples are stored twice while they are appended or sorted.
            self.other_bytes + 2 * self.new_rows.byte_count() + set + provenance
        })
    }
}
