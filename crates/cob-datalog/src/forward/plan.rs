//! Compilation of a rule to nested loops over registers. The registers hold the rule's variables,
//! followed by its constants.

use cob_kg::syntax::Comparison;

use super::database::Database;
use super::memo::{Checkpoint, MIN_MEMOIZED_NODES};
use super::order::order_literals;
use crate::expression::{Computation, Expression};
use crate::goal::{self, FREE};
use crate::rule::{Atom, Literal, Rule};
use crate::term::{Term, Value};

#[derive(Default)]
pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// The registers of the head's arguments.
    pub head: Vec<usize>,
    pub registers: Vec<Value>,
    /// The relation id and index id of each index that the steps use.
    pub indexes: Vec<(usize, usize)>,
    checkpoint_count: u32,
}

pub(super) enum Step {
    /// Iterates over the rows of a relation, or only over its new rows if `is_delta` is set.
    /// `binds` and `checks` pair columns with registers.
    Scan {
        relation: usize,
        is_delta: bool,
        binds: ColumnRegisters,
        checks: ColumnRegisters,
        exit: LoopExit,
    },
    /// Iterates over the tuples that an index holds for the registers in `key`.
    Lookup {
        relation: usize,
        index: usize,
        key: Vec<usize>,
        binds: Vec<usize>,
        exit: LoopExit,
    },
    /// Succeeds if the relation contains the tuple.
    Test {
        relation: usize,
        tuple: Vec<usize>,
    },
    Compare(usize, Comparison, usize),
    Copy {
        from: usize,
        to: usize,
    },
    /// Evaluates an expression, and stores its value in the register `result` or compares the two.
    Compute {
        expression: Box<Expression>,
        result: usize,
        mode: ComputeMode,
    },
    /// Succeeds if the nested steps have no solution.
    Negate(Vec<Step>),
    /// Reuses the result of the later steps if they have already run for the same values.
    Memoize(Checkpoint),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ComputeMode {
    Compare,
    Bind,
    /// Binds the operand of an inverted computation. A failure means that it has no solution.
    Solve,
}

type ColumnRegisters = Vec<(usize, usize)>;

/// The condition on which a loop exits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LoopExit {
    /// Nothing reads the variables that the loop binds, so all matching tuples are equivalent.
    FirstMatch,
    /// The head is bound before the loop, so one solution is sufficient.
    FirstSolution,
    Exhaustion,
}

impl Plan {
    /// Plans a join of the new tuples of the literal at `delta_position` with all tuples of the
    /// others. With `first`, the plan stops at its first solution.
    pub fn new(
        rule: &Rule,
        delta_position: Option<usize>,
        first: bool,
        database: &mut Database,
    ) -> Self {
        let mut plan =
            Self { registers: goal::make_unbound_slots(rule).collect(), ..Self::default() };
        plan.head = rule.head.terms.iter().map(|&term| plan.allocate_register(term)).collect();
        let outputs: Vec<_> = rule.head.variables().filter(|_| !first).collect();
        let bound = vec![false; rule.variable_count as usize];
        plan.steps = plan.plan_conjunction(&rule.body, delta_position, bound, &outputs, database);
        plan
    }

    fn allocate_register(&mut self, term: Term) -> usize {
        match term {
            Term::Variable(variable) => variable as usize,
            Term::Constant(value) => {
                self.registers.push(value);
                self.registers.len() - 1
            }
        }
    }

