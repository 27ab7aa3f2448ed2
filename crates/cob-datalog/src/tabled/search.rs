//! The main loop of tabled search, which pops tasks from the agenda and runs them.

use super::agenda::Agenda;
use super::estimate::{CostModel, compute_retry_cost};
use super::frame::{Body, Frame, PENDING, PROVED};
use super::heuristic::Heuristic;
use super::tables::{Cursor, Tables};
use crate::goal;
use crate::limits::{Budget, StopReason};
use crate::outcome::AnswerSet;
use crate::program::Query;
use crate::proof::Provenance;
use crate::rule::{Literal, Rule};
use crate::store::{Matches, Relation};
use crate::term::Value;

/// After this many nodes, the search uses the heuristic instead of the guide.
const MAX_GUIDED_NODES: u64 = 100_000;

/// The operation of a task. Frames and rules are identified by their indices.
#[derive(Clone, Copy)]
pub(super) enum Work {
    /// Tries a rule against the goal of its table.
    Rule(u32),
    /// Expands the next literal of a frame.
    Expand(u32),
    /// Tries the next matching fact against the next literal of a frame.
    Facts { frame: u32, tried_count: u32, index: u32, matches: Matches },
    /// Consumes the next answer in the table of that literal.
    Answers { frame: u32, tried_count: u32, cursor: Cursor },
}

