//! Semi-naive evaluation of the rules of one stratum.
//!
//! Relations are processed from a queue. The new rows (the delta) of each are joined with the
//! already processed rows of the others, so an iteration costs only what has changed, however large
//! the stratum is.

use std::collections::VecDeque;
use std::ops::Range;

use super::database::Database;
use super::join::{Join, ProvenanceSink};
use super::memo::Memo;
use super::order::estimate_ordering_work;
use super::plan::Plan;
use crate::limits::{Budget, StopReason};
use crate::program::Query;
use crate::proof::Provenance;
use crate::rule::{Atom, Literal, PredicateId, Rule};
use crate::store::{AtomIndex, Rows, TupleSet};

/// If a predicate has more triggers than this, each new row selects its triggers through an index
/// of their constants.
const MAX_UNINDEXED_TRIGGERS: usize = 16;
/// Plans are rebuilt each time the stratum has grown by this factor.
const REPLAN_GROWTH_FACTOR: usize = 4;
/// An index can be several times larger than its rows, so the limits are checked after each batch.
const INDEX_BATCH_ROWS: usize = 1 << 16;

/// The rule index that denotes a stated fact, whose arguments are the slots.
pub(super) const FACT_RULE_INDEX: usize = u32::MAX as usize;

/// The origin of an evaluated rule, which determines how its derivations are recorded.
#[derive(Clone, Copy)]
pub(super) enum RuleSource {
    /// The rule of the program at this index.
    Rule(usize),
    /// The branch of the query at this index.
    Branch(usize),
    /// The rule at this index, or [`FACT_RULE_INDEX`], in a tail-recursive adornment.
    TailRecursive(usize),
    /// A rule that the transformation added, which does not appear in proofs.
    Auxiliary,
}

/// The destinations of derivations, by the [`RuleSource`] of the rule that fired.
pub(super) struct ProvenanceStores<'a> {
    pub answers: &'a mut Provenance,
    pub derived: &'a mut Provenance,
    pub tail_steps: &'a mut Provenance,
}

pub(super) struct Evaluation<'a, 'p> {
    pub query: &'a Query<'a>,
    pub database: &'a mut Database<'p>,
    pub budget: &'a mut Budget,
    /// `None` unless proofs were requested.
    pub provenance: Option<ProvenanceStores<'a>>,
    /// Whether one answer to the query is enough.
    pub first: bool,
}

/// A recursive body atom, whose new tuples cause its rule to be evaluated.
struct Trigger<'a> {
    rule: &'a Rule,
    source: RuleSource,
    literal: usize,
    /// Whether an earlier atom of the body has the same predicate.
    is_repeated: bool,
    /// The row count of the stratum when the plan was last built.
    planned_row_count: usize,
    plan: Option<Box<Plan>>,
}

impl Evaluation<'_, '_> {
    /// Evaluates `rules` to a fixpoint. Their heads may depend on each other, and otherwise only on
    /// complete relations.
    pub fn evaluate_stratum(&mut self, rules: &[(&Rule, RuleSource)]) -> Result<(), StopReason> {
        let mut heads: Vec<_> = rules.iter().map(|(rule, _)| rule.head.predicate).collect();
        heads.sort_unstable();
        heads.dedup();
        heads.iter().for_each(|&head| self.database.relations[head as usize].hide_rows());
        let mut triggers = Vec::new();
        let mut atoms = Vec::new();
        for &(rule, source) in rules {
            let start = triggers.len();
            for (literal, atom) in rule.body.iter().enumerate() {
                let Some(atom) =
                    atom.as_atom().filter(|a| heads.binary_search(&a.predicate).is_ok())
                else {
                    continue;
                };
                let is_repeated =
                    atoms[start..].iter().any(|a: &&Atom| a.predicate == atom.predicate);
                triggers.push(Trigger {
                    rule,
                    source,
                    literal,
                    is_repeated,
                    planned_row_count: 0,
                    plan: None,
                });
                atoms.push(atom);
            }
            if triggers.len() == start && self.can_fire(rule, None) {
                let is_answer = matches!(source, RuleSource::Branch(_));
                let mut plan = self.build_plan(rule, None, is_answer && self.first)?;
                let is_distinct = is_answer && rules.len() == 1 && keeps_every_variable(rule);
                self.execute_plan(rule, source, &mut plan, 0..0, is_distinct)?;
            }
        }
        self.propagate_deltas(&heads, &mut triggers, &AtomIndex::new(atoms.into_iter()))
    }

