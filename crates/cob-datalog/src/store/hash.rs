//! The hash function of all tuple containers.

use std::hash::{BuildHasher, Hasher};

#[inline(always)]
pub(super) fn hash_values(values: impl Iterator<Item = u32>) -> u64 {
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    values.for_each(|value| hasher.write_u32(value));
    hasher.finish()
}
