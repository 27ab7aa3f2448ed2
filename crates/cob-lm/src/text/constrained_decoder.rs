//! Greedy decoding that is constrained to a list of distinct entity ids.

use cob_kg::EntityId;

use super::entity_tokenizer::EntityTokenizer;

/// The decoding state of one answer list.
pub(super) struct ConstrainedDecoder<'a> {
    tokenizer: &'a EntityTokenizer,
    pub answers: Vec<EntityId>,
    /// The entities whose ids start with the prefix that was generated since the last comma. They
    /// are sorted by their tokens, so each next token selects a contiguous range.
    candidates: &'a [EntityId],
    /// The number of tokens in that prefix.
    prefix_length: usize,
}

impl<'a> ConstrainedDecoder<'a> {
    pub fn new(tokenizer: &'a EntityTokenizer) -> Self {
        let candidates = &tokenizer.sorted_entities;
        Self { tokenizer, answers: Vec::new(), candidates, prefix_length: 0 }
    }

    /// Selects the allowed token with the highest logit, and returns `None` if it ends the list.
    /// `logits` has one element for each token of the output vocabulary.
    pub fn select_token(&mut self, logits: &[f32]) -> Option<u32> {
        let EntityTokenizer { entity_tokens, sorted_entities, output_vocabulary, .. } =
            self.tokenizer;
        let EntityTokenizer { comma_token, eos_token, .. } = *self.tokenizer;
        let get_next_token =
            |entity: &EntityId| entity_tokens[entity.index()].get(self.prefix_length).copied();
        let mut options = Vec::new();
        let mut remaining = self.candidates;
        while let Some(token) = remaining.first().map(get_next_token) {
            let length = remaining.partition_point(|entity| get_next_token(entity) == token);
            let range = remaining.split_off(..length)?;
            if length <= self.answers.len() && range.iter().all(|e| self.answers.contains(e)) {
                continue;
            }
            match token {
                Some(token) => options.push((token, range)),
                // A complete id may also be a prefix of other ids.
                None if self.answers.len() + 1 == sorted_entities.len() => {
                    options.push((eos_token, range));
                }
                None => options.extend([(eos_token, range), (comma_token, range)]),
            }
        }
        let get_logit =
            |token| output_vocabulary.binary_search(&token).map_or(f32::MIN, |index| logits[index]);
        let (token, range) =
            options.into_iter().max_by(|a, b| get_logit(a.0).total_cmp(&get_logit(b.0)))?;
        if token == comma_token || token == eos_token {
            self.answers.push(range[0]);
            self.candidates = sorted_entities;
            self.prefix_length = 0;
        } else {
            self.candidates = range;
            self.prefix_length += 1;
        }
        (token != eos_token).then_some(token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BaseModel, LmConfig};

    #[test]
    fn each_entity_is_generated_once_if_eos_has_the_lowest_logit() {
        let base = BaseModel::fetch(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/tiny-t5"));
        let tokenizer =
            EntityTokenizer::new(&base.unwrap().tokenizer, 120, &LmConfig::paper()).unwrap();
        for comma_logit in [-5.0, 5.0] {
            let get_logit = |&token: &u32| match token {
                _ if token == tokenizer.eos_token => -9.0,
                _ if token == tokenizer.comma_token => comma_logit,
                _ => (token as f32).sin(),
            };
            let logits: Vec<_> = tokenizer.output_vocabulary.iter().map(get_logit).collect();
            let mut decoder = ConstrainedDecoder::new(&tokenizer);
            while decoder.select_token(&logits).is_some() {}
            decoder.answers.sort_unstable();
            assert!(decoder.answers.into_iter().eq((0..120).map(EntityId)));
        }
    }
}
