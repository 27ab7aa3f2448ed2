//! Detection of headers in which two columns compete for one role.

use super::headings::{Heading, ROLE_HEADINGS, is_named, split_words};
use super::hints::{format_column_numbers, format_columns_option};
use super::rows::{Row, Sample};

/// Rejects `header` if a column other than those of `roles` could hold the head or the relation.
pub(super) fn check_roles(
    sample: &Sample,
    header: &Row,
    roles: [Option<usize>; 3],
) -> Result<(), String> {
    let [head, relation, tail] = roles;
    if let Some(source) = head
        && let Some(other) = find_competing_head(header, source, roles)
    {
        let format_option = |head| match (relation, tail) {
            (None, Some(tail)) => format_column_numbers([head, tail]),
            _ => format_columns_option(header, [Some(head), relation, tail]),
        };
        return Err(format!(
            "column {:?} may be the head or the provenance of a row; give {} if column {:?} is \
             the head, or else {}",
            header.cell(source),
            format_option(other),
            header.cell(other),
            format_option(source)
        ));
    }
    if let Some(relation) = relation
        && let Some(other) = find_competing_relation(header, relation)
    {
        let mut candidates = [relation.min(other), relation.max(other)];
        let description = candidates.map(|column| format!("{:?}", header.cell(column)));
        // An empty column cannot be read, so it is suggested last.
        candidates.sort_by_key(|&c| sample.count_rows(|row| !row.cell(c).is_empty()) <= 1);
        let options = candidates.map(|c| format_columns_option(header, [head, Some(c), tail]));
        return Err(format!(
            "column {} may be the relation; give {}, or --relation NAME if neither is",
            description.join(" or "),
            options.join(" or ")
        ));
    }
    Ok(())
}

/// A `source` column after the tail may be provenance, as in `drug,relation,target,source`. Finds
/// the column before the tail that would then be the head.
fn find_competing_head(header: &Row, head: usize, roles: [Option<usize>; 3]) -> Option<usize> {
    let tail = roles[2].filter(|&tail| tail < head)?;
    let is_about_source = |cell: &str| split_words(cell).first().is_some_and(|w| w == "source");
    // A column `source_type` shows that the source is an entity.
    let has_source_type = header.cells.iter().any(|cell| split_words(cell) == ["source", "type"]);
    if !is_about_source(header.cell(head)) || has_source_type {
        return None;
    }
    (0..tail).find(|&column| {
        let cell = header.cell(column);
        is_named(cell) && !roles.contains(&Some(column)) && split_words(cell) != ["id"]
    })
}

/// Finds another column whose heading is as likely to name the relation as that of `relation`.
fn find_competing_relation(header: &Row, relation: usize) -> Option<usize> {
    if Heading::parse(header.cell(relation)).is_reserved {
        return None;
    }
    let ends_with = |name: &str, word| split_words(name).last().is_some_and(|last| last == word);
    // `edge_id` may identify the row, if a column such as `type` has the relation.
    let type_beside_id = ends_with(header.cell(relation), "id")
        .then(|| header.find_column(ROLE_HEADINGS[1], |heading| ends_with(heading.name, "type")));
    type_beside_id.flatten().or_else(|| {
        let competitors: [(&str, &[&str]); 2] =
            [("relation", &["predicate"]), ("type", &["label", "interaction"])];
        let is_selected = |word| header.find_role_column(&[word]) == Some(relation);
        let (_, words) = competitors.into_iter().find(|&(word, _)| is_selected(word))?;
        header.find_role_column(words)
    })
}
