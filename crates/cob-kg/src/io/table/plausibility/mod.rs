//! The check that a table was read as its author intended.
//!
//! Each part rejects one kind of misreading, and names the option that resolves it. Columns that
//! negate a row are checked while the rows are parsed, so that every split is covered.

pub(crate) mod entity_types;
pub(crate) mod first_row;
pub(crate) mod float_ids;
pub(crate) mod relations;
pub(crate) mod sample;
pub(crate) mod syntax;

use std::path::Path;

use self::sample::sample_triples;
use super::interning::intern_table;
use super::layout::Layout;
use super::reader::Table;
use crate::graph::ids::Triple;
use crate::graph::vocabulary::Vocabulary;
use crate::io::error::ReadError;
use crate::io::options::{Format, ReadOptions};

/// Reads the sorted, distinct triples of `table` into an empty `vocabulary`, and rejects an
/// implausible result.
pub(crate) fn read_table(
    mut table: Table,
    options: &ReadOptions,
    vocabulary: &mut Vocabulary,
) -> Result<Vec<Triple>, ReadError> {
    let sample = sample_triples(&table);
    if options.columns.is_none() && options.format != Some(Format::Table) {
        syntax::check_cells(&table.layout, &sample)
            .map_err(|error| table.blocks.convert_row_error(error))?;
    }
    let triples = match entity_types::find_type_columns(&table.layout, &sample) {
        Some(columns) => entity_types::read_typed_triples(&mut table, columns, vocabulary)?,
        None => intern_table(&mut table, vocabulary)?,
    };
    if options.header.is_none() && !table.layout.has_header() {
        first_row::check_first_row(&table, &sample, &triples, vocabulary)?;
    }
    check_triples(&table.blocks.path, &table.layout, options, &triples, vocabulary)?;
    Ok(triples)
}

/// Rejects implausible `triples`, which were read from `path` with `layout`. With `--columns`, the
/// user has confirmed the roles, so they are not checked.
pub(crate) fn check_triples(
    path: &Path,
    layout: &Layout,
    options: &ReadOptions,
    triples: &[Triple],
    vocabulary: &Vocabulary,
) -> Result<(), ReadError> {
    let create_error = |cause: String| ReadError::new(path, cause);
    let log_warning = |cause: String| tracing::warn!("{}: {cause}", path.display());
    if triples.is_empty() && !options.filters.is_empty() {
        let filters: Vec<_> =
            options.filters.iter().map(|filter| format!("--where {filter}")).collect();
        return Err(create_error(format!("no triple matches {}", filters.join(" "))));
    }
    let float_ids = float_ids::check_float_ids(layout, triples, vocabulary);
    if options.columns.is_some() {
        float_ids.unwrap_or_else(log_warning);
        return Ok(());
    }
    if let Some(warning) =
        relations::check_relations(layout, triples, vocabulary).map_err(create_error)?
    {
        log_warning(warning);
    }
    float_ids.map_err(create_error)?;
    if layout.columns.relation.is_some() && !layout.qualifiers.is_empty() {
        log_warning(format!(
            "only {:?} are read, as the head, relation and tail columns",
            layout.role_headings().collect::<Vec<_>>()
        ));
    }
    Ok(())
}
