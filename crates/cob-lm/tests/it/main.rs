//! Tests of COB-LM. Only `parity` uses real weights, which it downloads once.
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod files;
mod fixture;
mod holdout;
mod hub;
mod mock_hub;
#[cfg(target_os = "linux")]
mod out_of_memory;
mod parity;
mod scoring;
mod text;
mod training;
