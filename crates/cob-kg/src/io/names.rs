//! Files of display names.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::blocks::Block;
use super::error::ReadError;
use super::options::Separator;
use super::source::Source;
use super::table::headings::{Heading, qualify_id};
use super::table::rows::{Row, Sample};
use crate::graph::dataset::Dataset;
use crate::graph::ids::EntityId;
use crate::graph::interner::StringInterner;
use crate::graph::vocabulary::Vocabulary;
use crate::limits;

/// Accepted names of the id column.
const ID_HEADINGS: &[&str] = &["id", "entity", "key", "item", "iri", "uri", "qid", "node"];
/// Accepted names of the display name column.
const NAME_HEADINGS: &[&str] =
    &["name", "label", "itemlabel", "entitylabel", "displayname", "display name", "title", "text"];

/// The columns of a table of names.
struct NameColumns {
    id: usize,
    /// The first of these with a value gives a row's name.
    names: Vec<usize>,
    /// The id space, if the header has one and the graph uses it.
    id_space: Option<String>,
    width: usize,
}

impl NameColumns {
    fn without_header() -> Self {
        Self { id: 0, names: vec![1], id_space: None, width: 2 }
    }

    /// Returns `None` unless `row` is a header. A reserved `:LABEL` is a node's class, not its
    /// name.
    fn from_header(row: &Row, vocabulary: &Vocabulary) -> Option<Self> {
        let id = row.find_role_column(ID_HEADINGS)?;
        let id_heading = Heading::parse(row.cell(id));
        let find_property = |words| row.find_column(words, |heading| !heading.is_reserved);
        let mut names = Vec::from_iter(find_property(NAME_HEADINGS));
        if id_heading.is_reserved {
            // A database export has a column for each property of any class of node.
            names.extend(find_property(&["title"]));
        }
        if names.is_empty() {
            return None;
        }
        let is_used = |id_space: &&str| {
            let prefix = qualify_id(id_space, "");
            vocabulary.entities.iter().any(|key| key.starts_with(&prefix))
        };
        let id_space = id_heading.id_space.filter(is_used).map(Into::into);
        Some(Self { id, names, id_space, width: row.cells.len() })
    }

    fn find_entity(&self, row: &Row, vocabulary: &Vocabulary) -> Option<EntityId> {
        match &self.id_space {
            Some(id_space) => vocabulary.entity_by_key(&qualify_id(id_space, row.cell(self.id))),
            None => find_row_entity(vocabulary, row.cell(self.id)),
        }
    }
}

/// The layout of a table of names.
struct Layout {
    separator: Separator,
    columns: NameColumns,
    /// The first line below any title and header.
    first_line: usize,
}

impl Layout {
    /// Selects the separator that gives a header, or else the most ids of the graph.
    fn detect(block: &Block, vocabulary: &Vocabulary) -> Self {
        let has_id = |row: &Row| find_row_entity(vocabulary, row.cell(0)).is_some();
        let mut layouts = Separator::AUTO_DETECTED.map(|separator| {
            let sample = Sample::new(block, separator);
            let parse_header = |row: &Row| {
                let columns = NameColumns::from_header(row, vocabulary)?;
                Some(Self { separator, columns, first_line: row.next_line() })
            };
            let header = sample.rows.iter().take_while(|row| !has_id(row)).find_map(parse_header);
            let score = (
                header.is_some(),
                sample.count_rows(|row| row.cells.len() > 1 && has_id(row)),
                sample.count_rows(|row| row.cells.len() == 2),
            );
            let first = sample.rows.iter().find(|row| row.cells.len() == 2 || has_id(row));
            let first_line = first.map_or(block.line, |row| row.line);
            let columns = NameColumns::without_header();
            (score, header.unwrap_or(Self { separator, columns, first_line }))
        });
        layouts.sort_by_key(|&(score, _)| Reverse(score));
        let [(_, best), ..] = layouts;
        best
    }
}

