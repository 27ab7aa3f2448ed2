//! The probabilities of missing edges, which are computed on demand, one row at a time.

pub(crate) mod candidates;
mod confident;
pub(crate) mod domain;
mod implied;
pub(crate) mod predictor;
pub(crate) mod row;
mod row_evidence;
pub(crate) mod scoring;
mod tail_evidence;
