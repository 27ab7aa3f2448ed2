//! A bit set of entities.

use crate::graph::ids::EntityId;

/// A set with one bit for each entity of a graph.
#[derive(Clone)]
pub(crate) struct BitSet(pub Vec<u64>);

impl BitSet {
    pub fn from_members(members: &[EntityId], entity_count: usize) -> Self {
        let mut bits = Self(vec![0; entity_count.div_ceil(64)]);
        bits.extend(members);
        bits
    }

    #[inline]
    pub fn extend(&mut self, members: &[EntityId]) {
        let words = &mut self.0[..];
        for member in members {
            words[member.index() / 64] |= 1 << (member.0 % 64);
        }
    }

    #[inline]
    pub fn contains(&self, entity: EntityId) -> bool {
        self.0[entity.index() / 64] >> (entity.0 % 64) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn combine_with(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        self.0.iter_mut().zip(&other.0).for_each(|(a, &b)| *a = operation(*a, b));
    }

    pub fn to_vec(&self) -> Vec<EntityId> {
        let mut members = Vec::with_capacity(self.len());
        for (index, &word) in self.0.iter().enumerate().filter(|(_, word)| **word != 0) {
            let mut rest = word;
            members.extend((0..word.count_ones()).map(|_| {
                let bit = rest.trailing_zeros();
                rest &= rest - 1;
                EntityId(index as u32 * 64 + bit)
            }));
        }
        members
    }
}
