//! Owned GPU memory.

use std::sync::Mutex;

use bytemuck::Pod;
use cudarc::driver::result as driver;
use cudarc::driver::sys::CUdeviceptr;

use super::error::convert_driver_error;
use super::pool::{Block, WORD_BYTES};
use super::stream::{Stream, lock_stream};
use crate::error::Result;

/// A block of 32-bit words that returns to its stream's pool on drop.
pub(crate) struct GpuBuffer {
    stream: &'static Mutex<Stream>,
    block: Block,
}

impl GpuBuffer {
    pub(super) fn try_allocate(
        stream: &'static Mutex<Stream>,
        word_count: usize,
    ) -> Result<Option<Self>> {
        let block = lock_stream(stream)?.pool.allocate_block(word_count)?;
        Ok(block.map(|block| Self { stream, block }))
    }

    pub(crate) fn gpu_address(&self) -> CUdeviceptr {
        self.block.address
    }

    /// Waits for the stream, and returns the buffer's contents.
    pub(crate) fn download_to_vec<T: Pod>(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.block.word_count * WORD_BYTES / size_of::<T>()];
        if !values.is_empty() {
            let stream = lock_stream(self.stream)?;
            // SAFETY: `values` is no larger than the block, and is not accessed during the copy.
            unsafe { driver::memcpy_dtoh_async(&mut values, self.gpu_address(), stream.handle) }
                .map_err(convert_driver_error)?;
            stream.wait_until_idle()?;
        }
        Ok(values)
    }
}

impl Drop for GpuBuffer {
    fn drop(&mut self) {
        if let Ok(mut stream) = lock_stream(self.stream) {
            // SAFETY: the buffer owns its block, and is not used again.
            unsafe { stream.pool.release_block(self.block) };
        }
    }
}
