//! The single CUDA stream and its driver objects, which live until the process exits.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cudarc::cublas::result as cublas;
use cudarc::cublas::sys::cublasHandle_t;
use cudarc::driver::result as driver;
use cudarc::driver::sys::{self, CUcontext, CUdevice, CUfunction, CUmodule, CUstream};

use super::error::{convert_driver_error, convert_kernel_error, format_driver_error};
use super::pool::GpuPool;
use super::staging::StagingRing;
use crate::error::Result;

pub(crate) struct Stream {
    context: CUcontext,
    pub(crate) handle: CUstream,
    module: CUmodule,
    functions: HashMap<&'static str, CUfunction>,
    pub(crate) blas: cublasHandle_t,
    pub(super) pool: GpuPool,
    pub(super) staging: StagingRing,
}

// SAFETY: driver and cuBLAS handles are valid on any thread where the context is current, which
// `lock_stream` ensures, and this value owns the pinned memory.
unsafe impl Send for Stream {}

impl Stream {
    /// # Safety
    ///
    /// `device` must come from the driver, and `image` from NVRTC.
    pub(super) unsafe fn new(device: CUdevice, image: &[u8]) -> std::result::Result<Self, String> {
        // SAFETY: the caller guarantees the arguments, and the context is made current before use.
        let initialize = || unsafe {
            let context = driver::primary_ctx::retain(device)?;
            driver::ctx::set_current(context)?;
            let handle = driver::stream::create(driver::stream::StreamKind::NonBlocking)?;
            Ok(Self {
                context,
                handle,
                module: driver::module::load_data(image.as_ptr().cast())?,
                functions: HashMap::new(),
                blas: std::ptr::null_mut(),
                pool: GpuPool::new(device, handle)?,
                staging: StagingRing::new(handle)?,
            })
        };
        let mut stream = initialize().map_err(format_driver_error)?;
        // cuBLAS's default math mode is full single precision, without TF32.
        let blas = cublas::create_handle().and_then(|blas| {
            // SAFETY: both handles are alive.
            unsafe { cublas::set_stream(blas, stream.handle.cast()) }.map(|()| blas)
        });
        stream.blas = blas.map_err(|error| {
            format!(
                "cuBLAS failed to initialise ({:?}); it must be compatible with the driver",
                error.0
            )
        })?;
        Ok(stream)
    }

    pub(crate) fn wait_until_idle(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { sys::cuStreamSynchronize(self.handle) }.result().map_err(convert_driver_error)
    }

    pub(crate) fn get_function(&mut self, name: &'static str) -> Result<CUfunction> {
        if let Some(&function) = self.functions.get(name) {
            return Ok(function);
        }
        let symbol = CString::new(name).unwrap_or_default();
        // SAFETY: the module is never unloaded.
        let function = unsafe { driver::module::get_function(self.module, symbol) };
        let function = function.map_err(|error| convert_kernel_error(name, error))?;
        self.functions.insert(name, function);
        Ok(function)
    }
}

/// Locks `stream` and makes its context current on this thread. Dropping a `GpuBuffer` while the
/// guard is held would deadlock.
pub(super) fn lock_stream(stream: &Mutex<Stream>) -> Result<MutexGuard<'_, Stream>> {
    let stream = stream.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: the context is never released.
    unsafe { driver::ctx::set_current(stream.context) }.map_err(convert_driver_error)?;
    Ok(stream)
}
