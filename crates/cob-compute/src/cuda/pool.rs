//! A pool of GPU memory, measured in 32-bit words.
//!
//! Blocks are allocated and released in stream order, so a released block can be reused
//! immediately: later work on it runs after all earlier work.

use std::collections::VecDeque;

use cudarc::driver::result::{self as driver, DriverError};
use cudarc::driver::sys::{CUdevice, CUdeviceptr, CUmemPool_attribute, CUresult, CUstream};

use super::error::convert_driver_error;
use crate::error::Result;

pub(super) const WORD_BYTES: usize = 4;
/// The number of bytes that the driver's pool retains at a synchronisation. It frees the rest.
const RETAINED_BYTES: u64 = 2 << 30;
/// The capacity of the free list. Every training step allocates the same small intermediate
/// results, and reusing a block saves two driver calls.
const MAX_FREE_BLOCKS: usize = 128;
/// The size of the largest block that the free list accepts.
const MAX_FREE_BLOCK_WORDS: usize = 1 << 19;

/// A range of GPU memory. An empty block has the null address.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) address: CUdeviceptr,
    pub(super) word_count: usize,
}

pub(super) struct GpuPool {
    stream: CUstream,
    total_words: usize,
    free_blocks: VecDeque<Block>,
}

impl GpuPool {
    /// # Safety
    ///
    /// `stream` must belong to `device` and outlive the pool, and its context must be current
    /// during every call.
    pub(super) unsafe fn new(
        device: CUdevice,
        stream: CUstream,
    ) -> std::result::Result<Self, DriverError> {
        let mut retained_bytes = RETAINED_BYTES;
        // SAFETY: the caller guarantees `device`, and this attribute is a 64-bit integer.
        let total_bytes = unsafe {
            driver::mem_pool::set_attribute(
                driver::device::get_default_mem_pool(device)?,
                CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                (&raw mut retained_bytes).cast(),
            )?;
            driver::device::total_mem(device)?
        };
        Ok(Self { stream, total_words: total_bytes / WORD_BYTES, free_blocks: VecDeque::new() })
    }

    /// Allocates a block with arbitrary contents, or returns `None` if memory is exhausted.
    pub(super) fn allocate_block(&mut self, word_count: usize) -> Result<Option<Block>> {
        if word_count == 0 {
            return Ok(Some(Block { address: 0, word_count }));
        } else if word_count > self.total_words {
            return Ok(None);
        } else if let Some(index) =
            self.free_blocks.iter().rposition(|block| block.word_count == word_count)
        {
            return Ok(self.free_blocks.remove(index));
        }
        // SAFETY: the stream is alive, and the host never reads through the address.
        match unsafe { driver::malloc_async(self.stream, word_count * WORD_BYTES) } {
            Ok(address) => Ok(Some(Block { address, word_count })),
            Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
            Err(error) => Err(convert_driver_error(error)),
        }
    }

    /// # Safety
    ///
    /// `block` must come from [`allocate_block`](Self::allocate_block), and no more work may be
    /// queued for it.
    pub(super) unsafe fn release_block(&mut self, block: Block) {
        let evicted = match block.word_count {
            0 => None,
            1..=MAX_FREE_BLOCK_WORDS => {
                self.free_blocks.push_back(block);
                if self.free_blocks.len() > MAX_FREE_BLOCKS {
                    self.free_blocks.pop_front()
                } else {
                    None
                }
            }
            _ => Some(block),
        };
        if let Some(block) = evicted {
            // SAFETY: the pool owns the block. A failure means that the context is broken, which
            // the next operation reports.
            let _ = unsafe { driver::free_async(block.address, self.stream) };
        }
    }
}
