//! Parsing of the rows and cells of a table.
//!
//! The parser is more lenient than RFC 4180: whitespace may surround a quoted cell, and a quote
//! that does not enclose a cell is part of its text.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memrchr};

use crate::graph::unicode::normalize_nfc;
use crate::io::blocks::{Block, BlockReader};
use crate::io::error::{ReadError, RowError};
use crate::io::options::Separator;
use crate::limits;

/// The maximum number of non-empty rows in a [`Sample`].
pub(crate) const MAX_SAMPLE_ROWS: usize = 64;

/// A row without its trailing empty cells. Each cell is trimmed, unquoted and in NFC.
#[derive(Clone, Default)]
pub(crate) struct Row<'a> {
    pub line: usize,
    pub cells: Vec<Cow<'a, str>>,
    pub text: &'a str,
}

impl Row<'_> {
    /// Returns the cell in `column`, or an empty string if the row is shorter.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }

    /// Formats the error message for a row that does not have the `expected` cells.
    pub fn describe_cell_count(&self, expected: &str) -> String {
        let start: String = self.text.trim_end_matches('\n').chars().take(80).collect();
        format!("expected {expected}, but found {} in {start:?}", self.cells.len())
    }
}

/// A parser of the rows of a block.
pub(super) struct Rows<'a> {
    rest: &'a str,
    line: usize,
    separator: Separator,
    is_ascii: bool,
}

impl<'a> Rows<'a> {
    pub fn new(block: &'a Block, separator: Separator) -> Self {
        Self { rest: &block.text, line: block.line, separator, is_ascii: block.text.is_ascii() }
    }

    /// Parses the next non-empty row into `row`. Returns false at the end of the block.
    #[inline]
    pub fn parse_next_row(&mut self, row: &mut Row<'a>) -> Result<bool, RowError> {
        row.cells.clear();
        while row.cells.is_empty() && !self.rest.is_empty() {
            let start = self.rest;
            row.line = self.line;
            loop {
                let (cell, ends_row) = self.cell()?;
                row.cells.push(cell);
                if ends_row {
                    break;
                }
            }
            self.line += 1;
            row.text = &start[..start.len() - self.rest.len()];
            while row.cells.pop_if(|cell| cell.is_empty()).is_some() {}
        }
        Ok(!row.cells.is_empty())
    }

    /// Parses the next cell, and returns it with whether it ends its row.
    #[inline]
    fn cell(&mut self) -> Result<(Cow<'a, str>, bool), RowError> {
        let raw = self.take_raw_cell(self.rest);
        let cell = match raw.as_bytes() {
            [b'#'..=b'~', .., b'!'..=b'~'] if self.is_ascii => {
                self.rest = &self.rest[raw.len()..];
                Cow::Borrowed(raw)
            }
            _ => self.parse_irregular_cell()?,
        };
        let ends_row = !self.rest.starts_with(char::from(self.separator.byte()));
        self.rest = self.rest.get(1..).unwrap_or_default();
        Ok((cell, ends_row))
    }

    /// Returns `text` up to its first separator or line end.
    #[inline]
    fn take_raw_cell(&self, text: &'a str) -> &'a str {
        &text[..memchr2(self.separator.byte(), b'\n', text.as_bytes()).unwrap_or(text.len())]
    }

    fn parse_irregular_cell(&mut self) -> Result<Cow<'a, str>, RowError> {
        self.rest = self.rest.trim_start_matches(' ');
        let raw = self.take_raw_cell(self.rest);
        let from_start = &self.rest[raw.len() - raw.trim_start().len()..];
        if let Some((inner, after)) = split_quoted(from_start) {
            let trailing = self.take_raw_cell(after);
            if trailing.trim().is_empty() && !self.spans_rows(inner) {
                self.line += inner.matches('\n').count();
                self.rest = &after[trailing.len()..];
                return Ok(unescape_cell(inner));
            }
        }
        let is_open = raw.trim_start().starts_with('"') && split_quoted(raw.trim_start()).is_none();
        if is_open && self.separator != Separator::Tab {
            let cause = format!(
                "the quote before {:?} is not closed at the end of a cell; within quotes, write \
                 a quote twice",
                raw.trim()[1..].chars().take(40).collect::<String>()
            );
            return Err(RowError::new(self.line, cause));
        }
        self.rest = &self.rest[raw.len()..];
        Ok(normalize_nfc(raw.trim().into()))
    }

