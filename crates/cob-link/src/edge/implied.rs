//! Probability estimates for the edges that confident rules imply.

use cob_compute::Result;
use cob_kg::{EntityId, Hop};

use super::confident::{ConfidentRule, reverse_rule};
use super::predictor::Predictor;
use super::row::Row;
use crate::subsample::subsample_evenly;

/// The number of rows from which the probability of a rule's edges is estimated.
const SAMPLE_ROWS: usize = 4;
/// The number of evenly spaced heads that are tried first for those rows.
const SAMPLE_HEADS: usize = 32;
/// In a row with more implied tails than this, each of them gets a minimum probability.
pub(super) const MAX_UNBOUNDED_TAILS: usize = 64;
/// That minimum, as a fraction of the estimate for the rule.
const MIN_ESTIMATE_FRACTION: f32 = 0.1;

impl Predictor {
    /// Returns true if the inverse of `hop` has more rows, which are thus shorter. The calibrator was
    /// fitted on a few negatives of each row, so it is more reliable in that direction.
    fn prefers_inverse(&self, hop: Hop) -> bool {
        self.graph.sources(hop.inverse()).len() > self.graph.sources(hop).len()
    }

    /// Raises the implied tails of a hub's row to a minimum that is estimated from the inverse
    /// direction. Tails with the same minimum keep their order.
    pub(super) fn raise_implied_tails(
        &self,
        row: &mut Row,
        head: EntityId,
        hop: Hop,
    ) -> Result<()> {
        if !self.prefers_inverse(hop) {
            return Ok(());
        }
        let tail_domain = self.get_domain(hop.inverse());
        let mut minimums = vec![0.0_f32; row.probabilities.len()];
        for confident in self.get_confident_rules(hop) {
            for tail in confident.find_missing_tails(&self.graph, head) {
                if let Some(index) = tail_domain.find_candidate(&row.extra_candidates, tail) {
                    let minimum = MIN_ESTIMATE_FRACTION * self.estimate_probability(confident)?;
                    minimums[index] = minimums[index].max(minimum);
                }
            }
        }
        for (probability, minimum) in row.probabilities.iter_mut().zip(minimums) {
            *probability = probability.max(minimum + 0.5 * *probability);
        }
        Ok(())
    }

    /// Returns the calibrator's mean probability for a sample of the missing edges that `confident`
    /// implies. It is used for such an edge when the row of its head is not computed.
    pub fn estimate_probability(&self, confident: &ConfidentRule) -> Result<f32> {
        if let Some(&probability) = confident.probability.get() {
            return Ok(probability);
        }
        let graph = &*self.graph;
        let rule = &confident.rule;
        let sampled = ConfidentRule::new(if self.prefers_inverse(rule.head) {
            reverse_rule(rule)
        } else {
            *rule
        });
        let hop = sampled.rule.head;
        let sources = graph.sources(sampled.rule.first);
        let heads: Vec<_> = subsample_evenly(sources, SAMPLE_HEADS)
            .chain(sources.iter().copied())
            .filter(|&head| sampled.find_missing_tails(graph, head).next().is_some())
            .take(SAMPLE_ROWS)
            .collect();
        let tail_domain = self.get_domain(hop.inverse());
        let means = self.map_candidates(&heads, hop, |candidates| {
            let missing: Vec<_> = sampled.find_missing_tails(graph, candidates.head).collect();
            let row = candidates.into_row(0)?;
            let total: f32 =
                missing.iter().map(|&tail| row.get_probability(&tail_domain, tail)).sum();
            Ok(total / missing.len() as f32)
        })?;
        let probability = means.iter().sum::<f32>() / means.len().max(1) as f32;
        Ok(*confident.probability.get_or_init(|| probability))
    }
}
