//! The errors of a command, and their exit statuses.

use std::io::{self, Write};
use std::process::ExitCode;

#[derive(Debug, thiserror::Error)]
pub enum CliError {
    #[error(transparent)]
    Cob(#[from] cob::Error),
    #[error(transparent)]
    Read(#[from] cob::kg::ReadError),
    #[error(transparent)]
    Datalog(#[from] cob::datalog::Error),
    #[error(transparent)]
    Evaluation(#[from] cob_eval::Error),
    /// The arguments or the input are invalid.
    #[error("{0}")]
    Usage(String),
    /// The input was valid, but the work was not completed.
    #[error("{0}")]
    Incomplete(String),
    #[error("cannot write the result: {0}")]
    Output(#[from] io::Error),
}

pub type Result<T> = std::result::Result<T, CliError>;

impl CliError {
    /// Writes the error to standard error.
    pub fn print_message(&self) {
        _ = writeln!(io::stderr(), "error: {self}");
    }

    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Cob(error) => error.is_bad_input(),
            Self::Datalog(error) => error.is_bad_input(),
            Self::Evaluation(error) => error.is_bad_input(),
            Self::Read(_) | Self::Usage(_) => true,
            Self::Incomplete(_) | Self::Output(_) => false,
        }
    }

    /// Returns 2 for bad input or usage, and 1 for any other error.
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(if self.is_bad_input() { 2 } else { 1 })
    }
}
