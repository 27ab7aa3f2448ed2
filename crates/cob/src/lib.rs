//! Logical queries over incomplete knowledge graphs.
//!
//! A [`Model`] is a graph with the engines trained on it. It returns the answers that the graph
//! proves, ranks those that the graph is probably missing, and explains both. [`Training`] trains a
//! model with checkpoints and progress reports. The underlying crates are re-exported as [`kg`],
//! [`compute`], [`boxes`], [`link`], [`datalog`], [`prompt`] and, with the feature `lm`, `lm`.
//!
//! ```
//! use cob::{AskOptions, Dataset, Length, Model, TrainConfig};
//!
//! let graph = Dataset::from_triples([
//!     ("Sam", "founded", "OpenAI"),
//!     ("Sam", "invested_in", "Helion"),
//!     ("Greg", "founded", "OpenAI"),
//!     ("Peter", "invested_in", "Helion"),
//!     ("Peter", "invested_in", "Stripe"),
//! ]);
//! let config = TrainConfig { length: Length::Updates(20), ..TrainConfig::default() };
//! let model = Model::train(&graph, &config)?;
//!
//! let question = r#"answer(X) :- founded(P, "OpenAI"), invested_in(P, X)."#;
//! let reply = model.ask(question, &AskOptions::default())?;
//! assert_eq!(reply.known[0].name, "Helion");
//! assert!(reply.predicted.iter().any(|answer| answer.name == "Stripe"));
//! # Ok::<(), cob::Error>(())
//! ```

mod model;
mod training;

pub use cob_box as boxes;
pub use cob_compute as compute;
pub use cob_datalog as datalog;
pub use cob_engine::{
    Answer, AskOptions, Binding, Curve, DeviceChoice, Difference, EngineKind, EngineProfile, Error,
    Evidence, FailedQuery, Length, Neighbour, Reason, Reply, Result, StepBox, Summary, TrainConfig,
    get_datalog_limits, set_threads,
};
pub use cob_kg as kg;
pub use cob_kg::{Dataset, Query, Report, Split};
pub use cob_link as link;
#[cfg(feature = "lm")]
pub use cob_lm as lm;
pub use cob_prompt as prompt;
pub use cob_store::{FORMAT_VERSION, StoreError};
pub use cob_train::Progress;
pub use model::Model;
pub use training::{Outcome, Training};