    fn propagate_deltas(
        &mut self,
        heads: &[PredicateId],
        triggers: &mut [Trigger],
        trigger_index: &AtomIndex,
    ) -> Result<(), StopReason> {
        let mut queue: VecDeque<_> = heads.iter().copied().collect();
        let mut jobs = Vec::new();
        let mut row_count = 0;
        while let Some(predicate) = queue.pop_front() {
            let relation = &self.database.relations[predicate as usize];
            let delta_rows = relation.visible_row_count..relation.rows.len();
            if delta_rows.is_empty() {
                continue;
            }
            row_count += delta_rows.len();
            jobs.clear();
            let candidates = trigger_index.find_by_predicate(predicate);
            if candidates.len() <= MAX_UNINDEXED_TRIGGERS {
                jobs.extend(candidates.map(|trigger| (trigger, delta_rows.clone())));
            } else {
                jobs.extend(
                    trigger_index
                        .find_without_constants(predicate)
                        .map(|trigger| (trigger, delta_rows.clone())),
                );
                for row in delta_rows.clone() {
                    let specific =
                        trigger_index.find_by_constant(predicate, relation.rows.get(row));
                    let start = jobs.len();
                    jobs.extend(specific.map(|trigger| (trigger, row..row + 1)));
                    let bytes = || self.database.byte_count() + size_of_val(&jobs[..]);
                    self.budget.count_work(1 + jobs.len() - start, bytes)?;
                }
            }
            // The delta of a predicate's first atom in a body is joined with only old rows of its
            // later atoms, whose deltas are then joined with all rows. Each pair of new rows is
            // therefore joined once.
            for is_repeated in [false, true] {
                for (trigger, rows) in &jobs {
                    let trigger = &mut triggers[*trigger];
                    if trigger.is_repeated == is_repeated
                        && self.run_trigger(trigger, rows.clone(), row_count)?
                    {
                        queue.push_back(trigger.rule.head.predicate);
                    }
                }
                self.database.relations[predicate as usize].visible_row_count = delta_rows.end;
            }
        }
        Ok(())
    }

    /// Runs `trigger` on the new `rows`, and returns true if its head gained tuples.
    fn run_trigger(
        &mut self,
        trigger: &mut Trigger,
        rows: Range<usize>,
        row_count: usize,
    ) -> Result<bool, StopReason> {
        let rule = trigger.rule;
        let literal = Some(trigger.literal);
        self.budget.count_work(rule.body.len(), || self.database.byte_count())?;
        if !self.can_fire(rule, literal) {
            return Ok(false);
        }
        // A plan is cached only from its second use, so that rules that fire once retain no memory.
        let should_cache = trigger.planned_row_count > 0;
        let cached = trigger
            .plan
            .take()
            .filter(|_| row_count < REPLAN_GROWTH_FACTOR * trigger.planned_row_count);
        let mut plan = match cached {
            Some(plan) => plan,
            None => {
                trigger.planned_row_count = row_count;
                Box::new(self.build_plan(rule, literal, false)?)
            }
        };
        let has_grown = self.execute_plan(rule, trigger.source, &mut plan, rows, false)?;
        trigger.plan = should_cache.then_some(plan);
        Ok(has_grown)
    }

