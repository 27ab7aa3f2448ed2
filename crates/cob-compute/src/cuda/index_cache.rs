//! An LRU cache of short index lists that are already on the GPU.
//!
//! Most lists recur: for the offsets after the centres, in the backward pass, or in the next batch
//! with the same layout. Comparing a list is far cheaper than queueing another copy.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use super::buffer::GpuBuffer;
use crate::error::Result;

const MAX_ENTRIES: usize = 64;
const MAX_ENTRY_WORDS: usize = 4096;

/// Host contents and their GPU copies, with the most recently used last.
#[derive(Default)]
pub(super) struct IndexCache(Mutex<VecDeque<(Vec<u32>, Arc<GpuBuffer>)>>);

impl IndexCache {
    /// Returns the GPU copy of the concatenation of `lists`, calling `upload` on a cache miss.
    pub(super) fn get_or_insert_with(
        &self,
        lists: &[&[u32]],
        upload: impl FnOnce() -> Result<Arc<GpuBuffer>>,
    ) -> Result<Arc<GpuBuffer>> {
        if lists.iter().map(|list| list.len()).sum::<usize>() > MAX_ENTRY_WORDS {
            return upload();
        }
        let words = lists.concat();
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = entries.iter().rposition(|(key, _)| *key == words);
        let buffer = match index.and_then(|index| entries.remove(index)) {
            Some((_, buffer)) => buffer,
            None => upload()?,
        };
        if entries.len() == MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back((words, buffer.clone()));
        Ok(buffer)
    }
}