    /// Returns the steps that enumerate every combination of values of `outputs`.
    fn plan_conjunction(
        &mut self,
        body: &[Literal],
        delta_position: Option<usize>,
        mut bound: Vec<bool>,
        outputs: &[usize],
        database: &mut Database,
    ) -> Vec<Step> {
        let fan_out = |atom: &Atom, bound: &[bool]| database.estimate_fan_out(atom, bound);
        // New tuples of `p(X - 1)` find `X` by inversion, instead of by a scan in every round.
        let is_ready = |literal: &Literal, bound: &[bool], _: &[usize]| {
            literal.is_ready(|term| term.is_bound(bound))
                || delta_position.is_some()
                    && matches!(literal, Literal::Compute(computation) if computation.result.is_bound(bound) && computation.invert().is_some())
        };
        let order = order_literals(body, delta_position, bound.clone(), fan_out, is_ready);
        let mut last_use = vec![0; bound.len()];
        for (step_index, &position) in order.iter().enumerate() {
            body[position].for_each_variable(|variable| last_use[variable] = step_index);
        }
        let mut is_output = vec![false; bound.len()];
        outputs.iter().for_each(|&variable| is_output[variable] = true);
        let is_live =
            |variable: usize, step_index| is_output[variable] || last_use[variable] > step_index;
        let work = estimate_remaining_nodes(body, &order, bound.clone(), database);
        let mut steps = Vec::with_capacity(order.len());
        for (step_index, &position) in order.iter().enumerate() {
            steps.push(match &body[position] {
                Literal::Atom(atom) => {
                    let exit = if atom
                        .variables()
                        .all(|variable| bound[variable] || !is_live(variable, step_index))
                    {
                        LoopExit::FirstMatch
                    } else if outputs.iter().all(|&variable| bound[variable]) {
                        LoopExit::FirstSolution
                    } else {
                        LoopExit::Exhaustion
                    };
                    self.plan_atom(atom, delta_position == Some(position), exit, &bound, database)
                }
                &Literal::Compare(left, comparison, right) => {
                    let left_register = self.allocate_register(left);
                    let right_register = self.allocate_register(right);
                    match (left.is_bound(&bound), right.is_bound(&bound)) {
                        (true, true) => Step::Compare(left_register, comparison, right_register),
                        (true, false) => Step::Copy { from: left_register, to: right_register },
                        (false, _) => Step::Copy { from: right_register, to: left_register },
                    }
                }
                Literal::Compute(computation) => self.plan_computation(computation, &bound),
                Literal::Not(negation) => Step::Negate(self.plan_conjunction(
                    &negation.body,
                    None,
                    bound.clone(),
                    &[],
                    database,
                )),
            });
            let mut has_dead_variable = false;
            body[position].for_each_variable(|variable| {
                bound[variable] = true;
                has_dead_variable |= last_use[variable] == step_index;
            });
            if has_dead_variable && work[step_index] >= MIN_MEMOIZED_NODES as f32 {
                let bound_variables = (0..bound.len()).filter(|&variable| bound[variable]);
                let read = bound_variables
                    .clone()
                    .filter(|&variable| last_use[variable] > step_index)
                    .collect();
                let live: Vec<_> = bound_variables
                    .clone()
                    .filter(|&variable| is_live(variable, step_index))
                    .collect();
                let live = (live.len() < bound_variables.count()).then_some(live);
                // A single remaining atom fails in one node, so its failure is not worth memoizing.
                if live.is_some() || step_index + 2 < order.len() {
                    steps.push(Step::Memoize(Checkpoint {
                        id: self.checkpoint_count,
                        read_registers: read,
                        live_registers: live,
                    }));
                    self.checkpoint_count += 1;
                }
            }
        }
        steps
    }

    fn plan_computation(&mut self, computation: &Computation, bound: &[bool]) -> Step {
        let is_evaluable = computation.expression.is_evaluable(|term| term.is_bound(bound));
        let (Computation { result, expression }, mode) = match computation.invert() {
            Some(inverse) if !is_evaluable => (inverse, ComputeMode::Solve),
            _ if computation.result.is_bound(bound) => (computation.clone(), ComputeMode::Compare),
            _ => (computation.clone(), ComputeMode::Bind),
        };
        Step::Compute {
            expression: Box::new(expression),
            result: self.allocate_register(result),
            mode,
        }
    }

    fn plan_atom(
        &mut self,
        atom: &Atom,
        is_delta: bool,
        exit: LoopExit,
        bound: &[bool],
        database: &mut Database,
    ) -> Step {
        let relation = atom.predicate as usize;
        let mut binds = ColumnRegisters::new();
        let mut checks = vec![];
        let mut key = vec![];
        let mut pattern = vec![];
        for (column, &term) in atom.terms.iter().enumerate() {
            let register = self.allocate_register(term);
            let is_bound = term.is_bound(bound);
            pattern.push(if is_bound { 0 } else { FREE | register as u32 });
            key.extend(is_bound.then_some(register));
            match is_bound || binds.iter().any(|&(_, other)| other == register) {
                true => checks.push((column, register)),
                false => binds.push((column, register)),
            }
        }
        if is_delta || key.is_empty() {
            Step::Scan { relation, is_delta, binds, checks, exit }
        } else if binds.is_empty() {
            database.ensure_set(relation);
            Step::Test { relation, tuple: key }
        } else {
            goal::canonicalize_variables(&mut pattern);
            let index = database.relations[relation].get_or_create_index(&pattern);
            self.indexes.push((relation, index));
            let binds = binds.into_iter().map(|(_, register)| register).collect();
            Step::Lookup { relation, index, key, binds, exit }
        }
    }
}

/// Estimates, for each step of `order`, the nodes that the later literals take if none of them
/// fails.
fn estimate_remaining_nodes(
    body: &[Literal],
    order: &[usize],
    mut bound: Vec<bool>,
    database: &mut Database,
) -> Vec<f32> {
    let mut work = Vec::with_capacity(order.len());
    for (step_index, &position) in order.iter().enumerate() {
        let is_loop =
            |atom: &&Atom| step_index > 0 && atom.variables().any(|variable| !bound[variable]);
        let fan_out = body[position]
            .as_atom()
            .filter(is_loop)
            .map(|atom| database.estimate_fan_out(atom, &bound));
        work.push(fan_out.map_or(1.0, |tuples| tuples.max(1.0)));
        body[position].for_each_variable(|variable| bound[variable] = true);
    }
    let mut later_nodes = 0.0;
    for nodes in work.iter_mut().rev() {
        let fan_out = std::mem::replace(nodes, later_nodes);
        later_nodes = fan_out * (1.0 + later_nodes);
    }
    work
}
