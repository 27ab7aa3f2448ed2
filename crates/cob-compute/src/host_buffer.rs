//! Page-aligned host memory, and a pool that reuses it.
//!
//! Every training step allocates the same intermediate results. Mapping new memory for each would
//! cost more in page faults than most kernels take to run.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::MmapMut;

/// The capacity of a pool. The oldest free block is evicted first.
const MAX_FREE_BLOCKS: usize = 96;

type FreeList = Mutex<Vec<MmapMut>>;

pub(crate) struct HostBuffer {
    /// `None` only while the buffer is being dropped.
    block: Option<MmapMut>,
    length: usize,
    /// The free list that receives the block on drop.
    free_list: Weak<FreeList>,
}

/// Maps zeroed memory for `length` elements.
fn map_block(length: usize) -> Option<MmapMut> {
    let block = MmapMut::map_anon(length.checked_mul(size_of::<f32>())?).ok()?;
    // Huge pages speed up random access to rows. The kernel may ignore the advice.
    #[cfg(target_os = "linux")]
    let _ = block.advise(memmap2::Advice::HugePage);
    Some(block)
}

impl HostBuffer {
    /// Allocates a zeroed buffer outside any pool, or returns `None` if memory is exhausted.
    pub(crate) fn new_zeroed(length: usize) -> Option<Self> {
        Some(Self { block: Some(map_block(length.max(1))?), length, free_list: Weak::new() })
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[f32] {
        &bytemuck::cast_slice(self.block.as_deref().unwrap_or_default())[..self.length]
    }

    pub(crate) fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(self.block.as_deref_mut().unwrap_or_default())[..self.length]
    }
}

impl Drop for HostBuffer {
    fn drop(&mut self) {
        if let Some(free_list) = self.free_list.upgrade() {
            let mut blocks = lock_free_list(&free_list);
            if blocks.len() == MAX_FREE_BLOCKS {
                blocks.remove(0);
            }
            blocks.extend(self.block.take());
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct HostPool(Arc<FreeList>);

impl HostPool {
    /// Allocates a buffer with arbitrary contents, or returns `None` if memory is exhausted.
    pub(crate) fn allocate_buffer(&self, length: usize) -> Option<HostBuffer> {
        // Few size classes make reuse likely, and untouched pages use no physical memory.
        let capacity = length.checked_next_power_of_two()?;
        let mut blocks = lock_free_list(&self.0);
        let has_capacity = |block: &MmapMut| block.len() / size_of::<f32>() == capacity;
        let block = match blocks.iter().rposition(has_capacity) {
            Some(index) => blocks.remove(index),
            None => map_block(capacity)?,
        };
        Some(HostBuffer { block: Some(block), length, free_list: Arc::downgrade(&self.0) })
    }
}

fn lock_free_list(free_list: &FreeList) -> MutexGuard<'_, Vec<MmapMut>> {
    free_list.lock().unwrap_or_else(PoisonError::into_inner)
}
