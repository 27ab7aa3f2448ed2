//! Device selection and matrix allocation.

use std::fmt;

use crate::cpu::backend::Cpu;
use crate::cpu::simd::SimdLevel;
use crate::cuda::backend::Cuda;
use crate::error::{Error, Result, require, require_eq};
use crate::host_buffer::HostBuffer;
use crate::matrix::{Boxes, Matrix, Storage};

/// The largest row or column count, which cuBLAS takes as an `i32`.
const MAX_DIMENSION: usize = i32::MAX as usize;

/// The processor that stores matrices and runs operations. Clones refer to the same device.
///
/// The CPU uses the current `rayon` thread pool.
///
/// Every operation validates its arguments and returns [`Error::Arguments`] under the conditions
/// that it documents. Any operation can also return [`Error::WrongDevice`],
/// [`Error::OutOfMemory`] or [`Error::Cuda`].
///
/// ```
/// let device = cob_compute::Device::auto();
/// let a = device.matrix(1, 2, &[3.0, 4.0])?;
/// let product = device.multiply_matrices(a.as_operand(), a.transposed())?;
/// assert_eq!(*product.values()?, [25.0]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(pub(crate) Backend);

#[derive(Clone)]
pub(crate) enum Backend {
    Cpu(Cpu),
    Cuda(Cuda),
}

/// Calls the named kernel on the device's back end.
macro_rules! dispatch {
    ($device:ident . $kernel:ident ( $($argument:expr),* $(,)? )) => {
        match &$device.0 {
            $crate::device::Backend::Cpu(cpu) => cpu.$kernel($($argument),*),
            $crate::device::Backend::Cuda(gpu) => gpu.$kernel($($argument),*),
        }
    };
}
pub(crate) use dispatch;

impl Device {
    /// Returns the CPU, with the instruction set of [`SimdLevel::select_best`].
    pub fn cpu() -> Self {
        Self::cpu_with_simd(SimdLevel::select_best())
    }

    /// Returns the CPU, with the given instruction set.
    pub fn cpu_with_simd(simd_level: SimdLevel) -> Self {
        Self(Backend::Cpu(Cpu::new(simd_level)))
    }

    /// Opens the first NVIDIA GPU, loading the driver, NVRTC and cuBLAS at run time.
    ///
    /// # Errors
    ///
    /// Returns [`Error::CudaUnavailable`] if there is no GPU, and [`Error::CudaUnusable`] if the
    /// driver or a library is missing or incompatible.
    pub fn cuda() -> Result<Self> {
        Ok(Self(Backend::Cuda(Cuda::new()?)))
    }

    /// Returns the GPU if it can be opened, and otherwise the CPU.
    pub fn auto() -> Self {
        Self::cuda().unwrap_or_else(|error| {
            match error {
                Error::CudaUnavailable(_) => tracing::debug!("using the CPU: {error}"),
                _ => tracing::warn!("using the CPU: {error}"),
            }
            Self::cpu()
        })
    }

    /// Returns true if this device is a GPU.
    pub fn is_cuda(&self) -> bool {
        matches!(self.0, Backend::Cuda(_))
    }

    /// Returns the recommended element count of an intermediate result, for chunked work.
    pub fn chunk_size(&self) -> usize {
        if self.is_cuda() { 1 << 26 } else { 1 << 21 }
    }

    /// Waits until all queued operations have finished.
    ///
    /// # Errors
    ///
    /// Fails if a queued operation failed on the GPU.
    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Backend::Cpu(_) => Ok(()),
            Backend::Cuda(gpu) => gpu.lock_stream()?.wait_until_idle(),
        }
    }

    /// Creates a matrix from a copy of `values`, which are in row-major order.
    ///
    /// # Errors
    ///
    /// Fails if `values` does not have `rows * cols` elements, or as [`zeros`](Self::zeros) does.
    pub fn matrix(&self, rows: usize, cols: usize, values: &[f32]) -> Result<Matrix> {
        require_eq!(values.len(), count_elements(rows, cols)?);
        if self.is_cuda() {
            return self.fill_matrix(rows, cols, |elements| {
                elements.copy_from_slice(values);
                Ok(())
            });
        }
        let mut matrix = self.allocate_matrix(rows, cols)?;
        matrix.host_slice_mut()?.copy_from_slice(values);
        Ok(matrix)
    }

    /// Creates a matrix by calling `initialize` on zeroed elements. The CPU makes no copy.
    ///
    /// # Errors
    ///
    /// Returns the error of `initialize`, or fails as [`zeros`](Self::zeros) does.
    pub fn fill_matrix<E: From<Error>>(
        &self,
        rows: usize,
        cols: usize,
        initialize: impl FnOnce(&mut [f32]) -> std::result::Result<(), E>,
    ) -> std::result::Result<Matrix, E> {
        let mut buffer = HostBuffer::new_zeroed(count_elements(rows, cols)?)
            .ok_or(Error::OutOfMemory { rows, cols })?;
        initialize(buffer.as_mut_slice())?;
        let storage = match &self.0 {
            Backend::Cpu(_) => Storage::Cpu(buffer),
            Backend::Cuda(gpu) => {
                let copy = gpu.upload_lists(&[bytemuck::cast_slice(buffer.as_slice())])?;
                Storage::Cuda(copy.ok_or(Error::OutOfMemory { rows, cols })?)
            }
        };
        Ok(Matrix { rows, cols, storage })
    }

    /// Creates a matrix of zeros.
    ///
    /// # Errors
    ///
    /// Fails if `cols` is zero, or if `rows` or `cols` exceeds `i32::MAX`.
    pub fn zeros(&self, rows: usize, cols: usize) -> Result<Matrix> {
        let mut matrix = self.allocate_matrix(rows, cols)?;
        dispatch!(self.fill_zeros(&mut matrix))?;
        Ok(matrix)
    }

    /// Creates a matrix of zeros with the shape of `matrix`.
    pub(crate) fn zeros_like(&self, matrix: &Matrix) -> Result<Matrix> {
        self.zeros(matrix.rows, matrix.cols)
    }

    /// Allocates a matrix with arbitrary contents, for a kernel that writes every element.
    pub(crate) fn allocate_matrix(&self, rows: usize, cols: usize) -> Result<Matrix> {
        let length = count_elements(rows, cols)?;
        let storage = match &self.0 {
            Backend::Cpu(cpu) => cpu.pool.allocate_buffer(length).map(Storage::Cpu),
            Backend::Cuda(gpu) => gpu.allocate_buffer(length)?.map(Storage::Cuda),
        };
        let storage = storage.ok_or(Error::OutOfMemory { rows, cols })?;
        Ok(Matrix { rows, cols, storage })
    }

    pub(crate) fn allocate_boxes(&self, shape: (usize, usize)) -> Result<Boxes> {
        let allocate = || self.allocate_matrix(shape.0, shape.1);
        Ok(Boxes { centres: allocate()?, offsets: allocate()? })
    }
}

fn count_elements(rows: usize, cols: usize) -> Result<usize> {
    require!(rows <= MAX_DIMENSION, "`rows` is {rows}, but the limit is {MAX_DIMENSION}");
    require!(
        (1..=MAX_DIMENSION).contains(&cols),
        "`cols` is {cols}, but must be from 1 to {MAX_DIMENSION}"
    );
    rows.checked_mul(cols).ok_or(Error::OutOfMemory { rows, cols })
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Backend::Cpu(cpu) => write!(f, "CPU ({})", cpu.simd_level),
            Backend::Cuda(gpu) => f.write_str(gpu.device_name()),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
