//! Detection of a graph file's format.

use std::path::Path;

use super::blocks::BlockReader;
use super::error::ReadError;
use super::options::{Format, ReadOptions, Separator};
use super::rdf::syntax::RdfSyntax;
use super::source::Source;
use crate::limits;

/// Opens a graph file, and returns its text with its RDF syntax, which is `None` for a table.
pub(super) fn open_text(
    path: &Path,
    options: &ReadOptions,
) -> Result<(BlockReader, Option<RdfSyntax>), ReadError> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let extension = file_name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, end)| end);
    let mut source = Source::open(path)?;
    // JSON and XML are often written on one line.
    let is_single_line = ["jsonld", "json", "rdf", "owl", "xml"].contains(&extension)
        || source.starts_with(b"{\"")?
        || source.starts_with(b"[{")?
        || source.starts_with(b"<?xml")?;
    let mut blocks =
        source.into_blocks(if is_single_line { usize::MAX } else { limits::LINE_BYTES })?;
    let sample = blocks.peek_after(options.skip_lines)?.map_or("", |block| &block.text);
    if options.format == Some(Format::Table) {
        return Ok((blocks, None));
    }
    let is_rdf = options.format == Some(Format::Rdf) || extension.parse() == Ok(Format::Rdf);
    let detected = RdfSyntax::detect(sample, extension, is_rdf);
    let syntax = match detected {
        Ok(Some(RdfSyntax::ResultsTsv)) if fits_results_tsv(options) => Some(RdfSyntax::ResultsTsv),
        _ if options.format.is_none() && has_table_options(options) => None,
        _ => detected.map_err(|cause| ReadError::new(path, cause))?,
    };
    Ok((blocks, syntax))
}

/// Returns true if `options` sets anything that applies only to tables.
fn has_table_options(options: &ReadOptions) -> bool {
    let table_options =
        ReadOptions { format: None, skip_lines: 0, language: None, ..options.clone() };
    table_options != ReadOptions::default()
}

/// Returns true if the reader of SPARQL results can honor all of `options`.
fn fits_results_tsv(options: &ReadOptions) -> bool {
    options.header != Some(false)
        && options.separator.is_none_or(|separator| separator == Separator::Tab)
}
