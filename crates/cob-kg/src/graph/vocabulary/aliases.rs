//! Alternative spellings of keys: prefixes and the original keys of the BetaE layout.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::graph::ids::RelationId;
use crate::graph::interner::StringInterner;

/// Alternative spellings of a graph's keys, such as Turtle's prefixes. Code that stores a
/// [`Dataset`](crate::Dataset) also stores [`Vocabulary::aliases`](crate::Vocabulary::aliases), and
/// restores them with [`Dataset::set_aliases`](crate::Dataset::set_aliases).
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Aliases {
    /// The namespace of each prefix. It is non-empty if and only if the graph was read from RDF.
    pub(crate) prefixes: BTreeMap<String, String>,
    /// The relations whose objects are all literals.
    pub(crate) attributes: Vec<RelationId>,
    /// For the BetaE layout with display names, each entity's key in the source graph, by id.
    pub(crate) originals: StringInterner,
}

impl fmt::Debug for Aliases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aliases").field("prefixes", &self.prefixes).finish_non_exhaustive()
    }
}
