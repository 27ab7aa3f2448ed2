//! The handle of the process's GPU, which allocates and uploads buffers.

use std::sync::{Arc, MutexGuard, OnceLock};

use super::buffer::GpuBuffer;
use super::error::convert_driver_error;
use super::open::{Gpu, OpenError, open_gpu};
use super::stream::{Stream, lock_stream};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Cuda(&'static Gpu);

impl Cuda {
    pub(crate) fn new() -> Result<Self> {
        static GPU: OnceLock<std::result::Result<Gpu, OpenError>> = OnceLock::new();
        match GPU.get_or_init(open_gpu) {
            Ok(gpu) => Ok(Self(gpu)),
            Err(OpenError::NoGpu(reason)) => Err(Error::CudaUnavailable((*reason).into())),
            Err(OpenError::Unusable(reason)) => Err(Error::CudaUnusable(reason.clone())),
        }
    }

    pub(crate) fn device_name(&self) -> &str {
        &self.0.name
    }

    /// Calls [`lock_stream`] on the GPU's stream.
    pub(crate) fn lock_stream(&self) -> Result<MutexGuard<'static, Stream>> {
        lock_stream(&self.0.stream)
    }

    /// Allocates a buffer with arbitrary contents, or returns `None` if memory is exhausted.
    pub(crate) fn allocate_buffer(&self, word_count: usize) -> Result<Option<GpuBuffer>> {
        GpuBuffer::try_allocate(&self.0.stream, word_count)
    }

    /// Allocates a temporary buffer for an operation.
    pub(crate) fn allocate_scratch(&self, word_count: usize) -> Result<GpuBuffer> {
        self.allocate_buffer(word_count)?.ok_or(Error::OutOfMemory { rows: 1, cols: word_count })
    }

    /// Uploads the concatenation of `lists`, or returns `None` if memory is exhausted.
    pub(crate) fn upload_lists(&self, lists: &[&[u32]]) -> Result<Option<GpuBuffer>> {
        let buffer = self.allocate_buffer(lists.iter().map(|list| list.len()).sum())?;
        if let Some(buffer) = &buffer {
            // SAFETY: the buffer's length is the total length of `lists`.
            unsafe { self.lock_stream()?.staging.copy_to_gpu(lists, buffer.gpu_address()) }
                .map_err(convert_driver_error)?;
        }
        Ok(buffer)
    }

    /// Returns a cached or new upload of the concatenation of `lists`. Kernels must not write it.
    pub(crate) fn upload_cached(&self, lists: &[&[u32]]) -> Result<Arc<GpuBuffer>> {
        self.0.index_cache.get_or_insert_with(lists, || {
            let cols = lists.iter().map(|list| list.len()).sum();
            self.upload_lists(lists)?.map(Arc::new).ok_or(Error::OutOfMemory { rows: 1, cols })
        })
    }
}
