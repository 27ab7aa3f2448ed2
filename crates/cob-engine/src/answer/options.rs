//! The options of a query, and the error of a single query in a batch.

use crate::error::Error;
use crate::kind::EngineKind;

/// The options for answering a query.
#[derive(Clone, Debug)]
pub struct AskOptions {
    /// The engine that predicts. The default is the one that validated best.
    pub engine: Option<EngineKind>,
    /// The maximum number of predicted answers. The default is 10.
    pub top: usize,
    /// Whether to explain each answer.
    pub explain: bool,
}

impl Default for AskOptions {
    fn default() -> Self {
        Self { engine: None, top: 10, explain: false }
    }
}

/// A query that was not answered.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct FailedQuery {
    /// The query as it was written.
    pub query: String,
    /// The cause.
    pub error: Error,
}

impl FailedQuery {
    pub(crate) fn new(query: &str, error: impl Into<Error>) -> Self {
        Self { query: query.into(), error: error.into() }
    }
}
