//! The complete T5 model: embeddings, encoder, decoder and output head.

use std::fmt;

use ndarray::Array2;
use tch::{Kind, Reduction, Tensor};

use super::config::T5Config;
use super::decoder::{CausalAttentionWeights, Decoder};
use super::encoder::Encoder;
use crate::error::{LmError, Result};
use crate::packing::{PackedBatch, Packing};
use crate::tensor_ops::{download_matrix, linear, upload_values};
use crate::weights::Weights;

/// The tensor name of the word embedding table.
pub(crate) const WORD_EMBEDDINGS: &str = "shared.weight";
const LM_HEAD: &str = "lm_head.weight";

/// A pretrained text-to-text T5. COB-LM is built from the same encoder and decoder.
///
/// ```
/// use cob_lm::{BaseModel, LmDevice};
///
/// # let name = "../../fixtures/tiny-t5";
/// let base = BaseModel::fetch(name)?;
/// let input = base.tokenizer().encode("find A")?;
/// let output = base.tokenizer().encode("7")?;
/// let output_length = output.len();
/// let logits = base.load_t5(LmDevice::Cpu)?.compute_logits(&[input], &[output])?;
/// assert_eq!(logits.nrows(), output_length);
/// # Ok::<(), cob_lm::LmError>(())
/// ```
pub struct T5 {
    word_embeddings: Tensor,
    pub(crate) encoder: Encoder,
    pub(super) decoder: Decoder,
    pub(super) causal_weights: CausalAttentionWeights,
    pub(super) lm_head: Tensor,
    pub(super) config: T5Config,
}

impl fmt::Debug for T5 {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("T5").field("config", &self.config).finish_non_exhaustive()
    }
}

impl T5 {
    pub(crate) fn load(weights: &mut Weights, config: &T5Config) -> Result<Self> {
        let shape = [config.vocab_size, config.d_model];
        let word_embeddings = weights.load_pretrained_matrix(WORD_EMBEDDINGS, shape)?;
        // As in transformers, a stored head takes precedence over `tie_word_embeddings`.
        let lm_head = match config.tie_word_embeddings && !weights.contains_tensor(LM_HEAD) {
            true => word_embeddings.shallow_clone(),
            false => weights.load_pretrained_matrix(LM_HEAD, shape)?,
        };
        Ok(Self {
            lm_head,
            word_embeddings,
            encoder: Encoder::load(weights, config)?,
            decoder: Decoder::load(weights, config)?,
            causal_weights: CausalAttentionWeights::load(weights, config)?,
            config: config.clone(),
        })
    }

    /// Returns the logits for `inputs`, with teacher forcing on `outputs`.
    ///
    /// The result has one row for each token of the first output, then for each token of the
    /// second output, and so on. A row is conditioned on the earlier tokens of its output.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Input`] if the two batches differ in size, a batch or a sequence is
    /// empty, or a token is outside the vocabulary. Returns [`LmError::OutOfMemory`] if an
    /// allocation fails.
    pub fn compute_logits(&self, inputs: &[Vec<u32>], outputs: &[Vec<u32>]) -> Result<Array2<f32>> {
        self.validate_sequences("inputs", inputs)?;
        self.validate_sequences("outputs", outputs)?;
        if inputs.len() != outputs.len() {
            return Err(LmError::Input(format!(
                "`inputs` has {} sequences and `outputs` has {}, but the counts must be equal",
                inputs.len(),
                outputs.len()
            )));
        }
        let (memory, packing) = self.encode_sequences(inputs)?;
        download_matrix(&self.decode_teacher_forced(packing.with_rows(&memory), outputs)?)
    }

    pub(super) fn validate_sequences(
        &self,
        parameter: &str,
        sequences: &[impl AsRef<[u32]>],
    ) -> Result<()> {
        let sequences = sequences.iter().map(AsRef::as_ref);
        let has_empty_sequence = sequences.clone().any(<[u32]>::is_empty);
        let size = self.config.vocab_size;
        let reason = match sequences.flatten().max().filter(|_| !has_empty_sequence) {
            None => "must have one or more sequences, each of one or more tokens".into(),
            Some(&token) if i64::from(token) < size => return Ok(()),
            Some(token) => format!("has the token {token}, but the vocabulary size is {size}"),
        };
        Err(LmError::Input(format!("`{parameter}` {reason}")))
    }

