//! Set-at-a-time forward chaining: semi-naive evaluation with magic sets.

mod database;
mod fixpoint;
mod join;
mod magic;
mod memo;
mod order;
mod plan;
mod tail;
mod tail_proof;

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashSet;

use self::database::Database;
use self::fixpoint::{Evaluation, ProvenanceStores, RuleSource};
use self::magic::{MagicProgram, rewrite_with_magic_sets};
use self::tail_proof::ProofReconstructor;
use crate::components::find_components;
use crate::limits::{Budget, StopReason};
use crate::outcome::AnswerSet;
use crate::program::{Program, Query};
use crate::proof::Provenance;
use crate::rule::{Literal, PredicateId};
use crate::store::{Relation, Rows};

/// Rewriting and planning a rule takes about as long as this many nodes.
const NODES_PER_RULE: u64 = 300;

/// The forward-chaining evaluator. It caches fully materialized relations between queries.
pub(crate) struct ForwardEngine<'p> {
    program: &'p Program,
    database: Database<'p>,
    /// Indexed by predicate id.
    is_materialized: Vec<bool>,
    /// The derivations, if proofs were requested.
    pub provenance: Option<Arc<Provenance>>,
    /// The nodes spent on query-specific relations, which are not cached.
    unshared_nodes: u64,
    /// The value of `unshared_nodes` at which materialization is next attempted.
    materialization_threshold: u64,
}

impl<'p> ForwardEngine<'p> {
    pub fn new(program: &'p Program, explain: bool) -> Self {
        let provenance = explain.then(|| {
            // Stated facts are recorded first, so that none is justified by a rule that depends on
            // it.
            let mut provenance = Provenance::default();
            for (predicate, definition) in
                (0..).zip(&program.definitions).filter(|(_, definition)| definition.has_rules)
            {
                definition.facts.iter().for_each(|row| {
                    _ = provenance.record_atom(&[&[predicate], row].concat(), None);
                });
            }
            Arc::new(provenance)
        });
        let is_materialized =
            program.definitions.iter().map(|definition| !definition.has_rules).collect();
        let database = Database::new(program);
        Self {
            program,
            database,
            is_materialized,
            provenance,
            unshared_nodes: 0,
            materialization_threshold: 1,
        }
    }

    /// Returns the tuples of `predicate` that have been derived so far.
    pub fn get_rows(&self, predicate: PredicateId) -> &Rows {
        &self.database.relations[predicate as usize].rows
    }

    /// Returns the memory of the derived relations, in bytes.
    pub fn byte_count(&self) -> usize {
        self.database.byte_count()
    }

