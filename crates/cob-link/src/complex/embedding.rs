//! The embedding tables and their evaluation.

use std::sync::Arc;

use cob_compute::{Device, Matrix};
use cob_kg::{Graph, Hop, Triple};

use crate::error::{LinkError, Result};
use crate::subsample::{find_indices, subsample_evenly};

/// The maximum number of sampled entities against which an evaluation ranks each edge.
const MAX_EVALUATION_NEGATIVES: usize = 1 << 14;
const EVALUATION_BATCH_SIZE: usize = 256;

/// A complex vector for each entity and each hop, as its real parts followed by its imaginary parts.
pub(crate) struct Embedding {
    pub entities: Matrix,
    pub hops: Matrix,
}

impl Embedding {
    pub fn rank(&self) -> usize {
        self.entities.cols() / 2
    }

    pub fn check_graph(&self, graph: &Graph) -> Result<()> {
        for (what, expected, found) in [
            ("entities", self.entities.rows(), graph.entity_count()),
            ("directed relations", self.hops.rows(), graph.hop_count()),
        ] {
            if expected != found {
                return Err(LinkError::GraphMismatch { what, expected, found });
            }
        }
        Ok(())
    }

    pub fn copy_to(&self, device: &Device) -> Result<Arc<Self>> {
        let copy = |table: &Matrix| device.matrix(table.rows(), table.cols(), &table.values()?);
        Ok(Arc::new(Self { entities: copy(&self.entities)?, hops: copy(&self.hops)? }))
    }

    /// Returns a mutable reference, after copying the tables if a model shares them.
    pub fn make_mut<'a>(self: &'a mut Arc<Self>, device: &Device) -> Result<&'a mut Self> {
        if Arc::strong_count(self) > 1 {
            *self = self.copy_to(device)?;
        }
        Ok(Arc::get_mut(self).expect("the embedding has a single owner"))
    }

    /// Returns the sum of the filtered reciprocal ranks of the heads and tails of `triples`.
    pub fn sum_reciprocal_ranks(
        &self,
        device: &Device,
        graph: &Graph,
        triples: impl Iterator<Item = Triple>,
    ) -> Result<f64> {
        let both_directions = |Triple { head, relation, tail }| {
            [(head, Hop::forward(relation), tail), (tail, Hop::backward(relation), head)]
        };
        let edges: Vec<_> = triples.flat_map(both_directions).collect();
        let entities: Vec<u32> = (0..graph.entity_count() as u32).collect();
        let negatives = subsample_evenly(&entities, MAX_EVALUATION_NEGATIVES);
        let mut candidates: Vec<u32> =
            negatives.chain(edges.iter().map(|(.., tail)| tail.0)).collect();
        candidates.sort_unstable();
        candidates.dedup();
        let table = device.gather_rows(&self.entities, &candidates)?;

        let mut sum = 0.0;
        for batch in edges.chunks(EVALUATION_BATCH_SIZE) {
            let (heads, hops): (Vec<_>, Vec<_>) =
                batch.iter().map(|(head, hop, _)| (head.0, hop.index() as u32)).unzip();
            let queries = device.complex_product(
                self.entities.select_rows(&heads),
                self.hops.select_rows(&hops),
                false,
            )?;
            // The device ranks in ascending order, so the scores are negated.
            let negated: Vec<f32> = queries.values()?.iter().map(|value| -value).collect();
            let queries = device.matrix(queries.rows(), queries.cols(), &negated)?;
            let distances = device.multiply_matrices(queries.as_operand(), table.transposed())?;
            let targets =
                batch.iter().map(|&(.., tail)| find_indices(&candidates, &[tail])).collect();
            let known = batch
                .iter()
                .map(|&(head, hop, _)| find_indices(&candidates, graph.neighbours(head, hop)));
            let ranks = device.rank_targets(distances, &targets, &known.collect())?;
            sum += ranks.iter().flatten().map(|&rank| 1.0 / f64::from(rank)).sum::<f64>();
        }
        Ok(sum)
    }
}
