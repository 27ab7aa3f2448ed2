//! ComplEx embeddings (Trouillon et al., 2016), with a vector for each direction of a relation.

pub(crate) mod batch;
pub(crate) mod embedding;
mod objective;
pub(crate) mod trainer;