    /// Returns true if the quoted text `inner` is more likely whole rows between two unrelated
    /// quotes. Most tab-separated files quote nothing, and in any file a lone quote may be a ditto
    /// mark.
    fn spans_rows(&self, inner: &str) -> bool {
        let separator = char::from(self.separator.byte());
        if self.separator == Separator::Tab {
            return inner.contains('\t') && inner.matches(['\t', '\n']).count() > 1;
        }
        let last_row = inner.strip_prefix('\n').and_then(|rest| rest.rsplit('\n').next());
        let cells = last_row.and_then(|row| row.strip_suffix(separator)?.split_once(separator));
        cells.is_some_and(|(first, rest)| !first.is_empty() && !rest.is_empty())
    }
}

/// If `text` starts with a quoted string, returns its raw content and the text after its closing
/// quote.
pub(crate) fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let window = &text.as_bytes()[..text.len().min(limits::LINE_BYTES)];
    let mut offset = 0;
    loop {
        offset += memchr(b'"', window.get(offset..)?)?;
        if text.as_bytes().get(offset + 1) != Some(&b'"') {
            return Some((&text[..offset], &text[offset + 1..]));
        }
        offset += 2;
    }
}

/// Trims, unescapes and normalizes the content of a quoted cell.
pub(crate) fn unescape_cell(inner: &str) -> Cow<'_, str> {
    let inner = inner.trim();
    normalize_nfc(if inner.contains('"') {
        inner.replace("\"\"", "\"").into()
    } else {
        inner.into()
    })
}

/// Returns true if `text` may end inside a quoted cell, because its last unescaped quote starts a
/// cell.
fn may_end_in_quotes(text: &str, separator: Separator) -> bool {
    let mut before = text;
    while let Some(last) = memrchr(b'"', before.as_bytes()) {
        before = text[..last].trim_end_matches('"');
        if text.len() - last > limits::LINE_BYTES {
            break;
        } else if (last - before.len()).is_multiple_of(2) {
            let ends = ['\n', char::from(separator.byte())];
            let before = before.trim_end_matches(|c: char| c.is_whitespace() && !ends.contains(&c));
            return before.is_empty() || before.ends_with(ends);
        }
    }
    false
}

impl BlockReader {
    /// Returns the next block, extended so that it does not end inside a quoted cell.
    pub fn next_rows(&mut self, separator: Separator) -> Result<Option<Block>, ReadError> {
        let Some(mut block) = self.next_block()? else { return Ok(None) };
        while may_end_in_quotes(&block.text, separator)
            && let Some(more) = self.next_block()?
        {
            block.text.push_str(&more.text);
        }
        Ok(Some(block))
    }

    /// Calls `visit` with each non-empty row, and attaches the row's location to any error that it
    /// returns.
    pub fn for_each_row(
        &mut self,
        separator: Separator,
        mut visit: impl FnMut(&Row) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        while let Some(block) = self.next_rows(separator)? {
            let mut rows = Rows::new(&block, separator);
            let mut row = Row::default();
            while rows.parse_next_row(&mut row).map_err(|error| self.convert_row_error(error))? {
                visit(&row)
                    .map_err(|cause| self.convert_row_error(RowError::new(row.line, cause)))?;
            }
        }
        Ok(())
    }

    pub fn convert_row_error(&self, error: RowError) -> ReadError {
        ReadError::at_line(&self.path, error.line, error.cause)
    }
}

/// The first rows of a table, as one separator splits them.
pub(crate) struct Sample<'a> {
    pub separator: Separator,
    pub rows: Vec<Row<'a>>,
}

impl<'a> Sample<'a> {
    pub fn new(block: &'a Block, separator: Separator) -> Self {
        let mut parser = Rows::new(block, separator);
        let mut row = Row::default();
        let mut rows = Vec::new();
        while rows.len() < MAX_SAMPLE_ROWS && parser.parse_next_row(&mut row) == Ok(true) {
            rows.push(row.clone());
        }
        Self { separator, rows }
    }

    /// Counts the rows that satisfy `predicate`.
    pub fn count_rows(&self, predicate: impl Fn(&Row) -> bool) -> usize {
        self.rows.iter().filter(|row| predicate(row)).count()
    }
}

impl Row<'_> {
    /// Returns the number of the line after this row.
    pub fn next_line(&self) -> usize {
        self.line + self.text.matches('\n').count()
    }
}
