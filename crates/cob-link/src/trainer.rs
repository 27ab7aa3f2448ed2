//! The training loop.
//!
//! Training starts with a recipe search, in which every recipe trains on the same batches at a low
//! rank. The recipe that best predicts the held-out edges then trains the full-rank embedding.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use cob_compute::{Device, Matrix};
use cob_kg::Graph;
use serde::{Deserialize, Serialize};

use crate::complex::batch::{Batch, BatchSampler};
use crate::complex::trainer::ComplexTrainer;
use crate::config::LinkConfig;
use crate::deadline::Deadline;
use crate::error::{LinkError, Result};
use crate::held_out::HeldOut;
use crate::model::{LinkModel, ModelSettings};
use crate::subsample::subsample_evenly;

/// The fraction of the schedule that the recipe search takes.
const SEARCH_FRACTION: f64 = 0.2;
/// With fewer held-out triples than this, recipes cannot be compared, and the first is used.
const MIN_SEARCH_TRIPLES: usize = 30;
/// The bounds on the size of the held-out sample on which the recipes are evaluated.
const MIN_EVALUATION_TRIPLES: usize = 256;
const MAX_EVALUATION_TRIPLES: usize = 2048;
/// The default update count is limited to the greater of these two.
const MAX_DEFAULT_UPDATES: u64 = 50_000;
const MAX_DEFAULT_EPOCHS: u64 = 3;

/// Trains a [`LinkModel`].
///
/// The model is reproducible for the same graph, held-out edges, settings, device, thread count and
/// sequence of steps.
///
/// ```
#[doc = include_str!("doctest_setup.txt")]
/// let config = LinkConfig { rank: Some(8), ..LinkConfig::default() };
/// let mut trainer = LinkTrainer::new(graph, held_out, config, &Device::cpu())?;
/// for update in 0..100 {
///     trainer.step(f64::from(update) / 100.0)?;
/// }
/// assert!(trainer.loss()?.is_some());
/// assert_eq!(trainer.finish(None)?.rank(), 8);
/// # Ok::<(), LinkError>(())
/// ```
pub struct LinkTrainer {
    pub(crate) graph: Arc<Graph>,
    held_out: HeldOut,
    pub(crate) config: LinkConfig,
    device: Device,
    sampler: BatchSampler,
    /// One trainer for each recipe during the search, and only the selected one after it.
    pub(crate) complex_trainers: Vec<ComplexTrainer>,
    pub(crate) progress: Progress,
    /// The next batch, which is sampled in parallel with the previous update.
    prefetched_batch: Option<Batch>,
    last_loss: Option<BatchLoss>,
}

struct BatchLoss {
    /// The loss of each example, on the device.
    example_losses: Matrix,
    edge_count: f32,
}

/// The position in the training schedule, which is stored in a checkpoint.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    #[serde(rename = "updates")]
    update_count: u64,
    /// The fraction of the schedule at which the final embedding started, or `None` during the search.
    #[serde(rename = "chosen_at")]
    pub search_end: Option<f64>,
    /// The learning-rate multiplier of a warm start.
    #[serde(rename = "pace")]
    pub learning_rate_scale: Option<f32>,
}

impl LinkTrainer {
    /// Creates a trainer for a new model. `held_out` selects the recipe and fits the calibrator.
    ///
    /// # Errors
    /// Fails if a setting is out of range, `graph` has no triples, `held_out` has an id that
    /// `graph` does not contain, or the device fails.
    pub fn new(
        graph: Arc<Graph>,
        held_out: HeldOut,
        config: LinkConfig,
        device: &Device,
    ) -> Result<Self> {
        let mut trainer = Self::without_embeddings(graph, held_out, config, device)?;
        let Self { graph, held_out, config, .. } = &trainer;
        let can_compare = held_out.triples.len() >= MIN_SEARCH_TRIPLES;
        let recipes = if can_compare { &config.recipes } else { &config.recipes[..1] };
        // With a fixed rank and a single recipe, there is nothing to search for.
        let fixed_rank = config.rank.filter(|_| recipes.len() == 1);
        let rank = fixed_rank.unwrap_or_else(|| config.search_rank(graph.entity_count()));
        let create_trainer =
            |&recipe| ComplexTrainer::new(device, graph, rank, recipe, config.seed);
        trainer.complex_trainers = recipes.iter().map(create_trainer).collect::<Result<_>>()?;
        trainer.progress.search_end = fixed_rank.map(|_| 0.0);
        Ok(trainer)
    }

