//! A fixed-size buffer that is backed by huge pages.

use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// A fixed-size buffer that requests transparent huge pages. Where they are available, a large
/// buffer has far fewer page faults and TLB misses than a `Vec`.
///
/// ```
/// let mut buffer = cob_kg::HugePageBuffer::<u32>::zeros(3);
/// buffer[1] = 7;
/// assert_eq!(*buffer, [0, 7, 0]);
/// ```
pub struct HugePageBuffer<T> {
    storage: Storage<T>,
    count: usize,
}

enum Storage<T> {
    Mapped(MmapMut),
    /// Used when `mmap` fails, so that the global allocator decides how the process handles that.
    Heap(Vec<T>),
}

impl<T: Pod> HugePageBuffer<T> {
    /// Allocates `count` zeros. Running out of memory has the same effect as for a `Vec`.
    pub fn zeros(count: usize) -> Self {
        let storage = match MmapMut::map_anon(count.saturating_mul(size_of::<T>())) {
            Ok(mapping) => {
                // The mapping works whether or not the kernel accepts the hint.
                #[cfg(target_os = "linux")]
                let _ = mapping.advise(memmap2::Advice::HugePage);
                Storage::Mapped(mapping)
            }
            Err(_) => Storage::Heap(vec![T::zeroed(); count]),
        };
        Self { storage, count }
    }

    /// Keeps the first `count` items.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.count = self.count.min(count);
    }
}

impl<T: Pod> Deref for HugePageBuffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match &self.storage {
            Storage::Mapped(bytes) => bytemuck::cast_slice(&bytes[..self.count * size_of::<T>()]),
            Storage::Heap(items) => &items[..self.count],
        }
    }
}

impl<T: Pod> DerefMut for HugePageBuffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.storage {
            Storage::Mapped(bytes) => {
                bytemuck::cast_slice_mut(&mut bytes[..self.count * size_of::<T>()])
            }
            Storage::Heap(items) => &mut items[..self.count],
        }
    }
}

impl<T: Pod> Clone for HugePageBuffer<T> {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.count);
        copy.copy_from_slice(self);
        copy
    }
}

impl<T> fmt::Debug for HugePageBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HugePageBuffer").field("len", &self.count).finish_non_exhaustive()
    }
}
