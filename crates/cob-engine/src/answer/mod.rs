//! Answering queries with an [`EngineSet`](crate::EngineSet).

mod join;
mod options;
mod questions;
mod trees;

pub use options::{AskOptions, FailedQuery};
