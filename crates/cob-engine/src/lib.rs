//! The adapters that connect query engines to `cob`, and a set of trained engines.
//!
//! An engine joins the product through one module in [`adapters`] and one line in `registration.rs`.
//! The module implements [`Adapter`] to load, score and explain, and [`EngineConfig`] and
//! [`Trainer`] if the engine is trained. An [`EngineSet`] is a graph with its trained engines.
//!
//! ```
//! use cob_engine::{AskOptions, EngineKind, EngineSet};
//!
//! let engines = EngineSet::from(cob_kg::Dataset::from_triples([("sam", "founded", "openai")]));
//! assert_eq!(engines.select_best_engine(), EngineKind::Exact);
//! let reply = engines.ask("answer(X) :- founded(sam, X).", &AskOptions::default())?;
//! assert_eq!(reply.known[0].name, "openai");
//! # Ok::<(), cob_engine::Error>(())
//! ```

#[macro_use]
mod registration;

mod adapter;
pub mod adapters;
mod answer;
mod config;
mod curve;
mod deadline;
mod device;
mod difference;
mod engine_config;
mod error;
mod evaluate;
mod explain;
mod kind;
mod memory;
mod reason;
mod registry;
mod reply;
mod selection;
mod set;
mod settings;
pub mod storage;
mod summary;
mod trainer;
#[cfg(test)]
mod walkthrough;
mod weights;

pub use adapter::{Adapter, DerivationContext, EngineProfile};
pub use answer::{AskOptions, FailedQuery};
pub use config::{Length, SettingConflict, TrainConfig};
pub use curve::Curve;
pub use deadline::Deadline;
pub use device::{DeviceChoice, set_threads};
pub use difference::Difference;
pub use engine_config::{
    EngineConfig, Finalization, MemoryEstimate, ProblemSize, Resources, SizeSetting,
    TrainingProfile,
};
pub use error::{Error, Result};
pub use kind::EngineKind;
pub use memory::{format_bytes, get_available_memory, get_datalog_limits};
pub use reason::{Evidence, Neighbour, Reason, StepBox};
pub use reply::{Answer, Binding, Reply};
pub use set::{EngineSet, TrainedEngine, View};
pub use settings::{Settings, serialize_settings};
pub use summary::Summary;
pub use trainer::{Halt, StartError, StartingPoint, Trainer, TrainingContext};
pub use weights::{SaveWeights, Weights, WeightsFormat};
