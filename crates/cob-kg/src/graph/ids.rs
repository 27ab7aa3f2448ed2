//! Integer ids of entities, relations and directed relations.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

/// The index of an entity in its [`Vocabulary`](crate::Vocabulary).
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Pod, Zeroable,
)]
#[repr(transparent)]
pub struct EntityId(pub u32);

impl EntityId {
    /// The id as an array index.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The index of a relation in its [`Vocabulary`](crate::Vocabulary).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RelationId(pub u32);

impl RelationId {
    /// The id as an array index.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A directed relation. Relation `r` has index `2r` forward and `2r + 1` backward.
///
/// ```
/// use cob_kg::{EntityId, Hop, RelationId};
///
/// let hop = Hop::backward(RelationId(3));
/// assert_eq!((hop.index(), hop.inverse().index()), (7, 6));
/// assert_eq!(hop.triple(EntityId(1), EntityId(2)).head, EntityId(2));
/// ```
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Pod, Zeroable,
)]
#[repr(transparent)]
pub struct Hop(u32);

impl Hop {
    /// Returns the hop from the heads of `relation` to its tails.
    #[inline]
    pub const fn forward(relation: RelationId) -> Self {
        Self(relation.0 << 1)
    }

    /// Returns the hop from the tails of `relation` to its heads.
    #[inline]
    pub const fn backward(relation: RelationId) -> Self {
        Self::forward(relation).inverse()
    }

    /// The hop whose [`index`](Self::index) is given.
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    /// The relation that the hop follows.
    #[inline]
    pub const fn relation(self) -> RelationId {
        RelationId(self.0 >> 1)
    }

    /// Whether the hop leads from tails to heads.
    #[inline]
    pub const fn is_backward(self) -> bool {
        self.0 & 1 == 1
    }

    /// The same relation in the other direction.
    #[inline]
    pub const fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// The hop as an array index.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// Returns the triple that is the edge from `from` to `to` along this hop.
    pub const fn triple(self, from: EntityId, to: EntityId) -> Triple {
        let (head, tail) = if self.is_backward() { (to, from) } else { (from, to) };
        Triple { head, relation: self.relation(), tail }
    }
}

/// One fact. Triples sort by relation, then head, then tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Triple {
    /// The predicate.
    pub relation: RelationId,
    /// The subject.
    pub head: EntityId,
    /// The object.
    pub tail: EntityId,
}
