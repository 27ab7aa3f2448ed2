//! The predicted tails of one head and one hop.

use cob_kg::EntityId;

use super::domain::RelationDomain;

/// The probability that each candidate is a missing tail. A known tail has probability 0.
pub(crate) struct Row {
    /// The probabilities of the tail domain's pool, followed by those of `extra_candidates`.
    pub probabilities: Vec<f32>,
    /// The candidates outside the pool, sorted.
    pub extra_candidates: Vec<u32>,
}

impl Row {
    /// Returns the probability of `tail`, or 0 if it is not a candidate.
    pub fn get_probability(&self, tail_domain: &RelationDomain, tail: EntityId) -> f32 {
        let index = tail_domain.find_candidate(&self.extra_candidates, tail);
        index.map_or(0.0, |index| self.probabilities[index])
    }
}
