//! The query tree.

use std::slice;

use crate::graph::ids::{EntityId, Hop};
use crate::graph::vocabulary::Vocabulary;
use crate::limits;

/// A logical query with one answer variable, as a tree. Each node denotes a set of entities.
///
/// ```
/// use cob_kg::{Dataset, Query};
///
/// let triples = [("peru", "borders", "chile"), ("chile", "capital", "santiago")];
/// let dataset = Dataset::from_triples(triples);
/// let vocabulary = dataset.vocabulary();
/// let anchor = Query::Entity(vocabulary.entity("peru")?);
/// let query = anchor.project(vocabulary.hop("borders")?).project(vocabulary.hop("capital")?);
/// assert_eq!(query.to_text(vocabulary), "answer(X) :- borders(peru, V1), capital(V1, X).");
/// # Ok::<(), cob_kg::NameError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// One entity: an anchor.
    Entity(EntityId),
    /// Every entity: a variable that nothing else constrains.
    Any,
    /// The projection: the neighbours of a set's members by a hop.
    Project(Hop, Box<Query>),
    /// The intersection.
    And(Vec<Query>),
    /// The union.
    Or(Vec<Query>),
    /// The complement.
    Not(Box<Query>),
}

/// The reason why a query is invalid, or why an engine does not support it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// It has a [`Query::Not`].
    #[error("the query has a negation")]
    Negation,
    /// It has a [`Query::Any`].
    #[error("the query has a variable that is tied to no entity")]
    FreeLeaf,
    /// Its disjunctive normal form has too many branches.
    #[error("the query's unions multiply out to more than {limit} branches")]
    TooManyBranches {
        /// The maximum number of branches.
        limit: usize,
    },
    /// It, or its disjunctive normal form, has too many nodes.
    #[error("the query expands to more than {limit} operations")]
    TooLarge {
        /// The maximum number of nodes.
        limit: usize,
    },
    /// It has too many levels.
    #[error("the query is more than {limit} operations deep")]
    TooDeep {
        /// The maximum depth.
        limit: usize,
    },
    /// It has an id that the vocabulary lacks.
    #[error("the query has an entity or relation that the graph lacks")]
    UnknownId,
    /// It has an intersection or union without operands.
    #[error("the query has an intersection or union of nothing")]
    EmptyGroup,
}

impl Query {
    /// Returns the projection of this query by `hop`.
    pub fn project(self, hop: Hop) -> Self {
        Self::Project(hop, Box::new(self))
    }

    /// Returns the flattened intersection of `parts`, or the only part if there is one.
    pub fn and(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for part in parts {
            match part {
                Self::And(inner) => flat.extend(inner),
                other => flat.push(other),
            }
        }
        <[Self; 1]>::try_from(flat).map_or_else(Self::And, |[only]| only)
    }

    /// The direct operands of this node.
    pub fn children(&self) -> &[Self] {
        match self {
            Self::Entity(_) | Self::Any => &[],
            Self::Project(_, inner) | Self::Not(inner) => slice::from_ref(inner),
            Self::And(parts) | Self::Or(parts) => parts,
        }
    }

    fn contains_node(&self, predicate: fn(&Self) -> bool) -> bool {
        predicate(self) || self.children().iter().any(|child| child.contains_node(predicate))
    }

    /// Whether the tree has a [`Query::Not`].
    pub fn has_negation(&self) -> bool {
        self.contains_node(|node| matches!(node, Self::Not(_)))
    }

    /// Whether the tree has a [`Query::Any`].
    pub fn has_free_leaf(&self) -> bool {
        self.contains_node(|node| matches!(node, Self::Any))
    }

    /// Checks that the query has no negation and no unconstrained variable.
    ///
    /// # Errors
    /// Returns [`Unsupported::Negation`] or [`Unsupported::FreeLeaf`].
    pub fn require_positive(&self) -> Result<(), Unsupported> {
        if self.has_negation() {
            Err(Unsupported::Negation)
        } else if self.has_free_leaf() {
            Err(Unsupported::FreeLeaf)
        } else {
            Ok(())
        }
    }

    /// Checks the invariants that parsing guarantees, for a tree that was built by hand.
    ///
    /// # Errors
    /// Returns an error if an id is not in `vocabulary`, a group is empty, or the depth or size
    /// exceeds the [`limits`].
    pub fn check_against(&self, vocabulary: &Vocabulary) -> Result<(), Unsupported> {
        self.check_ids(vocabulary.entity_count(), 2 * vocabulary.relation_count())
    }

    /// As [`check_against`](Self::check_against), for a graph with `entity_count` entities and `hop_count` hops.
    ///
    /// # Errors
    /// Returns an error if an id is out of range, a group is empty, or the tree exceeds the
    /// [`limits`].
    pub fn check_ids(&self, entity_count: usize, hop_count: usize) -> Result<(), Unsupported> {
        let mut pending = vec![(self, 1)];
        for _ in 0..=limits::QUERY_NODES {
            let Some((node, depth)) = pending.pop() else {
                return Ok(());
            };
            match node {
                _ if depth > limits::QUERY_DEPTH => {
                    return Err(Unsupported::TooDeep { limit: limits::QUERY_DEPTH });
                }
                Self::Entity(entity) if entity.index() >= entity_count => {
                    return Err(Unsupported::UnknownId);
                }
                Self::Project(hop, _) if hop.index() >= hop_count => {
                    return Err(Unsupported::UnknownId);
                }
                Self::And(parts) | Self::Or(parts) if parts.is_empty() => {
                    return Err(Unsupported::EmptyGroup);
                }
                _ => pending.extend(node.children().iter().map(|child| (child, depth + 1))),
            }
        }
        Err(Unsupported::TooLarge { limit: limits::QUERY_NODES })
    }

    /// Sorts every group, so that trees which differ only in the order of branches become equal.
    pub fn sort_branches(&mut self) {
        match self {
            Self::Entity(_) | Self::Any => {}
            Self::Project(_, inner) | Self::Not(inner) => inner.sort_branches(),
            Self::And(parts) | Self::Or(parts) => {
                parts.iter_mut().for_each(Self::sort_branches);
                parts.sort_unstable();
            }
        }
    }
}
