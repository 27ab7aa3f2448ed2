//! A string interner that assigns ids in insertion order.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Index;
use std::{fmt, mem};

use serde::de::{DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The number of keys whose slots are prefetched together.
const PREFETCH_BATCH_SIZE: usize = 256;

/// A set of distinct strings with consecutive ids. The strings are concatenated in one buffer and
/// indexed by a hash table with linear probing. The serde form is a sequence of strings.
#[derive(Clone)]
pub(crate) struct StringInterner {
    text: String,
    /// The start offset of each key in `text`, followed by the end offset of the last.
    bounds: Vec<usize>,
    /// The hash table. Its length is a power of two, and its load factor is at most one half.
    slots: Vec<Slot>,
    hasher: foldhash::fast::RandomState,
}

/// A key of up to 11 bytes stored inline, or the hash of a longer key. The top byte of `high` is
/// the length, or `LONG_KEY_TAG`. Most keys are short, so most lookups read only one slot.
#[derive(Clone, Copy, PartialEq)]
#[repr(C, packed(4))]
struct InlineKey {
    low: u64,
    high: u32,
}

const LONG_KEY_TAG: u32 = 0xff << 24;

/// A key's inline form with its hash.
#[derive(Clone, Copy)]
struct HashedKey {
    inline_key: InlineKey,
    hash: usize,
}

#[derive(Clone, Copy)]
#[repr(align(16))]
struct Slot {
    inline_key: InlineKey,
    id: u32,
}

const EMPTY_SLOT: Slot = Slot { inline_key: InlineKey { low: 0, high: 0 }, id: u32::MAX };

impl Default for StringInterner {
    fn default() -> Self {
        Self {
            text: String::new(),
            bounds: vec![0],
            slots: vec![EMPTY_SLOT; 8],
            hasher: Default::default(),
        }
    }
}

impl StringInterner {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|id| &self[id])
    }

    /// Returns the inline form of `key` and its hash.
    #[inline(always)]
    fn hash_key(&self, key: &str) -> HashedKey {
        let bytes = key.as_bytes();
        let length = (bytes.len() as u32) << 24;
        let word = |chunk: Option<&[u8; 4]>| chunk.map_or(0, |chunk| u32::from_le_bytes(*chunk));
        let first = word(bytes.first_chunk());
        let last = word(bytes.last_chunk());
        let inline_key = match *bytes {
            _ if bytes.len() > 11 => {
                InlineKey { low: self.hasher.hash_one(bytes), high: LONG_KEY_TAG }
            }
            [_, _, _, _, ..] => {
                let middle = word(bytes[4.min(bytes.len() - 4)..].first_chunk());
                InlineKey {
                    low: u64::from(first) << 32 | u64::from(middle),
                    high: length | last >> 8,
                }
            }
            [a, .., z] => {
                let low = u32::from_le_bytes([a, bytes[1], z, 0]).into();
                InlineKey { low, high: length }
            }
            [a] => InlineKey { low: a.into(), high: length },
            [] => EMPTY_SLOT.inline_key,
        };
        self.with_hash(inline_key)
    }

    #[inline(always)]
    fn with_hash(&self, inline_key: InlineKey) -> HashedKey {
        let InlineKey { low, high } = inline_key;
        HashedKey { inline_key, hash: self.hasher.hash_one((low, high)) as usize }
    }

    /// Returns the first id with this inline key that `is_match` accepts, or else the index of the
    /// empty slot that ends the probe sequence.
    #[inline(always)]
    fn probe_slots(&self, key: HashedKey, is_match: impl Fn(u32) -> bool) -> Result<u32, usize> {
        let HashedKey { inline_key, hash } = key;
        let mask = self.slots.len() - 1;
        let mut index = hash & mask;
        loop {
            match self.slots[index] {
                slot if slot.id == EMPTY_SLOT.id => return Err(index),
                slot if slot.inline_key == inline_key && is_match(slot.id) => return Ok(slot.id),
                _ => index = (index + 1) & mask,
            }
        }
    }

    #[inline(always)]
    fn find_slot(&self, key: &str, hashed: HashedKey) -> Result<u32, usize> {
        self.probe_slots(hashed, |id| {
            hashed.inline_key.high != LONG_KEY_TAG || &self[id as usize] == key
        })
    }

    /// Returns the id of `key`, if it is interned.
    #[inline]
    pub fn find_id(&self, key: &str) -> Option<u32> {
        self.find_slot(key, self.hash_key(key)).ok()
    }

    /// Hashes `keys` into `hashed`, and loads their slots into the cache. The loads are
    /// independent, so their latencies overlap.
    #[inline(always)]
    fn prefetch_slots(&self, keys: &[&str], hashed: &mut Vec<HashedKey>) {
        hashed.clear();
        hashed.extend(keys.iter().map(|key| self.hash_key(key)));
        let slot = |index: usize| self.slots[index & (self.slots.len() - 1)].id;
        // A probe sequence may continue into the next cache line.
        let slots = hashed.iter().map(|key| slot(key.hash) ^ slot(key.hash.wrapping_add(2)));
        black_box(slots.fold(0, u32::wrapping_add));
        if hashed.iter().any(|key| key.inline_key.high == LONG_KEY_TAG) {
            let candidates: Vec<_> =
                hashed.iter().flat_map(|&key| self.probe_slots(key, |_| true)).collect();
            candidates.into_iter().for_each(|id| _ = black_box(self[id as usize].bytes().next()));
        }
    }

    /// Returns the id of each of `keys`. For a missing key it calls `on_missing` with the key's
    /// index and uses the result. In a large table this is several times as fast as
    /// [`find_id`](Self::find_id).
    pub fn find_ids(&self, keys: &[&str], mut on_missing: impl FnMut(usize) -> u32) -> Vec<u32> {
        let mut ids = Vec::with_capacity(keys.len());
        let mut hashed = Vec::new();
        for batch in keys.chunks(PREFETCH_BATCH_SIZE) {
            self.prefetch_slots(batch, &mut hashed);
            for (key, &hashed) in batch.iter().zip(&hashed) {
                ids.push(self.find_slot(key, hashed).unwrap_or_else(|_| on_missing(ids.len())));
            }
        }
        ids
    }

    /// Returns the id of `key`, and inserts the key if it is new.
    pub fn intern(&mut self, key: &str) -> u32 {
        self.intern_hashed(key, self.hash_key(key))
    }

    /// [`intern`](Self::intern) for each of `keys`, in order.
    pub fn intern_all(&mut self, keys: &[&str]) -> Vec<u32> {
        let mut ids = Vec::with_capacity(keys.len());
        let mut hashed = Vec::new();
        for batch in keys.chunks(PREFETCH_BATCH_SIZE) {
            self.prefetch_slots(batch, &mut hashed);
            ids.extend(batch.iter().zip(&hashed).map(|(key, &s)| self.intern_hashed(key, s)));
        }
        ids
    }

    #[inline(always)]
    fn intern_hashed(&mut self, key: &str, hashed: HashedKey) -> u32 {
        self.find_slot(key, hashed).unwrap_or_else(|empty_index| {
            let id = self.len() as u32;
            self.slots[empty_index] = Slot { inline_key: hashed.inline_key, id };
            self.text.push_str(key);
            self.bounds.push(self.text.len());
            if 2 * self.len() > self.slots.len() {
                self.double_capacity();
            }
            id
        })
    }

    fn double_capacity(&mut self) {
        let larger = vec![EMPTY_SLOT; 2 * self.slots.len()];
        for slot in mem::replace(&mut self.slots, larger) {
            if slot.id != EMPTY_SLOT.id
                && let Err(empty_index) =
                    self.probe_slots(self.with_hash(slot.inline_key), |_| false)
            {
                self.slots[empty_index] = slot;
            }
        }
    }
}

