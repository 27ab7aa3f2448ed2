//! The output layer, which maps the decoder's state to one logit for each candidate.

use tch::{Kind, Tensor};

use super::embedding::{EmbeddedPrompts, PromptEmbedder};
use crate::box_features::BoxFeatures;
use crate::error::Result;
use crate::tensor_ops::{linear, rms_norm};
use crate::weights::{Init, Weights};

/// Scales the logits, and so their change per step at a given learning rate.
const LOGIT_SCALE: f64 = 128.0;

/// The sum of three scoring terms, each of which is initially zero.
///
/// Adam changes every weight by about its learning rate. Each term is therefore divided by its
/// number of weights, so that a step has the same effect on a logit at any model width.
pub(super) struct ScoringHead {
    /// The elementwise weights of the dot product of the decoder's state and an entity's input
    /// embedding. This term has few weights, so it converges first.
    gain: Tensor,
    /// Projects the decoder's state into the box model's entity space.
    output_projection: Tensor,
    /// Projects the decoder's state to a pointer query over the entity tokens of the prompt.
    pointer: Tensor,
}

impl ScoringHead {
    pub fn load(weights: &mut Weights, width: i64, box_dim: i64) -> Result<Self> {
        Ok(Self {
            gain: weights.load_or_init("head.gain", [1, width], Init::Zero)?,
            output_projection: weights.load_or_init("head.aim", [box_dim, width], Init::Zero)?,
            pointer: weights.load_or_init("head.pointer", [width, width], Init::Zero)?,
        })
    }

    /// Returns a logit for each element of `candidates`, which has one row of entity ids for each
    /// query, or for each entity if it is `None`. `memory` is the padded encoding of `prompts`.
    pub fn forward(
        &self,
        state: &Tensor,
        memory: &Tensor,
        prompts: &EmbeddedPrompts,
        embedder: &PromptEmbedder,
        features: &BoxFeatures,
        candidates: Option<&Tensor>,
    ) -> Result<Tensor> {
        let (box_dim, width) = self.output_projection.size2()?;
        let state = rms_norm(state)?;
        let gated = state.f_mul(&self.gain)?.f_mul_scalar(LOGIT_SCALE / width as f64)?;
        let projected = linear(&state, &self.output_projection)?
            .f_mul_scalar(2.0 * LOGIT_SCALE / (box_dim * width) as f64)?;
        let query = gated.f_mm(&embedder.entity_projection)?.f_add(&projected)?;
        let mut logits = match candidates {
            Some(ids) => {
                dot_rows(&Tensor::f_embedding(&features.entities, ids, -1, false, false)?, &query)?
            }
            None => linear(&query, &features.entities)?,
        };
        if let Some(names) = &embedder.name_input {
            let query = gated.f_mm(&names.projection)?;
            logits = logits.f_add(&match candidates {
                Some(ids) => dot_rows(&names.embeddings.embed_entities(ids)?, &query)?,
                None => names.embeddings.score_all_entities(&query)?,
            })?;
        }

        let query =
            linear(&state, &self.pointer)?.f_mul_scalar(LOGIT_SCALE / (width * width) as f64)?;
        let pointer_logits = dot_rows(&rms_norm(memory)?, &query)?.f_mul(&prompts.is_entity)?;
        let Some(ids) = candidates else {
            return Ok(logits.f_scatter_add(1, &prompts.entities, &pointer_logits)?);
        };
        let is_match = ids.f_unsqueeze(2)?.f_eq_tensor(&prompts.entities.f_unsqueeze(1)?)?;
        Ok(logits.f_add(&dot_rows(&is_match.f_to_kind(Kind::Float)?, &pointer_logits)?)?)
    }
}

/// Multiplies `[batch, rows, width]` by `[batch, width]`, and returns `[batch, rows]`.
fn dot_rows(matrices: &Tensor, vectors: &Tensor) -> Result<Tensor> {
    Ok(matrices.f_bmm(&vectors.f_unsqueeze(2)?)?.f_squeeze_dim(2)?)
}
