//! The input layer, which embeds the words, entities and relations of a prompt.

use std::ops::Range;

use cob_prompt::{Piece, Prompt, Word};
use tch::Tensor;

use super::names::{NAME_PART_DIM, NameEmbeddings};
use super::shortlist::to_probability;
use crate::box_features::BoxFeatures;
use crate::error::Result;
use crate::packing::Packing;
use crate::t5::{T5Config, WORD_EMBEDDINGS};
use crate::tensor_ops::{compute_rms, linear, upload_values};
use crate::tokenizer::Tokenizer;
use crate::weights::{Init, Weights};

/// The row of `word_embeddings` for the decoder's start token.
const START_ROW: i64 = 0;
/// The row of `word_embeddings` for the end-of-sequence token.
const EOS_ROW: i64 = 1;

pub(super) struct PromptEmbedder {
    /// The frozen rows of T5's embedding table that a prompt can use.
    word_embeddings: Tensor,
    /// The rows of `word_embeddings` for each [`Word`].
    word_rows: Vec<Range<i64>>,
    /// The root mean square of `word_embeddings`, by which the other embeddings are multiplied.
    scale: Tensor,
    /// Projects an entity's point in the box model to its embedding.
    pub entity_projection: Tensor,
    pub name_input: Option<NameInput>,
    /// Projects a directed relation's parameters in the box model to its embedding.
    relation_projection: Tensor,
    /// Projects a prediction's confidence to a term that is added to its entity's embedding.
    confidence_projection: Option<Tensor>,
}

/// The name embeddings, and their projection to a term that is added to an entity's embedding.
pub(super) struct NameInput {
    pub embeddings: NameEmbeddings,
    pub projection: Tensor,
}

pub(super) struct EmbeddedPrompts {
    /// The packed token embeddings.
    pub embeddings: Tensor,
    pub packing: Packing,
    /// The entity id at each padded position, or 0 if the token is not an entity.
    pub entities: Tensor,
    /// 1 at each padded position whose token is an entity, and 0 elsewhere.
    pub is_entity: Tensor,
}

#[derive(Clone, Copy, PartialEq)]
enum TokenKind {
    Word,
    Entity,
    Prediction,
    Relation,
}

#[derive(Clone, Copy)]
struct Token {
    kind: TokenKind,
    /// The row in the embedding table for `kind`.
    row: i64,
}

impl PromptEmbedder {
    pub fn load(
        weights: &mut Weights,
        config: &T5Config,
        tokenizer: &Tokenizer,
        features: &BoxFeatures,
        has_predictions: bool,
    ) -> Result<Self> {
        let names = NameEmbeddings::load(weights, features.boxes.entity_count())?;
        let mut ids =
            vec![i64::from(config.decoder_start_token_id), i64::from(config.eos_token_id)];
        let mut word_rows = Vec::new();
        for word in Word::all() {
            let start = ids.len() as i64;
            ids.extend(tokenizer.encode_fragment(word.text())?.into_iter().map(i64::from));
            word_rows.push(start..ids.len() as i64);
        }
        let width = config.d_model;
        let word_embeddings =
            weights.load_or_derive("tokens.words", &[ids.len() as i64, width], |weights| {
                let table = weights.take_tensor(WORD_EMBEDDINGS, &[config.vocab_size, width])?;
                Ok(table.f_index_select(0, &upload_values(&ids, &[-1], weights.device)?)?)
            })?;
        let mut load_projection =
            |name, input_dim| weights.load_or_init(name, [width, input_dim], Init::Uniform);
        Ok(Self {
            name_input: match names {
                Some(embeddings) => {
                    let projection = load_projection("tokens.name", 2 * NAME_PART_DIM)?;
                    Some(NameInput { embeddings, projection })
                }
                None => None,
            },
            confidence_projection: has_predictions
                .then(|| load_projection("tokens.confidence", 3))
                .transpose()?,
            entity_projection: load_projection("tokens.entity", features.entities.size2()?.1)?,
            relation_projection: load_projection("tokens.hop", features.relations.size2()?.1)?,
            scale: compute_rms(&word_embeddings)?,
            word_embeddings,
            word_rows,
        })
    }

    pub fn names(&self) -> Option<&NameEmbeddings> {
        self.name_input.as_ref().map(|input| &input.embeddings)
    }

    pub fn count_tokens(&self, prompt: &Prompt) -> usize {
        self.tokenize_prompt(prompt).len()
    }

