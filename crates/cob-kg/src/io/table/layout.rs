//! The layout of a table of triples: its separator, its header and the use of each column.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::cell_filter::CellFilter;
use super::columns::{Columns, require_column};
use super::header::{align_header, find_candidate, find_header};
use super::headings::Heading;
use super::qualifiers::Qualifier;
use super::rows::{Row, Sample};
use crate::graph::unicode::normalize_nfc;
use crate::io::blocks::Block;
use crate::io::error::RowError;
use crate::io::options::{ReadOptions, Separator};

pub(crate) struct Layout {
    pub separator: Separator,
    pub columns: Columns,
    /// The relation of every row, if `columns` has none.
    pub relation: String,
    /// The id spaces of the head and the tail.
    pub id_spaces: [Option<String>; 2],
    /// The filters by column.
    pub filters: BTreeMap<usize, CellFilter>,
    pub qualifiers: Vec<Qualifier>,
    /// The most cells in a row.
    pub width: usize,
    /// The header's cells, or none. Concatenated files repeat the header.
    pub headings: Vec<String>,
    /// Whether the header has a known name for the relation column.
    pub has_relation_heading: bool,
    /// The first line below any header.
    pub first_line: usize,
}

impl Layout {
    /// Detects the layout of the table that starts with `block`.
    pub fn detect(block: &Block, options: &ReadOptions) -> Result<Self, RowError> {
        let sample = match options.separator {
            Some(separator) => Sample::new(block, separator),
            None => detect_separator(block, options)?,
        };
        let header = find_header(&sample, options)?.map(|row| align_header(&sample, row, options));
        match header.as_ref().or(sample.rows.first()) {
            Some(first) => Self::from_sample(&sample, header.as_ref(), first, options),
            None => Ok(Self::without_rows(sample.separator, block.line)),
        }
    }

    /// Derives the layout from `sample`. `first` is its `header`, or else its first row.
    pub fn from_sample(
        sample: &Sample,
        header: Option<&Row>,
        first: &Row,
        options: &ReadOptions,
    ) -> Result<Self, RowError> {
        let relation = normalize_nfc(options.relation.as_deref().unwrap_or_default().trim().into());
        if options.relation.is_some() && relation.is_empty() {
            return Err(RowError::new(first.line, "--relation is empty"));
        }
        let columns = Columns::select_columns(sample, header, first, options)?;
        let mut filters = BTreeMap::<_, CellFilter>::new();
        for filter in &options.filters {
            let column = require_column("--where", &filter.column, header, first);
            filters
                .entry(column.map_err(|cause| RowError::new(first.line, cause))?)
                .or_default()
                .add_filter(filter);
        }
        let has_options = options.columns.is_some() || options.relation.is_some();
        let column_count = match header {
            Some(header) => header.cells.len(),
            None if has_options => {
                sample.rows.iter().map(|row| row.cells.len()).fold(0, usize::max)
            }
            None => 3,
        };
        let used_columns = columns.by_role().into_iter().flatten().chain(filters.keys().copied());
        let parse_id_space = |column| Heading::parse(header?.cell(column)).id_space.map(Into::into);
        let mut layout = Self {
            separator: sample.separator,
            columns,
            relation: relation.into(),
            id_spaces: [columns.head, columns.tail].map(parse_id_space),
            width: used_columns.fold(column_count, |width, c| width.max(c.saturating_add(1))),
            filters,
            qualifiers: Vec::new(),
            headings: header.iter().flat_map(|row| &row.cells).map(|c| c.to_string()).collect(),
            has_relation_heading: header.is_some_and(|row| row.find_role_columns()[1].is_some()),
            first_line: header.map_or(first.line, Row::next_line),
        };
        layout.qualifiers = layout.classify_unread_columns(sample, column_count);
        Ok(layout)
    }

