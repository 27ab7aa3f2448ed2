//! Batched autoregressive generation.

use super::model::T5;
use crate::error::{LmError, Result};
use crate::packing::PackedBatch;
use crate::tensor_ops::download_matrix;

/// Finished sequences are removed from the batch when at least one in this many has finished.
const COMPACTION_RATIO: usize = 5;

impl T5 {
    /// Generates an output for each of `inputs`, in at most `max_steps` steps and at least one.
    ///
    /// At each step, `select_token` receives the index of an input and one logit for each of
    /// `allowed_tokens`. It returns the next token, or `None` to end that output. Keys and values
    /// are cached between steps.
    ///
    /// ```
    /// # use cob_lm::{BaseModel, LmDevice};
    /// # let t5 = BaseModel::fetch("../../fixtures/tiny-t5")?.load_t5(LmDevice::Cpu)?;
    /// let allowed_tokens = [5, 6];
    /// let mut output = Vec::new();
    /// t5.generate_tokens(&[vec![7, 8, 1]], &allowed_tokens, 3, |_, logits| {
    ///     output.push(allowed_tokens[usize::from(logits[1] > logits[0])]);
    ///     output.last().copied()
    /// })?;
    /// assert_eq!(output.len(), 3);
    /// # Ok::<(), cob_lm::LmError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Input`] if `inputs`, one of its sequences or `allowed_tokens` is empty or
    /// has a token outside the vocabulary. Returns [`LmError::NotFinite`] if a logit is NaN, and
    /// [`LmError::OutOfMemory`] if an allocation fails.
    pub fn generate_tokens(
        &self,
        inputs: &[Vec<u32>],
        allowed_tokens: &[u32],
        max_steps: usize,
        select_token: impl FnMut(usize, &[f32]) -> Option<u32>,
    ) -> Result<()> {
        self.validate_sequences("inputs", inputs)?;
        self.validate_sequences("allowed_tokens", &[allowed_tokens])?;
        let _no_gradients = tch::no_grad_guard();
        let (memory, packing) = self.encode_sequences(inputs)?;
        let memory = packing.with_rows(&memory);
        self.generate_from_memory(memory, allowed_tokens, max_steps.max(1), select_token)
    }

    /// Generates an output for each sequence of encoder states in `memory` (equation 23).
    pub(crate) fn generate_from_memory(
        &self,
        memory: PackedBatch,
        allowed_tokens: &[u32],
        max_steps: usize,
        mut select_token: impl FnMut(usize, &[f32]) -> Option<u32>,
    ) -> Result<()> {
        let head = self.lm_head.f_index_select(0, &self.upload_indices(allowed_tokens)?)?;
        let mut cache =
            self.decoder.create_cache(&self.causal_weights, memory, max_steps as i64)?;
        // Each row holds a sequence's index and last token, or `None` if it has finished.
        let start_row = |sequence| Some((sequence, self.config.decoder_start_token_id));
        let mut rows: Vec<_> = (0..memory.packing.sequence_count as usize).map(start_row).collect();
        for _ in 0..max_steps {
            let tokens: Vec<_> = rows.iter().map(|row| row.map_or(0, |(_, token)| token)).collect();
            let embeddings = self.embed_tokens(&tokens)?;
            let states =
                self.decoder.decode_next_step(&self.causal_weights, embeddings, &mut cache)?;
            let logits = download_matrix(&self.project_to_logits(&states, &head)?)?;
            let (logits, _) = logits.into_raw_vec_and_offset();
            if logits.iter().any(|logit| logit.is_nan()) {
                return Err(LmError::NotFinite);
            }
            for (row, logits) in rows.iter_mut().zip(logits.chunks(allowed_tokens.len())) {
                *row =
                    row.and_then(|(sequence, _)| Some((sequence, select_token(sequence, logits)?)));
            }
            let active_rows: Vec<_> =
                (0..).zip(&rows).filter_map(|(index, row)| row.map(|_| index)).collect();
            if active_rows.is_empty() {
                break;
            }
            if (rows.len() - active_rows.len()) * COMPACTION_RATIO >= rows.len() {
                cache.retain_sequences(&self.upload_indices(&active_rows)?)?;
                rows.retain(Option::is_some);
            }
        }
        Ok(())
    }
}
