//! Micro-batches of sequences with similar lengths.

use tch::Device;

use crate::error::{LmError, Result};

/// The token limit is not halved further once it is at most this value.
const MIN_MICRO_BATCH_TOKENS: usize = 64;

/// Returns the maximum number of padded tokens in one forward pass on `device`.
pub(crate) fn get_max_micro_batch_tokens(device: Device) -> usize {
    if device.is_cuda() { 1 << 16 } else { 1 << 11 }
}

/// Groups the indices of `lengths` into micro-batches of similar length. Each has at most
/// `max_tokens` padded tokens, or else a single sequence.
pub(crate) fn group_by_length(lengths: &[usize], max_tokens: usize) -> Vec<Vec<usize>> {
    let mut remaining: Vec<_> = (0..lengths.len()).collect();
    remaining.sort_by_key(|&index| lengths[index]);
    let mut batches = Vec::new();
    while let Some(&longest) = remaining.last() {
        let count = (max_tokens / lengths[longest].max(1)).max(1);
        batches.push(remaining.split_off(remaining.len().saturating_sub(count)));
    }
    batches
}

/// Calls `operation` with `max_tokens`. After an out-of-memory error, it halves `max_tokens` and
/// retries.
pub(crate) fn retry_on_out_of_memory<T>(
    max_tokens: &mut usize,
    mut operation: impl FnMut(usize) -> Result<T>,
) -> Result<T> {
    loop {
        match operation(*max_tokens) {
            Err(LmError::OutOfMemory(_)) if *max_tokens > MIN_MICRO_BATCH_TOKENS => {
                *max_tokens /= 2;
            }
            result => return result,
        }
        tracing::info!("out of memory; retrying with micro-batches of {max_tokens} tokens");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn micro_batches_have_similar_lengths_and_respect_max_tokens() {
        assert_eq!(group_by_length(&[5, 50, 4, 9, 10], 20), [vec![1], vec![3, 4], vec![2, 0]]);
    }

    #[test]
    fn out_of_memory_halves_max_tokens_and_is_finally_reported() {
        let message = "CUDA out of memory. Tried to allocate 2.00 GiB\nframe #0";
        let fail_above = |limit| {
            move |tokens| match tokens <= limit {
                true => Ok(tokens),
                false => Err(tch::TchError::Torch(message.into()).into()),
            }
        };
        assert_eq!(retry_on_out_of_memory(&mut 4096, fail_above(1000)).unwrap(), 512);
        let error = retry_on_out_of_memory(&mut 4096, fail_above(0)).unwrap_err().to_string();
        assert!(error.contains("ran out of memory") && !error.contains("frame"), "{error}");
    }
}