    /// Returns the relation of `predicate`, for indexed lookups.
    pub fn get_relation_mut(&mut self, predicate: PredicateId) -> &mut Relation<'p> {
        &mut self.database.relations[predicate as usize]
    }

    /// Returns the predicates among `targets` and their transitive dependencies that are not
    /// materialized.
    fn find_incomplete_predicates(
        &self,
        targets: impl Iterator<Item = PredicateId>,
    ) -> HashSet<PredicateId> {
        let mut incomplete = HashSet::default();
        let mut worklist = Vec::from_iter(targets);
        while let Some(predicate) = worklist.pop() {
            if !self.is_materialized[predicate as usize] && incomplete.insert(predicate) {
                self.program.for_each_dependency(predicate, |next| worklist.push(next));
            }
        }
        incomplete
    }

    /// Derives every tuple of `targets`. If a limit is reached, [`get_rows`](Self::get_rows)
    /// returns a subset.
    pub fn materialize_predicates(
        &mut self,
        targets: impl Iterator<Item = PredicateId>,
        budget: &mut Budget,
    ) -> Result<(), StopReason> {
        let program = self.program;
        let query = &Query::empty(self.program);
        let stratum = |&predicate: &PredicateId| program.definitions[predicate as usize].stratum;
        let mut incomplete = Vec::from_iter(self.find_incomplete_predicates(targets));
        incomplete.sort_unstable_by_key(|predicate| (stratum(predicate), *predicate));
        let answers = &mut Provenance::default();
        let tail_steps = &mut Provenance::default();
        let provenance = self.provenance.as_mut().map(|derived| ProvenanceStores {
            answers,
            derived: Arc::make_mut(derived),
            tail_steps,
        });
        let database = &mut self.database;
        let mut evaluation = Evaluation { query, database, budget, provenance, first: false };
        for members in incomplete.chunk_by(|a, b| stratum(a) == stratum(b)) {
            let rules = members
                .iter()
                .flat_map(|&predicate| program.head_index.find_by_predicate(predicate));
            let rules: Vec<_> =
                rules.map(|rule| (&program.rules[rule], RuleSource::Rule(rule))).collect();
            let status = evaluation.evaluate_stratum(&rules);
            for &predicate in members {
                let relation = &mut evaluation.database.relations[predicate as usize];
                relation.visible_row_count = relation.rows.len();
                self.is_materialized[predicate as usize] = status.is_ok();
            }
            status?;
        }
        Ok(())
    }

    /// Adds the answers of `query` to `answers`, or only one of them if `first` is set.
    pub fn solve_query(
        &mut self,
        query: &Query,
        first: bool,
        budget: &mut Budget,
        answers: &mut AnswerSet,
    ) -> Result<(), StopReason> {
        let mut rewritten = self.rewrite_query(query, budget)?;
        // Materialization is attempted with as many nodes as query-specific work has cost so far,
        // which amortizes it over many bound queries.
        if !rewritten.adornments.is_empty() && self.unshared_nodes >= self.materialization_threshold
        {
            let targets = rewritten.adornments.keys().copied();
            let earlier_failures = budget.take_failed_rules();
            let result = budget.run_optional(self.unshared_nodes, |budget| {
                self.materialize_predicates(targets, budget)
            });
            // The query may not need the tuples whose arithmetic failed, so they are no error yet.
            let has_failed = !budget.take_failed_rules().is_empty();
            earlier_failures.into_iter().for_each(|rule| budget.record_failed_rule(rule));
            match result {
                _ if has_failed => self.clear_relations(),
                Ok(()) => self.unshared_nodes = 0,
                Err(StopReason::Memory | StopReason::Integers) => self.clear_relations(),
                Err(_) => {}
            }
            self.materialization_threshold = 2 * self.unshared_nodes + 1;
            rewritten = self.rewrite_query(query, budget)?;
        }
        let status = self
            .materialize_predicates(rewritten.required_predicates.iter().copied(), budget)
            .and_then(|()| {
                let initial_nodes = budget.node_count();
                let status = self.evaluate_rewritten(query, &rewritten, first, budget, answers);
                if !rewritten.adornments.is_empty() {
                    self.unshared_nodes += budget.node_count() - initial_nodes
                        + NODES_PER_RULE * rewritten.rules.len() as u64;
                }
                status
            });
        if matches!(status, Err(StopReason::Memory | StopReason::Integers))
            && answers.rows.is_empty()
        {
            self.clear_relations();
        }
        status
    }

    /// Frees all derived relations.
    fn clear_relations(&mut self) {
        *self = Self {
            unshared_nodes: self.unshared_nodes,
            ..Self::new(self.program, self.provenance.is_some())
        };
    }

    fn rewrite_query(
        &self,
        query: &Query,
        budget: &mut Budget,
    ) -> Result<MagicProgram, StopReason> {
        let explain = self.provenance.is_some();
        let is_materialized = |predicate: PredicateId| self.is_materialized[predicate as usize];
        let rewritten = rewrite_with_magic_sets(query, &is_materialized, explain, budget)?;
        // A predicate that must be materialized anyway needs no adorned version.
        let required =
            self.find_incomplete_predicates(rewritten.required_predicates.iter().copied());
        if rewritten.adornments.keys().any(|predicate| required.contains(predicate)) {
            let will_be_materialized =
                |predicate| is_materialized(predicate) || required.contains(&predicate);
            rewrite_with_magic_sets(query, &will_be_materialized, explain, budget)
        } else {
            Ok(rewritten)
        }
    }

    fn evaluate_rewritten(
        &mut self,
        query: &Query,
        rewritten: &MagicProgram,
        first: bool,
        budget: &mut Budget,
        answers: &mut AnswerSet,
    ) -> Result<(), StopReason> {
        let MagicProgram { rules, arities, answer_relation, .. } = rewritten;
        let predicate_count = self.program.definitions.len();
        for &arity in arities {
            self.database.push_relation(Cow::Owned(Rows::new(arity)), query.get_value_bound());
        }
        let get_local_id = |predicate: PredicateId| predicate.checked_sub(predicate_count as u32);
        let edges = rules.iter().flat_map(|(rule, _)| {
            let calls = rule.body.iter().filter_map(Literal::as_atom);
            calls.filter_map(|call| {
                get_local_id(rule.head.predicate).zip(get_local_id(call.predicate))
            })
        });
        let strata = find_components(arities.len(), edges.collect());
        let mut rules: Vec<_> = rules.iter().map(|(rule, source)| (rule, *source)).collect();
        let stratum = |predicate: PredicateId| strata[predicate as usize - predicate_count];
        rules.sort_by_key(|(rule, _)| stratum(rule.head.predicate));

        let mut tail_steps = Provenance::default();
        let derived = self.provenance.as_mut().map(Arc::make_mut);
        let provenance = derived.map(|derived| ProvenanceStores {
            answers: &mut answers.provenance,
            derived,
            tail_steps: &mut tail_steps,
        });
        let database = &mut self.database;
        let mut evaluation = Evaluation { query, database, budget, provenance, first };
        let status = rules
            .chunk_by(|(a, _), (b, _)| stratum(a.head.predicate) == stratum(b.head.predicate))
            .try_for_each(|rules| evaluation.evaluate_stratum(rules));
        let rows = &mut self.database.relations[*answer_relation as usize].rows;
        answers.rows = std::mem::take(rows.to_mut());
        answers.rows.truncate(if first { 1 } else { usize::MAX });
        self.database.truncate(predicate_count);
        let Some(derived) = self.provenance.as_mut().map(Arc::make_mut) else { return status };
        let other_bytes =
            self.database.byte_count() + tail_steps.byte_count() + answers.byte_count();
        let mut reconstructor =
            ProofReconstructor { tail_steps: &tail_steps, derived, budget, other_bytes };
        status.and(reconstructor.complete_proofs(query, rewritten, answers))
    }
}
