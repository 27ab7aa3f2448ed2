//! Encoding prompts and answer lists with T5's vocabulary.

use cob_kg::{EntityId, Graph, Query};
use cob_prompt::{render_text_prompt, retrieve};
use rayon::prelude::*;

use crate::config::LmConfig;
use crate::error::{LmError, Result};
use crate::tokenizer::Tokenizer;

/// A lower bound on the number of tokens in the text of one triple.
const MIN_TRIPLE_TOKENS: usize = 6;

/// A tokenizer with the precomputed tokens of every entity id.
pub(crate) struct EntityTokenizer {
    tokenizer: Tokenizer,
    /// The tokens of each entity's id.
    pub entity_tokens: Vec<Vec<u32>>,
    /// All entities, in lexicographic order of their tokens.
    pub sorted_entities: Vec<EntityId>,
    /// The token that separates two answers.
    pub comma_token: u32,
    pub eos_token: u32,
    /// All tokens that can occur in an output, sorted.
    pub output_vocabulary: Vec<u32>,
    max_prompt_tokens: usize,
    pub max_answer_tokens: usize,
}

pub(crate) struct EncodedPrompt {
    pub text: String,
    pub tokens: Vec<u32>,
}

impl EntityTokenizer {
    pub fn new(tokenizer: &Tokenizer, entity_count: usize, config: &LmConfig) -> Result<Self> {
        let entity_tokens = (0..entity_count)
            .into_par_iter()
            .map(|id| tokenizer.encode_fragment(&id.to_string()))
            .collect::<Result<Vec<_>>>()?;
        let get_tokens = |entity: &EntityId| &entity_tokens[entity.index()];
        let mut sorted_entities: Vec<_> = (0..entity_count as u32).map(EntityId).collect();
        sorted_entities.par_sort_unstable_by_key(get_tokens);
        let eos_token = tokenizer.eos_token;
        let comma_token = tokenizer.encode_fragment("a,")?.last().copied().unwrap_or(eos_token);
        let mut output_vocabulary = entity_tokens.concat();
        if comma_token == eos_token
            || output_vocabulary.contains(&comma_token)
            || sorted_entities.array_windows().any(|[a, b]| get_tokens(a) == get_tokens(b))
        {
            return Err(LmError::Input(format!(
                "the base model's tokenizer has no distinct encodings for a comma and the \
                 {entity_count} entity ids"
            )));
        }
        output_vocabulary.extend([comma_token, eos_token]);
        output_vocabulary.par_sort_unstable();
        output_vocabulary.dedup();
        Ok(Self {
            tokenizer: tokenizer.clone(),
            entity_tokens,
            sorted_entities,
            comma_token,
            eos_token,
            output_vocabulary,
            max_prompt_tokens: config.context_tokens,
            max_answer_tokens: config.answer_tokens,
        })
    }

    /// Builds the prompt for `query`. The context is truncated until the prompt fits in
    /// `max_prompt_tokens`. The query's steps are never truncated.
    pub fn encode_prompt(&self, graph: &Graph, query: &Query) -> Result<EncodedPrompt> {
        let mut budget = self.max_prompt_tokens / MIN_TRIPLE_TOKENS;
        loop {
            let context = retrieve(graph, query, budget)?;
            let text = render_text_prompt(query, &context);
            let tokens = self.tokenizer.encode(&text)?;
            if tokens.len() <= self.max_prompt_tokens || context.facts.is_empty() {
                return Ok(EncodedPrompt { text, tokens });
            }
            budget = context.token_count() * self.max_prompt_tokens / tokens.len();
        }
    }

    /// Truncates `answers` to fit in `max_answer_tokens`, and returns the tokens of that list.
    pub fn truncate_and_encode_answers(&self, answers: &mut Vec<EntityId>) -> Vec<u32> {
        let mut tokens = Vec::new();
        let mut answer_count = 0;
        for id_tokens in answers.iter().map(|answer| &self.entity_tokens[answer.index()]) {
            if tokens.len() + id_tokens.len() >= self.max_answer_tokens {
                break;
            }
            tokens.extend(id_tokens.iter().chain([&self.comma_token]));
            answer_count += 1;
        }
        tokens.pop();
        tokens.push(self.eos_token);
        answers.truncate(answer_count);
        tokens
    }
}
