//! The facts and rules that unify with each goal, in the order in which they are tried.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;

use crate::goal::{self, FREE};
use crate::limits::{Budget, StopReason};
use crate::program::Query;
use crate::rule::PredicateId;
use crate::store::{Interner, Relation, Rows};

/// A fact, identified by its row index, or a rule, identified by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Clause {
    Fact(u32),
    Rule(u32),
}

/// Estimates the probability that a clause leads from a goal to an answer.
pub(crate) trait Scorer {
    fn score_clause(&mut self, query: &Query, goal: &[u32], clause: Clause) -> f32;
}

/// The stated facts of each predicate, with the row index as an additional column.
#[derive(Default)]
pub(crate) struct IndexedFacts(HashMap<PredicateId, Relation<'static>>);

pub(super) struct ClauseCache<'a> {
    pub facts: &'a mut IndexedFacts,
    pub scorer: Option<&'a mut dyn Scorer>,
    pub goals: Interner,
    /// The range of `scored` that belongs to each goal.
    pub ranges: Vec<Range<usize>>,
    pub scored: Vec<(f32, Clause)>,
}

impl<'a> ClauseCache<'a> {
    pub fn new(facts: &'a mut IndexedFacts, scorer: Option<&'a mut dyn Scorer>) -> Self {
        Self { facts, scorer, goals: Interner::default(), ranges: Vec::new(), scored: Vec::new() }
    }

    /// Returns the id of `goal`. Its clauses are cached by descending score, or in source order
    /// without a scorer.
    pub fn intern_goal(
        &mut self,
        query: &Query,
        goal: &[u32],
        budget: &mut Budget,
    ) -> Result<u32, StopReason> {
        let (id, is_new) = self.goals.insert(goal);
        if is_new {
            budget.count_work(query.program.head_index.find_by_predicate(goal[0]).len(), || {
                self.byte_count()
            })?;
            let start = self.scored.len();
            for (_, clause) in self.find_unifying_clauses(query, goal) {
                let score = self
                    .scorer
                    .as_mut()
                    .map_or(1.0, |scorer| scorer.score_clause(query, goal, clause));
                self.scored.push((score, clause));
                if self.scored.len().is_multiple_of(256) {
                    budget.check_limits(self.byte_count())?;
                }
            }
            self.scored[start..].sort_by(|a, b| b.0.total_cmp(&a.0));
            self.ranges.push(start..self.scored.len());
        }
        Ok(id)
    }

    /// Returns the clauses that unify with `goal`, with their source positions, in source order.
    fn find_unifying_clauses(&mut self, query: &Query, goal: &[u32]) -> Vec<(usize, Clause)> {
        let program = query.program;
        let mut clauses = Vec::new();
        let mut slots = Vec::new();
        let Some(definition) = program.definitions.get(goal[0] as usize) else { return clauses };
        let facts = self.facts.0.entry(goal[0]).or_insert_with(|| {
            let mut rows = Rows::new(goal.len());
            let indexed_rows = (0..).zip(definition.facts.iter());
            indexed_rows
                .for_each(|(row_index, row)| rows.push(row.iter().copied().chain([row_index])));
            Relation::new(Cow::Owned(rows))
        });
        let (index, mut matches) =
            facts.find_matches(&[&goal[1..], &[FREE + goal.len() as u32 - 1]].concat());
        while matches.len > 0 {
            let row = facts.indexes[index].pop_match(&mut matches).last().copied().unwrap_or(0);
            clauses.push((2 * row as usize + 1, Clause::Fact(row)));
        }
        for rule in program.head_index.find_candidates(goal) {
            if goal::unify_head(&program.rules[rule], &goal[1..], &mut slots) {
                clauses.push((
                    2 * program.rule_locations[rule].preceding_fact_count,
                    Clause::Rule(rule as u32),
                ));
            }
        }
        clauses.sort_unstable();
        clauses
    }

    /// Returns the score of the best clause of `goal`, or 0 if it has none.
    pub fn get_best_score(&self, goal: u32) -> f32 {
        self.scored[self.ranges[goal as usize].clone()].first().map_or(0.0, |&(score, _)| score)
    }

    pub fn byte_count(&self) -> usize {
        self.goals.byte_count() + size_of_val(&self.ranges[..]) + size_of_val(&self.scored[..])
    }
}
