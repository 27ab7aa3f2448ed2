//! Detection of integer ids that one column spells as floats, which splits each entity in two.

use super::sample::is_integer;
use crate::graph::ids::Triple;
use crate::graph::vocabulary::Vocabulary;
use crate::io::table::hints::format_column_numbers;
use crate::io::table::layout::Layout;

/// Rejects a column in which every name has the form `2.0`, if the other column has `2`.
pub(super) fn check_float_ids(
    layout: &Layout,
    triples: &[Triple],
    vocabulary: &Vocabulary,
) -> Result<(), String> {
    for (side, column) in [layout.columns.head, layout.columns.tail].into_iter().enumerate() {
        let mut integers = triples.iter().map(|triple| {
            let key = vocabulary.entity_key([triple.head, triple.tail][side]);
            key.strip_suffix(".0").filter(|digits| is_integer(digits))
        });
        if integers.clone().all(|integer| integer.is_some())
            && let Some(id) =
                integers.find_map(|id| id.filter(|id| vocabulary.entity_by_key(id).is_some()))
        {
            return Err(format!(
                "{} has only whole numbers written as floats, so \"{id}.0\" and \"{id}\" are \
                 different entities; export the column as integers, or give {} to keep them apart",
                layout.describe_column(column),
                format_column_numbers(layout.columns.by_role().into_iter().flatten())
            ));
        }
    }
    Ok(())
}
