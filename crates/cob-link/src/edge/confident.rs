//! The selection of confident rules, whose implied edges are exempt from the caps on candidates.

use std::slice;
use std::sync::OnceLock;

use cob_kg::{EntityId, Graph, Hop};

use crate::rules::{Rule, find_rules_by_key};

/// A rule with at least this confidence is confident.
const MIN_CONFIDENCE: f32 = 0.5;
/// A rule with at least this PCA confidence is confident if it also has [`MIN_CONFIDENCE_WITH_PCA`].
const MIN_PCA_CONFIDENCE: f32 = 0.9;
/// This bounds the matches that mining counted by a multiple of the relation's edge count.
const MIN_CONFIDENCE_WITH_PCA: f32 = 0.1;

pub(crate) struct ConfidentRule {
    pub rule: Rule,
    /// The cached estimate of the probability of an implied edge.
    pub(super) probability: OnceLock<f32>,
}

impl ConfidentRule {
    pub(super) fn new(rule: Rule) -> Self {
        Self { rule, probability: OnceLock::new() }
    }

    /// Returns the tails that the body reaches through `intermediate`, the end of its first atom.
    #[inline]
    pub fn get_tails<'a>(&self, graph: &'a Graph, intermediate: &'a EntityId) -> &'a [EntityId] {
        self.rule
            .second
            .map_or(slice::from_ref(intermediate), |second| graph.neighbours(*intermediate, second))
    }

    /// Returns each tail other than `head` that the rule implies and `graph` lacks, once for each path.
    pub(super) fn find_missing_tails(
        &self,
        graph: &Graph,
        head: EntityId,
    ) -> impl Iterator<Item = EntityId> {
        let known = graph.neighbours(head, self.rule.head);
        let intermediates = graph.neighbours(head, self.rule.first).iter();
        let tails = intermediates.flat_map(|intermediate| self.get_tails(graph, intermediate));
        tails.copied().filter(move |tail| *tail != head && known.binary_search(tail).is_err())
    }
}

fn is_confident(rule: &Rule) -> bool {
    rule.confidence() >= MIN_CONFIDENCE
        || rule.confidence() >= MIN_CONFIDENCE_WITH_PCA
            && rule.pca_confidence() >= MIN_PCA_CONFIDENCE
}

/// Returns the equivalent rule for the inverse of the head. The counts are copied.
pub(super) fn reverse_rule(rule: &Rule) -> Rule {
    Rule {
        head: rule.head.inverse(),
        first: rule.second.unwrap_or(rule.first).inverse(),
        second: rule.second.map(|_| rule.first.inverse()),
        ..*rule
    }
}

/// Returns the rules for `hop` that are confident in either direction. Mining skips paths through
/// hubs, so it may have found only the opposite direction.
pub(super) fn select_confident_rules(rules: &[Rule], hop: Hop) -> Box<[ConfidentRule]> {
    let get_body = |rule: &Rule| (rule.first, rule.second);
    let [mined, opposite] =
        [hop, hop.inverse()].map(|hop| find_rules_by_key(rules, |rule| rule.head, hop));
    let reversed = opposite.iter().filter(|rule| is_confident(rule)).map(reverse_rule);
    let prefer_mined = |rule: Rule| {
        mined.binary_search_by_key(&get_body(&rule), get_body).map_or(rule, |index| mined[index])
    };
    let mut selected: Vec<Rule> =
        mined.iter().copied().filter(is_confident).chain(reversed.map(prefer_mined)).collect();
    selected.sort_unstable();
    selected.dedup();
    selected.into_iter().map(ConfidentRule::new).collect()
}
