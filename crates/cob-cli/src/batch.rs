//! Error handling for a file or a pipe of queries, where one failed query does not stop the others.

use std::path::Path;

use cob::{Error, datalog};
use serde::Serialize;

use crate::error::{CliError, Result};
use crate::output::Output;

/// The output for a failed query, which takes the position of its answers.
#[derive(Serialize)]
pub struct ErrorRecord {
    pub query: String,
    pub error: String,
}

impl ErrorRecord {
    pub fn print(&self, as_json: bool, output: &mut Output) -> Result<()> {
        if as_json {
            return output.write_json(self);
        }
        self.query.lines().try_for_each(|line| output.write_line(line))?;
        output.write_line(format_args!("Error: {}", self.error))?;
        output.write_line("")
    }
}

/// Counts the failed queries of one command, and derives the exit status from them.
pub struct Batch<'a> {
    /// The file of queries, unless they were piped to the prompt.
    path: Option<&'a Path>,
    query_count: usize,
    failure_count: usize,
    has_bad_input: bool,
}

impl<'a> Batch<'a> {
    pub fn new(path: Option<&'a Path>, query_count: usize) -> Self {
        Self { path, query_count, failure_count: 0, has_bad_input: false }
    }

    /// Writes `error` with its location to standard error, and returns its record for the output.
    pub fn record_failure(&mut self, query: String, error: Error) -> ErrorRecord {
        self.failure_count += 1;
        self.has_bad_input |= error.is_bad_input();
        let message = match &error {
            Error::Query(error) | Error::Datalog(datalog::Error::Clause { error, .. }) => {
                error.message().into()
            }
            other => other.to_string(),
        };
        let located_error = match (error, self.path) {
            (Error::Query(error), Some(path)) => {
                CliError::Usage(format!("{}:{}: {error}", path.display(), error.line()))
            }
            (error, _) => error.into(),
        };
        located_error.print_message();
        ErrorRecord { query, error: message }
    }

    /// Fails if any query did.
    pub fn check_failures(self) -> Result<()> {
        let message =
            format!("{} of {} queries were not answered", self.failure_count, self.query_count);
        match self.failure_count {
            0 => Ok(()),
            _ if self.has_bad_input => Err(CliError::Usage(message)),
            _ => Err(CliError::Incomplete(message)),
        }
    }
}
