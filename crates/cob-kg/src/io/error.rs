//! The errors of the file readers.

use std::path::{Path, PathBuf};

/// An error in reading a file, with its path, its line if known, and its cause.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ReadError {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

impl ReadError {
    pub(crate) fn new(path: &Path, cause: impl ToString) -> Self {
        Self { path: path.into(), line: None, cause: cause.to_string() }
    }

    /// The error for a file that needs the disabled Cargo feature `feature`.
    #[cfg(not(all(feature = "rdf", feature = "betae")))]
    pub(crate) fn missing_feature(path: &Path, feature: &str) -> Self {
        Self::new(path, format!("reading this file requires the `{feature}` feature of cob-kg"))
    }

    pub(crate) fn at_line(path: &Path, line: usize, cause: impl ToString) -> Self {
        Self { line: Some(line), ..Self::new(path, cause) }
    }

    /// The path of the file or directory that caused the error.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The line number of the error, from 1.
    pub fn line(&self) -> Option<usize> {
        self.line
    }
}

/// An error in a row, before the path of its file is attached.
#[derive(PartialEq)]
pub(crate) struct RowError {
    pub line: usize,
    pub cause: String,
}

impl RowError {
    pub fn new(line: usize, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

pub(super) fn describe_size_limit(limit: u64) -> String {
    format!("the file is larger than {} GiB", limit >> 30)
}
