//! A warm start from the embedding of an earlier version of the graph.

use std::sync::Arc;

use cob_compute::Device;
use cob_kg::{Graph, IdMapping};

use crate::complex::trainer::ComplexTrainer;
use crate::config::LinkConfig;
use crate::error::{LinkError, Result};
use crate::held_out::HeldOut;
use crate::model::LinkModel;
use crate::trainer::LinkTrainer;

/// The minimum learning-rate multiplier. A higher one would overwrite the previous weights, in a
/// run that is too short to relearn them.
const MIN_LEARNING_RATE_SCALE: f64 = 0.3;

impl LinkTrainer {
    /// Creates a trainer that starts from the embedding of `previous`, which must not have been
    /// trained on any edge of `held_out`. `growth` maps the ids of `previous` to those of `graph`.
    ///
    /// - There is no recipe search. The previous recipe is kept if `config` lists it.
    /// - Unless `config` sets the rank, it grows with the square root of the entity count.
    /// - A new entity is initialised from the entities that it shares edges with.
    /// - The learning rate is scaled by the fraction of the triples that are new.
    /// - The rules and the calibrator are rebuilt.
    ///
    /// # Errors
    /// Returns [`LinkError::WarmStartMismatch`] if `growth` does not match `previous` and `graph`,
    /// and fails for the reasons of [`new`](Self::new).
    pub fn warm_start(
        previous: &LinkModel,
        growth: &IdMapping,
        graph: Arc<Graph>,
        held_out: HeldOut,
        config: LinkConfig,
        device: &Device,
    ) -> Result<Self> {
        let source = &previous.embedding;
        if !growth.is_compatible_with(source.entities.rows(), source.hops.rows(), &graph) {
            return Err(LinkError::WarmStartMismatch);
        }
        let mut trainer = Self::without_embeddings(graph, held_out, config, device)?;
        let Self { graph, config, .. } = &trainer;
        let rank_scale = (graph.entity_count() as f64 / source.entities.rows() as f64).sqrt();
        let scaled_rank = (previous.rank() as f64 * rank_scale) as usize / 8 * 8;
        let rank = scaled_rank.min(config.max_auto_rank(graph.entity_count())).max(previous.rank());
        let rank = config.rank.unwrap_or(rank.min(config.most_rank));
        let recipe = config.recipes.iter().find(|&&recipe| recipe == previous.recipe());
        let recipe = *recipe.unwrap_or(&config.recipes[0]);

        let mut complex_trainer = ComplexTrainer::new(device, graph, rank, recipe, config.seed)?;
        let target = complex_trainer.embedding.make_mut(device)?;
        let get_origins = |entity| growth.find_entity_sources(graph, entity);
        device.copy_weighted_rows(&mut target.entities, &source.entities, 2, get_origins)?;
        device.copy_weighted_rows(&mut target.hops, &source.hops, 2, |hop| {
            growth.get_hop_sources(hop)
        })?;
        trainer.complex_trainers = vec![complex_trainer];
        trainer.progress.search_end = Some(0.0);
        trainer.progress.learning_rate_scale =
            Some(growth.new_triple_fraction().max(MIN_LEARNING_RATE_SCALE) as f32);
        Ok(trainer)
    }
}
