//! The training loop.

use std::fmt;
use std::sync::Arc;

use cob_compute::{Device, Matrix, Optimiser, OptimiserKind};
use cob_kg::Graph;

use crate::batch::Batch;
use crate::config::{BoxConfig, Optimisation};
use crate::error::{BoxError, Result};
use crate::gradient::SparseGradient;
use crate::model::BoxModel;

/// After this many updates, the learning rates decay with the inverse square root of the update
/// count. Longer runs need lower rates, and a time-limited run does not know its length in advance.
const LR_DECAY_START: f64 = 2000.0;

/// Trains a [`BoxModel`] on queries sampled from a graph.
///
/// The same graph, settings, device, thread count and steps give the same model.
///
/// ```
/// use std::sync::Arc;
///
/// use cob_box::{BoxConfig, BoxTrainer, compute::Device, kg::Dataset};
///
/// let graph = Arc::new(Dataset::from_triples([("a", "r", "b"), ("b", "r", "c")]).observed());
/// let config = BoxConfig { dim: 8, batch: 16, ..BoxConfig::default() };
/// let mut trainer = BoxTrainer::new(graph, config, &Device::cpu())?;
/// assert_eq!(trainer.loss()?, None);
/// trainer.run(10)?;
/// assert!(trainer.loss()?.is_some_and(|loss| loss > 0.0));
/// # Ok::<(), cob_box::BoxError>(())
/// ```
pub struct BoxTrainer {
    graph: Arc<Graph>,
    pub(crate) config: BoxConfig,
    pub(crate) model: BoxModel,
    /// One optimiser each for the entity embeddings, the relation embeddings and every network
    /// parameter.
    pub(crate) optimisers: Vec<Optimiser>,
    pub(crate) updates: u64,
    /// The factor of the learning rates, which is below 1 after a warm start.
    pub(crate) lr_scale: f32,
    /// The next batch, prefetched during the previous update.
    next_batch: Option<Batch>,
    losses: Option<Matrix>,
}

impl fmt::Debug for BoxTrainer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxTrainer")
            .field("config", &self.config)
            .field("updates", &self.updates)
            .finish_non_exhaustive()
    }
}

impl BoxTrainer {
    /// Creates a trainer with a randomly initialized model.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Setting`] if `config` is invalid, [`BoxError::EmptyGraph`] if `graph`
    /// has no triples, and [`BoxError::Compute`] if the device fails.
    pub fn new(graph: Arc<Graph>, config: BoxConfig, device: &Device) -> Result<Self> {
        let model = BoxModel::random(graph.entity_count(), graph.hop_count(), &config, device)?;
        Self::from_model(model, graph, config)
    }

    pub(crate) fn from_model(
        model: BoxModel,
        graph: Arc<Graph>,
        config: BoxConfig,
    ) -> Result<Self> {
        if graph.triple_count() == 0 {
            return Err(BoxError::EmptyGraph);
        }
        let table_method = |parts| match config.optimiser {
            Optimisation::Rmsprop => OptimiserKind::Rmsprop { parts },
            Optimisation::Adam => OptimiserKind::Adam,
        };
        let networks = model.networks.0.iter().map(|matrix| (matrix, OptimiserKind::Adam));
        let optimisers =
            [(&model.entity_table, table_method(1)), (&model.relation_table, table_method(3))]
                .into_iter()
                .chain(networks)
                .map(|(matrix, method)| Optimiser::new(&model.device, matrix.shape(), method))
                .collect::<cob_compute::Result<_>>()?;
        Ok(Self {
            graph,
            config,
            model,
            optimisers,
            updates: 0,
            lr_scale: 1.0,
            next_batch: None,
            losses: None,
        })
    }

    /// Runs `updates` updates as one complete learning-rate schedule.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Diverged`] if the final loss is not finite, and [`BoxError::Compute`] if
    /// the device fails.
    pub fn run(&mut self, updates: u64) -> Result<()> {
        (0..updates).try_for_each(|update| self.step(update as f64 / updates as f64))?;
        self.loss().map(drop)
    }

