//! The sample of triples that the plausibility checks inspect.

use crate::io::table::reader::Table;
use crate::io::table::rows::Sample;

/// A triple from the first rows of a table.
pub(super) struct SampledTriple {
    pub line: usize,
    pub names: [String; 3],
}

/// Returns the triples of the first rows, without consuming them. Malformed rows are reported
/// later.
pub(super) fn sample_triples(table: &Table) -> Vec<SampledTriple> {
    let Some(block) = &table.blocks.peeked else { return Vec::new() };
    let rows = Sample::new(block, table.layout.separator).rows;
    let triples = rows.iter().filter_map(|row| {
        let names = table.layout.parse_row(row).ok()??;
        Some(SampledTriple { line: row.line, names: names.map(Into::into) })
    });
    triples.collect()
}

pub(super) fn is_integer(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn has_digit(name: &str) -> bool {
    name.bytes().any(|byte| byte.is_ascii_digit())
}

/// Returns the text before the trailing digits of `name`, or `None` if either part is empty.
pub(super) fn strip_ordinal(name: &str) -> Option<&str> {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    (!stem.is_empty() && stem.len() < name.len()).then_some(stem)
}
