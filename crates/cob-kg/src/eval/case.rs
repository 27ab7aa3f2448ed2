//! A query labelled with its answers.

use crate::graph::ids::EntityId;
use crate::query::shape::Shape;
use crate::query::tree::Query;

/// An evaluation query, labelled with its easy and hard answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    /// The name of the query's [`Shape`], or `other`.
    pub shape: String,
    /// The query.
    pub query: Query,
    /// The answers without the held-out split, sorted.
    pub easy: Vec<EntityId>,
    /// The answers that the held-out split adds, sorted.
    pub hard: Vec<EntityId>,
}

impl Case {
    pub(crate) fn new(query: Query, easy: Vec<EntityId>, hard: Vec<EntityId>) -> Self {
        Self { shape: Shape::get_shape_name(&query).into(), query, easy, hard }
    }
}
