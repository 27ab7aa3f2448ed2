//! Errors of the translation from SPARQL.

use super::check::find_word;
use crate::syntax::error::QueryError;

/// An error message, and the words of the query at which to locate it, in order of preference.
pub(super) struct TranslateError {
    pub message: String,
    pub markers: Vec<String>,
}

impl TranslateError {
    pub fn new(message: impl ToString, marker: &str) -> Self {
        Self { message: message.to_string(), markers: vec![marker.into()] }
    }

    /// Creates the error for the unsupported `feature`, which starts with `marker` in the query.
    pub fn unsupported(feature: &str, marker: &str) -> Self {
        let message = format!(
            "SPARQL's {feature} is not supported; a query is a SELECT of triple patterns, UNION, MINUS, \
             FILTER NOT EXISTS, and paths with / and ^"
        );
        Self::new(message, marker)
    }

    pub fn unsupported_keyword(word: &str) -> Self {
        Self::unsupported(word, word.split(' ').next().unwrap_or(word))
    }

    pub fn locate_in(self, text: &str) -> QueryError {
        let span = self.markers.iter().find_map(|marker| find_word(text, marker));
        QueryError::new(text, span.unwrap_or(0..text.len()), self.message)
    }
}
