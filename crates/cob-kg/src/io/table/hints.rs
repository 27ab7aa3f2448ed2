//! The values of `--columns` that error messages suggest.

use super::rows::Row;

const ROLE_PLACEHOLDERS: [&str; 3] = ["HEAD", "RELATION", "TAIL"];

/// Formats `--columns` for the head, relation and tail `columns` of `header`. An unknown column is
/// a placeholder, because a guessed number would be accepted and misread the table.
pub(super) fn format_columns_option(header: &Row, columns: [Option<usize>; 3]) -> String {
    let selectors = columns.into_iter().zip(ROLE_PLACEHOLDERS).map(|(column, placeholder)| {
        column.map_or_else(|| placeholder.into(), |column| format_selector(header, column))
    });
    format!("--columns {}", selectors.collect::<Vec<_>>().join(","))
}

/// Formats `--columns` with the number of each of the zero-based `columns`.
pub(super) fn format_column_numbers(columns: impl IntoIterator<Item = usize>) -> String {
    let numbers: Vec<_> = columns.into_iter().map(|column| (column + 1).to_string()).collect();
    format!("--columns {}", numbers.join(","))
}

/// Returns the heading of `column` if it is unique and needs no shell quoting, or else its number.
fn format_selector(header: &Row, column: usize) -> String {
    let heading = header.cell(column);
    let is_shell_safe = heading.chars().all(|c| c.is_alphanumeric() || "_-.:".contains(c));
    let is_unique =
        header.cells.iter().filter(|cell| cell.eq_ignore_ascii_case(heading)).count() == 1;
    match heading.starts_with(char::is_alphabetic) && is_shell_safe && is_unique {
        true => heading.into(),
        false => (column + 1).to_string(),
    }
}
