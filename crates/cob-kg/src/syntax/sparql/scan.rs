//! Lexical analysis of SPARQL without the parser: detection, and the end of a query.

use crate::syntax::parser::parse_query;

const FORMS: [&str; 6] = ["SELECT", "PREFIX", "BASE", "ASK", "CONSTRUCT", "DESCRIBE"];
pub(super) const UPDATES: [&str; 6] = ["INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE"];
/// The keywords that may follow the last brace of a query.
const MODIFIERS: [&str; 6] = ["GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "VALUES"];

/// Returns true if the first word of `text` is one of `words`, and is not used as a predicate.
fn starts_with_keyword(text: &str, words: &[&str]) -> bool {
    let end = text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    let stands_alone =
        rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || "?$*{(<".contains(c));
    let is_predicate = rest.trim_start().starts_with('(') && !rest.contains(['{', '?']);
    let is_keyword = words.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
    is_keyword && stands_alone && !is_predicate
}

/// Returns true if `text` starts with a SPARQL keyword and is not a valid clause.
pub(crate) fn is_sparql(text: &str) -> bool {
    let mut start = text.trim_start_matches('\u{feff}').trim_start();
    while start.starts_with('#') {
        start = start.trim_start_matches(|c| c != '\n').trim_start();
    }
    [FORMS, UPDATES].iter().any(|words| starts_with_keyword(start, words))
        && parse_query(text).is_err()
}

/// Iterates over the brackets, operators and colons of `text` with their offsets, except those in
/// strings, comments and IRIs.
pub(super) fn scan_punctuation(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let bytes = text.as_bytes();
    // Within parentheses `<` may also be a comparison, so punctuation in an apparent IRI counts
    // there.
    let mut next = 0;
    let mut parentheses = 0_usize;
    let mut iri_end = 0;
    std::iter::from_fn(move || {
        loop {
            let offset = next;
            let rest = bytes.get(next..)?;
            let until = |ends: &[u8]| rest[1..].iter().position(|byte| ends.contains(byte));
            next += 1;
            match *rest.first()? {
                b'\\' => next += 1,
                b'#' if offset >= iri_end => next += until(b"\n\r").unwrap_or(rest.len()),
                b'"' | b'\'' if offset >= iri_end => next = offset + string_length(rest),
                b'<' if let Some(end) =
                    until(b"<> \t\n\"{}").filter(|&end| rest[end + 1] == b'>') =>
                {
                    iri_end = offset + end + 2;
                    next = if parentheses == 0 { iri_end } else { next };
                }
                b':' if offset >= iri_end => return Some((offset, b':')),
                b'-' if offset > 0
                    && bytes[offset - 1].is_ascii_alphabetic()
                    && parentheses == 0 => {}
                symbol if b"{}()[]<!+-*/|&^".contains(&symbol) => {
                    parentheses += usize::from(symbol == b'(');
                    parentheses = parentheses.saturating_sub(usize::from(symbol == b')'));
                    return Some((offset, symbol));
                }
                _ => {}
            }
        }
    })
}

/// The length of the string that starts `text`, with its one or three quotes at each end.
fn string_length(text: &[u8]) -> usize {
    let quotes = &text[..if text.starts_with(&[text[0]; 3]) { 3 } else { 1 }];
    let mut offset = quotes.len();
    while offset < text.len() && !text[offset..].starts_with(quotes) {
        if text[offset] == b'\n' && quotes.len() == 1 {
            return offset;
        }
        offset += if text[offset] == b'\\' { 2 } else { 1 };
    }
    offset + quotes.len()
}

/// Returns the offset after the brace that closes the first top-level group.
fn find_closing_brace(text: &str) -> Option<usize> {
    let mut depth = 0_isize;
    scan_punctuation(text).find_map(|(offset, symbol)| {
        depth += isize::from(symbol == b'{') - isize::from(symbol == b'}');
        (symbol == b'}' && depth <= 0).then_some(offset + 1)
    })
}

/// Returns true if `text` is SPARQL with unclosed braces.
pub(crate) fn is_unfinished(text: &str) -> bool {
    is_sparql(text) && find_closing_brace(text).is_none()
}

/// Returns the length in bytes of the lines of the first query in `text`.
pub(crate) fn measure_first_query(text: &str) -> usize {
    let line_end =
        |offset: usize| text[offset..].find('\n').map_or(text.len(), |end| offset + end + 1);
    let mut end = line_end(find_closing_brace(text).unwrap_or(text.len()));
    loop {
        let rest = text[end..].trim_start();
        let line = rest.lines().next().unwrap_or_default();
        if !starts_with_keyword(line, &MODIFIERS) || parse_query(line).is_ok() {
            return end;
        }
        end = line_end(text.len() - rest.len());
    }
}
