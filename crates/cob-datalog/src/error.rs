//! The error type of this crate.

use std::io;
use std::path::PathBuf;

use cob_kg::{QueryError, ReadError};

use crate::limits::StopReason;

/// An error in loading or using a program, a query or a guide.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read as text.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A clause is malformed or unsafe, negates within a cycle, or fails in its arithmetic.
    #[error("{}{error}", format_location(path, error))]
    Clause {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// The message and its source location.
        error: QueryError,
    },
    /// A file is not a guide that this version can open.
    #[error("{}: {cause}", path.display())]
    Guide {
        /// The file.
        path: PathBuf,
        /// A description of the defect.
        cause: String,
    },
    /// A setting or an argument is invalid, or incompatible with another.
    #[error("{0}")]
    Request(String),
    /// An evaluation that must be complete, such as the derivation of triples, reached a limit.
    #[error("the evaluation of the rules is incomplete: {0}")]
    Limit(#[from] StopReason),
    /// A guide could not be saved.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The underlying I/O error.
        cause: io::Error,
    },
    /// A numeric operation failed.
    #[error(transparent)]
    Compute(#[from] cob_compute::Error),
}

/// The result type of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

fn format_location(path: &Option<PathBuf>, error: &QueryError) -> String {
    path.as_ref().map(|path| format!("{}:{}: ", path.display(), error.line())).unwrap_or_default()
}

impl Error {
    /// Returns true if the error was caused by invalid input, and not by the system or a limit.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Read(_) | Self::Clause { .. } | Self::Guide { .. } | Self::Request(_))
    }
}
