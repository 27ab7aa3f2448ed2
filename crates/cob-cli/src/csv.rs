//! CSV output that is safe from formula injection.

use std::fmt::Display;

/// The characters that start a formula, with the full-width forms that East Asian spreadsheets accept.
const FORMULA_PREFIXES: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// Quotes `text` as a cell, and prefixes an apostrophe if a spreadsheet might evaluate it.
pub fn format_text(text: &str) -> String {
    let trimmed = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let needs_prefix =
        trimmed.starts_with(FORMULA_PREFIXES) || text.starts_with(['\t', '\r', '\n']);
    format!("\"{}{}\"", if needs_prefix { "'" } else { "" }, text.replace('"', "\"\""))
}

/// Joins `cells` into a line. Each must be a number, a plain word or a result of [`format_text`].
pub fn format_row(cells: impl IntoIterator<Item = impl Display>) -> Vec<u8> {
    let cells: Vec<_> = cells.into_iter().map(|cell| cell.to_string()).collect();
    (cells.join(",") + "\n").into_bytes()
}
