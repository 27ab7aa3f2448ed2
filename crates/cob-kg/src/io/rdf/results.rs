//! SPARQL results in the W3C TSV format, whose header names variables and whose cells are terms.
//!
//! The columns are selected, filtered and checked as those of any table, by the terms' values.

use oxrdf::{NamedNode, Quad};
use oxrdfio::{RdfFormat, RdfParser};

use super::parser::{create_parser, format_parser_message};
use crate::graph::iri;
use crate::graph::unicode::normalize_nfc;
use crate::io::blocks::{Block, BlockReader};
use crate::io::error::{ReadError, RowError};
use crate::io::options::{ReadOptions, Separator};
use crate::io::table::layout::Layout;
use crate::io::table::rows::{MAX_SAMPLE_ROWS, Row, Sample};

/// Calls `visit` with the triple of each row. Returns the layout, unless the file is empty.
pub(super) fn read_results(
    mut blocks: BlockReader,
    options: &ReadOptions,
    mut visit: impl FnMut(Quad),
) -> Result<Option<Layout>, ReadError> {
    let Some(first_block) = &blocks.peeked else { return Ok(None) };
    let rows = split_rows(first_block).take(MAX_SAMPLE_ROWS).collect();
    let sample = Sample { separator: Separator::Tab, rows };
    let Some(header) = sample.rows.first() else { return Ok(None) };
    let layout = Layout::from_sample(&sample, Some(header), header, &convert_options(options))
        .map_err(|error| blocks.convert_row_error(error))?;
    let parser = create_parser(RdfFormat::Turtle);
    while let Some(block) = blocks.next_block()? {
        for row in split_rows(&block).filter(|row| row.line >= layout.first_line) {
            let quad = parse_quad(&row, &layout, &parser)
                .map_err(|cause| blocks.convert_row_error(RowError::new(row.line, cause)))?;
            quad.into_iter().for_each(&mut visit);
        }
    }
    Ok(Some(layout))
}

/// Splits the non-empty lines of `block` into rows whose cells are the values of the terms.
fn split_rows(block: &Block) -> impl Iterator<Item = Row<'_>> {
    let lines = (block.line..).zip(block.text.split_inclusive('\n'));
    lines.filter(|(_, text)| !text.trim().is_empty()).map(|(line, text)| {
        let cells =
            text.trim_end().split('\t').map(|cell| normalize_nfc(get_term_value(cell).into()));
        Row { line, cells: cells.collect(), text }
    })
}

/// Returns an IRI without its brackets, a literal without its quotes, datatype and language, or a
/// variable's name. An empty literal keeps its quotes, unlike an unbound cell.
fn get_term_value(cell: &str) -> &str {
    let cell = cell.trim();
    let get_lexical_form = || Some(cell.strip_prefix('"')?.rsplit_once('"')?.0);
    let value = cell.strip_circumfix('<', '>').or_else(get_lexical_form);
    value.or_else(|| cell.strip_prefix(['?', '$'])).filter(|v| !v.is_empty()).unwrap_or(cell)
}

/// Returns `options` with the variables and terms that they name converted like the cells.
fn convert_options(options: &ReadOptions) -> ReadOptions {
    let mut options = options.clone();
    let filters = options.filters.iter_mut().flat_map(|f| [&mut f.column, &mut f.value]);
    for text in options.columns.iter_mut().flatten().chain(&mut options.relation).chain(filters) {
        *text = get_term_value(text).into();
    }
    options
}

/// Returns the triple of `row`, or `None` for a repeated header or a row that a filter drops.
fn parse_quad(row: &Row, layout: &Layout, parser: &RdfParser) -> Result<Option<Quad>, String> {
    let terms: Vec<_> = row.text.split('\t').map(str::trim).collect();
    if terms.len() != layout.headings.len() {
        let expected = layout.headings.len();
        return Err(format!("the row has {} cells, and the header {expected}", terms.len()));
    }
    let columns = layout.columns.by_role();
    let unbound = columns.into_iter().flatten().find(|&column| row.cell(column).is_empty());
    if let Some(column) = unbound.filter(|_| layout.accepts_row(row)) {
        return Err(format!(
            "column {0} is unbound, so the row is not a triple; give --where '{0}!=' to drop such \
             rows",
            column + 1
        ));
    }
    if layout.parse_row(row)?.is_none() {
        return Ok(None);
    }
    // With `--relation`, the keyword `a` is a placeholder for the predicate.
    let statement =
        columns.map(|column| column.map_or("a", |column| terms[column])).join(" ") + " .";
    let quads: Result<Vec<_>, _> = parser.clone().for_slice(&statement).collect();
    let quads = quads.map_err(|error| {
        format!(
            "the row is not a subject, a predicate and an object ({}); if they are in another \
             order, give --columns; if no column holds predicates, give --relation NAME \
             --columns HEAD,TAIL",
            format_parser_message(&error)
        )
    })?;
    let [mut quad] = quads.try_into().map_err(|_| "a cell has more than one RDF term")?;
    if layout.columns.relation.is_none() {
        quad.predicate = NamedNode::new_unchecked(iri::decode_key(&layout.relation));
    }
    Ok(Some(quad))
}
