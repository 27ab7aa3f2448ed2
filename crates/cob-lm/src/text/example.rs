//! Training examples for the text form.

use cob_kg::{EntityId, Graph, Query, Shape};
use rand::Rng;
use rand::seq::SliceRandom;

use super::entity_tokenizer::EntityTokenizer;
use crate::error::Result;
use crate::query_sampler::sample_query;

/// A query of the training graph, with its answers in a random order.
pub(crate) struct TextExample {
    pub query: Query,
    /// The answers that fit in `output`.
    pub answers: Vec<EntityId>,
    pub input: Vec<u32>,
    pub output: Vec<u32>,
}

impl TextExample {
    pub fn sample_from_graph(
        graph: &Graph,
        tokenizer: &EntityTokenizer,
        rng: &mut impl Rng,
    ) -> Result<Self> {
        let query = sample_query(graph, &Shape::TRAINING, rng)?;
        let mut answers = graph.answers(&query);
        answers.shuffle(rng);
        let output = tokenizer.truncate_and_encode_answers(&mut answers);
        Ok(Self { input: tokenizer.encode_prompt(graph, &query)?.tokens, query, answers, output })
    }
}
