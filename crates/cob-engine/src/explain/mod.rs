//! The parts of an explanation that several engines share.

pub(crate) mod boxes;
pub(crate) mod links;
pub(crate) mod triples;
