//! Estimates for goals, and the search costs that are computed from them.

use crate::program::Query;

// Costs are in the unit of `Estimate::risk`.

/// The cost of each expected node.
const NODE_COST: f32 = 0.2;
/// The cost of trying a rule for which the guide has no estimate, excluding the cost of its body.
pub(super) const DEFAULT_RULE_COST: f32 = 1.0;
/// The base cost of trying another answer of a subgoal.
const RETRY_COST: f32 = 1.25;
/// The increase of that cost per unit of the logarithm of the number of answers tried.
const RETRY_LOG_WEIGHT: f32 = 0.15;
/// The weight of the logarithm of a subgoal's node count in its selection score.
const SELECTION_NODE_WEIGHT: f32 = 0.3;
/// The reduction of the selection score of a subgoal that needs only one answer.
const EXISTENTIAL_BONUS: f32 = 0.5;

/// An estimate for a goal, or for a goal and one rule. It is computed without looking up facts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    /// The negative logarithm of the probability that an answer exists.
    pub risk: f32,
    /// The nodes to the first answer, if there is one.
    pub nodes: f32,
    /// The logarithm of the number of answers, if there are any.
    pub log_answers: f32,
}

/// A source of estimates that override the heuristic. It returns `None` where it has no estimate.
pub(crate) trait CostModel {
    fn estimate_goal(&mut self, query: &Query, goal: &[u32]) -> Option<Estimate>;
    /// Estimates the proof of `goal` by `rule`, whose head unifies with it.
    fn estimate_rule(&mut self, query: &Query, goal: &[u32], rule: usize) -> Option<Estimate>;
}

impl Estimate {
    /// The default estimate, which is used for negations.
    pub const UNKNOWN: Self = Self { risk: 0.0, nodes: 4.0, log_answers: 0.0 };

    /// Returns the goal's contribution to the cost of a task. The agenda pops the cheapest task
    /// first.
    pub fn compute_cost(self) -> f32 {
        self.risk + NODE_COST * self.nodes
    }

    /// Returns the score by which the next subgoal is selected, lowest first. It favors subgoals
    /// that are likely to fail, are cheap, and have few answers. With `is_existential`, one answer
    /// suffices.
    pub fn compute_selection_score(self, is_existential: bool) -> f32 {
        let answers = if is_existential { -EXISTENTIAL_BONUS } else { self.log_answers };
        answers - self.risk + SELECTION_NODE_WEIGHT * self.nodes.ln()
    }
}

/// Returns the cost of trying another answer of a subgoal after `tried_count` answers. That answer
/// is not yet known to satisfy the rest of the body.
pub(super) fn compute_retry_cost(tried_count: u32) -> f32 {
    RETRY_COST + RETRY_LOG_WEIGHT * (tried_count as f32).ln_1p()
}
