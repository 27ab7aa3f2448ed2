//! Sampling the training batch for each optimiser step.

use std::sync::Arc;

use cob_box::BoxModel;
use cob_kg::Graph;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::config::LmConfig;
use crate::error::{LmError, Result};
use crate::prior::Prior;
use crate::rank::{HoldoutSampler, InputBuilder, RankingExample};
use crate::text::{EntityTokenizer, TextExample};

/// The feature reranker needs more examples than T5 can process on a CPU, and an example costs it a
/// thirtieth of T5's time. For this many initial steps, it therefore gets additional examples.
const RERANKER_WARMUP_STEPS: u64 = 256;
/// The minimum batch size of the feature reranker during those steps.
const RERANKER_WARMUP_BATCH_SIZE: usize = 128;

/// The examples of one optimiser step, in the model's form.
pub(crate) enum TrainingBatch {
    Tokens {
        examples: Vec<RankingExample>,
        /// Additional examples that train only the feature reranker.
        reranker_examples: Vec<RankingExample>,
    },
    Text(Vec<TextExample>),
}

/// The source of training batches. It holds no tensor, so a background thread can use it.
#[derive(Clone)]
pub(crate) struct BatchSampler {
    pub config: LmConfig,
    pub graph: Arc<Graph>,
    pub boxes: Arc<BoxModel>,
    pub prior: Option<Prior>,
    pub includes_negation: bool,
    pub holdout: Option<Arc<HoldoutSampler>>,
    /// Present for the text form.
    pub entity_tokenizer: Option<Arc<EntityTokenizer>>,
}

impl BatchSampler {
    /// Samples the batch for `step`. Its random numbers depend only on the seed and `step`, so a
    /// checkpoint needs no generator state.
    pub fn sample_batch(&self, step: u64) -> Result<TrainingBatch> {
        let Self { config, graph, boxes, prior, holdout, .. } = self;
        if holdout.is_none() && (config.uses_holdout() || config.has_prior() && prior.is_none()) {
            let reason = "a resumed trainer needs its prior and its holdout task; call \
                          `with_prior` and `with_holdout`";
            return Err(LmError::Input(reason.into()));
        }
        let stream: u64 = Xoshiro256PlusPlus::seed_from_u64(config.seed).random();
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(stream ^ step);
        let example_count = match holdout.is_some() && step <= RERANKER_WARMUP_STEPS {
            true => config.batch.max(RERANKER_WARMUP_BATCH_SIZE),
            false => config.batch,
        };
        let seeds: Vec<u64> = (0..example_count).map(|_| rng.random()).collect();
        let generators = seeds.into_par_iter().map(Xoshiro256PlusPlus::seed_from_u64);
        if let Some(tokenizer) = &self.entity_tokenizer {
            let sample = |mut rng| TextExample::sample_from_graph(graph, tokenizer, &mut rng);
            return generators.map(sample).collect::<Result<_>>().map(TrainingBatch::Text);
        }
        let builder = InputBuilder { config, graph, boxes, prior: prior.as_deref() };
        let sample = |mut rng| match holdout {
            Some(holdout) => holdout.sample_example(builder, &mut rng),
            None => {
                RankingExample::sample_with_edge_dropout(builder, self.includes_negation, &mut rng)
            }
        };
        let mut examples = generators.map(sample).collect::<Result<Vec<_>>>()?;
        builder.add_box_scores(examples.iter_mut().map(|example| &mut example.input))?;
        let reranker_examples = examples.split_off(config.batch);
        Ok(TrainingBatch::Tokens { examples, reranker_examples })
    }
}
