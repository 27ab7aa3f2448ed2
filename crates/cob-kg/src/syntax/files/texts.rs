//! Splitting of a query file into the texts of its queries.

use std::borrow::Cow;
use std::path::Path;

use serde::Deserialize;

use crate::graph::unicode::normalize_nfc;
use crate::io::blocks::BlockReader;
use crate::io::error::ReadError;
use crate::io::options::Separator;
use crate::io::source::Source;
use crate::io::table::rows::{Row, Sample, split_quoted, unescape_cell};
use crate::limits;
use crate::syntax::sparql::scan::{is_sparql, measure_first_query};

/// Reads a file of queries, and returns each one's first line and its text. The file has a query on
/// each line, or JSON Lines with a `query` field, or is a `.csv` or `.tsv` with a `query` column. A
/// query in SPARQL may take several lines. The file may be gzipped, and `-` is standard input.
///
/// # Errors
/// Fails if the file cannot be read, or has a malformed JSON line or table row.
pub fn read_query_texts(path: &Path) -> Result<Vec<(usize, String)>, ReadError> {
    split_query_texts(Source::open_or_stdin(path)?)
}

/// As [`read_query_texts`], but a malformed JSON line is an entry rather than an error.
///
/// # Errors
/// Fails if the file cannot be read, or cannot be split into queries.
pub fn read_query_entries(path: &Path) -> Result<Vec<QueryEntry>, ReadError> {
    read_entries(Source::open_or_stdin(path)?)
}

/// One query of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QueryEntry {
    /// Its first line, from 1.
    pub line: usize,
    /// The query, or the whole line if it is malformed JSON.
    pub text: String,
    /// Why `text` is not a JSON record of a query, if it starts like one.
    pub json_error: Option<String>,
}

impl QueryEntry {
    fn new(line: usize, text: impl Into<String>) -> Self {
        Self { line, text: text.into(), json_error: None }
    }
}

pub(super) fn split_query_texts(source: Source) -> Result<Vec<(usize, String)>, ReadError> {
    let path = source.path.clone();
    let check = |QueryEntry { line, text, json_error }| match json_error {
        Some(cause) => Err(ReadError::at_line(&path, line, cause)),
        None => Ok((line, text)),
    };
    read_entries(source)?.into_iter().map(check).collect()
}

pub(super) fn read_entries(source: Source) -> Result<Vec<QueryEntry>, ReadError> {
    let mut blocks = source.into_blocks(limits::LINE_BYTES)?;
    if let Some(texts) = read_column(&mut blocks)? {
        return Ok(texts);
    }
    let first_line = blocks.peeked.as_ref().map_or(1, |block| block.line);
    let text = blocks.read_to_string()?;
    let mut texts = Vec::new();
    let mut rest = &*text;
    let mut line_number = first_line;
    while let Some((line, _)) = rest.split_once('\n') {
        let mut length = line.len() + 1;
        let line = unquote_line(line);
        if line.starts_with(['{', '[']) {
            texts.push(match parse_json_record(&line) {
                Ok(text) => QueryEntry::new(line_number, text),
                Err(cause) => {
                    QueryEntry { json_error: Some(cause), ..QueryEntry::new(line_number, line) }
                }
            });
        } else if is_comment(&line) {
        } else if is_sparql(&line) && !rest.trim_start().starts_with('"') {
            length = measure_first_query(rest);
            texts.push(QueryEntry::new(line_number, rest[..length].trim()));
        } else {
            texts.push(QueryEntry::new(line_number, line));
        }
        line_number += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    Ok(texts)
}

/// Reads the `query` column, if the file has a table's extension and such a column.
fn read_column(blocks: &mut BlockReader) -> Result<Option<Vec<QueryEntry>>, ReadError> {
    let name = blocks.path.to_string_lossy().to_ascii_lowercase();
    let is_table = [".csv", ".tsv"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end));
    let Some(block) = blocks.peek_after(0)?.filter(|_| is_table) else { return Ok(None) };
    let header = Separator::AUTO_DETECTED.into_iter().find_map(|separator| {
        let is_query = |cell: &Cow<str>| cell.eq_ignore_ascii_case("query");
        let parse_header = |row: &Row| {
            Some((row.cells.iter().position(is_query)?, row.cells.len(), row.next_line()))
        };
        Some((separator, Sample::new(block, separator).rows.iter().find_map(parse_header)?))
    });
    let Some((separator, (column, width, first_line))) = header else { return Ok(None) };
    block.start_at(first_line);
    let mut texts = Vec::new();
    blocks.for_each_row(separator, |row| {
        if row.cells.len() > width {
            let expected = format!("{width} {separator}-separated cells, as in the header");
            return Err(row.describe_cell_count(&expected) + "; put each query in double quotes");
        }
        texts.extend(
            (!is_comment(row.cell(column))).then(|| QueryEntry::new(row.line, row.cell(column))),
        );
        Ok(())
    })?;
    Ok(Some(texts))
}

/// Trims `line`, and removes the quotes that a spreadsheet puts around it.
fn unquote_line(line: &str) -> Cow<'_, str> {
    match split_quoted(line.trim()) {
        Some((inner, "")) => unescape_cell(inner),
        _ => normalize_nfc(line.trim().into()),
    }
}

/// Returns true if `line` is empty or a comment. `#` starts a comment in SPARQL, but may also start
/// a relation.
fn is_comment(line: &str) -> bool {
    let is_hashed = line.starts_with("# ") || line.starts_with('#') && !line.contains('(');
    line.is_empty() || line.starts_with('%') || is_hashed && !line.contains('\n')
}

fn parse_json_record(line: &str) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Record {
        query: String,
    }
    let record = serde_json::from_str::<Record>(line).map_err(|error| {
        format!("expected one JSON object with a \"query\" on each line: {error}")
    })?;
    Ok(record.query)
}
