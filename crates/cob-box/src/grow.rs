//! Warm start from the model of an earlier, smaller graph.

use std::sync::Arc;

use cob_compute::Device;
use cob_kg::{Graph, IdMapping};

use crate::config::BoxConfig;
use crate::error::{BoxError, Result, check_size};
use crate::model::BoxModel;
use crate::trainer::BoxTrainer;

/// The minimum factor of the learning rates after a warm start. The full rates would erase what the
/// model learned, and the run is too short to relearn it.
const MIN_LR_SCALE: f64 = 0.2;
/// The factor of a new entity's initial embedding. A mean of embeddings lies near the origin, and
/// so near every box. Scaling it outward keeps it from ranking high for unrelated queries.
const NEW_ENTITY_SCALE: f32 = 2.0;

impl BoxTrainer {
    /// Creates a trainer that is initialized from `previous`. `growth` maps its ids to those of
    /// `graph`.
    ///
    /// A new entity starts near the entities that it shares edges with, and a new relation starts
    /// at random. The learning rates are lower the smaller the new fraction of the graph is.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::OtherGraph`] if `growth` does not match `previous` and `graph`,
    /// [`BoxError::Size`] if `dim` or `hidden` differs from that of `previous`, and any error of
    /// [`new`](Self::new).
    pub fn warm_start(
        previous: &BoxModel,
        growth: &IdMapping,
        graph: Arc<Graph>,
        config: BoxConfig,
        device: &Device,
    ) -> Result<Self> {
        if !growth.is_compatible_with(previous.entity_count(), previous.hop_count(), &graph) {
            return Err(BoxError::OtherGraph);
        }
        check_size("dimensions", previous.dim(), config.dim)?;
        let mut model = BoxModel::random(graph.entity_count(), graph.hop_count(), &config, device)?;
        let entities = |entity| {
            let scale = if growth.is_new_entity(entity) { NEW_ENTITY_SCALE } else { 1.0 };
            let origins = growth.find_entity_sources(&graph, entity).into_iter();
            origins.map(|(origin, weight)| (origin, scale * weight)).collect()
        };
        device.copy_weighted_rows(&mut model.entity_table, &previous.entity_table, 1, entities)?;
        device.copy_weighted_rows(
            &mut model.relation_table,
            &previous.relation_table,
            1,
            |hop| growth.get_hop_sources(hop),
        )?;
        for (matrix, old) in model.networks.0.iter_mut().zip(&previous.networks.0) {
            check_size("weights", old.rows() * old.cols(), matrix.rows() * matrix.cols())?;
            *matrix = device.matrix(matrix.rows(), matrix.cols(), &old.values()?)?;
        }
        let mut trainer = Self::from_model(model, graph, config)?;
        trainer.lr_scale = growth.new_triple_fraction().cbrt().max(MIN_LR_SCALE) as f32;
        Ok(trainer)
    }
}