/// Returns true if `row` has a Neo4j id field, as the header of each concatenated node file does.
fn is_node_header(row: &Row) -> bool {
    let is_id_field = |cell: &str| cell.contains(":ID") && Heading::parse(cell).name == "ID";
    row.cells.iter().any(|cell| is_id_field(cell))
}

impl Dataset {
    /// Reads display names from a table with an entity's id and its name in each row, or with a
    /// header that has `id` and `name`. Rows for unknown entities are skipped.
    ///
    /// # Errors
    /// Fails if the file is unreadable or malformed, gives one entity two names, or names no entity
    /// of the graph.
    pub fn read_names(&mut self, path: impl AsRef<Path>) -> Result<(), ReadError> {
        let names = read_name_table(path.as_ref(), &self.vocabulary)?;
        let vocabulary = Arc::make_mut(&mut self.vocabulary);
        if vocabulary.numbered_hops && vocabulary.aliases.originals.len() == 0 {
            let all = (0..vocabulary.entity_count() as u32).map(EntityId);
            let originals: StringInterner =
                all.map(|entity| vocabulary.entity_name(entity)).collect();
            if originals.len() == vocabulary.entity_count() && originals != vocabulary.entities {
                vocabulary.aliases.originals = originals;
            }
        }
        vocabulary.set_display_names(names.into_iter().map(|(entity, (_, name))| (entity, name)));
        Ok(())
    }
}

/// Reads each entity's name, with the number of the line that gives it.
fn read_name_table(
    path: &Path,
    vocabulary: &Vocabulary,
) -> Result<HashMap<EntityId, (usize, Box<str>)>, ReadError> {
    let no_names = || ReadError::new(path, "no line starts with the id of an entity of the graph");
    let mut blocks = Source::open(path)?.into_blocks(limits::LINE_BYTES)?;
    let block = blocks.peek_after(0)?.ok_or_else(no_names)?;
    let Layout { separator, mut columns, first_line } = Layout::detect(block, vocabulary);
    block.start_at(first_line);
    let mut names = HashMap::<_, (usize, Box<str>)>::default();
    blocks.for_each_row(separator, |row| {
        if is_node_header(row) && columns.find_entity(row, vocabulary).is_none() {
            columns = NameColumns::from_header(row, vocabulary)
                .ok_or("this header has no `name`, `label` or `title` column")?;
            return Ok(());
        }
        let width = columns.width;
        let key = row.cell(columns.id);
        let mut cells = columns.names.iter().map(|&column| row.cell(column));
        let name = cells.find(|cell| !cell.is_empty()).unwrap_or_default();
        let entity = columns.find_entity(row, vocabulary);
        let is_unsplit = !row.text.contains(char::from(separator.byte())) && entity.is_none();
        if row.cells.len() > width || is_unsplit {
            let hint = "a name that holds the separator needs double quotes, and more columns need \
                        a header with `id` and `name`";
            let expected = format!("{width} {separator}-separated cells (id, name)");
            return Err(format!("{}; {hint}", row.describe_cell_count(&expected)));
        }
        let Some(entity) = entity.filter(|_| !name.is_empty()) else { return Ok(()) };
        let (first, known) = names.entry(entity).or_insert_with(|| (row.line, name.into()));
        if **known != *name {
            return Err(format!("{key:?} is named {name:?} here, but {known:?} on line {first}"));
        }
        Ok(())
    })?;
    if names.is_empty() { Err(no_names()) } else { Ok(names) }
}

/// Returns the entity that `key` identifies. In the BetaE layout, an entity's original key is its
/// display name until a names file replaces that.
fn find_row_entity(vocabulary: &Vocabulary, key: &str) -> Option<EntityId> {
    let original = || vocabulary.entities_named(key).first().copied();
    vocabulary.entity_by_any_key(key).or_else(|| vocabulary.numbered_hops.then(original)?)
}
