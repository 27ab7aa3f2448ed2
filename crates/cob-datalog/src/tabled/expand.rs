//! Expansion of a selected literal: the facts, answers and rules of an atom, or the subsearch of a
//! negation.

use super::estimate::compute_retry_cost;
use super::frame::{Body, Frame, PENDING};
use super::search::{Search, Work};
use super::tables::Cursor;
use crate::goal;
use crate::limits::StopReason;
use crate::rule::{Atom, Literal, Negation};
use crate::store::Matches;

impl<'a> Search<'a, '_> {
    /// Makes the instance of `atom` the current goal, and returns the index id and the stated facts
    /// that unify with it.
    pub(super) fn find_facts(&mut self, atom: &Atom) -> Result<(usize, Matches), StopReason> {
        goal::write_goal(atom, &self.state, &mut self.goal);
        let facts =
            self.facts.get_mut(atom.predicate as usize).filter(|facts| facts.visible_row_count > 0);
        let Some(facts) = facts else { return Ok(Default::default()) };
        let index_count = facts.indexes.len();
        let row_count = facts.visible_row_count;
        let result = facts.find_matches(&self.goal[1..]);
        if facts.indexes.len() > index_count {
            self.count_work(row_count)?;
        }
        Ok(result)
    }

    /// Creates the tasks for a goal, and immediately runs its first fact, answer or rule. If it has
    /// none, the lookup itself counts as a node, so every lookup is counted.
    pub(super) fn expand_goal(&mut self, frame_index: u32, atom: &Atom) -> Result<(), StopReason> {
        let Frame { body, is_existential, remaining_cost, .. } = self.frames[frame_index as usize];
        let cost =
            if is_existential { remaining_cost } else { remaining_cost + compute_retry_cost(0) };
        let (index, matches) = self.find_facts(atom)?;
        let facts =
            Work::Facts { frame: frame_index, tried_count: 0, index: index as u32, matches };
        let mut first_task = (matches.len > 0).then(|| self.add_task(body.table, cost, facts));
        if self.query.program.has_rules(atom.predicate) && !(is_existential && first_task.is_some())
        {
            if self.derived.atoms.find_id(&self.goal).is_some() {
                self.count_node()?;
                return self.advance_body(body);
            }
            let scope = self.negations.len();
            let (table, is_new) =
                self.tables.open_table(&self.goal, matches.len > 0, scope, &mut self.agenda);
            let cursor = Cursor::new(table);
            let consumer = self.add_task(
                body.table,
                cost,
                Work::Answers { frame: frame_index, tried_count: 0, cursor },
            );
            self.agenda.add_consumer(consumer, table);
            if first_task.is_none() && self.tables.next_answer(cursor).is_some() {
                first_task = Some(consumer);
            } else {
                self.tables.schedule_consumer(consumer, cursor, &mut self.agenda);
            }
            if is_new {
                first_task = self.add_rules(table, first_task)?;
            }
        }
        match first_task {
            Some(task) => self.run_task(task),
            None => self.count_node(),
        }
    }

    /// Adds a task for each rule that unifies with the goal. Returns `first_task` or else the
    /// cheapest new task, and queues the others. A candidate rule that fails to unify counts as a
    /// node.
    fn add_rules(
        &mut self,
        table: u32,
        first_task: Option<u32>,
    ) -> Result<Option<u32>, StopReason> {
        let program = self.query.program;
        let goal = self.goal.clone();
        let has_choice =
            first_task.is_some() || program.head_index.find_by_predicate(goal[0]).len() > 1;
        let mut best = first_task.map(|task| (f32::NEG_INFINITY, task));
        for rule_index in program.head_index.find_candidates(&goal) {
            let rule = &program.rules[rule_index];
            if !goal::unify_head(rule, &goal[1..], &mut self.state) {
                self.count_node()?;
                continue;
            }
            self.count_work(self.state.len() + rule.body.len())?;
            let cost = if has_choice { self.estimate_rule_cost(rule_index) } else { 0.0 };
            let candidate = (cost, self.add_task(table, cost, Work::Rule(rule_index as u32)));
            let other = match best {
                Some((min_cost, _)) if min_cost <= cost => Some(candidate),
                _ => best.replace(candidate),
            };
            other.into_iter().for_each(|(_, task)| self.agenda.push(task));
        }
        Ok(best.map(|(_, task)| task))
    }

    /// Searches for a counterexample to `negation` in a new scope.
    pub(super) fn start_negation(
        &mut self,
        frame_index: u32,
        negation: &'a Negation,
    ) -> Result<(), StopReason> {
        let body = self.frames[frame_index as usize].body;
        if let [Literal::Atom(atom)] = &negation.body[..]
            && !self.query.program.has_rules(atom.predicate)
        {
            self.count_node()?;
            return if self.find_facts(atom)?.1.len == 0 {
                self.advance_body(body)
            } else {
                Ok(())
            };
        }
        let table = self.tables.open_root(self.negations.len() + 1, &mut self.agenda);
        self.negations.push((frame_index, table));
        self.state.truncate(body.variable_count());
        self.state.extend(negation.body.iter().map(|_| PENDING));
        self.advance_body(Body { literals: &negation.body, table, ..body })
    }
}
