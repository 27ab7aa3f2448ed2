//! Checks on the text of a SPARQL query that do not need the parser.

use super::scan::{UPDATES, scan_punctuation};
use crate::limits;
use crate::syntax::ast::Span;
use crate::syntax::error::QueryError;

pub(super) fn find_update_keyword(text: &str) -> Option<&'static str> {
    UPDATES
        .into_iter()
        .find(|word| find_word(text, word).is_some() && find_word(text, "SELECT").is_none())
}

/// Finds the first occurrence of `word` as a whole word, ignoring case.
pub(super) fn find_word(text: &str, word: &str) -> Option<Span> {
    let lower = text.to_ascii_lowercase();
    let word = word.to_ascii_lowercase();
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |span: &Span| {
        !word.starts_with(is_letter) && !word.ends_with(is_letter)
            || !text[..span.start].ends_with(|c| is_letter(c) || c == '?')
                && !text[span.end..].starts_with(is_letter)
    };
    let mut spans = lower.match_indices(&word).map(|(offset, _)| offset..offset + word.len());
    spans.find(stands_alone).filter(|_| !word.is_empty())
}

/// Rejects a query that would take the recursive, backtracking parser too much stack or time.
pub(super) fn check_size(text: &str) -> Result<(), QueryError> {
    let reject = |offset, message: String| Err(QueryError::new(text, offset..offset, message));
    if text.len() > limits::SPARQL_BYTES {
        return reject(0, format!("the query is longer than {} KiB", limits::SPARQL_BYTES >> 10));
    }
    let mut groups = 0_usize;
    let mut parentheses = 0_usize;
    let mut count = 0;
    for (offset, symbol) in scan_punctuation(text) {
        match symbol {
            b'{' | b'[' => groups += 1,
            b'(' => parentheses += 1,
            b'}' | b']' => groups = groups.saturating_sub(1),
            b')' => parentheses = parentheses.saturating_sub(1),
            _ => {}
        }
        count += usize::from(!b"}]):".contains(&symbol));
        for (actual, limit, quantity) in [
            (groups, limits::SPARQL_GROUPS, "levels of braces and square brackets"),
            (parentheses, limits::SPARQL_PARENTHESES, "levels of parentheses"),
            (count, limits::SPARQL_MARKS, "groups and operators"),
        ] {
            if actual > limit {
                return reject(offset, format!("the query has more than {limit} {quantity}"));
            }
        }
    }
    Ok(())
}
