//! Training examples for the default guide: the goals and rules that searches request estimates
//! for, each labelled by a short search.

use rayon::prelude::*;

use super::model::{CostNetwork, LearnedCostModel};
use crate::generate::MaterializedModel;
use crate::goal::{self, is_free};
use crate::limits::Budget;
use crate::outcome::AnswerSet;
use crate::program::{Program, Query};
use crate::rule::{Literal, QUERY_RULE, Rule, for_each_atom};
use crate::store::Interner;
use crate::tabled::{CostModel, Estimate, TabledEngine};

/// The node limit of the search for a training query.
const MAX_QUERY_NODES: u64 = 150;
/// The node limit of the search that labels an example.
const MAX_LABEL_NODES: u64 = 100;
/// The maximum number of examples. Each round may add an equal fraction of them.
const MAX_EXAMPLES: usize = 150_000;
const NO_RULE: u32 = u32::MAX;

/// The measured cost of a provable goal, or of a goal and one rule.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub nodes: f32,
    /// The logarithm of the answer count. It is `None` for an example with a rule.
    pub log_answers: Option<f32>,
}

#[derive(Default)]
pub(super) struct Examples {
    /// Each key is a rule index or [`NO_RULE`], followed by a goal.
    keys: Interner,
    /// Goals that are not to be learned, because they are atoms of held-out queries.
    held_out: Interner,
    /// The number of times that searches requested each example.
    pub counts: Vec<u32>,
    /// The label of each example, which is `None` if no proof was found.
    pub labels: Vec<Option<Label>>,
}

/// Records each requested estimate as an example, and delegates to the current cost model.
struct RecordingCostModel<'a> {
    examples: &'a mut Examples,
    capacity: usize,
    cost_model: Option<LearnedCostModel<'a>>,
    key: Vec<u32>,
}

impl RecordingCostModel<'_> {
    fn record_goal(&mut self, query: &Query, goal: &[u32], rule: u32) {
        let symbols = &query.program.symbols;
        let is_known = |&value: &u32| is_free(value) || (value as usize) < symbols.constants.len();
        if goal[0] as usize >= symbols.predicates.len()
            || !goal[1..].iter().all(is_known)
            || self.examples.held_out.find_id(goal).is_some()
        {
            return;
        }
        let Examples { keys, counts, .. } = self.examples;
        self.key.clear();
        self.key.extend([rule].iter().chain(goal));
        let id = if keys.len() < self.capacity {
            Some(keys.insert(&self.key).0)
        } else {
            keys.find_id(&self.key)
        };
        counts.resize(keys.len(), 0);
        id.into_iter().for_each(|id| counts[id as usize] += 1);
    }
}

impl CostModel for RecordingCostModel<'_> {
    fn estimate_goal(&mut self, query: &Query, goal: &[u32]) -> Option<Estimate> {
        self.record_goal(query, goal, NO_RULE);
        self.cost_model.as_mut()?.estimate_goal(query, goal)
    }

    fn estimate_rule(&mut self, query: &Query, goal: &[u32], rule: usize) -> Option<Estimate> {
        self.record_goal(query, goal, rule as u32);
        self.cost_model.as_mut()?.estimate_rule(query, goal, rule)
    }
}

impl Examples {
    /// Creates an empty set that will exclude every atom of the `held_out` queries, even as a
    /// subgoal.
    pub fn from_held_out(held_out: &[Query]) -> Self {
        let mut examples = Self::default();
        let mut goal = Vec::new();
        for rule in held_out.iter().flat_map(|query| &query.rules) {
            let slots = Vec::from_iter(goal::make_unbound_slots(rule));
            for_each_atom(&rule.body, &mut |atom, _| {
                goal::write_goal(atom, &slots, &mut goal);
                examples.held_out.insert(&goal);
            });
        }
        examples
    }

    /// Yields the goal of each example, and its rule index if it has one.
    pub fn iter(&self) -> impl Iterator<Item = (&[u32], Option<usize>)> {
        self.keys.iter().map(|key| (&key[1..], (key[0] != NO_RULE).then_some(key[0] as usize)))
    }

    /// Searches for a first answer to each query with the current `network`, and records the
    /// examples. `progress` is the fraction of training that is complete after this round.
    pub fn collect_goals(
        &mut self,
        program: &Program,
        queries: &[&Query],
        network: Option<&CostNetwork>,
        progress: f32,
    ) {
        let mut tabled = TabledEngine::new(program);
        let cost_model = network.map(|network| LearnedCostModel::new(network, program));
        let capacity = (progress * MAX_EXAMPLES as f32) as usize;
        let mut recorder =
            RecordingCostModel { examples: self, capacity, cost_model, key: Vec::new() };
        for query in queries {
            let budget = &mut Budget::from_node_limit(MAX_QUERY_NODES);
            let answers = &mut AnswerSet::new(query);
            _ = tabled.solve_query(query, Some(&mut recorder), true, budget, answers);
        }
    }

    /// Labels every example by a search that is guided by the current `network`.
    pub fn compute_labels(
        &mut self,
        program: &Program,
        model: &mut MaterializedModel,
        network: Option<&CostNetwork>,
    ) {
        let examples: Vec<_> =
            self.iter().map(|(goal, rule)| (goal, rule, model.count_matches(goal))).collect();
        let empty_query = &Query::empty(program);
        let chunk_size = examples.len().div_ceil(rayon::current_num_threads()).max(1);
        let labels = examples.par_chunks(chunk_size).flat_map_iter(|chunk| {
            let mut tabled = TabledEngine::new(program);
            let mut cost_model = network.map(|network| LearnedCostModel::new(network, program));
            chunk.iter().map(move |&(goal, rule, count)| {
                if count == Some(0) {
                    return None;
                }
                let search_model = cost_model.as_mut().map(|model| model as &mut dyn CostModel);
                let identity_rule = make_identity_rule(goal);
                let mut slots = Vec::new();
                let measured_rule = rule.map_or(&identity_rule, |rule| &program.rules[rule]);
                goal::unify_head(measured_rule, &goal[1..], &mut slots);
                let nodes = tabled.measure_proof_nodes(
                    empty_query,
                    measured_rule,
                    slots,
                    search_model,
                    MAX_LABEL_NODES,
                );
                if rule.is_some() {
                    // Trying the rule and consuming its answer are nodes too.
                    return Some(Label { nodes: (2 + nodes?) as f32, log_answers: None });
                }
                let nodes = nodes.or(count.and(Some(MAX_LABEL_NODES)))? as f32;
                let estimate_log_answers = || tabled.heuristic.estimate_goal(goal).log_answers;
                Some(Label {
                    nodes,
                    log_answers: Some(
                        count.map_or_else(estimate_log_answers, |count| (count as f32).ln()),
                    ),
                })
            })
        });
        self.labels = labels.collect();
    }
}

/// Returns a rule whose head and body are both `goal`.
fn make_identity_rule(goal: &[u32]) -> Rule {
    let atom = goal::to_atom(goal);
    Rule {
        id: QUERY_RULE,
        head: atom.clone(),
        variable_count: atom.terms.len() as u32,
        body: vec![Literal::Atom(atom)],
    }
}
