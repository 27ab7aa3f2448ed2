//! The choice of device and of the number of threads.

use std::num::NonZeroUsize;
use std::str::FromStr;

use cob_compute::Device;

use crate::error::{Error, Result};

/// The device that the user requests.
///
/// ```
/// let device = "cpu".parse::<cob_engine::DeviceChoice>()?.open()?;
/// assert!(!device.is_cuda());
/// # Ok::<(), cob_engine::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DeviceChoice {
    /// The first GPU if there is one, and otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU; an error if there is none.
    Cuda,
}

impl DeviceChoice {
    /// Opens the device of every engine but the language model.
    ///
    /// # Errors
    /// Fails if `self` is `Cuda` and there is no usable GPU.
    pub fn open(self) -> Result<Device> {
        Ok(match self {
            Self::Auto => Device::auto(),
            Self::Cpu => Device::cpu(),
            Self::Cuda => Device::cuda()?,
        })
    }

    /// Returns the same choice for the language model.
    #[cfg(feature = "lm")]
    pub fn to_lm_device(self) -> cob_lm::LmDevice {
        match self {
            Self::Auto => cob_lm::LmDevice::Auto,
            Self::Cpu => cob_lm::LmDevice::Cpu,
            Self::Cuda => cob_lm::LmDevice::Cuda,
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(Error::Request("the devices are auto, cpu and cuda".into())),
        }
    }
}

/// Sets how many CPU threads the whole process uses; the default is one for each core. Call it
/// before any other work.
///
/// # Errors
/// Fails if the threads cannot be started, or if the global thread pool already exists.
pub fn set_threads(threads: NonZeroUsize) -> Result<()> {
    #[cfg(feature = "lm")]
    cob_lm::set_threads(threads.get());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global();
    pool.map_err(|error| Error::Request(format!("cannot start {threads} threads: {error}")))
}