    /// Returns the packed encoder states of `inputs` (equation 19).
    pub(crate) fn encode_sequences(
        &self,
        inputs: &[impl AsRef<[u32]>],
    ) -> Result<(Tensor, Packing)> {
        let (embeddings, packing) = self.embed_sequences(inputs)?;
        Ok((self.encoder.forward(embeddings, &packing)?, packing))
    }

    /// Returns the summed negative log-likelihood of `outputs` (equation 24).
    pub(crate) fn compute_nll_loss(
        &self,
        memory: PackedBatch,
        outputs: &[&[u32]],
    ) -> Result<Tensor> {
        let logits = self.decode_teacher_forced(memory, outputs)?;
        let targets = self.upload_indices(&outputs.concat())?;
        Ok(logits.f_cross_entropy_loss(&targets, None::<Tensor>, Reduction::Sum, -100, 0.0)?)
    }

    /// Returns the packed logits at each position of `outputs`.
    fn decode_teacher_forced(
        &self,
        memory: PackedBatch,
        outputs: &[impl AsRef<[u32]>],
    ) -> Result<Tensor> {
        let start = [self.config.decoder_start_token_id];
        let shift_right = |output: &[u32]| [&start, &output[..output.len() - 1]].concat();
        let shifted: Vec<_> = outputs.iter().map(|output| shift_right(output.as_ref())).collect();
        let (embeddings, packing) = self.embed_sequences(&shifted)?;
        let states = self.decoder.forward(&self.causal_weights, embeddings, &packing, memory)?;
        self.project_to_logits(&states, &self.lm_head)
    }

    /// Maps each decoder state to one logit for each row of `head`.
    pub(super) fn project_to_logits(&self, states: &Tensor, head: &Tensor) -> Result<Tensor> {
        let scaled = states.f_mul_scalar(self.config.output_scale())?;
        Ok(linear(&scaled, head)?.f_to_kind(Kind::Float)?)
    }

    fn embed_sequences(&self, sequences: &[impl AsRef<[u32]>]) -> Result<(Tensor, Packing)> {
        let tokens: Vec<u32> = sequences.iter().flat_map(AsRef::as_ref).copied().collect();
        let lengths: Vec<usize> = sequences.iter().map(|tokens| tokens.as_ref().len()).collect();
        Ok((self.embed_tokens(&tokens)?, Packing::new(&lengths, self.word_embeddings.device())?))
    }

    pub(super) fn embed_tokens(&self, tokens: &[u32]) -> Result<Tensor> {
        let indices = self.upload_indices(tokens)?;
        Ok(self.word_embeddings.f_index_select(0, &indices)?.f_to_kind(Kind::Float)?)
    }

    pub(super) fn upload_indices(&self, indices: &[u32]) -> Result<Tensor> {
        let indices: Vec<i64> = indices.iter().map(|&index| index.into()).collect();
        upload_values(&indices, &[-1], self.word_embeddings.device())
    }
}

#[cfg(test)]
mod tests {
    use crate::{BaseModel, LmDevice};

    #[test]
    fn first_step_fast_path_matches_the_full_decoder() {
        let base = BaseModel::fetch(concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/tiny-t5"));
        let t5 = base.unwrap().load_t5(LmDevice::Auto).unwrap();
        let (memory, packing) =
            t5.encode_sequences(&[vec![5, 6, 7, 8, 1], vec![9, 1], vec![4, 4, 1]]).unwrap();
        let (start, start_packing) = t5.embed_sequences(&[vec![0], vec![3], vec![0]]).unwrap();

        let padded = packing.pad_rows(&memory).unwrap();
        let actual = t5.decoder.decode_first_step(start.copy(), &padded, &packing.mask);
        let memory = packing.with_rows(&memory);
        let expected = t5.decoder.forward(&t5.causal_weights, start, &start_packing, memory);
        assert!(actual.unwrap().allclose(&expected.unwrap(), 1e-5, 1e-5, false));
    }
}