impl Index<usize> for StringInterner {
    type Output = str;

    #[inline]
    fn index(&self, id: usize) -> &str {
        &self.text[self.bounds[id]..self.bounds[id + 1]]
    }
}

impl PartialEq for StringInterner {
    fn eq(&self, other: &Self) -> bool {
        self.bounds == other.bounds && self.text == other.text
    }
}

impl<S: AsRef<str>> FromIterator<S> for StringInterner {
    fn from_iter<I: IntoIterator<Item = S>>(strings: I) -> Self {
        let mut keys = Self::default();
        strings.into_iter().for_each(|key| _ = keys.intern(key.as_ref()));
        keys
    }
}

impl Serialize for StringInterner {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for StringInterner {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut keys = Self::default();
        deserializer.deserialize_seq(InterningVisitor(&mut keys))?;
        Ok(keys)
    }
}

/// A serde visitor that interns a string or a sequence of strings without allocating for each.
struct InterningVisitor<'a>(&'a mut StringInterner);

impl<'de> Visitor<'de> for InterningVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence of strings")
    }

    fn visit_str<E>(self, key: &str) -> Result<(), E> {
        self.0.intern(key);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut keys: A) -> Result<(), A::Error> {
        while keys.next_element_seed(InterningVisitor(self.0))?.is_some() {}
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for InterningVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_str(self)
    }
}
