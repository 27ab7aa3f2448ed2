//! Entity sets that can represent a complement.

use cob_kg::EntityId;

/// A finite set of entities, or the complement of one.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntitySet {
    /// The listed entities, sorted and deduplicated.
    pub listed: Vec<EntityId>,
    /// Whether the set is the complement of `listed`.
    pub is_complement: bool,
}

impl EntitySet {
    pub fn from_entities(entities: impl IntoIterator<Item = EntityId>) -> Self {
        let mut listed: Vec<_> = entities.into_iter().collect();
        listed.sort_unstable();
        listed.dedup();
        Self { listed, is_complement: false }
    }

    pub fn contains(&self, entity: EntityId) -> bool {
        self.listed.binary_search(&entity).is_ok() != self.is_complement
    }

    pub fn complement(self) -> Self {
        Self { is_complement: !self.is_complement, ..self }
    }

    pub fn intersection(sets: impl IntoIterator<Item = Self>) -> Self {
        let (complements, finite): (Vec<_>, Vec<_>) =
            sets.into_iter().partition(|set| set.is_complement);
        let allowed =
            Self::from_entities(complements.into_iter().flat_map(|set| set.listed)).complement();
        finite.into_iter().fold(allowed, |all, mut set| {
            set.listed.retain(|&entity| all.contains(entity));
            set
        })
    }

    pub fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        Self::intersection(sets.into_iter().map(Self::complement)).complement()
    }
}