    /// Validates the arguments and creates a trainer whose `complex_trainers` the caller must fill.
    pub(crate) fn without_embeddings(
        graph: Arc<Graph>,
        held_out: HeldOut,
        config: LinkConfig,
        device: &Device,
    ) -> Result<Self> {
        config.validate()?;
        held_out.check_ids(&graph)?;
        if graph.triple_count() == 0 {
            return Err(LinkError::EmptyGraph);
        }
        Ok(Self {
            sampler: BatchSampler::new(&graph, config.batch, config.seed),
            graph,
            held_out,
            config,
            device: device.clone(),
            complex_trainers: Vec::new(),
            progress: Progress::default(),
            prefetched_batch: None,
            last_loss: None,
        })
    }

    /// Runs the whole schedule in `update_count` updates.
    ///
    /// # Errors
    /// Fails if training diverges or the device fails.
    pub fn run(&mut self, update_count: u64) -> Result<()> {
        (0..update_count).try_for_each(|update| self.step(update as f64 / update_count as f64))?;
        self.loss().map(drop)
    }

    /// Performs one update. `progress` is the completed fraction of the schedule, from 0 to 1. On a
    /// GPU, this returns before the update has finished.
    ///
    /// # Errors
    /// Fails if the device fails.
    pub fn step(&mut self, progress: f64) -> Result<()> {
        let progress = progress.clamp(0.0, 1.0);
        if self.progress.search_end.is_none() && progress >= SEARCH_FRACTION {
            self.select_recipe()?;
            // Late in the schedule, the low-rank embedding is better than a restart would be.
            if progress < 3.0 * SEARCH_FRACTION {
                self.restart_at_full_rank(progress)?;
            }
        }
        let (start, end) =
            self.progress.search_end.map_or((0.0, SEARCH_FRACTION), |start| (start, 1.0));
        let initial_rate = self.config.rate * self.progress.learning_rate_scale.unwrap_or(1.0);
        let decay = ((end - progress) / (end - start).max(1e-9)).clamp(0.0, 1.0) as f32;
        let Self { graph, sampler, complex_trainers, device, .. } = self;
        let update = self.progress.update_count;
        let batch =
            self.prefetched_batch.take().unwrap_or_else(|| sampler.sample_batch(graph, update));
        let train = |trainer: &mut ComplexTrainer| {
            trainer.train_batch(device, &batch, initial_rate * decay)
        };
        let (losses, next_batch) = rayon::join(
            || complex_trainers.iter_mut().map(train).collect::<Result<Vec<_>>>(),
            || sampler.sample_batch(graph, update + 1),
        );
        let edge_count = batch.tail_counts.iter().sum();
        self.last_loss = losses?
            .into_iter()
            .next()
            .map(|example_losses| BatchLoss { example_losses, edge_count });
        self.prefetched_batch = Some(next_batch);
        self.progress.update_count += 1;
        Ok(())
    }

    /// Ends the search, and keeps the embedding that ranks the held-out edges best.
    fn select_recipe(&mut self) -> Result<()> {
        // The sample grows with the update count, so that evaluation does not dominate a short search.
        let sample_size =
            (4 * self.updates() as usize).clamp(MIN_EVALUATION_TRIPLES, MAX_EVALUATION_TRIPLES);
        let triples = subsample_evenly(&self.held_out.triples, sample_size);
        let mut best_index = 0;
        let mut best_sum = f64::MIN;
        for (index, ComplexTrainer { recipe, embedding, .. }) in
            self.complex_trainers.iter().enumerate()
        {
            let sum = embedding.sum_reciprocal_ranks(&self.device, &self.graph, triples.clone())?;
            tracing::debug!("{recipe:?} has a reciprocal rank sum of {sum:.1}");
            if sum > best_sum {
                best_index = index;
                best_sum = sum;
            }
        }
        self.complex_trainers = vec![self.complex_trainers.swap_remove(best_index)];
        self.progress.search_end = Some(0.0);
        Ok(())
    }

    /// Replaces the selected embedding by a new full-rank one with the same recipe.
    fn restart_at_full_rank(&mut self, progress: f64) -> Result<()> {
        // The search's throughput predicts the total update count. If that is below the useful count,
        // the rank is reduced, since a lower rank has cheaper updates and needs fewer of them.
        let throughput_ratio = self.updates() as f64 / progress / self.max_step_count() as f64;
        let max_rank = self.config.max_auto_rank(self.graph.entity_count());
        let rank = (max_rank as f64 * throughput_ratio.min(1.0).powf(0.7)) as usize;
        let rank = self.config.rank.unwrap_or(self.config.clamp_rank(rank.next_multiple_of(8)));
        let recipe = self.complex_trainers[0].recipe;
        self.complex_trainers =
            vec![ComplexTrainer::new(&self.device, &self.graph, rank, recipe, self.config.seed)?];
        self.progress.search_end = Some(progress);
        Ok(())
    }