    /// Runs one update. `progress` is the completed fraction of training, from 0 to 1, and sets the
    /// learning rate. On a GPU this returns before the update has finished.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Compute`] if the device fails.
    pub fn step(&mut self, progress: f64) -> Result<()> {
        let graph = &*self.graph;
        let config = &self.config;
        let update = self.updates + 1;
        let batch = self
            .next_batch
            .take()
            .unwrap_or_else(|| Batch::sample_for_update(graph, config, update));
        let inverse_sqrt_decay = (LR_DECAY_START / update as f64).min(1.0).sqrt();
        let lr_scale = if config.decay {
            (inverse_sqrt_decay * (1.0 - progress.clamp(0.0, 1.0))) as f32
        } else {
            1.0
        };
        let model = &mut self.model;
        let optimisers = &mut self.optimisers;
        let (losses, next_batch) = rayon::join(
            || apply_update(model, optimisers, &batch, config, update, lr_scale * self.lr_scale),
            || Batch::sample_for_update(graph, config, update + 1),
        );
        self.losses = Some(losses?);
        self.next_batch = Some(next_batch);
        self.updates = update;
        Ok(())
    }

    /// Waits for the device and returns the loss of the last update, or `None` before the first.
    ///
    /// # Errors
    ///
    /// Returns [`BoxError::Diverged`] if the loss is not finite, and [`BoxError::Compute`] if the
    /// device fails.
    pub fn loss(&self) -> Result<Option<f32>> {
        let Some(losses) = &self.losses else { return Ok(None) };
        let loss: f32 = losses.values()?.iter().sum();
        if loss.is_finite() { Ok(Some(loss)) } else { Err(BoxError::Diverged(self.updates)) }
    }

    /// The number of completed updates.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// Returns the default number of updates for the graph, which reaches most of the attainable
    /// accuracy in a fraction of the time.
    pub fn default_step_count(&self) -> u64 {
        (self.estimate_convergence_updates() / 3).clamp(1000, 30_000)
    }

    /// Returns the number of updates after which training overfits, or `u64::MAX` for a constant
    /// learning rate, where no such limit is known.
    pub fn max_step_count(&self) -> u64 {
        if self.config.decay { self.estimate_convergence_updates().max(2000) } else { u64::MAX }
    }

    /// Estimates the updates to convergence. A sparse graph needs more for each triple than a dense
    /// one, so the entity count is a term too.
    fn estimate_convergence_updates(&self) -> u64 {
        let queries = 100 * self.graph.triple_count() + 300 * self.graph.entity_count();
        queries.div_ceil(self.config.batch) as u64
    }

    /// The settings.
    pub fn config(&self) -> &BoxConfig {
        &self.config
    }

    /// The model in its current state.
    pub fn model(&self) -> &BoxModel {
        &self.model
    }

    /// Consumes the trainer and returns the model.
    pub fn into_model(self) -> BoxModel {
        self.model
    }
}

/// Runs update number `update`, with the initial learning rates multiplied by `lr_scale`.
fn apply_update(
    model: &mut BoxModel,
    optimisers: &mut [Optimiser],
    batch: &Batch,
    config: &BoxConfig,
    update: u64,
    lr_scale: f32,
) -> Result<Matrix> {
    let (losses, gradient) = model.compute_loss_and_gradient(batch, config)?;
    let (tables, networks) = optimisers.split_at_mut(2);
    let parameters = [
        (&mut model.entity_table, gradient.entity_table),
        (&mut model.relation_table, gradient.relation_table),
    ];
    for (optimiser, (values, SparseGradient { slots, values: gradient })) in
        tables.iter_mut().zip(parameters)
    {
        optimiser.update_rows(
            &model.device,
            values,
            slots.rows(),
            &gradient,
            update,
            lr_scale * config.rate,
        )?;
    }
    let parameters = model.networks.0.iter_mut().zip(&gradient.networks.0);
    for (optimiser, (values, gradient)) in networks.iter_mut().zip(parameters) {
        optimiser.update_all_rows(
            &model.device,
            values,
            gradient,
            update,
            lr_scale * config.network_rate,
        )?;
    }
    Ok(losses)
}
