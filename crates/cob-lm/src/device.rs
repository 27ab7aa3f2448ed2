//! Device selection, and information about the linked libtorch.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::{Library, library_filename};
use serde::Serialize;

use crate::config::Precision;
use crate::error::{LmError, Result};

/// The device on which the model runs.
///
/// ```
/// use cob_lm::{LmDevice, get_runtime_info};
///
/// assert!(LmDevice::Cpu.is_cpu());
/// assert_eq!(LmDevice::Cuda.check_available().is_ok(), get_runtime_info().cuda);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LmDevice {
    /// The first GPU if there is one, and the CPU otherwise.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU. Without one, the error is [`LmError::NoCuda`].
    Cuda,
}

impl LmDevice {
    /// Checks that the device exists, so that a caller can fail before a long computation.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::NoCuda`] for [`Cuda`](Self::Cuda) if libtorch cannot use a GPU.
    pub fn check_available(self) -> Result<()> {
        self.to_torch().map(drop)
    }

    /// Returns true if [`Precision::Auto`] selects bf16 on this device.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::NoCuda`] for [`Cuda`](Self::Cuda) if libtorch cannot use a GPU.
    pub fn has_bf16(self) -> Result<bool> {
        self.to_torch().map(has_bf16)
    }

    /// Returns true if the model runs on the CPU when it is given this device.
    pub fn is_cpu(self) -> bool {
        matches!(self.to_torch(), Ok(tch::Device::Cpu))
    }

    pub(crate) fn to_torch(self) -> Result<tch::Device> {
        let gpu = || initialise_cuda().clone().map(|()| tch::Device::Cuda(0));
        match self {
            Self::Auto => Ok(gpu().unwrap_or(tch::Device::Cpu)),
            Self::Cpu => Ok(tch::Device::Cpu),
            Self::Cuda => gpu().map_err(LmError::NoCuda),
        }
    }
}

/// Information about the linked libtorch.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Runtime {
    /// The version that this crate was compiled against.
    pub version: &'static str,
    /// The directory that contains libtorch's shared libraries.
    #[serde(rename = "folder")]
    pub library_directory: &'static str,
    /// Whether libtorch can use a GPU.
    pub cuda: bool,
    /// The reason why libtorch cannot use a GPU, if `cuda` is false.
    pub no_cuda_reason: Option<String>,
    /// The number of CPU threads that libtorch uses.
    pub threads: usize,
}

/// Returns information about the linked libtorch.
pub fn get_runtime_info() -> Runtime {
    Runtime {
        version: env!("COB_LIBTORCH_VERSION"),
        library_directory: env!("COB_LIBTORCH_DIRECTORY"),
        cuda: initialise_cuda().is_ok(),
        no_cuda_reason: initialise_cuda().clone().err(),
        threads: tch::get_num_threads() as usize,
    }
}

/// Sets the number of CPU threads that libtorch uses, from 1 to 1,024.
pub fn set_threads(threads: usize) {
    tch::set_num_threads(threads.clamp(1, 1024) as i32);
}

/// Loads libtorch's CUDA library once. The error is the reason why no GPU can be used.
///
/// The linker drops that library, because no symbol of it is referenced. It registers its kernels
/// when it is loaded, which must happen before the first device query.
fn initialise_cuda() -> &'static std::result::Result<(), String> {
    static CUDA: OnceLock<std::result::Result<(), String>> = OnceLock::new();
    CUDA.get_or_init(|| {
        // SAFETY: the library is part of the libtorch that is already linked.
        let library = unsafe { Library::new(library_filename("torch_cuda")) }.map_err(|error| {
            let cause = error.source().unwrap_or(&error);
            format!("libtorch's CUDA libraries did not load ({cause})")
        })?;
        // libtorch keeps pointers to the kernels that the library registered.
        std::mem::forget(library);
        if disable_cudnn_attention().is_err() {
            tracing::debug!("this libtorch has no switch for cuDNN's attention");
        }
        if !tch::Cuda::is_available() && std::path::Path::new("/dev/nvidiactl").exists() {
            tracing::warn!("libtorch cannot use the GPU; its CUDA may be newer than the driver's");
        }
        tch::Cuda::is_available().then_some(()).ok_or_else(|| "libtorch finds no GPU".to_owned())
    })
}

/// Returns true if T5's matrix products use bf16 on `device` with the setting `precision`.
pub(crate) fn uses_bf16(device: tch::Device, precision: Precision) -> bool {
    select_bf16(precision, device.is_cuda(), has_bf16(device))
}

/// libtorch emulates bf16 on every CPU, but its CUDA attention kernels need hardware support.
fn select_bf16(precision: Precision, is_cuda: bool, has_bf16: bool) -> bool {
    match precision {
        Precision::F32 => false,
        Precision::Auto => has_bf16,
        Precision::Bf16 => has_bf16 || !is_cuda,
    }
}

/// Returns true if `device` has bf16 instructions.
fn has_bf16(device: tch::Device) -> bool {
    if device.is_cuda() {
        return is_bf16_architecture(cob_box::compute::get_cuda_architecture());
    }
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// bf16 needs compute capability 8.0.
fn is_bf16_architecture(architecture: Option<i32>) -> bool {
    architecture.is_some_and(|architecture| architecture >= 80)
}

/// Disables cuDNN's attention, which builds a new plan for each input shape, so that the
/// memory-efficient kernel runs. tch has no binding for this switch.
///
/// The symbol names follow the Itanium C++ ABI, so the lookup fails on Windows.
fn disable_cudnn_attention() -> std::result::Result<(), libloading::Error> {
    type GetContext = extern "C" fn() -> *mut c_void;
    type SetFlag = extern "C" fn(*mut c_void, bool);
    // SAFETY: the library is already linked. The symbols are `at::globalContext()`, which returns
    // a reference to a static, and `at::Context::setSDPUseCuDNN(bool)`. Neither throws.
    unsafe {
        let library = Library::new(library_filename("torch_cpu"))?;
        let get_context = library.get::<GetContext>(b"_ZN2at13globalContextEv")?;
        let set_flag = library.get::<SetFlag>(b"_ZN2at7Context14setSDPUseCuDNNEb")?;
        set_flag(get_context(), false);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(target_os = "linux")]
    fn libtorch_exports_the_cudnn_attention_switch() {
        disable_cudnn_attention().unwrap();
    }

    #[test]
    fn gpu_below_compute_capability_8_uses_f32() {
        for (architecture, expected) in
            [(None, false), (Some(75), false), (Some(80), true), (Some(120), true)]
        {
            let has_bf16 = is_bf16_architecture(architecture);
            assert_eq!(select_bf16(Precision::Auto, true, has_bf16), expected);
            assert_eq!(select_bf16(Precision::Bf16, true, has_bf16), expected);
            assert!(!select_bf16(Precision::F32, true, has_bf16));
        }
        assert!(select_bf16(Precision::Bf16, false, false));
    }
}
