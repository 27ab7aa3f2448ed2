//! A set of tuples, stored as a sparse bitmap until a dense one is no longer much larger.

use super::interner::Interner;
use super::rows::Rows;
use crate::term::Value;

/// The set becomes dense once that takes at most this multiple of the sparse bitmap's memory.
const MAX_DENSE_OVERHEAD: u64 = 2;
/// A bitmap of at most this many bits is dense from the start.
const SMALL_BITMAP_BITS: u64 = 1 << 14;

/// A set of tuples. A tuple's code is the number whose digits in base `radix` are its values.
pub(crate) struct TupleSet {
    radix: u64,
    storage: Storage,
}

enum Storage {
    /// A bit for each code.
    Dense(Vec<u64>),
    Sparse(SparseBitmap),
    /// For codes of more than 63 bits: the members, and a buffer for the tuple being looked up.
    Wide(Box<(Interner, Vec<Value>)>),
}

/// A hash table with linear probing, so that a lookup has one cache miss. A slot is zero, or the
/// index of a block of the bitmap followed by the block's `2^shift` bits.
struct SparseBitmap {
    slots: Vec<u64>,
    occupied_count: usize,
    shift: u32,
    /// The exclusive upper bound of the codes.
    code_bound: u64,
}

impl SparseBitmap {
    /// Uses the widest blocks whose indices still fit in a slot. Returns `None` if no width fits.
    fn new(code_bound: u64) -> Option<Self> {
        let shift =
            (0..=5).rev().find(|shift| (code_bound >> shift).leading_zeros() >= 1 << shift)?;
        Some(Self { slots: vec![0; 8], occupied_count: 0, shift, code_bound })
    }

    /// Returns the index of the slot that holds `block`, or of the empty slot for it.
    #[inline(always)]
    fn find_slot(&self, block: u64) -> usize {
        let product = u128::from(block ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        let mask = self.slots.len() - 1;
        let mut slot_index = (product as u64 ^ (product >> 64) as u64) as usize & mask;
        while self.slots[slot_index] >> (1 << self.shift) != block && self.slots[slot_index] != 0 {
            slot_index = (slot_index + 1) & mask;
        }
        slot_index
    }

    /// Returns the block index of `code`, and its bit mask within the block.
    #[inline(always)]
    fn split_code(&self, code: u64) -> (u64, u64) {
        (code >> self.shift, 1 << (code & ((1 << self.shift) - 1)))
    }

    /// Returns a copy with twice as many slots, or the dense bitmap.
    #[cold]
    fn grow_storage(&self) -> Storage {
        let width = 1 << self.shift;
        let slots = 2 * self.slots.len();
        let occupied = self.slots.iter().filter(|&&slot| slot != 0);
        if self.code_bound / 64 <= MAX_DENSE_OVERHEAD * slots as u64 {
            let mut words = allocate_bitmap(self.code_bound);
            for slot in occupied {
                let first = slot >> width << self.shift;
                words[(first / 64) as usize] |= (slot & ((1 << width) - 1)) << (first % 64);
            }
            return Storage::Dense(words);
        }
        let mut larger = Self { slots: vec![0; slots], ..*self };
        for &slot in occupied {
            let slot_index = larger.find_slot(slot >> width);
            larger.slots[slot_index] = slot;
        }
        Storage::Sparse(larger)
    }
}

fn allocate_bitmap(code_bound: u64) -> Vec<u64> {
    vec![0; code_bound.div_ceil(64) as usize]
}

impl TupleSet {
    /// Creates an empty set for tuples of values below `bound`.
    pub fn new(arity: usize, bound: usize) -> Self {
        let radix = bound as u64;
        let storage = match radix.checked_pow(arity as u32) {
            Some(code_bound) if code_bound <= SMALL_BITMAP_BITS => {
                Storage::Dense(allocate_bitmap(code_bound))
            }
            code_bound => code_bound
                .and_then(SparseBitmap::new)
                .map_or_else(|| Storage::Wide(Box::default()), Storage::Sparse),
        };
        Self { radix, storage }
    }

