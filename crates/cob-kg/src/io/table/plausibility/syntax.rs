//! Detection of another format's syntax in a table's cells.

use super::sample::SampledTriple;
use crate::io::error::RowError;
use crate::io::table::hints::format_column_numbers;
use crate::io::table::layout::Layout;

/// Rejects a column that has an RDF term, or in which most cells are fragments of code.
pub(super) fn check_cells(layout: &Layout, sample: &[SampledTriple]) -> Result<(), RowError> {
    let columns = layout.columns.by_role();
    for (role, column) in columns.into_iter().enumerate() {
        let Some(column) = column else { continue };
        let fragments: Vec<_> =
            sample.iter().filter(|t| is_code_fragment(&t.names[role])).collect();
        let term = sample.iter().find(|triple| is_rdf_term(&triple.names[role]));
        let (triple, syntax, hint) = match term {
            Some(term) => (term, "RDF", "export the graph as N-Triples or as plain CSV"),
            None if fragments.len() >= 2 && 2 * fragments.len() > sample.len() => {
                (fragments[0], "quote or bracket", "export the names alone")
            }
            None => continue,
        };
        let cause = format!(
            "{} has {syntax} syntax in its cells, such as {:?}; {hint}, or give {} to \
             keep it as part of the names",
            layout.describe_column(column),
            triple.names[role],
            format_column_numbers(columns.into_iter().flatten())
        );
        return Err(RowError::new(triple.line, cause));
    }
    Ok(())
}

/// Returns true for `<http://example.org/a>`, `"a"@en` or `"1"^^xsd:integer`.
fn is_rdf_term(cell: &str) -> bool {
    let is_iri = cell.starts_with('<')
        && cell.trim_end_matches([' ', '.']).ends_with('>')
        && (cell.contains("://") || cell.starts_with("<urn:"));
    let is_language_tag = |tag: &str| tag.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
    let suffix = cell.strip_prefix('"').and_then(|rest| Some(rest.rsplit_once('"')?.1));
    is_iri
        || suffix.is_some_and(|s| {
            s.starts_with("^^") || s.strip_prefix('@').is_some_and(is_language_tag)
        })
}

/// Returns true for a part of a printed tuple, list or pattern, such as `('a'`, `'b'` or
/// `[:KNOWS]`.
fn is_code_fragment(cell: &str) -> bool {
    let is_unbalanced =
        cell.matches(['(', '[', '{']).count() != cell.matches([')', ']', '}']).count();
    let is_quoted = cell.len() > 2 && cell.starts_with('\'') && cell.ends_with('\'');
    let code_prefixes = ["['", "[\"", "('", "{'", "{\"", "(:", "[:", "b'"];
    is_unbalanced
        || is_quoted
        || cell.ends_with(" .")
        || cell.ends_with([')', ']', '}', '\''])
            && code_prefixes.iter().any(|prefix| cell.starts_with(prefix))
}
