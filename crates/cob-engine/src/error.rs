//! The errors of training, querying, saving and opening a model.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use cob_compute::Error::{CudaUnavailable, CudaUnusable};
use cob_store::StoreError;

use crate::difference::Difference;
use crate::kind::EngineKind;
use crate::memory::format_bytes;

/// An error in training, querying, saving or opening a model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A graph or a file of queries cannot be read.
    #[error(transparent)]
    Read(#[from] cob_kg::ReadError),
    /// A query is malformed, or the engine does not support it.
    #[error(transparent)]
    Query(#[from] cob_kg::QueryError),
    /// A Datalog program is malformed, or reached a limit.
    #[error(transparent)]
    Datalog(#[from] cob_datalog::Error),
    /// The request is not valid for the model, the graph or this build.
    #[error("{0}")]
    Request(String),
    /// A query that is not a tree has more answers than fit its limits.
    #[error(
        "the query has too many answers; tie its variables together, or to an entity, or list them with `cob prove --graph`"
    )]
    TooManyAnswers,
    /// The model lacks the engine.
    #[error("no {0} engine has been trained on this graph; run `cob train` with `--engine {0}`")]
    Untrained(EngineKind),
    /// A model directory cannot be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A training or a save would remove triples, display names or engines from a saved model.
    #[error(
        "{} would be lost from the model in {}, so it is unchanged; to add to it, give a graph with \
         both the old triples and the new, and the same --rules; otherwise choose another \
         directory, or allow the loss with --replace (Training::replace, Model::save_replacing)",
        difference.describe_removals().unwrap_or_default(),
        path.display()
    )]
    DataLoss {
        /// The model's directory.
        path: PathBuf,
        /// What would change.
        difference: Difference,
    },
    /// The time limit had passed when training was to start.
    #[error(
        "reading the input took {reading_time:.1?}, which exceeds the time limit of {limit:?}, so \
         nothing was trained; raise --time"
    )]
    ReadingTimeout {
        /// The time limit.
        limit: Duration,
        /// The part of the time limit that had elapsed when the training started.
        reading_time: Duration,
    },
    /// An engine made too few updates within the time limit, and the model needs that engine.
    #[error(
        "the {engine} engine could not be trained within the time limit of {limit:?}, of which \
         reading the input took {reading_time:.1?}, so no model was saved; raise --time"
    )]
    TrainingTimeout {
        /// The engine.
        engine: EngineKind,
        /// The time limit.
        limit: Duration,
        /// The part of the time limit that had elapsed when the training started.
        reading_time: Duration,
    },
    /// A training would not fit in memory, even with the smallest sizes that it may choose.
    #[error(
        "this training needs about {} of memory, and {} is available; lower box.dim or link.rank \
         if they are set, or train one engine alone",
        format_bytes(*needed),
        format_bytes(*available)
    )]
    Memory {
        /// The estimate, in bytes.
        needed: u64,
        /// The available bytes.
        available: u64,
    },
    /// A file other than a model's could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file or directory.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The device is absent or failed.
    #[error(transparent)]
    Compute(#[from] cob_compute::Error),
    /// The box engine failed.
    #[error(transparent)]
    Boxes(#[from] cob_box::BoxError),
    /// The link engine failed.
    #[error(transparent)]
    Link(#[from] cob_link::LinkError),
    /// The language model failed.
    #[cfg(feature = "lm")]
    #[error(transparent)]
    Lm(#[from] cob_lm::LmError),
    /// An engine failed with an error that has no variant of its own.
    #[error("{0}")]
    Engine(cob_kg::EngineError),
}

/// The result of an operation on a model.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Returns true if the user's input is at fault, and false if the machine or a limit is.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Write { .. } | Self::Engine(_) => false,
            Self::Memory { .. } | Self::TooManyAnswers => false,
            Self::ReadingTimeout { .. } | Self::TrainingTimeout { .. } => false,
            Self::Compute(error) => matches!(error, CudaUnavailable(_) | CudaUnusable(_)),
            Self::Store(error) => error.is_bad_input(),
            Self::Boxes(error) => error.is_bad_input(),
            Self::Datalog(error) => error.is_bad_input(),
            Self::Link(error) => error.is_bad_input(),
            #[cfg(feature = "lm")]
            Self::Lm(error) => error.is_bad_input(),
            _ => true,
        }
    }
}