    pub fn from_rows(rows: &Rows, bound: usize) -> Self {
        let mut set = Self::new(rows.arity(), bound);
        rows.iter().for_each(|row| _ = set.insert(row.iter().copied()));
        set
    }

    /// Inserts `tuple`, and returns true if it is new.
    #[inline(always)]
    pub fn insert(&mut self, tuple: impl Iterator<Item = Value>) -> bool {
        let radix = self.radix;
        let append_digit = |code, value| code * radix + u64::from(value);
        match &mut self.storage {
            Storage::Dense(words) => {
                let code = tuple.fold(0, append_digit);
                let word = &mut words[(code / 64) as usize];
                let bit = 1 << (code % 64);
                let is_new = *word & bit == 0;
                if is_new {
                    *word |= bit;
                }
                is_new
            }
            Storage::Sparse(sparse) => {
                let (block, bit) = sparse.split_code(tuple.fold(0, append_digit));
                let slot_index = sparse.find_slot(block);
                let old = sparse.slots[slot_index];
                if old & bit != 0 {
                    return false;
                }
                sparse.slots[slot_index] = old | block << (1 << sparse.shift) | bit;
                sparse.occupied_count += usize::from(old == 0);
                if 8 * sparse.occupied_count > 5 * sparse.slots.len() {
                    self.storage = sparse.grow_storage();
                }
                true
            }
            Storage::Wide(wide) => {
                let (members, buffer) = &mut **wide;
                buffer.clear();
                buffer.extend(tuple);
                members.insert(buffer).1
            }
        }
    }

    /// Returns true if `tuple` is a member. Its values may exceed the bound.
    #[inline(always)]
    pub fn contains(&mut self, mut tuple: impl Iterator<Item = Value>) -> bool {
        let radix = self.radix;
        let append_digit =
            |code, value| (u64::from(value) < radix).then(|| code * radix + u64::from(value));
        match &mut self.storage {
            Storage::Dense(words) => tuple
                .try_fold(0, append_digit)
                .is_some_and(|code| words[(code / 64) as usize] >> (code % 64) & 1 == 1),
            Storage::Sparse(sparse) => tuple.try_fold(0, append_digit).is_some_and(|code| {
                let (block, bit) = sparse.split_code(code);
                sparse.slots[sparse.find_slot(block)] & bit != 0
            }),
            Storage::Wide(wide) => {
                let (members, buffer) = &mut **wide;
                buffer.clear();
                buffer.extend(tuple);
                members.find_id(buffer).is_some()
            }
        }
    }

    pub fn byte_count(&self) -> usize {
        match &self.storage {
            Storage::Dense(words) | Storage::Sparse(SparseBitmap { slots: words, .. }) => {
                8 * words.len()
            }
            Storage::Wide(wide) => wide.0.byte_count(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::random::Random;

    #[test]
    fn every_storage_layout_agrees_with_hash_set() {
        let mut random = Random::seed_from_u64(0);
        for (arity, bound) in
            (0..7).flat_map(|arity| [3, 40, 700, 55_000, 1 << 21, 1 << 31].map(|b| (arity, b)))
        {
            let mut set = TupleSet::new(arity, bound as usize);
            let mut expected = HashSet::new();
            for _ in 0..8000 {
                // Most values are near the ends of the range, so that tuples repeat.
                let spread = if random.random_bool(0.7) { 3 } else { bound };
                let mut value = || match random.random_range(0..spread) {
                    low if random.random_bool(0.5) => low,
                    low => bound - 1 - low,
                };
                let tuple: Vec<u32> = (0..arity).map(|_| value()).collect();
                assert_eq!(set.contains(tuple.iter().copied()), expected.contains(&tuple));
                assert_eq!(set.insert(tuple.iter().copied()), expected.insert(tuple));
            }
            assert!(arity == 0 || !set.contains(std::iter::repeat_n(bound, arity)));
        }
    }
}
