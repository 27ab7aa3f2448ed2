//! Detection of a header whose column names are not recognized.

use super::sample::{SampledTriple, has_digit, is_integer, strip_ordinal};
use crate::graph::ids::Triple;
use crate::graph::vocabulary::Vocabulary;
use crate::io::error::ReadError;
use crate::io::table::headings::has_any_word;
use crate::io::table::reader::Table;

/// Words that are common in column names and rare in the names of entities.
const HEADING_WORDS: &[&str] = &[
    "id",
    "name",
    "label",
    "type",
    "uri",
    "iri",
    "node",
    "entity",
    "item",
    "column",
    "col",
    "field",
    "head",
    "tail",
    "subject",
    "object",
    "source",
    "target",
    "relation",
    "predicate",
    "value",
];

/// Rejects a first row that shares no name with another row and differs from them in form. If it
/// only shares no name, it is as likely a triple, and this logs a warning.
pub(super) fn check_first_row(
    table: &Table,
    sample: &[SampledTriple],
    triples: &[Triple],
    vocabulary: &Vocabulary,
) -> Result<(), ReadError> {
    let [first, rest @ ..] = sample else { return Ok(()) };
    let Some(triple) = vocabulary.find_triple(first.names.each_ref().map(String::as_str)) else {
        return Ok(());
    };
    let has_relation_column = table.layout.columns.relation.is_some();
    let shares_name = |other: &Triple| {
        has_relation_column && other.relation == triple.relation
            || [other.head, other.tail].iter().any(|&end| end == triple.head || end == triple.tail)
    };
    if first.line != table.layout.first_line
        || triples.len() < 2
        || triples.iter().any(|other| *other != triple && shares_name(other))
    {
        return Ok(());
    }
    let roles: &[usize] = if has_relation_column { &[0, 1, 2] } else { &[0, 2] };
    let cells: Vec<_> = roles.iter().map(|&role| first.names[role].as_str()).collect();
    let is_outlier = match has_relation_column {
        true => {
            let groups = triples.chunk_by(|left, right| left.relation == right.relation);
            groups.filter(|group| group.len() == 1).count() == 1
        }
        false => vocabulary.entity_count() <= triples.len() + 2,
    };
    let path = &table.blocks.path;
    if has_header_form(&cells, rest) {
        let cause = format!(
            "the row {cells:?} looks like a header, and shares no name with any other row; give \
             --header yes if it is a header, or --header no if it is a triple"
        );
        return Err(ReadError::at_line(path, first.line, cause));
    }
    if is_outlier || is_words_above_ids(&cells, rest, has_digit) {
        tracing::warn!(
            "{}:{}: this row is read as a triple, but shares no name with any other; if it is a \
             header, give --header yes",
            path.display(),
            first.line
        );
    }
    Ok(())
}

/// Returns true if `cells` look like column names above the triples `rest`.
fn has_header_form(cells: &[&str], rest: &[SampledTriple]) -> bool {
    let count_headings =
        |names: &[&str]| names.iter().filter(|n| has_any_word(n, HEADING_WORDS)).count();
    let has_heading_words = count_headings(cells) >= 2
        && rest.iter().all(|triple| count_headings(&[&triple.names[0], &triple.names[2]]) == 0);
    let is_column_index = cells.iter().enumerate().all(|(index, cell)| cell.parse() == Ok(index));
    has_heading_words
        || cells[0].starts_with("# ")
        || has_numbered_headings(cells, rest)
        || is_words_above_ids(cells, rest, |head| is_integer(head) || is_iri(head))
        || is_column_index && !rest.is_empty() && !rest.iter().any(|t| is_integer(&t.names[0]))
}

/// Returns true if `cells` are one word with consecutive ordinals, such as `V1,V2,V3`, and no
/// entity in `rest` is numbered with that word. The relation's heading may be another word.
fn has_numbered_headings(cells: &[&str], rest: &[SampledTriple]) -> bool {
    let Some(stem) = strip_ordinal(cells[0]) else { return false };
    let ordinals: Vec<usize> =
        cells.iter().filter_map(|cell| cell.strip_prefix(stem)?.parse().ok()).collect();
    let mut entities = rest.iter().flat_map(|triple| [&triple.names[0], &triple.names[2]]);
    matches!(ordinals[..], [0, 1] | [1, 2] | [0, 1, 2] | [1, 2, 3])
        && !entities.any(|entity| strip_ordinal(entity) == Some(stem))
}

/// Returns true if `cells` are plain words, and `is_id` holds for every head in `rest`.
fn is_words_above_ids(cells: &[&str], rest: &[SampledTriple], is_id: fn(&str) -> bool) -> bool {
    cells.iter().all(|cell| !has_digit(cell) && !is_iri(cell))
        && !rest.is_empty()
        && rest.iter().all(|triple| is_id(&triple.names[0]))
}

fn is_iri(name: &str) -> bool {
    name.contains("://") || name.starts_with('/')
}
