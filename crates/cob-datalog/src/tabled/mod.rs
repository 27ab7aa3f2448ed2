//! Best-first backward chaining, with an answer table for each goal.
//!
//! Each goal is proved once, however often it is called, and each consumer reads each answer once.
//! The search is complete, and it terminates unless arithmetic creates infinitely many goals or
//! answers.

mod agenda;
mod estimate;
mod expand;
mod frame;
mod heuristic;
mod search;
mod select;
mod tables;

use std::borrow::Cow;

pub(crate) use self::estimate::{CostModel, Estimate};
use self::heuristic::Heuristic;
use self::search::Search;
use crate::goal;
use crate::limits::{Budget, StopReason};
use crate::outcome::AnswerSet;
use crate::program::{Program, Query};
use crate::proof::Provenance;
use crate::rule::Rule;
use crate::store::Relation;
use crate::term::Value;

/// The tabled evaluator. It caches indexes and statistics of the stated facts, and starts each
/// query with empty tables.
pub(crate) struct TabledEngine<'p> {
    facts: Vec<Relation<'p>>,
    pub heuristic: Heuristic,
}

impl<'p> TabledEngine<'p> {
    pub fn new(program: &'p Program) -> Self {
        let facts = program
            .definitions
            .iter()
            .map(|definition| Relation::new(Cow::Borrowed(&definition.facts)));
        Self { facts: facts.collect(), heuristic: Heuristic::new(program) }
    }

    /// Adds the answers of `query` to `answers`, or only one of them if `first` is set. Returns the
    /// status and the derivations of intermediate atoms.
    pub fn solve_query<'a>(
        &'a mut self,
        query: &'a Query,
        cost_model: Option<&'a mut dyn CostModel>,
        first: bool,
        budget: &'a mut Budget,
        answers: &'a mut AnswerSet,
    ) -> (Result<(), StopReason>, Provenance) {
        let mut search =
            Search::new(query, &mut self.facts, &self.heuristic, cost_model, first, budget);
        search.answers = Some(answers);
        let status = query.rules.iter().enumerate().try_for_each(|(branch, rule)| {
            search.state = goal::make_unbound_slots(rule).collect();
            if search.agenda.is_closed(0) { Ok(()) } else { search.start_rule(rule, branch, 0) }
        });
        (status.and_then(|()| search.run_agenda()), search.derived)
    }

    /// Returns the nodes needed for a first proof of the body of `rule` from `slots`, or `None` if
    /// `max_nodes` do not find one. `query` can be any query to the program, and only supplies
    /// symbols.
    pub fn measure_proof_nodes(
        &mut self,
        query: &Query,
        rule: &Rule,
        slots: Vec<Value>,
        cost_model: Option<&mut dyn CostModel>,
        max_nodes: u64,
    ) -> Option<u64> {
        let mut budget = Budget::from_node_limit(max_nodes);
        let cost_model = cost_model.map(|cost_model| cost_model as &mut dyn CostModel);

        let mut search =
            Search::new(query, &mut self.facts, &self.heuristic, cost_model, true, &mut budget);
        search.state = slots;
        let status = search.start_rule(rule, 0, 0).and_then(|()| search.run_agenda());
        let is_proved = status.is_ok() && search.agenda.is_closed(0);
        is_proved.then(|| budget.node_count())
    }
}
