//! The ranking network, which maps prompts and boxes to one logit for each candidate.

use tch::Tensor;

use super::embedding::PromptEmbedder;
use super::head::ScoringHead;
use super::input::ModelInput;
use super::reranker::{CandidateBatch, FeatureReranker};
use crate::box_features::BoxFeatures;
use crate::config::LmConfig;
use crate::error::Result;
use crate::fusion::Fusion;
use crate::limits::bound_chain_length;
use crate::t5::{Decoder, Encoder, T5Config};
use crate::tokenizer::Tokenizer;
use crate::weights::{Init, Weights};

/// The magnitude of the answer box in the decoder's input, relative to a word embedding. The
/// residual updates of T5's layers are many times larger than a word embedding, and would dominate
/// a smaller input.
const ANSWER_BOX_SCALE: f64 = 30.0;

pub(crate) struct Ranker {
    embedder: PromptEmbedder,
    encoder: Encoder,
    fusion: Option<Fusion>,
    decoder: Decoder,
    head: ScoringHead,
    reranker: Option<FeatureReranker>,
    /// The parameter of [`Ranker::prior_scale`].
    log_prior_scale: Tensor,
}

pub(super) struct RankerOutput {
    /// One row for each query, and one column for each entity or shortlist candidate.
    pub t5_logits: Tensor,
    /// Present if the inputs have shortlists.
    pub reranked: Option<RerankerOutput>,
}

pub(super) struct RerankerOutput {
    pub candidates: CandidateBatch,
    /// The corrections to the prior's logits, with shape `[queries, candidates]`.
    pub logits: Tensor,
}

impl Ranker {
    pub fn load(
        weights: &mut Weights,
        t5_config: &T5Config,
        tokenizer: &Tokenizer,
        features: &BoxFeatures,
        config: &LmConfig,
    ) -> Result<Self> {
        let width = t5_config.d_model;
        let box_dim = features.box_dim();
        let embedder =
            PromptEmbedder::load(weights, t5_config, tokenizer, features, config.uses_holdout())?;
        let has_names = embedder.names().is_some();
        Ok(Self {
            embedder,
            encoder: Encoder::load(weights, t5_config)?,
            fusion: config.fusion.then(|| Fusion::load(weights, width, 2 * box_dim)).transpose()?,
            decoder: Decoder::load(weights, t5_config)?,
            head: ScoringHead::load(weights, width, box_dim)?,
            reranker: config
                .uses_holdout()
                .then(|| FeatureReranker::load(weights, features.boxes.hop_count(), has_names))
                .transpose()?,
            log_prior_scale: weights.load_or_init("prior.log_scale", [1, 1], Init::Zero)?,
        })
    }

    /// Returns the larger of the lengths of the prompt and the chain of boxes of `input`.
    pub fn get_input_length(&self, input: &ModelInput) -> usize {
        let chain_length = bound_chain_length(&input.query).unwrap_or_default();
        self.embedder.count_tokens(&input.prompt).max(chain_length)
    }

    /// Computes equations 19 to 23 with one decoder step.
    pub(super) fn forward(
        &self,
        features: &BoxFeatures,
        inputs: &[&ModelInput],
    ) -> Result<RankerOutput> {
        let prompts: Vec<_> = inputs.iter().map(|input| &input.prompt).collect();
        let prompts = self.embedder.embed_prompts(&prompts, features)?;
        let packing = &prompts.packing;
        let mut memory = packing
            .pad_rows(&self.encoder.forward(prompts.embeddings.shallow_clone(), packing)?)?;
        let mut start = self.embedder.embed_start_tokens(packing.sequence_count)?;
        if let Some(fusion) = &self.fusion {
            let queries: Vec<_> = inputs.iter().map(|input| &input.query).collect();
            let chains = features.embed_chains(&queries)?;
            memory = fusion.fuse_chains(&memory, &chains, &self.encoder)?;
            // Attention cannot identify the answer box, so it is added to the decoder's input.
            let answer_box = self.embedder.project_points(&chains.answer_centres)?;
            start = start.f_add(&answer_box.f_mul_scalar(ANSWER_BOX_SCALE)?)?;
        }
        let state = self.decoder.decode_first_step(start, &memory, &packing.mask)?;

        let reranked = self.run_reranker(features, inputs)?;
        let candidates = reranked.as_ref().map(|output| &output.candidates.entities);
        let t5_logits =
            self.head.forward(&state, &memory, &prompts, &self.embedder, features, candidates)?;
        Ok(RankerOutput { t5_logits, reranked })
    }

    /// Runs the feature reranker on the shortlists of `inputs`. Returns `None` if there are none.
    pub(super) fn run_reranker(
        &self,
        features: &BoxFeatures,
        inputs: &[&ModelInput],
    ) -> Result<Option<RerankerOutput>> {
        let shortlists: Vec<_> =
            inputs.iter().filter_map(|input| input.shortlist.as_ref()).collect();
        let Some(reranker) = self.reranker.as_ref().filter(|_| !shortlists.is_empty()) else {
            return Ok(None);
        };
        let candidates = CandidateBatch::new(&shortlists, features.device())?;
        let logits = reranker.forward(&candidates, self.embedder.names())?;
        Ok(Some(RerankerOutput { candidates, logits }))
    }

    /// Returns the learned inverse temperature of the prior's logits, which is initially 1. The
    /// loss applies it if there is no shortlist. Without it, the network would use its capacity to
    /// sharpen the prior's distribution, which changes no rank.
    pub(super) fn prior_scale(&self) -> Result<Tensor> {
        // The factor gives this scalar a higher effective learning rate than the matrices.
        Ok(self.log_prior_scale.f_mul_scalar(16.0)?.f_exp()?)
    }
}
