//! Large arrays of integers on the host.

use std::fmt;
use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result};
use crate::host_buffer::HostBuffer;

/// A fixed-length array of `u32` in huge pages, which the operating system provides several times
/// faster than the ordinary pages of a `Vec`.
///
/// ```
/// let mut buffer = cob_compute::HugePageBuffer::zeros(3)?;
/// buffer[1] = 7;
/// assert_eq!(*buffer, [0, 7, 0]);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Default)]
pub struct HugePageBuffer(Option<HostBuffer>);

impl HugePageBuffer {
    /// Allocates `length` zeros.
    ///
    /// # Errors
    ///
    /// Returns [`Error::OutOfMemory`] if the memory cannot be mapped.
    pub fn zeros(length: usize) -> Result<Self> {
        let buffer = HostBuffer::new_zeroed(length);
        Ok(Self(Some(buffer.ok_or(Error::OutOfMemory { rows: length, cols: 1 })?)))
    }
}

impl Deref for HugePageBuffer {
    type Target = [u32];

    #[inline]
    fn deref(&self) -> &[u32] {
        self.0.as_ref().map_or(&[], |buffer| bytemuck::cast_slice(buffer.as_slice()))
    }
}

impl DerefMut for HugePageBuffer {
    fn deref_mut(&mut self) -> &mut [u32] {
        self.0.as_mut().map_or(&mut [], |buffer| bytemuck::cast_slice_mut(buffer.as_mut_slice()))
    }
}

impl fmt::Debug for HugePageBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HugePageBuffer({})", self.len())
    }
}
