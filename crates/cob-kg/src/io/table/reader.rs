//! Conversion of a table's rows to triples.

use std::borrow::Cow;

use super::columns::ROLE_NAMES;
use super::header::skip_comments;
use super::headings::{Heading, qualify_id};
use super::hints::format_column_numbers;
use super::layout::Layout;
use super::rows::{Row, Rows};
use crate::io::blocks::{Block, BlockReader};
use crate::io::error::{ReadError, RowError};
use crate::io::options::{ReadOptions, Separator};

/// The names of a triple's head, relation and tail.
pub(super) type Names<'a> = [Cow<'a, str>; 3];

/// The rows below any header, and their layout.
pub(crate) struct Table {
    pub blocks: BlockReader,
    pub layout: Layout,
}

impl Table {
    pub fn open(mut blocks: BlockReader, options: &ReadOptions) -> Result<Self, ReadError> {
        let mut empty = Block { line: 1, text: String::new() };
        let block = blocks.peek_after(options.skip_lines)?.unwrap_or(&mut empty);
        skip_comments(block, options);
        let layout =
            Layout::detect(block, options).inspect(|layout| block.start_at(layout.first_line));
        let layout = layout.map_err(|error| blocks.convert_row_error(error))?;
        Ok(Self { blocks, layout })
    }

    /// Calls `visit` with the head, relation and tail of each row.
    pub fn for_each_triple(
        mut self,
        mut visit: impl FnMut([&str; 3]) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        self.for_each_row(|_, names| visit(names.each_ref().map(|name| &**name)))
    }

    /// Calls `visit` with each row that has a triple, and with that triple.
    pub fn for_each_row(
        &mut self,
        mut visit: impl FnMut(&Row, Names) -> Result<(), String>,
    ) -> Result<(), ReadError> {
        while let Some(block) = self.blocks.next_rows(self.layout.separator)? {
            let visited = self.layout.for_each_triple(&block, |row, names| visit(row, names));
            visited.map_err(|error| self.blocks.convert_row_error(error))?;
        }
        Ok(())
    }
}

impl Layout {
    /// Calls `visit` with each row of `block` that has a triple, and with that triple.
    pub fn for_each_triple<'a>(
        &'a self,
        block: &'a Block,
        mut visit: impl FnMut(&Row, Names<'a>) -> Result<(), String>,
    ) -> Result<(), RowError> {
        let mut rows = Rows::new(block, self.separator);
        let mut row = Row::default();
        while rows.parse_next_row(&mut row)? {
            if let Some(names) =
                self.parse_row(&row).map_err(|cause| RowError::new(row.line, cause))?
            {
                visit(&row, names).map_err(|cause| RowError::new(row.line, cause))?;
            }
        }
        Ok(())
    }

    /// Returns the triple of `row`, or `None` for a repeated header, a row that a filter drops, or
    /// a row whose head, relation and tail are all empty.
    #[inline]
    pub fn parse_row<'a>(&'a self, row: &Row<'a>) -> Result<Option<Names<'a>>, String> {
        if row.cells.len() > self.width {
            return Err(self.describe_malformed_row(row));
        }
        if self.has_header() && self.is_repeated_header(row)? || !self.accepts_row(row) {
            return Ok(None);
        }
        let columns = self.columns.by_role();
        let is_empty = |&column: &usize| row.cell(column).is_empty();
        if columns.iter().flatten().any(is_empty) {
            // A row that ends before its first role column is truncated, unless a header gives
            // those columns to other kinds of row.
            let has_other_content = self.has_header() || row.cells.len() > self.columns.head;
            return match has_other_content && columns.iter().flatten().all(is_empty) {
                true => Ok(None),
                false => Err(self.describe_malformed_row(row)),
            };
        }
        for qualifier in &self.qualifiers {
            let cell = row.cell(qualifier.column);
            if qualifier.changes_meaning(cell) {
                return Err(qualifier.describe_cell(cell));
            }
        }
        let get_key = |column: usize, id_space: &Option<String>| match id_space {
            Some(id_space) => qualify_id(id_space, row.cell(column)).into(),
            None => row.cells[column].clone(),
        };
        let relation = match self.columns.relation {
            Some(column) => row.cells[column].clone(),
            None => self.relation.as_str().into(),
        };
        let head = get_key(self.columns.head, &self.id_spaces[0]);
        let tail = get_key(self.columns.tail, &self.id_spaces[1]);
        Ok(Some([head, relation, tail]))
    }

    /// Returns an error for a header that differs from the first one in order or in id spaces.
    fn is_repeated_header(&self, row: &Row) -> Result<bool, String> {
        let cells = || self.columns.by_role().into_iter().flatten().map(|column| row.cell(column));
        if self.role_headings().all(|heading| cells().any(|cell| cell == heading)) {
            return match cells().eq(self.role_headings()) {
                true => Ok(true),
                false => {
                    Err("this row repeats the header in another order; give the joined files \
                              one order"
                        .into())
                }
            };
        }
        let has_id_space =
            |cell: &str| cell.ends_with(')') && Heading::parse(cell).id_space.is_some();
        if self.has_id_spaces() && cells().any(has_id_space) {
            return Err("this row is a header with other id spaces; a table has one header".into());
        }
        Ok(false)
    }

    /// Explains why `row` is not a triple, and names the options that could apply.
    #[cold]
    fn describe_malformed_row(&self, row: &Row) -> String {
        let cell_count = row.cells.len();
        let separator = self.separator;
        let columns = self.columns.by_role();
        let min_cells = columns.iter().flatten().count();
        let is_first = !self.has_header() && row.line == self.first_line;
        let empty_role = columns.iter().position(|c| c.is_some_and(|c| row.cell(c).is_empty()));
        if let Some(role) = empty_role.filter(|_| (min_cells..=self.width).contains(&cell_count)) {
            let hint = if is_first { "; if this row is a header, give --header yes" } else { "" };
            return format!("the {} is empty{hint}", ROLE_NAMES[role]);
        }
        let meaning = match self.has_header() {
            true => ", as in the header",
            false if self.width != min_cells => "",
            false if min_cells == 2 => " (head, tail)",
            false => " (head, relation, tail)",
        };
        let expected = format!("{} {separator}-separated cells{meaning}", self.width);
        let mut message = row.describe_cell_count(&expected);
        let count_cells = |other: Separator| row.cell(0).split(other.character()).count();
        let find_separator = |count| Separator::ALL.into_iter().find(|&s| count_cells(s) >= count);
        if cell_count == 1
            && let Some(other) = find_separator(min_cells).or_else(|| find_separator(2))
        {
            message += &format!("; if {other}s separate the cells, give --separator {other}");
            if count_cells(other) < min_cells {
                message += " and --relation NAME";
            }
        }
        if is_first && cell_count < min_cells {
            message += &format!("; if it is a title, give --skip-lines {}", row.line);
        } else if is_first {
            message += "; if the row lists several tails, give each a row; if the other cells may \
                        be ignored, give --columns HEAD,RELATION,TAIL, by name or number";
        } else if cell_count > self.width && separator != Separator::Tab {
            message += &format!("; a name with a {separator} in it needs double quotes");
        }
        let first_data_line = self.first_line + usize::from(!self.has_header());
        if row.line == first_data_line && cell_count == self.width + 1 {
            let header_option = if self.has_header() { "" } else { "--header yes " };
            message += &format!(
                "; if the first column has row names and no heading, give {header_option}{}",
                format_column_numbers(columns.iter().flatten().map(|column| column + 1))
            );
        }
        message
    }
}
