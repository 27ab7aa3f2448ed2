//! The sequence-to-sequence network: T5 with the fusion layer between its encoder and decoder.

use std::sync::Arc;

use cob_kg::{Graph, Query};
use ndarray::Array2;
use rayon::prelude::*;
use tch::Tensor;

use super::constrained_decoder::ConstrainedDecoder;
use super::entity_tokenizer::EntityTokenizer;
use super::example::TextExample;
use crate::batch::{get_max_micro_batch_tokens, group_by_length, retry_on_out_of_memory};
use crate::box_features::BoxFeatures;
use crate::config::LmConfig;
use crate::error::Result;
use crate::fusion::Fusion;
use crate::packing::Packing;
use crate::t5::{T5, T5Config};
use crate::tokenizer::Tokenizer;
use crate::weights::Weights;

/// Micro-batches for generation are larger by this factor, because generation stores no activations
/// and each of its steps reads all weights.
const GENERATION_BATCH_FACTOR: usize = 8;

pub(crate) struct Seq2SeqModel {
    t5: T5,
    fusion: Option<Fusion>,
    pub tokenizer: Arc<EntityTokenizer>,
}

impl Seq2SeqModel {
    pub fn load(
        weights: &mut Weights,
        t5_config: &T5Config,
        tokenizer: &Tokenizer,
        features: &BoxFeatures,
        config: &LmConfig,
    ) -> Result<Self> {
        let load_fusion =
            |weights| Fusion::load(weights, t5_config.d_model, 2 * features.box_dim());
        Ok(Self {
            t5: T5::load(weights, t5_config)?,
            fusion: config.fusion.then(|| load_fusion(weights)).transpose()?,
            tokenizer: EntityTokenizer::new(tokenizer, features.boxes.entity_count(), config)?
                .into(),
        })
    }

    /// Returns the packed encoder states, fused with the chains of boxes (equations 19 to 22).
    fn encode_and_fuse(
        &self,
        features: &BoxFeatures,
        queries: &[&Query],
        inputs: &[&[u32]],
    ) -> Result<(Tensor, Packing)> {
        let (mut memory, packing) = self.t5.encode_sequences(inputs)?;
        if let Some(fusion) = &self.fusion {
            let chains = features.embed_chains(queries)?;
            let fused =
                fusion.fuse_chains(&packing.pad_rows(&memory)?, &chains, &self.t5.encoder)?;
            memory = packing.pack_rows(&fused)?;
        }
        Ok((memory, packing))
    }

    /// Returns the loss of equation 24, summed over `examples`.
    pub fn compute_loss(
        &self,
        features: &BoxFeatures,
        examples: &[&TextExample],
    ) -> Result<Tensor> {
        let queries: Vec<_> = examples.iter().map(|example| &example.query).collect();
        let inputs: Vec<_> = examples.iter().map(|example| &example.input[..]).collect();
        let outputs: Vec<_> = examples.iter().map(|example| &example.output[..]).collect();
        let (memory, packing) = self.encode_and_fuse(features, &queries, &inputs)?;
        self.t5.compute_nll_loss(packing.with_rows(&memory), &outputs)
    }

    /// Generates the answers of `queries` (equation 23). The `n`th generated answer has the logit
    /// `1 / n`, and every other entity has negative infinity.
    pub fn score_queries(
        &self,
        features: &BoxFeatures,
        graph: &Graph,
        queries: &[&Query],
    ) -> Result<Array2<f32>> {
        let tokenizer = &*self.tokenizer;
        let inputs =
            queries.par_iter().map(|query| Ok(tokenizer.encode_prompt(graph, query)?.tokens));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let lengths: Vec<_> = inputs.iter().map(Vec::len).collect();
        let mut max_tokens =
            GENERATION_BATCH_FACTOR * get_max_micro_batch_tokens(features.device());
        retry_on_out_of_memory(&mut max_tokens, |max_tokens| {
            let shape = (queries.len(), graph.entity_count());
            let mut scores = Array2::from_elem(shape, f32::NEG_INFINITY);
            for rows in group_by_length(&lengths, max_tokens) {
                let queries: Vec<_> = rows.iter().map(|&row| queries[row]).collect();
                let inputs: Vec<_> = rows.iter().map(|&row| &inputs[row][..]).collect();
                let (memory, packing) = self.encode_and_fuse(features, &queries, &inputs)?;
                let mut decoders = Vec::from_fn(rows.len(), |_| ConstrainedDecoder::new(tokenizer));
                self.t5.generate_from_memory(
                    packing.with_rows(&memory),
                    &tokenizer.output_vocabulary,
                    tokenizer.max_answer_tokens,
                    |sequence, logits| decoders[sequence].select_token(logits),
                )?;
                for (row, decoder) in rows.into_iter().zip(decoders) {
                    for (index, answer) in decoder.answers.into_iter().enumerate() {
                        scores[[row, answer.index()]] = (1.0 + index as f32).recip();
                    }
                }
            }
            Ok(scores)
        })
    }
}
