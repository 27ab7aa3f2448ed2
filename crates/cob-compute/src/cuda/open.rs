//! Opening the GPU and its libraries, and diagnosing what is missing.
//!
//! cudarc panics on a missing library or function, so each library's presence and version is
//! checked before any other call to it.

use std::sync::Mutex;

use cudarc::driver::result::{self as driver, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::compile::{compile_kernels, get_nvrtc_version};
use super::error::format_driver_error;
use super::index_cache::IndexCache;
use super::stream::Stream;

/// The oldest major version of CUDA that has every function used here.
const MIN_CUDA_MAJOR: i32 = 12;

pub(super) struct Gpu {
    pub(super) name: String,
    pub(super) stream: Mutex<Stream>,
    pub(super) index_cache: IndexCache,
}

pub(super) enum OpenError {
    /// The machine has no NVIDIA GPU.
    NoGpu(&'static str),
    /// A driver is installed, but it or a library is faulty, missing or incompatible.
    Unusable(String),
}

impl From<DriverError> for OpenError {
    fn from(error: DriverError) -> Self {
        match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE => Self::NoGpu("the NVIDIA driver sees no GPU"),
            CUresult::CUDA_ERROR_STUB_LIBRARY => Self::NoGpu("the NVIDIA driver is only a stub"),
            _ => {
                Self::Unusable(format!("the NVIDIA driver reports: {}", format_driver_error(error)))
            }
        }
    }
}

/// Returns the compute capability of the first GPU as `10 * major + minor`, such as 75 for a T4,
/// or `None` if there is no GPU. It needs only the NVIDIA driver.
pub fn get_cuda_architecture() -> Option<i32> {
    read_architecture(find_first_device().ok()?).ok()
}

fn read_architecture(device: sys::CUdevice) -> Result<i32, DriverError> {
    // SAFETY: `device` comes from the driver.
    let get_attribute = |attribute| unsafe { driver::device::get_attribute(device, attribute) };
    Ok(10 * get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + get_attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
}

fn find_first_device() -> Result<sys::CUdevice, OpenError> {
    // SAFETY: this loads NVIDIA's library, whose initialisers have no preconditions.
    if !unsafe { sys::is_culib_present() } {
        return Err(OpenError::NoGpu("no NVIDIA driver is installed"));
    }
    driver::init()?;
    if driver::device::get_count()? == 0 {
        return Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE).into());
    }
    Ok(driver::device::get(0)?)
}

pub(super) fn open_gpu() -> Result<Gpu, OpenError> {
    let device = find_first_device()?;
    let name = driver::device::get_name(device)?;
    let unusable = |reason: String| OpenError::Unusable(format!("cannot use the {name}: {reason}"));

    let mut version = 0;
    // SAFETY: the call writes one integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    check_libraries(version / 1000).map_err(unusable)?;
    // SAFETY: `device` comes from the driver.
    let attribute = |attribute| unsafe { driver::device::get_attribute(device, attribute) };
    if attribute(Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
        return Err(unusable("its driver has no stream-ordered memory pools".into()));
    }
    let architecture = read_architecture(device)?;
    let kernels = compile_kernels(architecture, &[]).map_err(unusable)?;
    // SAFETY: `device` comes from the driver, and the image from NVRTC.
    let stream = unsafe { Stream::new(device, &kernels.image) }.map_err(unusable)?;
    Ok(Gpu { name, stream: Mutex::new(stream), index_cache: IndexCache::default() })
}

/// Checks that NVRTC and cuBLAS are present, and compatible with a driver for CUDA `driver_major`.
fn check_libraries(driver_major: i32) -> Result<(), String> {
    if driver_major < MIN_CUDA_MAJOR {
        return Err(format!(
            "its driver is for CUDA {driver_major}; install one for {MIN_CUDA_MAJOR} or later"
        ));
    }
    let (major, packages) = match driver_major {
        12 => (12, "nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12"),
        _ => (13, "'nvidia-cuda-nvrtc==13.*' 'nvidia-cublas==13.*'"),
    };
    let add_install_hint = |problem: &str| {
        let path = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
        format!(
            "{problem}. Install the CUDA {major} toolkit, or run `pip install {packages}`, and put \
             the libraries' directories in {path}. A name without a version, such as libnvrtc.so, is \
             tried first, so link those to the new libraries if another toolkit has them"
        )
    };
    let Some(nvrtc) = get_nvrtc_version() else {
        // cudarc, built for CUDA 13, does not search for the DLL name that CUDA 12 uses.
        return Err(add_install_hint(if cfg!(windows) && major == 12 {
            "NVRTC was not found; CUDA 12's nvrtc64_120_0.dll needs a copy named nvrtc64_12.dll"
        } else {
            "NVRTC was not found"
        }));
    };
    if !(MIN_CUDA_MAJOR..=driver_major).contains(&nvrtc) {
        return Err(add_install_hint(&format!(
            "NVRTC {nvrtc} is incompatible with a driver for CUDA {driver_major}"
        )));
    }
    // SAFETY: this loads NVIDIA's library, whose initialisers have no preconditions.
    if !unsafe { cudarc::cublas::sys::is_culib_present() } {
        return Err(add_install_hint("cuBLAS was not found"));
    }
    Ok(())
}
