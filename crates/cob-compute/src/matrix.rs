//! Matrices in host or GPU memory.

use std::borrow::Cow;
use std::fmt;

use crate::cuda::buffer::GpuBuffer;
use crate::error::{Error, Result, require, require_eq};
use crate::host_buffer::HostBuffer;

/// A row-major matrix of `f32` on a [`Device`](crate::Device).
///
/// ```
/// let matrix = cob_compute::Device::cpu().matrix(2, 3, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
/// assert_eq!(matrix.shape(), (2, 3));
/// assert_eq!(matrix.values()?[3..], [4.0, 5.0, 6.0]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
pub struct Matrix {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) storage: Storage,
}

pub(crate) enum Storage {
    Cpu(HostBuffer),
    Cuda(GpuBuffer),
}

impl Matrix {
    /// Returns the row count, which may be zero.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Returns the column count, which is at least one.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Returns `(rows, cols)`.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows, self.cols)
    }

    /// Returns the elements in row-major order: borrowed on the CPU, or downloaded from a GPU.
    ///
    /// # Errors
    ///
    /// Fails if the download from a GPU fails.
    pub fn values(&self) -> Result<Cow<'_, [f32]>> {
        Ok(match &self.storage {
            Storage::Cpu(buffer) => Cow::Borrowed(buffer.as_slice()),
            Storage::Cuda(buffer) => Cow::Owned(buffer.download_to_vec()?),
        })
    }

    pub(crate) fn host_slice(&self) -> Result<&[f32]> {
        match &self.storage {
            Storage::Cpu(buffer) => Ok(buffer.as_slice()),
            Storage::Cuda(_) => Err(Error::WrongDevice),
        }
    }

    pub(crate) fn host_slice_mut(&mut self) -> Result<&mut [f32]> {
        match &mut self.storage {
            Storage::Cpu(buffer) => Ok(buffer.as_mut_slice()),
            Storage::Cuda(_) => Err(Error::WrongDevice),
        }
    }

    pub(crate) fn gpu_address(&self) -> Result<u64> {
        match &self.storage {
            Storage::Cuda(buffer) => Ok(buffer.gpu_address()),
            Storage::Cpu(_) => Err(Error::WrongDevice),
        }
    }

    /// Checks that the offsets in `groups` partition the rows into non-empty groups.
    pub(crate) fn check_groups(&self, groups: &[u32]) -> Result<()> {
        require_eq!(groups.first(), Some(&0));
        require_eq!(groups.last().map(|&end| end as usize), Some(self.rows));
        require!(groups.is_sorted_by(|a, b| a < b), "`groups` must be strictly increasing");
        Ok(())
    }
}

impl fmt::Debug for Matrix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix({} x {})", self.rows, self.cols)
    }
}

/// Axis-aligned boxes, one per row, or a gradient with respect to them.
#[derive(Debug)]
pub struct Boxes {
    /// The centre of each box.
    pub centres: Matrix,
    /// Half of each box's side lengths.
    pub offsets: Matrix,
}

impl Boxes {
    /// Returns the box count and the dimension.
    pub fn shape(&self) -> (usize, usize) {
        self.centres.shape()
    }

    pub(crate) fn check_shape(&self, shape: (usize, usize)) -> Result<()> {
        let Self { centres, offsets } = self;
        require_eq!(centres.shape(), shape);
        require_eq!(offsets.shape(), shape);
        Ok(())
    }

    /// Returns the centres and the offsets.
    pub(crate) fn host_slices(&self) -> Result<[&[f32]; 2]> {
        Ok([self.centres.host_slice()?, self.offsets.host_slice()?])
    }

    pub(crate) fn host_slices_mut(&mut self) -> Result<[&mut [f32]; 2]> {
        Ok([self.centres.host_slice_mut()?, self.offsets.host_slice_mut()?])
    }
}

/// The gradients of the inputs of [`Device::intersect_boxes`](crate::Device::intersect_boxes).
#[derive(Debug)]
#[non_exhaustive]
pub struct IntersectGradient {
    /// The gradient of the branch boxes.
    pub branches: Boxes,
    /// The gradient of the attention logits.
    pub logits: Matrix,
    /// The gradient of the gates.
    pub gates: Matrix,
}