    fn build_plan(
        &mut self,
        rule: &Rule,
        delta_position: Option<usize>,
        first: bool,
    ) -> Result<Plan, StopReason> {
        self.budget
            .count_work(estimate_ordering_work(&rule.body), || self.database.byte_count())?;
        Ok(Plan::new(rule, delta_position, first, self.database))
    }

    /// Returns true if every body atom except the one at `delta_position` has a visible tuple.
    fn can_fire(&self, rule: &Rule, delta_position: Option<usize>) -> bool {
        let has_rows =
            |atom: &Atom| self.database.relations[atom.predicate as usize].visible_row_count > 0;
        let mut literals = rule.body.iter().enumerate();
        literals.all(|(position, literal)| {
            delta_position == Some(position) || literal.as_atom().is_none_or(has_rows)
        })
    }

    /// Runs `plan`, and returns true if the head gained tuples. `is_distinct` asserts that it
    /// produces no duplicates.
    fn execute_plan(
        &mut self,
        rule: &Rule,
        source: RuleSource,
        plan: &mut Plan,
        delta_rows: Range<usize>,
        is_distinct: bool,
    ) -> Result<bool, StopReason> {
        let database = &mut *self.database;
        let head = rule.head.predicate as usize;
        for &(relation, index) in &plan.indexes {
            loop {
                let added_count =
                    database.relations[relation].extend_index(index, INDEX_BATCH_ROWS);
                database.update_byte_count(relation);
                self.budget.count_work(added_count, || database.byte_count())?;
                if added_count < INDEX_BATCH_ROWS {
                    break;
                }
            }
        }
        if !is_distinct {
            database.ensure_set(head);
        }
        let variable_count = rule.variable_count as usize;
        let program = self.query.program;
        let mut other_bytes =
            database.byte_count() - database.sets[head].as_ref().map_or(0, TupleSet::byte_count);
        let sink = self.provenance.as_mut().and_then(
            |ProvenanceStores { answers, derived, tail_steps }| match source {
                RuleSource::Rule(rule) => {
                    let predicate = Some(program.rules[rule].head.predicate);
                    other_bytes += tail_steps.byte_count();
                    Some(ProvenanceSink { provenance: derived, predicate, rule, variable_count })
                }
                RuleSource::Branch(rule) => {
                    other_bytes += derived.byte_count() + tail_steps.byte_count();
                    Some(ProvenanceSink {
                        provenance: answers,
                        predicate: None,
                        rule,
                        variable_count,
                    })
                }
                RuleSource::TailRecursive(rule) => {
                    other_bytes += derived.byte_count();
                    Some(ProvenanceSink {
                        provenance: tail_steps,
                        predicate: Some(head as u32),
                        rule,
                        variable_count,
                    })
                }
                RuleSource::Auxiliary => None,
            },
        );
        let mut join = Join {
            query: self.query,
            rule_id: rule.id,
            relations: &database.relations,
            sets: &mut database.sets,
            delta_rows,
            registers: &mut plan.registers,
            head: &plan.head,
            deduplicating_relation: (!is_distinct).then_some(head),
            new_rows: Rows::new(plan.head.len()),
            sink,
            memo: Memo::default(),
            budget: self.budget,
            other_bytes,
        };
        let status = join.run_steps::<true>(&plan.steps);
        let new_rows = join.new_rows;
        let has_grown = !new_rows.is_empty();
        if has_grown {
            database.relations[head].rows.to_mut().append(new_rows);
            database.update_byte_count(head);
        }
        status.map(|_| has_grown)
    }
}

/// Returns true if the head contains every variable that the body binds, so that all solutions are
/// distinct.
fn keeps_every_variable(rule: &Rule) -> bool {
    let mut is_in_head = vec![false; rule.variable_count as usize];
    rule.head.variables().for_each(|variable| is_in_head[variable] = true);
    rule.body
        .iter()
        .filter_map(Literal::as_atom)
        .flat_map(Atom::variables)
        .all(|variable| is_in_head[variable])
}
