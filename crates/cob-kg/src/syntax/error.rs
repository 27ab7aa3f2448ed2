//! An error with a location in a source text.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::ast::Span;

/// The maximum number of bytes of a line that are shown before, within and after the error's span.
const MAX_CONTEXT_BYTES: usize = 100;

/// An error in a query or program. It displays as the message, the line and column, and the source
/// line with the span underlined.
///
/// ```
/// let error = cob_kg::syntax::parse_query("born_in(X, New York)").unwrap_err();
/// assert_eq!((error.line(), error.column()), (1, 16));
/// assert!(error.message().contains("needs quotes"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueryError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    /// The number of bytes that `with_advice` has appended to `message`.
    advice_length: usize,
    span: Span,
    line: usize,
    column: usize,
    excerpt: String,
    underline: Span,
}

impl QueryError {
    /// Creates an error at the byte range `span` of `text`.
    pub fn new(text: &str, span: Span, message: impl ToString) -> Self {
        let start = text.floor_char_boundary(span.start);
        let (before, after) = text.split_at(start);
        let line_start = before.rfind(['\n', '\r']).map_or(0, |end| end + 1);
        let line_end = start + after.find(['\n', '\r']).unwrap_or(after.len());
        let end = text
            .floor_char_boundary(span.end.clamp(start, line_end.min(start + MAX_CONTEXT_BYTES)));
        let from =
            text.floor_char_boundary(start.saturating_sub(MAX_CONTEXT_BYTES)).max(line_start);
        let to = text.floor_char_boundary(end + MAX_CONTEXT_BYTES).min(line_end);
        let cut = |is_cut| if is_cut { "..." } else { "" };
        let left = cut(from > line_start);
        let right = cut(to < line_end);
        Self(Box::new(Details {
            message: message.to_string(),
            advice_length: 0,
            span,
            line: 1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count(),
            column: 1 + before[line_start..].chars().count(),
            excerpt: format!("{left}{}{right}", &text[from..to]),
            underline: left.len() + start - from..left.len() + end - from,
        }))
    }

    /// The message, without the location.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Appends `advice` on how to correct the query to the message, after a semicolon.
    pub fn with_advice(mut self, advice: &str) -> Self {
        let suffix = format!("; {advice}");
        self.0.advice_length += suffix.len();
        self.0.message += &suffix;
        self
    }

    /// Returns the message without the text that [`with_advice`](Self::with_advice) appended.
    pub fn message_without_advice(&self) -> &str {
        &self.0.message[..self.0.message.len() - self.0.advice_length]
    }

    /// The byte range of the error.
    pub fn span(&self) -> Span {
        self.0.span.clone()
    }

    /// The line number of the error, from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The column of the error in characters, from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    /// Shifts the line number, for a text that starts on line `first` of a file.
    pub fn starting_at_line(mut self, first: usize) -> Self {
        self.0.line += first.saturating_sub(1);
        self
    }
}

impl fmt::Display for QueryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, line, column, excerpt, underline, .. } = &*self.0;
        let primary = AnnotationKind::Primary.span(underline.clone());
        let snippet = Snippet::source(excerpt).line_start(*line).annotation(primary);
        let rendered =
            Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        write!(f, "{message}\n --> {line}:{column}\n{}", rendered.trim_end())
    }
}

impl std::error::Error for QueryError {}
