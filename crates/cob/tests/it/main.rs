//! The crate as a dependent uses it.
#![cfg(test)]

mod common;
mod fuzzing;
mod joins;
#[cfg(feature = "lm")]
mod language_model;
mod link_engine;
mod queries;
mod rules;
mod storage;
mod training;
mod warm_start;
