//! Depth-limited search without tabling, as in the reasoners of White, Lipsey and Heflin (2025).
//!
//! The standard reasoner selects the leftmost subgoal, and tries its clauses in source order. A
//! guided one selects the subgoal whose best clause has the lowest score, and tries its clauses by
//! descending score.

mod bindings;
mod choice;
mod clauses;
mod trace;

use std::ops::Range;

use cob_kg::syntax::Comparison;
use foldhash::HashMap;

use self::bindings::{Bindings, Mark};
use self::clauses::ClauseCache;
pub(crate) use self::clauses::{Clause, IndexedFacts, Scorer};
use crate::goal::is_free;
use crate::limits::{Budget, StopReason};
use crate::outcome::AnswerSet;
use crate::program::Query;
use crate::proof::Provenance;
use crate::rule::{Atom, Literal, RuleId};

/// No rule is tried against a goal at this depth.
const MAX_DEPTH: u32 = 15;

/// A literal that is still to be proved.
#[derive(Clone, Copy)]
struct PendingLiteral<'a> {
    literal: &'a Literal,
    /// The offset of its rule's variables in the bindings.
    base: usize,
    depth: u32,
    rule_id: RuleId,
}

/// A goal on the current path.
struct ChoicePoint<'a> {
    atom: &'a Atom,
    base: usize,
    depth: u32,
    goal: u32,
    /// The remaining clauses. The clause just before this range is the active one.
    untried_clauses: Range<usize>,
    /// The other pending literals.
    other_literals: Range<usize>,
    mark: Mark,
}

pub(crate) struct DepthFirstSearch<'a> {
    query: &'a Query<'a>,
    budget: &'a mut Budget,
    clauses: ClauseCache<'a>,
    bindings: Bindings,
    /// The concatenated lists of pending literals of the choice points on `path`.
    pending: Vec<PendingLiteral<'a>>,
    path: Vec<ChoicePoint<'a>>,
    max_depth: u32,
    /// The number of times that the depth limit has pruned the search.
    cutoff_count: u64,
    pub answers: AnswerSet,
    pub derived: Provenance,
    /// While collecting training examples, whether each pair of goal and clause led to an answer.
    trace: Option<HashMap<(u32, Clause), bool>>,
    goal: Vec<u32>,
}

impl<'a> DepthFirstSearch<'a> {
    pub fn new(
        query: &'a Query<'a>,
        facts: &'a mut IndexedFacts,
        scorer: Option<&'a mut dyn Scorer>,
        budget: &'a mut Budget,
    ) -> Self {
        Self {
            query,
            budget,
            clauses: ClauseCache::new(facts, scorer),
            bindings: Bindings::default(),
            pending: Vec::new(),
            path: Vec::new(),
            max_depth: MAX_DEPTH,
            cutoff_count: 0,
            answers: AnswerSet::new(query),
            derived: Provenance::default(),
            trace: None,
            goal: Vec::new(),
        }
    }

    /// Searches for all answers of the query, or for one if `first` is set.
    pub fn solve_query(&mut self, first: bool) -> Result<(), StopReason> {
        self.cutoff_count = 0;
        for (branch, rule) in self.query.rules.iter().enumerate() {
            let mark = self.bindings.get_mark();
            let base = self.bindings.allocate_variables(rule);
            let is_solved = self.search_body(&rule.body, rule.id, base, 0, &mut |search| {
                search.record_path();
                search.answers.insert_answer(
                    search.query,
                    branch,
                    &search.bindings.resolve_slots(rule, base),
                );
                first
            })?;
            if is_solved {
                return Ok(());
            }
            self.bindings.backtrack_to(mark);
        }
        if self.cutoff_count > 0 { Err(StopReason::Depth) } else { Ok(()) }
    }

    /// Counts a node, and the work of copying `pending_count` literals.
    fn count_node(&mut self, pending_count: usize) -> Result<(), StopReason> {
        let bytes = || {
            let path = size_of_val(&self.pending[..]) + size_of_val(&self.path[..]);
            let retained =
                self.clauses.byte_count() + self.answers.byte_count() + self.derived.byte_count();
            path + self.bindings.byte_count() + retained
        };
        self.budget.count_work(pending_count, bytes)?;
        self.budget.count_node(bytes)
    }

    /// Calls `should_stop` at each solution of `body`, and returns true as soon as it does.
    fn search_body(
        &mut self,
        body: &'a [Literal],
        rule_id: RuleId,
        base: usize,
        depth: u32,
        should_stop: &mut dyn FnMut(&mut Self) -> bool,
    ) -> Result<bool, StopReason> {
        let path_start = self.path.len();
        let pending_start = self.pending.len();
        let mark = self.bindings.get_mark();
        self.pending.extend(body.iter().map(|literal| PendingLiteral {
            literal,
            base,
            depth,
            rule_id,
        }));
        let mut list_start = Some(pending_start);
        while let Some(start) = list_start {
            if self.evaluate_tests(start)? {
                if self.pending.len() > start {
                    self.push_choice_point(start)?;
                } else if should_stop(self) {
                    break;
                }
            }
            list_start = self.try_next_clause(path_start)?;
        }
        self.path.truncate(path_start);
        self.pending.truncate(pending_start);
        self.bindings.backtrack_to(mark);
        Ok(list_start.is_some())
    }

    /// Evaluates the pending comparisons, computations and negations from `start` on whose operands
    /// are bound. Returns true if they all hold.
    fn evaluate_tests(&mut self, start: usize) -> Result<bool, StopReason> {
        loop {
            let is_ready = |&PendingLiteral { literal, base, .. }: &PendingLiteral| {
                literal.as_atom().is_none()
                    && literal.is_ready(|term| !is_free(self.bindings.resolve_term(term, base)))
            };
            let Some(position) = self.pending[start..].iter().position(is_ready) else {
                return Ok(true);
            };
            let PendingLiteral { literal, base, depth, rule_id } =
                self.pending.remove(start + position);
            let cutoff_count = self.cutoff_count;
            let holds = match literal {
                &Literal::Compare(untried_clauses, comparison, right) => {
                    let [untried_clauses, right] =
                        [untried_clauses, right].map(|term| self.bindings.resolve_term(term, base));
                    match comparison {
                        Comparison::Equal => self.bindings.unify_values(untried_clauses, right),
                        _ => self.query.test_comparison(
                            untried_clauses,
                            comparison,
                            right,
                            rule_id,
                            self.budget,
                        ),
                    }
                }
                Literal::Compute(computation) => {
                    let get_value = |term| self.bindings.resolve_term(term, base);
                    let result = get_value(computation.result);
                    let value = self.query.compute_value(
                        &computation.expression,
                        get_value,
                        rule_id,
                        self.budget,
                    )?;
                    value.is_some_and(|value| self.bindings.unify_values(result, value))
                }
                // A search that reached the depth limit does not prove that there is no solution.
                Literal::Not(negation) if depth <= self.max_depth => {
                    !self.search_body(&negation.body, rule_id, base, depth + 1, &mut |_| true)?
                        && self.cutoff_count == cutoff_count
                }
                _ => {
                    self.cutoff_count += 1;
                    false
                }
            };
            if !holds {
                return Ok(false);
            }
        }
    }
}
