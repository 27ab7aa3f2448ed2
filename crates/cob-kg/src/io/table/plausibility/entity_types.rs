//! Detection of integer ids that are unique only within an entity type.

use foldhash::HashMap;

use super::sample::{SampledTriple, is_integer};
use crate::graph::ids::Triple;
use crate::graph::sort::TripleSorter;
use crate::graph::vocabulary::Vocabulary;
use crate::io::error::ReadError;
use crate::io::table::headings::split_words;
use crate::io::table::layout::Layout;
use crate::io::table::reader::Table;

const TYPE_WORDS: [&str; 3] = ["type", "kind", "category"];

/// Finds the columns with the types of the head and the tail, such as `x_type` beside `x_id`.
/// Returns `None` if the ids are not integers, or if `--where` states the types to keep.
pub(super) fn find_type_columns(layout: &Layout, sample: &[SampledTriple]) -> Option<[usize; 2]> {
    let find_type_column = |id_column| {
        let id_words = split_words(layout.heading(id_column));
        layout.qualifiers.iter().map(|qualifier| qualifier.column).find(|&column| {
            matches!(&split_words(layout.heading(column))[..], [prefix, suffix]
                if Some(prefix) == id_words.first() && TYPE_WORDS.contains(&suffix.as_str()))
        })
    };
    let head_type = find_type_column(layout.columns.head)?;
    let tail_type = find_type_column(layout.columns.tail)?;
    let has_integer_ids = sample.iter().any(|t| is_integer(&t.names[0]) || is_integer(&t.names[2]));
    (has_integer_ids && head_type != tail_type).then_some([head_type, tail_type])
}

/// Reads the sorted, distinct triples of `table`, and rejects an integer id with two types.
pub(super) fn read_typed_triples(
    table: &mut Table,
    type_columns: [usize; 2],
    vocabulary: &mut Vocabulary,
) -> Result<Vec<Triple>, ReadError> {
    let headings = type_columns.map(|column| table.layout.heading(column).to_owned());
    let mut types = HashMap::<_, Box<str>>::default();
    let mut sorter = TripleSorter::default();
    table.for_each_row(|row, names| {
        let triple = vocabulary.intern_triple(names.each_ref().map(|name| &**name));
        sorter.push(triple);
        for (side, entity) in [triple.head, triple.tail].into_iter().enumerate() {
            let id = vocabulary.entity_key(entity);
            let entity_type = row.cell(type_columns[side]);
            if entity_type.is_empty() || !is_integer(id) {
                continue;
            }
            let first_type = types.entry(entity).or_insert_with(|| entity_type.into());
            if **first_type != *entity_type {
                return Err(format!(
                    "column {0} is not read, but gives the id {id} the type {entity_type:?} here, \
                     after {first_type:?}; give --columns with ids that are unique across types, \
                     or --where '{0}=*' if they are one entity",
                    headings[side].escape_debug()
                ));
            }
        }
        Ok(())
    })?;
    Ok(sorter.finish())
}