    fn tokenize_prompt(&self, prompt: &Prompt) -> Vec<Token> {
        let mut tokens = Vec::new();
        let mut push = |kind, row| tokens.push(Token { kind, row });
        for piece in prompt.pieces() {
            match piece {
                Piece::Text(word) => {
                    self.word_rows[word.index()].clone().for_each(|row| push(TokenKind::Word, row));
                }
                Piece::Entity(entity) => push(TokenKind::Entity, entity.index() as i64),
                Piece::Guess(prediction) => {
                    push(TokenKind::Prediction, prediction.entity.index() as i64);
                }
                Piece::Relation(hop) => push(TokenKind::Relation, hop.index() as i64),
            }
        }
        push(TokenKind::Word, EOS_ROW);
        tokens
    }

    /// Embeds `prompts`. Only the entities and relations that occur in them are projected, so the
    /// cost is independent of the graph's size.
    pub fn embed_prompts(
        &self,
        prompts: &[&Prompt],
        features: &BoxFeatures,
    ) -> Result<EmbeddedPrompts> {
        let device = self.word_embeddings.device();
        let sequences: Vec<_> = prompts.iter().map(|prompt| self.tokenize_prompt(prompt)).collect();
        let packing = Packing::new(&sequences.iter().map(Vec::len).collect::<Vec<_>>(), device)?;
        let tokens = sequences.concat();

        // The embeddings are computed for one kind at a time, and `permutation` restores the order.
        let mut permutation = vec![0; tokens.len()];
        let mut embedded_count = 0;
        let mut select_rows = |kind| {
            let mut rows = Vec::new();
            for (index, token) in
                permutation.iter_mut().zip(&tokens).filter(|(_, t)| t.kind == kind)
            {
                *index = embedded_count + rows.len() as i64;
                rows.push(token.row);
            }
            embedded_count += rows.len() as i64;
            upload_values(&rows, &[rows.len() as i64], device)
        };
        let mut groups = vec![
            self.word_embeddings.f_index_select(0, &select_rows(TokenKind::Word)?)?,
            self.embed_entities(&select_rows(TokenKind::Entity)?, features)?,
        ];
        let relations = features.relations.f_index_select(0, &select_rows(TokenKind::Relation)?)?;
        groups.push(linear(&relations, &self.relation_projection)?.f_mul(&self.scale)?);
        if let Some(projection) = &self.confidence_projection {
            let pieces = prompts.iter().flat_map(|prompt| prompt.pieces());
            let logits = pieces.filter_map(|piece| match piece {
                Piece::Guess(prediction) => Some(prediction.logit()),
                _ => None,
            });
            let confidences: Vec<_> =
                logits.map(|logit| [1.0, logit / 4.0, 2.0 * to_probability(logit)]).collect();
            let shape = [confidences.len() as i64, 3];
            let confidences = upload_values(confidences.as_flattened(), &shape, device)?;
            let entities = self.embed_entities(&select_rows(TokenKind::Prediction)?, features)?;
            groups.push(entities.f_addcmul(&linear(&confidences, projection)?, &self.scale)?);
        }
        let permutation = upload_values(&permutation, &[-1], device)?;
        let embeddings = Tensor::f_cat(&groups, 0)?.f_index_select(0, &permutation)?;

        let (entities, is_entity): (Vec<i64>, Vec<f32>) = sequences
            .iter()
            .flat_map(|tokens| {
                (0..packing.max_length as usize).map(|position| tokens.get(position))
            })
            .map(|token| match token {
                Some(&Token { kind: TokenKind::Entity | TokenKind::Prediction, row }) => (row, 1.0),
                _ => (0, 0.0),
            })
            .unzip();
        let shape = [packing.sequence_count, packing.max_length];
        Ok(EmbeddedPrompts {
            embeddings,
            packing,
            entities: upload_values(&entities, &shape, device)?,
            is_entity: upload_values(&is_entity, &shape, device)?,
        })
    }

    fn embed_entities(&self, ids: &Tensor, features: &BoxFeatures) -> Result<Tensor> {
        let points = self.project_points(&features.entities.f_index_select(0, ids)?)?;
        let Some(NameInput { embeddings, projection }) = &self.name_input else {
            return Ok(points);
        };
        Ok(points.f_addcmul(&linear(&embeddings.embed_entities(ids)?, projection)?, &self.scale)?)
    }

    /// Projects `points` of the box model's entity space to token embeddings.
    pub fn project_points(&self, points: &Tensor) -> Result<Tensor> {
        Ok(linear(points, &self.entity_projection)?.f_mul(&self.scale)?)
    }

    /// Returns `count` copies of the embedding of the decoder's start token.
    pub fn embed_start_tokens(&self, count: i64) -> Result<Tensor> {
        Ok(self.word_embeddings.f_get(START_ROW)?.f_expand([count, -1], false)?)
    }
}
