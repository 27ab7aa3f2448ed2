//! The training pipeline of `cob`: time and memory budgets, checkpoints, warm start, validation and
//! the comparison of engines.
//!
//! The pipeline knows no particular engine. It drives each one through the traits of `cob-engine`.
//!
//! ```
//! use cob_engine::{EngineKind, Length, TrainConfig};
//! use cob_train::TrainingJob;
//!
//! let dataset = cob_kg::Dataset::from_triples([("a", "knows", "b"), ("b", "knows", "c")]);
//! let config = TrainConfig {
//!     engines: vec![EngineKind::Box],
//!     length: Length::Updates(5),
//!     ..TrainConfig::default()
//! };
//! let outcome = TrainingJob::new(dataset, config).run()?;
//! assert!(outcome.finished);
//! assert_eq!(outcome.model.get_trained(EngineKind::Box)?.summary.updates, 5);
//! # Ok::<(), cob_engine::Error>(())
//! ```

mod checkpoint;
mod compare;
mod context;
mod job;
mod memory;
mod pipeline;
mod plan;
mod run;
mod schedule;
mod stage;
mod start;
mod validation;
mod warm_start;

pub use job::{Outcome, Progress, ProgressCallback, TrainingJob};