pub(super) struct Search<'a, 'p> {
    pub query: &'a Query<'a>,
    pub heuristic: &'a Heuristic,
    pub cost_model: Option<&'a mut dyn CostModel>,
    pub first: bool,
    pub facts: &'a mut [Relation<'p>],
    pub budget: &'a mut Budget,
    /// `None` if the caller only needs to know whether an answer exists.
    pub answers: Option<&'a mut AnswerSet>,
    pub derived: Provenance,
    pub agenda: Agenda,
    pub tables: Tables,
    /// Indexed by task id.
    work: Vec<Work>,
    pub frames: Vec<Frame<'a>>,
    pub states: Vec<Value>,
    /// The frames that are suspended on a negation, each with the table that searches for a
    /// counterexample. Only the innermost scope runs, and its negation holds if it runs out of
    /// tasks.
    pub negations: Vec<(u32, u32)>,
    // The current state and goal, and scratch buffers.
    pub state: Vec<Value>,
    pub goal: Vec<u32>,
    pub subgoal: Vec<u32>,
    pub variable_uses: Vec<(u32, usize)>,
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(
        query: &'a Query<'a>,
        facts: &'a mut [Relation<'p>],
        heuristic: &'a Heuristic,
        cost_model: Option<&'a mut dyn CostModel>,
        first: bool,
        budget: &'a mut Budget,
    ) -> Self {
        let mut search = Self {
            query,
            heuristic,
            cost_model,
            first,
            facts,
            budget,
            answers: None,
            derived: Provenance::default(),
            agenda: Agenda::default(),
            tables: Tables::default(),
            work: Vec::new(),
            frames: Vec::new(),
            states: Vec::new(),
            negations: Vec::new(),
            state: Vec::new(),
            goal: Vec::new(),
            subgoal: Vec::new(),
            variable_uses: Vec::new(),
        };
        search.agenda.is_fair = search.cost_model.is_some();
        search.tables.open_root(0, &mut search.agenda);
        search
    }

    /// Starts proving the body of `rule` for `table`. The current state must hold the rule's slots.
    pub fn start_rule(
        &mut self,
        rule: &'a Rule,
        rule_index: usize,
        table: u32,
    ) -> Result<(), StopReason> {
        self.state.extend(rule.body.iter().map(|_| PENDING));
        self.advance_body(Body { rule, rule_index: rule_index as u32, literals: &rule.body, table })
    }

    /// Runs tasks until the root table is closed or the agenda is empty.
    pub fn run_agenda(&mut self) -> Result<(), StopReason> {
        while !self.agenda.is_closed(0) {
            if self.budget.node_count() > MAX_GUIDED_NODES {
                self.cost_model = None;
            }
            if self.negations.pop_if(|(_, table)| self.agenda.is_closed(*table)).is_some() {
                continue;
            }
            if let Some(task) = self.agenda.pop(self.negations.len()) {
                self.run_task(task)?;
            } else if let Some((frame, _)) = self.negations.pop() {
                let frame = self.restore_frame(frame);
                self.advance_body(frame.body)?;
            } else {
                break;
            }
        }
        Ok(())
    }

    pub fn count_node(&mut self) -> Result<(), StopReason> {
        let bytes = self.byte_count();
        self.budget.count_node(|| bytes)
    }

    pub fn count_work(&mut self, amount: usize) -> Result<(), StopReason> {
        let bytes = self.byte_count();
        self.budget.count_work(amount, || bytes)
    }

    #[inline]
    fn byte_count(&self) -> usize {
        let task_bytes = size_of_val(&self.work[..]) + size_of_val(&self.frames[..]);
        let answers = self.answers.as_ref().map_or(0, |answers| answers.byte_count());
        let tables =
            self.tables.byte_count() + self.agenda.byte_count() + self.derived.byte_count();
        task_bytes + size_of_val(&self.states[..]) + tables + answers
    }

    pub fn add_task(&mut self, table: u32, cost: f32, work: Work) -> u32 {
        self.work.push(work);
        self.agenda.add_task(table, cost)
    }

    /// Makes the state of `frame` current, with its next literal marked as proved.
    fn restore_frame(&mut self, frame: u32) -> Frame<'a> {
        let frame = self.frames[frame as usize];
        let variable_count = frame.body.variable_count();
        self.state.clear();
        self.state.extend(
            &self.states[frame.state_offset..][..variable_count + frame.body.literals.len()],
        );
        self.state[variable_count + usize::from(frame.next_literal)] = PROVED;
        frame
    }

    /// Queues `body` in the current state, or derives its head if no literal is pending.
    pub fn advance_body(&mut self, body: Body<'a>) -> Result<(), StopReason> {
        self.count_work(self.state.len())?;
        if !self.evaluate_tests(body)? {
            return Ok(());
        }
        let Some((frame, cost)) = self.select_literal(body) else { return self.derive_head(body) };
        self.frames.push(frame);
        let task = self.add_task(body.table, cost, Work::Expand(self.frames.len() as u32 - 1));
        self.agenda.push(task);
        Ok(())
    }

    fn derive_head(&mut self, body: Body) -> Result<(), StopReason> {
        let table = body.table;
        let slots = &self.state[..body.variable_count()];
        let goal = self.tables.get_goal(table);
        if goal.is_empty() {
            if table == 0
                && let Some(answers) = &mut self.answers
            {
                answers.insert_answer(self.query, body.rule_index as usize, slots);
            }
            if table > 0 || self.first {
                self.agenda.close_table(table);
            }
            return Ok(());
        }
        goal::write_goal(&body.rule.head, slots, &mut self.subgoal);
        // Consumers read the stated facts directly, so those are not added to the table.
        if self.tables.has_facts(table) && self.derived.atoms.find_id(&self.subgoal).is_none() {
            self.count_node()?;
            if self.find_facts(&body.rule.head)?.1.len > 0 {
                return Ok(());
            }
        }
        let atom = &self.subgoal;
        let slots = &self.state[..body.variable_count()];
        let (id, _) = self.derived.record_atom(atom, Some((body.rule_index as usize, slots)));
        self.tables.add_answer(table, id, &mut self.agenda);
        if let Some(ground_table) = self.tables.find_table(atom, self.negations.len()) {
            self.tables.add_answer(ground_table, id, &mut self.agenda);
            self.agenda.close_table(ground_table);
        }
        Ok(())
    }

    pub fn run_task(&mut self, task: u32) -> Result<(), StopReason> {
        match self.work[task as usize] {
            Work::Rule(rule_index) => {
                self.count_node()?;
                let rule = &self.query.program.rules[rule_index as usize];
                let table = self.agenda.get_table(task);
                goal::unify_head(rule, &self.tables.get_goal(table)[1..], &mut self.state);
                self.start_rule(rule, rule_index as usize, table)?;
            }
            Work::Expand(frame_index) => match self.restore_frame(frame_index).literal() {
                Literal::Atom(atom) => self.expand_goal(frame_index, atom)?,
                Literal::Not(negation) => self.start_negation(frame_index, negation)?,
                Literal::Compare(..) | Literal::Compute(_) => {}
            },
            Work::Facts { frame: frame_index, tried_count, index, mut matches } => {
                self.count_node()?;
                let frame = self.restore_frame(frame_index);
                let Some(atom) = frame.literal().as_atom() else { return Ok(()) };
                let fact_index = &self.facts[atom.predicate as usize].indexes[index as usize];
                goal::bind_free_variables(
                    atom,
                    fact_index.pop_match(&mut matches),
                    &mut self.state,
                );
                if matches.len > 0 && !frame.is_existential {
                    let tried_count = tried_count + 1;
                    self.work[task as usize] =
                        Work::Facts { frame: frame_index, tried_count, index, matches };
                    self.agenda
                        .set_cost(task, frame.remaining_cost + compute_retry_cost(tried_count));
                    self.agenda.push(task);
                }
                self.advance_body(frame.body)?;
            }
            Work::Answers { frame: frame_index, tried_count, cursor } => {
                self.count_node()?;
                let frame = self.restore_frame(frame_index);
                let next = frame.literal().as_atom().zip(self.tables.next_answer(cursor));
                let Some((atom, (answer, cursor))) = next else { return Ok(()) };
                goal::unify_atom(atom, &self.derived.atoms.get(answer)[1..], &mut self.state);
                if frame.is_existential {
                    self.agenda.finish_task(task);
                } else {
                    let tried_count = tried_count + 1;
                    self.work[task as usize] =
                        Work::Answers { frame: frame_index, tried_count, cursor };
                    self.agenda
                        .set_cost(task, frame.remaining_cost + compute_retry_cost(tried_count));
                    self.tables.schedule_consumer(task, cursor, &mut self.agenda);
                }
                self.advance_body(frame.body)?;
            }
        }
        Ok(())
    }
}
