//! Saving an [`EngineSet`](crate::EngineSet) in a model directory, and opening it.
//!
//! `cob-store` provides the checksums, the locking and the atomic commit. This module defines the
//! manifest's fields and the graph's file.

mod decode;
mod graph;
mod manifest;
mod open;
mod save;

pub use manifest::{Checkpoint, EngineEntry, Manifest, ModelWriter, Snapshot};
