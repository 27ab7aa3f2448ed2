//! Training examples for the ranking network.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use cob_kg::{EntityId, Shape, Triple};
use cob_prompt::{Prompt, retrieve, retrieve_excluding};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::input::{InputBuilder, ModelInput};
use super::shortlist::Shortlist;
use crate::error::Result;
use crate::query_sampler::sample_query;

/// The distribution of training shapes. It oversamples `1p`, of which the other shapes are composed.
const SHAPES: [Shape; 17] = {
    use Shape::*;
    [P1, P1, P1, P1, P2, P3, I2, I3, Pi, Ip, U2, Up, In2, In3, Inp, Pin, Pni]
};
/// The number of leading elements of [`SHAPES`] that have no negation.
const POSITIVE_SHAPE_COUNT: usize = 12;
/// The total loss weight of the answers that can be derived from a prompt's context.
const VISIBLE_ANSWER_WEIGHT: f32 = 0.1;

/// A training query with its target answers.
pub(crate) struct RankingExample {
    pub input: ModelInput,
    pub answers: Vec<EntityId>,
    pub(super) targets: Vec<Target>,
    /// The prior's logit for each entity, if there is a prior and no shortlist.
    pub(super) prior_logits: Option<Arc<[f32]>>,
}

/// An answer's column in the logits, and its weight in the loss.
pub(super) struct Target {
    pub column: usize,
    pub weight: f32,
}

impl RankingExample {
    /// `answers` must be sorted, and absent from the graph that `input` was built from.
    pub(super) fn from_shortlist(input: ModelInput, answers: Vec<EntityId>) -> Self {
        let weight = 1.0 / answers.len() as f32;
        let targets = (input.shortlist.iter().flat_map(Shortlist::entities).enumerate())
            .filter(|(_, entity)| answers.binary_search(entity).is_ok())
            .map(|(column, _)| Target { column, weight })
            .collect();
        Self { input, answers, targets, prior_logits: None }
    }

    /// Samples a query whose context omits one edge that supports an answer, and a random fraction
    /// of the other edges. The answers that the context does not imply simulate missing answers.
    pub fn sample_with_edge_dropout(
        builder: InputBuilder,
        includes_negation: bool,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let InputBuilder { graph, config, .. } = builder;
        let includes_negation = includes_negation && builder.supports_negation();
        let shapes = if includes_negation { &SHAPES } else { &SHAPES[..POSITIVE_SHAPE_COUNT] };
        let query = sample_query(graph, shapes, rng)?;
        let support = retrieve(graph, &query, config.context_tokens)?.support.choose(rng).copied();
        let salt: u64 = rng.random();
        let dropout_rate = rng.random::<f64>() * config.hidden_edges;
        let is_dropped = |triple: Triple| {
            let mut hasher = DefaultHasher::new();
            (salt, triple).hash(&mut hasher);
            Some(triple) == support || (hasher.finish() as f64) < dropout_rate * u64::MAX as f64
        };
        let context = retrieve_excluding(graph, &query, config.context_tokens, is_dropped)?;
        let answers = graph.answers(&query);
        let is_visible = |answer| context.answers.binary_search(answer).is_ok();
        let visible_count = answers.iter().filter(|answer| is_visible(*answer)).count();
        let visible_weight = VISIBLE_ANSWER_WEIGHT / visible_count as f32;
        let hidden_weight = (1.0 - VISIBLE_ANSWER_WEIGHT) / (answers.len() - visible_count) as f32;
        let targets = answers.iter().map(|answer| Target {
            column: answer.index(),
            weight: if is_visible(answer) { visible_weight } else { hidden_weight },
        });
        let targets = targets.collect();
        let prior_logits = builder.compute_prior_logits(&query)?;
        let input = ModelInput { prompt: Prompt::new(&query, &context), query, shortlist: None };
        Ok(Self { input, answers, targets, prior_logits })
    }
}

#[cfg(test)]
mod tests {
    use cob_box::{BoxConfig, BoxModel};
    use cob_kg::Dataset;
    use rand::SeedableRng;

    use super::*;
    use crate::LmConfig;

    #[test]
    fn one_hop_example_always_has_an_answer_outside_its_context() {
        let graph =
            &Dataset::from_triples([("a", "r", "b"), ("a", "r", "c"), ("d", "s", "a")]).observed();
        let config = &LmConfig { hidden_edges: 0.0, ..LmConfig::default() };
        let boxes =
            &BoxModel::random(4, 4, &BoxConfig::default(), &cob_compute::Device::cpu()).unwrap();
        let builder = InputBuilder { config, graph, boxes, prior: None };
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(0);
        let examples: Vec<_> = (0..50)
            .map(|_| RankingExample::sample_with_edge_dropout(builder, true, &mut rng).unwrap())
            .filter(|example| example.input.query.steps().len() == 1)
            .collect();
        let count_targets = |example: &RankingExample, weight| {
            example.targets.iter().filter(|target| target.weight == weight).count()
        };
        assert!(examples.iter().any(|example| count_targets(example, VISIBLE_ANSWER_WEIGHT) == 1));
        assert!(
            examples.iter().all(|example| count_targets(example, 1.0 - VISIBLE_ANSWER_WEIGHT) == 1)
        );
    }
}