    /// Returns the mean loss per edge of the last update, or `None` before the first. It waits for
    /// the device.
    ///
    /// # Errors
    /// Returns [`LinkError::Diverged`] if the loss is not finite, and fails if the device fails.
    pub fn loss(&self) -> Result<Option<f32>> {
        let Some(BatchLoss { example_losses, edge_count }) = &self.last_loss else {
            return Ok(None);
        };
        let loss = example_losses.values()?.iter().sum::<f32>() / edge_count;
        if loss.is_finite() { Ok(Some(loss)) } else { Err(LinkError::Diverged(self.updates())) }
    }

    /// Returns the number of updates so far.
    pub fn updates(&self) -> u64 {
        self.progress.update_count
    }

    /// Returns the number of updates in an epoch, which uses every edge once in each direction.
    pub fn steps_per_epoch(&self) -> u64 {
        self.sampler.batches_per_epoch()
    }

    /// Returns the default update count for the graph, which reaches most of the attainable
    /// accuracy in a fraction of the time.
    pub fn default_step_count(&self) -> u64 {
        let max_count = MAX_DEFAULT_UPDATES.max(MAX_DEFAULT_EPOCHS * self.steps_per_epoch());
        (self.max_step_count() / 2).clamp(2000, max_count)
    }

    /// Returns the update count above which accuracy improves little. A sparser graph needs more
    /// epochs.
    pub fn max_step_count(&self) -> u64 {
        let degree = 2.0 * self.graph.triple_count() as f64 / self.graph.entity_count() as f64;
        (((150.0 / degree.sqrt()).clamp(15.0, 50.0) * self.steps_per_epoch() as f64) as u64)
            .max(3000)
    }

    /// Returns the settings.
    pub fn config(&self) -> &LinkConfig {
        &self.config
    }

    pub(crate) fn model_settings(&self) -> ModelSettings {
        let LinkConfig { features, propagation, .. } = self.config;
        ModelSettings { recipe: self.complex_trainers[0].recipe, features, propagation }
    }

    /// Returns the current embedding as a model without rules or a fitted calibrator.
    ///
    /// # Errors
    /// Fails if the embedding cannot be copied from the device.
    pub fn into_uncalibrated(self) -> Result<LinkModel> {
        self.to_uncalibrated()
    }

    fn to_uncalibrated(&self) -> Result<LinkModel> {
        let embedding = &self.complex_trainers[0].embedding;
        let on_cpu = if self.device.is_cuda() {
            embedding.copy_to(&Device::cpu())?
        } else {
            embedding.clone()
        };
        LinkModel::from_embedding(on_cpu, self.model_settings())
    }

    /// Mines rules, finds similar entities, fits the calibrator and returns the model. With a
    /// `deadline`, it uses as many held-out edges and optimiser steps as fit in the time.
    ///
    /// # Errors
    /// Fails if training has diverged or the device fails.
    pub fn finish(mut self, deadline: Option<Instant>) -> Result<LinkModel> {
        self.calibrate_model(Deadline::new(deadline, &AtomicBool::new(false)))
    }

    /// A cancellable [`finish`](Self::finish). If another thread sets `cancel_flag`, it returns
    /// `None` promptly, and the trainer can still be saved.
    ///
    /// # Errors
    /// Fails if training has diverged or the device fails.
    pub fn finish_unless_cancelled(
        &mut self,
        deadline: Option<Instant>,
        cancel_flag: &AtomicBool,
    ) -> Result<Option<LinkModel>> {
        let deadline = Deadline::new(deadline, cancel_flag);
        let model = self.calibrate_model(deadline)?;
        Ok((!deadline.is_cancelled()).then_some(model))
    }

    fn calibrate_model(&mut self, deadline: Deadline) -> Result<LinkModel> {
        self.loss()?;
        if self.progress.search_end.is_none() {
            self.select_recipe()?;
        }
        let LinkConfig { features, seed, .. } = self.config;
        self.to_uncalibrated()?.refit_within(&self.graph, &self.held_out, features, seed, deadline)
    }
}

impl fmt::Debug for LinkTrainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LinkTrainer")
            .field("config", &self.config)
            .field("progress", &self.progress)
            .finish_non_exhaustive()
    }
}
