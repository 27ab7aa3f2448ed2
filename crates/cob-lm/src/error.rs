//! The crate's error type.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use cob_kg::{EngineError, Unsupported};

pub(crate) type Result<T> = std::result::Result<T, LmError>;

/// An error of the language model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LmError {
    /// A setting is out of range.
    #[error("the setting lm.{name} must be {expected}, but is {value}")]
    Setting {
        /// The field of [`LmConfig`](crate::LmConfig).
        name: &'static str,
        /// The valid range, in words.
        expected: &'static str,
        /// The rejected value.
        value: String,
    },
    /// CUDA was requested, but is not available.
    #[error("CUDA is not available to the language model: {0}")]
    NoCuda(String),
    /// The base model was not found.
    #[error("cannot find the base model `{name}`: {reason}")]
    NoBase {
        /// The Hub name or directory.
        name: String,
        /// The locations that were searched.
        reason: String,
    },
    /// The hub could not be reached, or the transfer failed.
    #[error(
        "cannot download {file} of `{name}`: {reason}\n\
         Check the connection, set HF_ENDPOINT to a mirror, or give a directory as the base model."
    )]
    Download {
        /// The hub name.
        name: String,
        /// The requested file.
        file: String,
        /// The client's message.
        reason: String,
    },
    /// A file of a model is missing, damaged, or of a kind that is not supported.
    #[error("{}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The description of the problem.
        reason: String,
    },
    /// A file could not be written.
    #[error("cannot write {}: {reason}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The system's message.
        reason: String,
    },
    /// The graph, boxes, prior or tokens are not valid for the model.
    #[error("{0}")]
    Input(String),
    /// The model does not support the query.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// The loss or a score is not a finite number.
    #[error(
        "the language model's output is not finite; train it with a lower lm.rate and lm.new_rate"
    )]
    NotFinite,
    /// The boxes or the prior failed.
    #[error("{0}")]
    Engine(EngineError),
    /// An allocation failed, even with the smallest micro-batch.
    #[error(
        "the language model ran out of memory ({0})\n\
         The last checkpoint is kept. Free some memory or choose another device, and resume."
    )]
    OutOfMemory(String),
    /// libtorch failed.
    #[error("libtorch: {}", strip_stack_trace(.0))]
    Torch(tch::TchError),
}

impl LmError {
    /// Returns true if the cause is the user's input, and not the machine or the network.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Setting { .. }
            | Self::NoCuda(_)
            | Self::NoBase { .. }
            | Self::File { .. }
            | Self::Input(_)
            | Self::Unsupported(_) => true,
            Self::Download { .. }
            | Self::Write { .. }
            | Self::NotFinite
            | Self::Engine(_)
            | Self::OutOfMemory(_)
            | Self::Torch(_) => false,
        }
    }

    pub(crate) fn from_file_error(path: &Path, reason: impl Display) -> Self {
        Self::File { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn from_write_error(path: &Path, reason: impl Display) -> Self {
        Self::Write { path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn from_engine(error: impl Into<EngineError>) -> Self {
        Self::Engine(error.into())
    }
}

/// Fragments of the messages with which libtorch reports a failed allocation.
const ALLOCATION_FAILURES: [&str; 6] = [
    "out of memory",         // CUDA
    "_STATUS_ALLOC_FAILED",  // cuBLAS and cuDNN
    "can't allocate memory", // the CPU allocator on Unix
    "not enough memory",     // the CPU allocator on Windows
    "std::bad_alloc",        // `new` in libstdc++ and libc++
    "bad allocation",        // `new` in MSVC
];

// `Torch` has no `source`, because a printed chain of causes would include the C++ stack trace.
impl From<tch::TchError> for LmError {
    fn from(error: tch::TchError) -> Self {
        // tch keeps only the message of a C++ exception, and not its type.
        let line = strip_stack_trace(&error);
        match ALLOCATION_FAILURES.iter().any(|fragment| line.contains(fragment)) {
            true => Self::OutOfMemory(line),
            false => Self::Torch(error),
        }
    }
}

/// Returns libtorch's message without the C++ stack trace that follows it.
fn strip_stack_trace(error: &tch::TchError) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
