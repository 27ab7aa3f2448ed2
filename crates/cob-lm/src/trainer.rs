//! Fine-tuning, one optimiser step at a time.

use std::path::Path;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, panic};

use cob_box::BoxModel;
use cob_kg::{Case, EntityId, Graph, Query};
use tch::{Kind, Tensor};

use crate::adam::{Adam, Gradient};
use crate::base::BaseModel;
use crate::batch::{get_max_micro_batch_tokens, group_by_length, retry_on_out_of_memory};
use crate::batch_sampler::{BatchSampler, TrainingBatch};
use crate::config::{Form, LmConfig};
use crate::device::LmDevice;
use crate::error::{LmError, Result};
use crate::files::OPTIMISER;
use crate::model::{LmModel, Network};
use crate::prior::Prior;
use crate::rank::{HoldoutSampler, HoldoutTask};

/// The number of steps over which the learning rates rise to their peaks.
const WARMUP_STEPS: f64 = 10.0;
/// The number of examples per triple in the paper's three epochs on FB15k-237.
const PAPER_EXAMPLES_PER_TRIPLE: f64 = 3.0 * 164_657.0 / 272_115.0;

/// Fine-tunes COB-LM on queries that it samples from a graph. The caller runs the training loop.
///
/// ```
/// # use std::sync::Arc;
/// # use cob_lm::boxes::{BoxConfig, BoxTrainer, compute::Device};
/// # use cob_lm::kg::{Dataset, Engine, Query};
/// # use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer};
/// # let triples = [("Peru", "borders", "Chile"), ("Chile", "capital", "Santiago")];
/// # let graph = Arc::new(Dataset::from_triples(triples).observed());
/// # let boxes = BoxTrainer::new(graph.clone(), BoxConfig::default(), &Device::cpu())?;
/// # let boxes = Arc::new(boxes.into_model());
/// # let base = BaseModel::fetch("../../fixtures/tiny-t5")?;
/// # let config = LmConfig::default();
/// let mut trainer = LmTrainer::new(graph.clone(), boxes.clone(), &base, config, LmDevice::Cpu)?;
/// trainer.step(0.0)?;
/// let checkpoint = tempfile::tempdir()?;
/// trainer.save(checkpoint.path())?;
///
/// let mut resumed = LmTrainer::resume(checkpoint.path(), graph, boxes, LmDevice::Cpu)?;
/// assert_eq!(resumed.step(0.5)?, trainer.step(0.5)?);
/// # Ok::<(), cob_lm::kg::EngineError>(())
/// ```
pub struct LmTrainer {
    model: LmModel,
    adam: Adam,
    sampler: BatchSampler,
    /// The thread that samples the next step's batch.
    prefetched_batch: Option<JoinHandle<Result<TrainingBatch>>>,
    /// Whether the next batch is sampled during the current step, which is faster on a GPU.
    prefetches: bool,
    max_micro_batch_tokens: usize,
}

impl fmt::Debug for LmTrainer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("LmTrainer").field("model", &self.model).finish_non_exhaustive()
    }
}

impl LmTrainer {
    /// Creates a trainer without holdout training, regardless of `config.held_back`. `boxes` must
    /// have been trained on `graph`. The initial model returns exactly the scores of its prior.
    ///
    /// # Errors
    ///
    /// Fails if a setting is out of range, `boxes` does not match `graph`, `device` is unavailable,
    /// or `base` cannot be loaded.
    pub fn new(
        graph: Arc<Graph>,
        boxes: Arc<BoxModel>,
        base: &BaseModel,
        config: LmConfig,
        device: LmDevice,
    ) -> Result<Self> {
        config.validate()?;
        let config = LmConfig { held_back: 0.0, ..config };
        Self::from_model(LmModel::from_base(base, &graph, boxes, config, device)?, graph)
    }

