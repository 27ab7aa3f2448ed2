//! The initialisation and the optimiser of an embedding.

use std::sync::Arc;

use cob_compute::{Device, Matrix, RmspropStep};
use cob_kg::Graph;
use rand::RngExt;

use super::batch::Batch;
use super::embedding::Embedding;
use super::objective::compute_objective;
use crate::config::Recipe;
use crate::error::Result;
use crate::random::create_rng;

/// Initial values are uniform within plus or minus these bounds. With smaller bounds, the N3
/// penalty keeps many dimensions at zero permanently.
const ENTITY_INIT_BOUND: f32 = 0.1;
const HOP_INIT_BOUND: f32 = 1.0;
/// The learning rate of the hops, relative to that of the entities.
const HOP_LEARNING_RATE_SCALE: f32 = 2.0;
/// Above this rank, the learning rate is divided by the cube root of the relative rank, because
/// every coordinate of an update adds to the same score.
const MAX_FULL_RATE_RANK: f32 = 64.0;
/// The factor by which a row's accumulator decays each time that the row is updated.
const ACCUMULATOR_DECAY: f32 = 0.9;

/// Trains an embedding by Adagrad, with one decaying sum of squared gradients for each row.
pub(crate) struct ComplexTrainer {
    pub recipe: Recipe,
    /// Finished models share it, so it is copied on write.
    pub embedding: Arc<Embedding>,
    pub entity_accumulators: Matrix,
    pub hop_accumulators: Matrix,
}

impl ComplexTrainer {
    pub fn new(
        device: &Device,
        graph: &Graph,
        rank: usize,
        recipe: Recipe,
        seed: u64,
    ) -> Result<Self> {
        let mut rng = create_rng(seed, "embedding", 0);
        let mut create_table = |row_count: usize, bound: f32| {
            device.fill_matrix(row_count, 2 * rank, |values| {
                values.fill_with(|| bound * (2.0 * rng.random::<f32>() - 1.0));
                Result::Ok(())
            })
        };
        let entities = create_table(graph.entity_count(), ENTITY_INIT_BOUND)?;
        let hops = create_table(graph.hop_count(), HOP_INIT_BOUND)?;
        Ok(Self {
            recipe,
            embedding: Arc::new(Embedding { entities, hops }),
            entity_accumulators: device.zeros(graph.entity_count(), 1)?,
            hop_accumulators: device.zeros(graph.hop_count(), 1)?,
        })
    }

    /// Performs one update, and returns the loss of each example.
    pub fn train_batch(
        &mut self,
        device: &Device,
        batch: &Batch,
        learning_rate: f32,
    ) -> Result<Matrix> {
        let objective = compute_objective(device, &self.embedding, batch, self.recipe)?;
        let rank_scale = (MAX_FULL_RATE_RANK / self.embedding.rank() as f32).min(1.0).cbrt();
        let update_table = |table: &mut Matrix,
                            accumulators: &mut Matrix,
                            rows: &[u32],
                            gradient: &Matrix,
                            scale: f32| {
            let rate = learning_rate * rank_scale * scale;
            let step =
                RmspropStep { learning_rate: rate, weight: 1.0, correction: 1.0, epsilon: 1e-6 };
            device.apply_rmsprop(
                table,
                accumulators,
                rows,
                &vec![ACCUMULATOR_DECAY; rows.len()],
                gradient,
                step,
            )
        };
        let Embedding { entities, hops } = self.embedding.make_mut(device)?;
        update_table(
            entities,
            &mut self.entity_accumulators,
            &batch.entities.rows,
            &objective.d_entities,
            1.0,
        )?;
        update_table(
            hops,
            &mut self.hop_accumulators,
            &batch.hops.rows,
            &objective.d_hops,
            HOP_LEARNING_RATE_SCALE,
        )?;
        Ok(objective.losses)
    }
}
