//! Detection of what precedes a table's data: comments, titles and the header.

use super::columns::{is_column_name, resolve_column};
use super::rows::{Row, Sample};
use crate::io::blocks::Block;
use crate::io::error::RowError;
use crate::io::options::{ReadOptions, Separator};

/// A row of headings that follows this many triples is itself a triple.
const MIN_TRIPLES_ABOVE_DATA: usize = 3;
const COMMENT_MARKERS: [char; 3] = ['#', '!', '%'];

/// Drops the comment lines at the top of `block`. It stops at a line that has enough separators to
/// be a row, because a heading or a name can start with a comment marker too.
pub(super) fn skip_comments(block: &mut Block, options: &ReadOptions) {
    let is_data = |line: &&str| !line.trim().is_empty() && !line.starts_with(COMMENT_MARKERS);
    let Some(data) = block.text.lines().find(is_data) else { return };
    let count_in = |line: &str, separator: Separator| line.matches(separator.character()).count();
    let detected = Separator::ALL.into_iter().find(|&separator| count_in(data, separator) > 0);
    let separator = options.separator.or(detected).unwrap_or(Separator::Tab);
    let min_separators = count_in(data, separator).clamp(1, options.cells_per_triple() - 1);
    let is_comment = |line: &&str| {
        let is_prose = separator == Separator::Space
            && line.trim_start_matches(COMMENT_MARKERS).starts_with(' ');
        !is_data(line) && (is_prose || count_in(line, separator) < min_separators)
    };
    let comment_count = block.text.lines().take_while(is_comment).count();
    block.start_at(block.line + comment_count);
}

/// Returns the columns that `row` must name to be a header: those of the head and the tail, and
/// that of the relation unless `--relation` is given.
fn find_required_columns(row: &Row, options: &ReadOptions) -> Option<Vec<usize>> {
    let [head, relation, tail] = row.find_role_columns();
    match options.relation {
        Some(_) => Some(vec![head?, tail?]),
        None => Some(vec![head?, relation?, tail?]),
    }
}

/// A row of a sample that has column names.
pub(super) struct Candidate {
    index: usize,
    /// Whether the options name its columns, which confirms that it is the header.
    is_confirmed: bool,
}

/// Finds the first row of `sample` with the names that the options use, or else with known names.
pub(super) fn find_candidate(sample: &Sample, options: &ReadOptions) -> Option<Candidate> {
    let find_names = |mut selectors: Vec<&String>| {
        selectors.retain(|selector| is_column_name(selector));
        let has_names =
            |row: &Row| selectors.iter().all(|name| resolve_column(name, Some(row)).is_some());
        let index = sample.rows.iter().position(has_names).filter(|_| !selectors.is_empty())?;
        Some(Candidate { index, is_confirmed: true })
    };
    if options.header == Some(false) {
        return None;
    }
    if options.columns.iter().flatten().any(|selector| is_column_name(selector)) {
        return find_names(options.columns.iter().flatten().collect());
    }
    match sample.rows.iter().position(|row| find_required_columns(row, options).is_some()) {
        Some(index) => Some(Candidate { index, is_confirmed: options.header == Some(true) }),
        None => find_names(options.filters.iter().map(|filter| &filter.column).collect()),
    }
}

/// Finds the header of `sample`. The rows above it are titles.
pub(super) fn find_header<'s, 'a>(
    sample: &'s Sample<'a>,
    options: &ReadOptions,
) -> Result<Option<&'s Row<'a>>, RowError> {
    let Some(Candidate { index, is_confirmed }) = find_candidate(sample, options) else {
        return Ok(sample.rows.first().filter(|_| options.header == Some(true)));
    };
    let header = &sample.rows[index];
    let Some(columns) = find_required_columns(header, options).filter(|_| !is_confirmed) else {
        return Ok(Some(header));
    };
    let above = &sample.rows[..index];
    let is_triple = |row: &Row| columns.iter().all(|&column| !row.cell(column).is_empty());
    match above.iter().find(|row| is_triple(row)) {
        None => Ok(Some(header)),
        Some(_) if index >= MIN_TRIPLES_ABOVE_DATA && above.iter().all(is_triple) => Ok(None),
        Some(triple) => {
            let cause = format!(
                "this row looks like a header, but line {} above it looks like a triple; give \
                 --header yes if the triples start below this row, or --header no if it is one of them",
                triple.line
            );
            Err(RowError::new(header.line, cause))
        }
    }
}

/// Returns `header` with an empty heading for a leading column of row names. That requires one more
/// cell in each row below it, and `--columns` with numbers that skip the first column.
pub(super) fn align_header<'a>(
    sample: &Sample,
    header: &Row<'a>,
    options: &ReadOptions,
) -> Row<'a> {
    let skips_first_column = options.columns.as_ref().is_some_and(|selectors| {
        selectors.iter().all(|selector| !is_column_name(selector) && selector.trim() != "1")
    });
    let mut rows = sample.rows.iter().filter(|row| row.line > header.line);
    let mut aligned = header.clone();
    if skips_first_column && rows.all(|row| row.cells.len() == header.cells.len() + 1) {
        aligned.cells.insert(0, "".into());
    }
    aligned
}
