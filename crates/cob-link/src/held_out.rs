//! The validation edges of a training run.

use cob_kg::{Graph, Triple};

use crate::error::{LinkError, Result};

/// True edges that the training graph does not contain. They select the recipe and fit the
/// calibrator.
///
/// ```
#[doc = include_str!("doctest_setup.txt")]
/// let validation = dataset.triples(Split::Valid);
/// assert_eq!(HeldOut::from(validation.to_vec()).total, validation.len());
///
/// // Reserve the first triple for another purpose, without changing the scale of the probabilities.
/// let held_out = HeldOut { triples: validation[1..].to_vec(), total: validation.len() };
/// assert!(LinkTrainer::new(graph, held_out, LinkConfig::default(), &Device::cpu()).is_ok());
/// ```
#[derive(Clone, Debug)]
pub struct HeldOut {
    /// The held-out triples that training may use.
    pub triples: Vec<Triple>,
    /// The number of all held-out triples, including those that are not in `triples`. Probabilities
    /// are scaled to this number.
    pub total: usize,
}

impl From<Vec<Triple>> for HeldOut {
    fn from(triples: Vec<Triple>) -> Self {
        Self { total: triples.len(), triples }
    }
}

impl HeldOut {
    pub(crate) fn check_ids(&self, graph: &Graph) -> Result<()> {
        let entity_count = graph.entity_count();
        let relation_count = graph.relation_count();
        let invalid = self.triples.iter().find(|triple| {
            triple.head.max(triple.tail).index() >= entity_count
                || triple.relation.index() >= relation_count
        });
        invalid.map_or(Ok(()), |&triple| {
            Err(LinkError::HeldOutOutOfRange { triple, entity_count, relation_count })
        })
    }
}
