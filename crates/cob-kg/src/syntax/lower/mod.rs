//! Lowering of a parsed clause to a query tree.

pub(crate) mod clause;
pub(crate) mod minimize;
pub(crate) mod names;
pub(crate) mod scope;
pub(crate) mod tree;
