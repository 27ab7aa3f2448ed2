//! Sets of entities, stored as sorted lists while they are small and as bit sets when they are
//! large.

use std::borrow::Cow;

use super::bitset::BitSet;
use crate::graph::ids::EntityId;

/// A set of entities that borrows its data from the graph where possible.
pub(crate) struct EntitySet<'a>(Storage<'a>);

enum Storage<'a> {
    List(Cow<'a, [EntityId]>),
    Bits(BitSet),
    Both(&'a [EntityId], &'a BitSet),
}

impl<'a> EntitySet<'a> {
    #[inline]
    pub fn from_sorted(list: &'a [EntityId], bits: Option<&'a BitSet>) -> Self {
        Self(bits.map_or(Storage::List(Cow::Borrowed(list)), |bits| Storage::Both(list, bits)))
    }

    pub fn empty() -> Self {
        Self::from_sorted(&[], None)
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::List(list) => list.len(),
            Storage::Both(list, _) => list.len(),
            Storage::Bits(bits) => bits.len(),
        }
    }

    pub fn to_list(&self) -> Cow<'_, [EntityId]> {
        match &self.0 {
            Storage::List(list) => Cow::Borrowed(list),
            Storage::Both(list, _) => Cow::Borrowed(list),
            Storage::Bits(bits) => Cow::Owned(bits.to_vec()),
        }
    }

    pub(super) fn to_bits(&self, entity_count: usize) -> Cow<'_, BitSet> {
        match &self.0 {
            Storage::List(list) => Cow::Owned(BitSet::from_members(list, entity_count)),
            Storage::Both(_, bits) => Cow::Borrowed(bits),
            Storage::Bits(bits) => Cow::Borrowed(bits),
        }
    }

    fn into_bits(self, entity_count: usize) -> BitSet {
        match self.0 {
            Storage::Bits(bits) => bits,
            _ => self.to_bits(entity_count).into_owned(),
        }
    }

    pub fn into_vec(self) -> Vec<EntityId> {
        match self.0 {
            Storage::List(list) => list.into_owned(),
            _ => self.to_list().into_owned(),
        }
    }

    pub fn complement(self, entity_count: usize) -> Self {
        let mut bits = self.into_bits(entity_count);
        bits.0.iter_mut().for_each(|word| *word = !*word);
        if let Some(last) = bits.0.last_mut() {
            *last &= u64::MAX >> (entity_count.next_multiple_of(64) - entity_count);
        }
        Self(Storage::Bits(bits))
    }

    /// Returns the members that are also in `other`.
    pub fn intersection(&self, other: &EntitySet<'_>, entity_count: usize) -> EntitySet<'static> {
        match (&self.0, &other.0) {
            (Storage::List(a), Storage::List(b)) if b.len() < a.len() => {
                other.filter_by(self, true, entity_count)
            }
            (Storage::List(_), _) => self.filter_by(other, true, entity_count),
            _ => other.filter_by(self, true, entity_count),
        }
    }

    /// Returns the members that are not in `other`.
    pub fn difference(&self, other: &EntitySet<'_>, entity_count: usize) -> EntitySet<'static> {
        self.filter_by(other, false, entity_count)
    }

    fn filter_by(
        &self,
        other: &EntitySet<'_>,
        keeps_common: bool,
        entity_count: usize,
    ) -> EntitySet<'static> {
        let Storage::List(list) = &self.0 else {
            let mut bits = self.to_bits(entity_count).into_owned();
            let flip = if keeps_common { 0 } else { u64::MAX };
            bits.combine_with(&other.to_bits(entity_count), |a, b| a & (b ^ flip));
            return EntitySet(Storage::Bits(bits));
        };
        let mut kept = list.to_vec();
        if let Storage::List(other) = &other.0 {
            kept.retain(|entity| other.binary_search(entity).is_ok() == keeps_common);
        } else {
            let other = other.to_bits(entity_count);
            kept.retain(|&entity| other.contains(entity) == keeps_common);
        }
        EntitySet(Storage::List(Cow::Owned(kept)))
    }
}

/// An accumulator for the union of many sets.
pub(crate) struct UnionBuilder {
    entity_count: usize,
    /// The unsorted members, with duplicates. `dense` replaces them when sorting would cost more
    /// than a pass over a bit set.
    sparse: Vec<EntityId>,
    dense: Option<BitSet>,
}

impl UnionBuilder {
    pub fn new(entity_count: usize) -> Self {
        Self { entity_count, sparse: Vec::new(), dense: None }
    }

    #[inline]
    fn make_dense(&mut self) -> &mut BitSet {
        self.dense.get_or_insert_with(|| BitSet::from_members(&self.sparse, self.entity_count))
    }

    #[inline]
    pub fn add_set(&mut self, set: &EntitySet<'_>) {
        match &set.0 {
            Storage::List(list) => {
                if self.dense.is_none() && self.sparse.len() + list.len() <= self.entity_count / 512
                {
                    self.sparse.extend_from_slice(list);
                } else {
                    self.make_dense().extend(list);
                }
            }
            Storage::Both(_, bits) => self.make_dense().combine_with(bits, |a, b| a | b),
            Storage::Bits(bits) => self.make_dense().combine_with(bits, |a, b| a | b),
        }
    }

    pub fn finish(mut self) -> EntitySet<'static> {
        EntitySet(self.dense.map(Storage::Bits).unwrap_or_else(|| {
            self.sparse.sort_unstable();
            self.sparse.dedup();
            Storage::List(Cow::Owned(self.sparse))
        }))
    }
}
