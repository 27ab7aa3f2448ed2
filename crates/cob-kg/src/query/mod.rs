//! The query tree, its normal forms and its shapes.

pub(crate) mod dnf;
pub(crate) mod normal;
pub(crate) mod shape;
pub(crate) mod steps;
#[cfg(feature = "proptest")]
pub mod strategy;
pub(crate) mod tree;
