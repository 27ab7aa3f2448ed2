//! The cost model of the default guide. From a goal's predicate and bound arguments, and optionally
//! a rule, it predicts whether a proof exists, the nodes needed to find one, and the number of
//! answers.

use cob_compute::{HostMlp, MlpScratch};

use crate::goal::is_free;
use crate::guide::keys::{KeySet, NameHasher, combine_hashes};
use crate::program::{Program, Query};
use crate::tabled::{CostModel, Estimate};

/// The outputs are the logit of success, the logarithms of the node and answer counts, and one
/// padding value.
pub(in crate::guide) const OUTPUT_COUNT: usize = 4;
/// The upper bound on a predicted negative log-probability.
const MAX_RISK: f32 = 12.0;

/// Predicted node counts are raised to this power, so that a likely long proof is ordered before an
/// unlikely short one.
const NODE_EXPONENT: f32 = 0.7;
/// The number of entries in the prediction cache.
const CACHE_SIZE: usize = 4096;

/// A trained network, and the key of the feature that each input row represents.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::guide) struct CostNetwork {
    pub features: KeySet,
    pub network: HostMlp,
}

/// A sparse input feature.
#[derive(Clone, Copy)]
pub(super) struct Feature {
    pub key: u64,
    /// The key that is used instead if `key` has no weights.
    pub fallback_key: u64,
    /// Whether the feature describes a ground goal that rules may derive. It then gets weights only
    /// if several goals have it, because they would otherwise memorize whether one fact holds, and
    /// by which rule.
    pub is_ground_derived: bool,
}

/// Calls `visit` with the features of `goal`, or of `goal` and `rule`. The first encodes the
/// predicate or rule and the binding pattern, and the others encode the constants.
///
/// A ground goal that rules may derive shares no weights for its constants with other kinds of goal.
#[inline]
pub(super) fn for_each_feature(
    hasher: &mut NameHasher,
    goal: &[u32],
    rule: Option<usize>,
    mut visit: impl FnMut(Feature),
) {
    let subject = match rule {
        Some(rule) => hasher.hash_rule(rule),
        None => hasher.hash_predicate(goal[0]),
    };
    let encode_binding = |&value: &u32| u64::from(if is_free(value) { value } else { 0 });
    let pattern_key =
        goal[1..].iter().map(encode_binding).fold(combine_hashes(subject, 0), combine_hashes);
    visit(Feature { key: pattern_key, fallback_key: pattern_key, is_ground_derived: false });
    let is_ground_derived =
        hasher.program.has_rules(goal[0]) && !goal[1..].iter().any(|&value| is_free(value));
    for (position, &value) in (1..).zip(&goal[1..]).filter(|(_, value)| !is_free(**value)) {
        let argument_key =
            combine_hashes(if is_ground_derived { pattern_key } else { subject }, position);
        let constant = hasher.hash_constant(value);
        visit(Feature {
            key: combine_hashes(argument_key, constant),
            fallback_key: argument_key,
            is_ground_derived,
        });
        if !is_ground_derived {
            visit(Feature { key: constant, fallback_key: 0, is_ground_derived });
        }
    }
}

/// A [`CostNetwork`] together with its caches for one program.
pub(crate) struct LearnedCostModel<'a> {
    costs: &'a CostNetwork,
    hasher: NameHasher<'a>,
    rows: Vec<u32>,
    scratch: MlpScratch,
    /// A direct-mapped cache of predictions, keyed by the hash of the goal and the rule. A
    /// collision costs only time.
    cache: Vec<(u64, Option<Estimate>)>,
}

impl<'a> LearnedCostModel<'a> {
    pub(in crate::guide) fn new(costs: &'a CostNetwork, program: &'a Program) -> Self {
        Self {
            costs,
            hasher: NameHasher::new(program),
            rows: Vec::new(),
            scratch: MlpScratch::default(),
            cache: vec![(0, None); CACHE_SIZE],
        }
    }

    fn predict_cached(&mut self, goal: &[u32], rule: Option<usize>) -> Option<Estimate> {
        let hash = goal
            .iter()
            .map(|&part| part.into())
            .fold(rule.map_or(u64::MAX, |rule| rule as u64), combine_hashes);
        let slot = hash as usize % CACHE_SIZE;
        if self.cache[slot].0 != hash {
            self.cache[slot] = (hash, self.predict_estimate(goal, rule));
        }
        self.cache[slot].1
    }

    /// Returns `None` if training saw no goal with this binding pattern.
    fn predict_estimate(&mut self, goal: &[u32], rule: Option<usize>) -> Option<Estimate> {
        let CostNetwork { features, network } = self.costs;
        let mut is_known = true;
        self.rows.clear();
        for_each_feature(&mut self.hasher, goal, rule, |Feature { key, fallback_key, .. }| {
            match features.get_index_of(&key).or_else(|| features.get_index_of(&fallback_key)) {
                Some(row) => self.rows.push(row as u32),
                None => is_known = false,
            }
        });
        let outputs = is_known.then(|| network.forward_sparse(&self.rows, &mut self.scratch))?;
        let &[logit, nodes, answers, _] = outputs else { return None };
        (logit + nodes + answers).is_finite().then(|| Estimate {
            risk: (1.0 + (-logit).exp()).ln().min(MAX_RISK),
            nodes: (NODE_EXPONENT * nodes.clamp(0.0, 7.0)).exp(),
            log_answers: answers.max(0.0),
        })
    }
}

impl CostModel for LearnedCostModel<'_> {
    fn estimate_goal(&mut self, _: &Query, goal: &[u32]) -> Option<Estimate> {
        self.predict_cached(goal, None)
    }

    fn estimate_rule(&mut self, _: &Query, goal: &[u32], rule: usize) -> Option<Estimate> {
        self.predict_cached(goal, Some(rule))
    }
}
