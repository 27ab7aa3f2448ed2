//! Workarounds for `spargebra`. It accepts only one run of dots in the local part of a prefixed
//! name although the grammar allows any number, as in `ec:1.1.1.353`. It also reads the sign in
//! `ex:p +5` as a path operator, although the longest token wins.

use oxrdf::NamedNodeRef;
use oxrdf::vocab::xsd;

use super::scan::scan_punctuation;

/// An equivalent query, in which each dot inside a local part is written `\.`, and each number with
/// a plus sign in a triple pattern is a typed literal.
pub(super) struct EscapedQuery {
    pub text: String,
    /// The offsets in `text` of the inserted bytes, in ascending order.
    insertions: Vec<usize>,
    /// The length of the original query's prefix that `text` covers.
    copied: usize,
}

impl EscapedQuery {
    pub fn new(query: &str) -> Self {
        let mut escaped = Self { text: String::new(), insertions: Vec::new(), copied: 0 };
        let mut token_end = 0;
        let mut open_brackets = Vec::new();
        for (offset, symbol) in scan_punctuation(query) {
            let before = &query[..offset];
            match symbol {
                _ if offset < token_end => {}
                b'{' | b'[' | b'(' => open_brackets.push(symbol),
                b'}' | b']' | b')' => _ = open_brackets.pop(),
                b':' if !ends_with_blank_node_prefix(before) => {
                    let (length, dots) = scan_local_part(&query[offset + 1..]);
                    token_end = offset + 1 + length;
                    for dot in dots {
                        escaped.insert_text(query, offset + 1 + dot, "\\");
                    }
                }
                // Directly within parentheses, `+` may be an addition.
                b'+' if open_brackets.last() != Some(&b'(')
                    && (offset == token_end || !before.ends_with(['e', 'E']))
                    && let Some((length, datatype)) = scan_number(&query[offset + 1..]) =>
                {
                    token_end = offset + 1 + length;
                    escaped.insert_text(query, offset, "\"");
                    escaped.insert_text(query, token_end, &format!("\"^^{datatype}"));
                }
                _ => {}
            }
        }
        escaped.insert_text(query, query.len(), "");
        escaped
    }

    /// Copies `query` up to `offset`, and appends `insertion`.
    fn insert_text(&mut self, query: &str, offset: usize, insertion: &str) {
        self.text.push_str(&query[self.copied..offset]);
        self.copied = offset;
        self.insertions.extend(self.text.len()..self.text.len() + insertion.len());
        self.text.push_str(insertion);
    }

    /// Converts a byte offset in `text` to one in the original query.
    pub fn get_original_offset(&self, offset: usize) -> usize {
        offset - self.insertions.partition_point(|&inserted| inserted < offset)
    }
}

fn ends_with_blank_node_prefix(text: &str) -> bool {
    text.strip_suffix('_').is_some_and(|before| !before.ends_with(is_name_char))
}

/// Returns the length and the datatype of the unsigned number that starts `text`.
fn scan_number(text: &str) -> Option<(usize, NamedNodeRef<'static>)> {
    fn skip_digits(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        (rest.len() < text.len()).then_some(rest)
    }
    let after_integer = skip_digits(text);
    let after_fraction = after_integer.unwrap_or(text).strip_prefix('.').and_then(skip_digits);
    let rest = after_fraction.or(after_integer)?;
    let exponent =
        after_fraction.or(rest.strip_prefix('.')).unwrap_or(rest).strip_prefix(['e', 'E']);
    let after_exponent =
        exponent.and_then(|digits| skip_digits(digits.strip_prefix(['+', '-']).unwrap_or(digits)));
    let datatype = match (after_exponent, after_fraction) {
        (Some(_), _) => xsd::DOUBLE,
        (None, Some(_)) => xsd::DECIMAL,
        (None, None) => xsd::INTEGER,
    };
    Some((text.len() - after_exponent.unwrap_or(rest).len(), datatype))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-%".contains(c) || !c.is_ascii() && !c.is_whitespace()
}

/// Returns the length of the local part that starts `text`, and the offsets of its unescaped dots.
/// A local part neither starts nor ends with an unescaped dot.
fn scan_local_part(text: &str) -> (usize, Vec<usize>) {
    let mut length = 0;
    let mut dots = Vec::new();
    let mut is_escaped = false;
    for (offset, c) in text.char_indices() {
        if c == '.' && !is_escaped && offset > 0 {
            dots.push(offset);
        } else if is_escaped || c == '\\' || c == ':' || is_name_char(c) {
            length = offset + c.len_utf8();
            is_escaped = c == '\\' && !is_escaped;
        } else {
            break;
        }
    }
    dots.retain(|&dot| dot < length);
    (length, dots)
}