    fn without_rows(separator: Separator, first_line: usize) -> Self {
        Self {
            separator,
            columns: Columns::DEFAULT,
            relation: String::new(),
            id_spaces: [None, None],
            filters: BTreeMap::new(),
            qualifiers: Vec::new(),
            width: 3,
            headings: Vec::new(),
            has_relation_heading: false,
            first_line,
        }
    }

    fn classify_unread_columns(&self, sample: &Sample, column_count: usize) -> Vec<Qualifier> {
        let is_triple = |row: &&Row| {
            row.line >= self.first_line
                && !row.cell(self.columns.head).is_empty()
                && self.accepts_row(row)
        };
        let rows: Vec<_> = sample.rows.iter().filter(is_triple).collect();
        let classify_column = |column| {
            let cells: Vec<_> = rows.iter().map(|row| row.cell(column)).collect();
            Qualifier::classify_column(
                column,
                self.heading(column),
                &cells,
                self.filters.get(&column),
            )
        };
        (0..column_count)
            .filter(|&c| !self.columns.contains(c))
            .filter_map(classify_column)
            .collect()
    }

    /// Returns true if `row` passes every filter.
    #[inline]
    pub fn accepts_row(&self, row: &Row) -> bool {
        self.filters.iter().all(|(&column, filter)| filter.accepts_cell(row.cell(column)))
    }

    pub fn has_header(&self) -> bool {
        !self.headings.is_empty()
    }

    pub fn has_id_spaces(&self) -> bool {
        self.id_spaces.iter().any(Option::is_some)
    }

    /// The headings of the columns that are read, in the order head, relation, tail.
    pub fn role_headings(&self) -> impl Iterator<Item = &str> {
        self.columns.by_role().into_iter().flatten().map(|column| self.heading(column))
    }

    /// The header's cell in `column`, which is empty without a header.
    #[inline]
    pub fn heading(&self, column: usize) -> &str {
        self.headings.get(column).map_or("", String::as_str)
    }

    /// Names `column` in an error message.
    pub fn describe_column(&self, column: usize) -> String {
        match self.heading(column) {
            "" => format!("column {}", column + 1),
            heading => format!("column {} ({heading:?})", column + 1),
        }
    }
}

fn detect_separator<'a>(block: &'a Block, options: &ReadOptions) -> Result<Sample<'a>, RowError> {
    let min_cells = options.cells_per_triple();
    let mut samples = Separator::AUTO_DETECTED.map(|separator| Sample::new(block, separator));
    // Names rarely contain a tab, so tabs in most rows are conclusive.
    let has_tabs = 2 * samples[0].count_rows(|row| row.cells.len() > 1) > samples[0].rows.len();
    if has_tabs {
        let [tabs, ..] = samples;
        return Ok(tabs);
    }
    let has_balanced_quotes = |sample: &Sample| {
        let mut cells = sample.rows.iter().flat_map(|row| &row.cells);
        cells.all(|cell| cell.matches('"').count().is_multiple_of(2))
    };
    let count_full_rows = |sample: &Sample| sample.count_rows(|row| row.cells.len() >= min_cells);
    let score_sample = |sample: &Sample| {
        (
            find_candidate(sample, options).is_some(),
            count_full_rows(sample),
            has_balanced_quotes(sample) && count_full_rows(sample) > 0,
            sample.count_rows(|row| row.cells.len() >= 2),
        )
    };
    samples.sort_by_cached_key(|sample| Reverse(score_sample(sample)));
    let [best, second, _] = samples;
    if let Some(first) = best.rows.first()
        && find_candidate(&best, options).is_none()
        && score_sample(&best) == score_sample(&second)
        && count_full_rows(&best) == best.rows.len()
    {
        let cause = format!(
            "both {0}s and {1}s split each row into {min_cells} cells or more; give --separator \
             {0} or --separator {1}",
            best.separator, second.separator
        );
        return Err(RowError::new(first.line, cause));
    }
    Ok(best)
}