    /// Creates a trainer that learns the answers that are in `graph` and not in `task.graph`.
    /// `boxes` must have been trained on `task.graph`. Set the prior for inference with
    /// [`with_prior`](Self::with_prior).
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`new`](Self::new) and [`with_holdout`](Self::with_holdout).
    pub fn new_with_holdout(
        graph: Arc<Graph>,
        task: HoldoutTask,
        boxes: Arc<BoxModel>,
        base: &BaseModel,
        config: LmConfig,
        device: LmDevice,
    ) -> Result<Self> {
        let model = LmModel::from_base(base, &graph, boxes, config, device)?;
        Self::from_model(model, graph)?.with_holdout(task)
    }

    /// Resumes from a checkpoint that [`save`](Self::save) wrote, with the same results as an
    /// uninterrupted run. The prior and the holdout task must be set again.
    ///
    /// # Errors
    ///
    /// Fails if [`LmModel::load`] fails, the optimiser's state is missing or damaged, or `boxes`
    /// does not match `graph`.
    pub fn resume(
        directory: &Path,
        graph: Arc<Graph>,
        boxes: Arc<BoxModel>,
        device: LmDevice,
    ) -> Result<Self> {
        let mut trainer = Self::from_model(LmModel::load(directory, boxes, device)?, graph)?;
        trainer.adam.load_state(&directory.join(OPTIMISER))?;
        Ok(trainer)
    }

    fn from_model(model: LmModel, graph: Arc<Graph>) -> Result<Self> {
        model.features.validate_graph(&graph)?;
        let sampler = BatchSampler {
            config: model.config().clone(),
            graph,
            boxes: model.features.boxes.clone(),
            prior: model.prior.clone(),
            includes_negation: model.metadata.supports_negation(),
            holdout: None,
            entity_tokenizer: match &model.network {
                Network::Text(seq2seq) => Some(seq2seq.tokenizer.clone()),
                Network::Tokens(_) => None,
            },
        };
        let device = model.features.device();
        Ok(Self {
            adam: Adam::new(&model.parameters, model.config(), device.is_cuda())?,
            model,
            sampler,
            prefetched_batch: None,
            prefetches: device.is_cuda(),
            max_micro_batch_tokens: get_max_micro_batch_tokens(device),
        })
    }

    /// Sets the engine that the model corrects. See [`LmModel::with_prior`].
    pub fn with_prior(mut self, prior: Prior) -> Self {
        self.model = self.model.with_prior(prior);
        self.model.metadata.has_external_prior = self.model.prior.is_some();
        self.sampler.prior.clone_from(&self.model.prior);
        self.sampler.includes_negation = self.model.metadata.supports_negation();
        self.prefetched_batch = None;
        self
    }

    /// Sets the holdout task of a resumed trainer.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Setting`] unless [`LmConfig::uses_holdout`] is true, and
    /// [`LmError::Input`] if `task.graph` does not match the box model.
    pub fn with_holdout(mut self, task: HoldoutTask) -> Result<Self> {
        let config = self.model.config();
        if !config.uses_holdout() {
            let LmConfig { held_back, prior, form, .. } = config;
            return Err(LmError::Setting {
                name: "held_back",
                expected: "above 0 for holdout training, with lm.prior and the form `tokens`",
                value: format!("{held_back}, with lm.prior = {prior} and the form {form:?}"),
            });
        }
        self.model.features.validate_graph(&task.graph)?;
        self.sampler.holdout = Some(Arc::new(HoldoutSampler::new(&self.sampler.graph, task)));
        self.prefetched_batch = None;
        Ok(self)
    }

    /// Runs one optimiser step, and returns its loss. `progress` is the completed fraction of the
    /// training, by time or by steps. The learning rates decay linearly to zero as it approaches 1.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::NotFinite`] if the loss is not finite, [`LmError::OutOfMemory`] if the
    /// smallest micro-batch does not fit in memory, or an error of
    /// [`sample_examples`](Self::sample_examples). These errors leave the model unchanged.
    pub fn step(&mut self, progress: f64) -> Result<f32> {
        let step = self.updates().saturating_add(1);
        let batch = match self.prefetched_batch.take() {
            Some(handle) => {
                handle.join().unwrap_or_else(|payload| panic::resume_unwind(payload))?
            }
            None => self.sampler.sample_batch(step)?,
        };
        // If the thread cannot start, the next step samples its own batch.
        let next_batch = self.prefetches.then(|| self.sampler.clone()).and_then(|sampler| {
            thread::Builder::new().spawn(move || sampler.sample_batch(step.saturating_add(1))).ok()
        });
        let mut max_tokens = self.max_micro_batch_tokens;
        let (loss, gradient) = retry_on_out_of_memory(&mut max_tokens, |max_tokens| {
            self.compute_loss_and_gradient(&batch, max_tokens)
        })?;
        if !loss.is_finite() {
            return Err(LmError::NotFinite);
        }
        let decay = if progress < 1.0 { 1.0 - progress.max(0.0) } else { 0.0 };
        self.adam.apply_gradient(gradient, step, decay * (step as f64 / WARMUP_STEPS).min(1.0))?;
        self.model.metadata.step_count = step;
        self.prefetched_batch = next_batch;
        self.max_micro_batch_tokens = max_tokens;
        Ok(loss)
    }

    /// Returns the mean loss of `batch` and its gradient, using micro-batches of `max_tokens`.
    fn compute_loss_and_gradient(
        &self,
        batch: &TrainingBatch,
        max_tokens: usize,
    ) -> Result<(f32, Gradient)> {
        let features = &self.model.features;
        match (batch, &self.model.network) {
            (TrainingBatch::Tokens { examples, reranker_examples }, Network::Tokens(ranker)) => {
                self.run_micro_batches(
                    examples,
                    ranker.compute_reranker_loss(features, reranker_examples)?,
                    max_tokens,
                    |example| ranker.get_input_length(&example.input),
                    |examples| ranker.compute_loss(features, examples),
                )
            }
            (TrainingBatch::Text(examples), Network::Text(seq2seq)) => self.run_micro_batches(
                examples,
                None,
                max_tokens,
                |example| example.input.len(),
                |examples| seq2seq.compute_loss(features, examples),
            ),
            _ => unreachable!("the sampler creates batches in the model's form"),
        }
    }

    /// Accumulates the mean loss and its gradient. `compute_loss` returns the sum over a
    /// micro-batch. `auxiliary_loss` contributes to the gradient, but not to the returned loss.
    fn run_micro_batches<E>(
        &self,
        examples: &[E],
        mut auxiliary_loss: Option<Tensor>,
        max_tokens: usize,
        get_length: impl Fn(&E) -> usize,
        compute_loss: impl Fn(&[&E]) -> Result<Tensor>,
    ) -> Result<(f32, Gradient)> {
        let example_count = examples.len() as f64;
        let mut losses = Vec::new();
        let mut gradient = Gradient::default();
        for indices in group_by_length(&Vec::from_iter(examples.iter().map(get_length)), max_tokens)
        {
            let micro_batch: Vec<_> = indices.into_iter().map(|index| &examples[index]).collect();
            let mut loss = compute_loss(&micro_batch)?;
            losses.push(loss.f_detach()?.f_div_scalar(example_count)?);
            if let Some(auxiliary_loss) = auxiliary_loss.take() {
                loss = loss.f_add(&auxiliary_loss)?;
            }
            if self.adam.has_trainable_parameters() {
                self.adam.accumulate_gradient(&loss.f_div_scalar(example_count)?, &mut gradient)?;
            }
        }
        Ok((Tensor::f_stack(&losses, 0)?.f_sum(Kind::Float)?.f_double_value(&[])? as f32, gradient))
    }

    /// Returns the queries of step number `step`, counted from 1, each with its target answers.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Input`] if the graph has too few triples, or a resumed trainer lacks its
    /// prior or holdout task. Returns [`LmError::Engine`] if the prior fails.
    pub fn sample_examples(&self, step: u64) -> Result<Vec<(Query, Vec<EntityId>)>> {
        Ok(match self.sampler.sample_batch(step)? {
            TrainingBatch::Tokens { examples, .. } => {
                examples.into_iter().map(|example| (example.input.query, example.answers)).collect()
            }
            TrainingBatch::Text(examples) => {
                examples.into_iter().map(|example| (example.query, example.answers)).collect()
            }
        })
    }

    /// Returns the number of optimiser steps so far, including those before a checkpoint.
    pub fn updates(&self) -> u64 {
        self.model.updates()
    }

    /// Returns the default number of steps. It gives two queries for each triple, from 2,000 to
    /// 32,000 in total, or the paper's three epochs for [`Form::Text`].
    pub fn default_step_count(&self) -> u64 {
        let triple_count = self.sampler.graph.triple_count();
        let config = self.model.config();
        let example_count = match config.form {
            Form::Tokens => (2 * triple_count).clamp(2_000, 32_000),
            Form::Text => (PAPER_EXAMPLES_PER_TRIPLE * triple_count as f64).ceil() as usize,
        };
        (example_count.div_ceil(config.batch) as u64).min(self.max_step_count())
    }

    /// Returns the number of steps after which training no longer helps. With a holdout task, it is
    /// proportional to the number of held-out triples. It is 1 if no parameter is trainable.
    pub fn max_step_count(&self) -> u64 {
        match &self.sampler.holdout {
            _ if !self.adam.has_trainable_parameters() => 1,
            Some(holdout) => holdout.max_example_count().div_ceil(self.model.config().batch) as u64,
            None => u64::MAX,
        }
    }

    /// Returns the current model, which is not yet calibrated.
    pub fn model(&self) -> &LmModel {
        &self.model
    }

    /// Writes a checkpoint: the files of [`LmModel::save`], and the optimiser's state.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Write`] if `directory` or a file cannot be written.
    pub fn save(&self, directory: &Path) -> Result<()> {
        self.model.save(directory)?;
        self.adam.save_state(&directory.join(OPTIMISER))
    }

    /// Ends training, and calibrates the model on `validation`. A few hundred cases are enough.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`LmEngine::calibrate`](crate::LmEngine::calibrate).
    pub fn finish(self, validation: &[Case]) -> Result<LmModel> {
        let Self { mut model, adam, sampler, .. } = self;
        drop(adam);
        model.metadata.calibration = model.engine(&sampler.graph).calibrate(validation)?;
        Ok(model)
    }
}

