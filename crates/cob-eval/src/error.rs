//! The error type of this crate.

use std::path::PathBuf;

use cob::Split;

/// The reason that an evaluation or an experiment failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An operation on a model or a file failed.
    #[error(transparent)]
    Model(#[from] cob::Error),
    /// The requested split has no triples.
    #[error("the graph has no {0} split; a directory provides one in {0}.txt")]
    EmptySplit(Split),
    /// The train split was selected for an evaluation.
    #[error("nothing is held out of the train split, so it has no hard answers to rank")]
    TrainSplit,
    /// The output directory holds experiments with different settings.
    #[error(
        "these experiments began with another length or other settings, which {} lists; give \
         those, or another --out",
        path.display()
    )]
    SettingsMismatch {
        /// The file that records the earlier settings.
        path: PathBuf,
    },
    /// A training was stopped. The same call resumes from its checkpoint.
    #[error("interrupted; run the same command to resume")]
    Interrupted,
}

/// A result with this crate's [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Returns true if the caller's input caused the error, as opposed to the environment.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Model(error) => error.is_bad_input(),
            Self::EmptySplit(_) | Self::TrainSplit | Self::SettingsMismatch { .. } => true,
            Self::Interrupted => false,
        }
    }
}
