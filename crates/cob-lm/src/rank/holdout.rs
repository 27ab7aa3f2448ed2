//! Holdout training, which targets answers that the prior has not memorised.

use std::fmt;
use std::sync::Arc;

use cob_kg::{EntityId, Graph, Hop, Query, Shape, Triple, select_top_entities};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::example::RankingExample;
use super::input::InputBuilder;
use crate::error::Result;
use crate::prior::Prior;
use crate::query_sampler::sample_query;

/// The maximum number of held-out answers of a query, as in the standard protocol.
const MAX_HELD_OUT_ANSWERS: usize = 100;
/// The maximum number of attempts to sample a query that has a held-out answer.
const MAX_QUERY_ATTEMPTS: usize = 200;
/// The maximum number of attempts to sample such a query whose shortlist has a held-out answer.
const MAX_SHORTLIST_ATTEMPTS: usize = 8;
/// A shape is kept for this many attempts, so that shapes which rarely have a held-out answer are
/// not underrepresented.
const ATTEMPTS_PER_SHAPE: usize = 25;
/// One in this many queries has the shape `1p`, of which the other shapes are composed.
const ONE_HOP_RATIO: u32 = 8;
/// With more examples than this for each held-out triple, the model only memorises those triples.
const MAX_EXAMPLES_PER_TRIPLE: usize = 10;

/// The data for holdout training, which is a form of stacking.
///
/// The prior has memorised its training graph, so it makes no errors there that the model could
/// learn to correct. An auxiliary prior that is trained without a holdout split makes realistic
/// errors on that split.
///
/// ```
/// use std::sync::Arc;
///
/// use cob_lm::boxes::{BoxConfig, BoxTrainer, compute::Device};
/// use cob_lm::kg::{Dataset, Split};
/// use cob_lm::{BaseModel, HoldoutTask, LmConfig, LmDevice, LmTrainer};
///
/// # let base = BaseModel::fetch("../../fixtures/tiny-t5")?;
/// # let dataset = Dataset::open("../../fixtures/countries")?;
/// let config = LmConfig::default();
/// let reduced = Arc::new(dataset.subsample_train(config.held_back).graph(Split::Train));
/// let mut boxes = BoxTrainer::new(reduced.clone(), BoxConfig::default(), &Device::cpu())?;
/// boxes.run(5)?;
/// let boxes = Arc::new(boxes.into_model());
///
/// let graph = Arc::new(dataset.graph(Split::Train));
/// let task = HoldoutTask { graph: reduced, holdout_prior: boxes.clone() };
/// let trainer = LmTrainer::new_with_holdout(graph, task, boxes, &base, config, LmDevice::Cpu)?;
/// assert!(trainer.model().needs_prior());
/// # Ok::<(), cob_lm::kg::EngineError>(())
/// ```
#[derive(Clone)]
pub struct HoldoutTask {
    /// The training graph without the holdout split. See
    /// [`Dataset::subsample_train`](cob_kg::Dataset::subsample_train).
    pub graph: Arc<Graph>,
    /// An engine of the same kind as the prior, which was trained on `graph` and observes only it.
    pub holdout_prior: Prior,
}

impl fmt::Debug for HoldoutTask {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("HoldoutTask")
            .field("triple_count", &self.graph.triple_count())
            .finish_non_exhaustive()
    }
}

/// Samples training examples whose answers need a held-out triple.
pub(crate) struct HoldoutSampler {
    task: HoldoutTask,
    held_out_triples: Vec<Triple>,
}

struct HoldoutQuery {
    query: Query,
    /// The answers in the task's graph.
    known_answers: Vec<EntityId>,
    /// The answers that only the full graph has.
    held_out_answers: Vec<EntityId>,
}

impl HoldoutSampler {
    pub fn new(full_graph: &Graph, task: HoldoutTask) -> Self {
        let held_out_triples =
            full_graph.triples().filter(|&triple| !task.graph.contains(triple)).collect();
        Self { task, held_out_triples }
    }

    pub fn max_example_count(&self) -> usize {
        (MAX_EXAMPLES_PER_TRIPLE * self.held_out_triples.len()).max(2_000)
    }

    /// Samples an example whose shortlist has a held-out answer, if it finds one. `full` is the
    /// builder for the full graph.
    pub fn sample_example(&self, full: InputBuilder, rng: &mut impl Rng) -> Result<RankingExample> {
        let builder = InputBuilder {
            graph: &self.task.graph,
            prior: Some(&*self.task.holdout_prior),
            ..full
        };
        let shapes =
            if builder.supports_negation() { &Shape::ALL[1..] } else { &Shape::POSITIVE[1..] };
        let mut attempt_count = 0;
        loop {
            attempt_count += 1;
            let HoldoutQuery { query, known_answers, held_out_answers } =
                self.sample_holdout_query(full.graph, shapes, rng)?;
            let prior = builder.create_cached_prior();
            let logits = prior.as_ref().map(|prior| prior.get_logits(&query)).transpose()?;
            let has_target = select_top_entities(
                &logits.unwrap_or_default(),
                &known_answers,
                full.config.shortlist,
            )
            .iter()
            .any(|(entity, _)| held_out_answers.binary_search(entity).is_ok());
            if has_target || attempt_count == MAX_SHORTLIST_ATTEMPTS {
                let input = builder.build_input(&query, prior.as_ref())?;
                return Ok(RankingExample::from_shortlist(input, held_out_answers));
            }
        }
    }

    /// Samples a query with the shape `1p` or one of `shapes` that has a held-out answer, if it
    /// finds one.
    fn sample_holdout_query(
        &self,
        full_graph: &Graph,
        shapes: &[Shape],
        rng: &mut impl Rng,
    ) -> Result<HoldoutQuery> {
        let mut attempt_count = 0;
        let mut shape = Shape::P1;
        loop {
            if attempt_count % ATTEMPTS_PER_SHAPE == 0 {
                let is_one_hop = rng.random_ratio(1, ONE_HOP_RATIO);
                shape = *shapes.choose(rng).filter(|_| !is_one_hop).unwrap_or(&Shape::P1);
            }
            attempt_count += 1;
            let query = match self.held_out_triples.choose(rng).filter(|_| shape == Shape::P1) {
                Some(&Triple { head, relation, tail }) => match rng.random() {
                    true => Query::Entity(head).project(Hop::forward(relation)),
                    false => Query::Entity(tail).project(Hop::forward(relation).inverse()),
                },
                None => sample_query(full_graph, &[shape], rng)?,
            };
            let known_answers = self.task.graph.answers(&query);
            let mut held_out_answers = full_graph.answers(&query);
            held_out_answers.retain(|answer| known_answers.binary_search(answer).is_err());
            if (1..=MAX_HELD_OUT_ANSWERS).contains(&held_out_answers.len())
                || attempt_count == MAX_QUERY_ATTEMPTS
            {
                return Ok(HoldoutQuery { query, known_answers, held_out_answers });
            }
        }
    }
}