#[cfg(test)]
mod tests {
    use cob_box::BoxConfig;
    use cob_kg::Dataset;

    use super::*;
    use crate::Precision;

    #[test]
    fn merged_groups_micro_batches_and_prefetching_preserve_the_loss() {
        let names: Vec<_> = (0..20).map(|id| id.to_string()).collect();
        let ring = (0..20).map(|id| (&*names[id], "next", &*names[(id + 1) % 20]));
        let graph = Arc::new(Dataset::from_triples(ring).observed());
        let boxes = BoxConfig { dim: 8, ..BoxConfig::default() };
        let boxes = Arc::new(BoxModel::random(20, 2, &boxes, &cob_compute::Device::cpu()).unwrap());
        let base = BaseModel::fetch(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/tiny-t5"));
        let base = base.unwrap();
        for config in [LmConfig::default(), LmConfig { rate: 1e-3, ..LmConfig::paper() }] {
            let compute_losses = |uses_gpu_strategy| {
                let config = LmConfig { precision: Precision::F32, batch: 4, ..config.clone() };
                let trainer =
                    LmTrainer::new(graph.clone(), boxes.clone(), &base, config, LmDevice::Auto);
                let mut trainer = LmTrainer { prefetches: uses_gpu_strategy, ..trainer.unwrap() };
                if uses_gpu_strategy {
                    let model = &trainer.model;
                    trainer.adam = Adam::new(&model.parameters, model.config(), true).unwrap();
                    trainer.max_micro_batch_tokens = 1;
                }
                [(); 12].map(|()| trainer.step(0.0).unwrap())
            };
            for (expected, actual) in compute_losses(false).into_iter().zip(compute_losses(true)) {
                assert!((expected / actual - 1.0).abs() < 1e-3, "{expected} and {actual}");
            }
        }
    }
}
