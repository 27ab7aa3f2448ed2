//! The directory layout in which the BetaE benchmark is published.
//!
//! Entities and relations are integers, and relation `2k + 1` is the inverse of `2k`, exactly as
//! [`Hop`] numbers them.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::pickle::Pickle;
use super::pickle::value::Value;
use crate::graph::dataset::Dataset;
use crate::graph::ids::{EntityId, Hop};
use crate::graph::interner::StringInterner;
use crate::graph::vocabulary::Vocabulary;
use crate::io::error::ReadError;
use crate::io::options::ReadOptions;
use crate::io::source::Source;
use crate::io::stats::Stats;
use crate::io::table::reader::Table;
use crate::limits;

/// The number of ids by which `stats.txt` may exceed the most that the triples could use.
const MAX_UNUSED_IDS: usize = 1 << 20;

impl Stats {
    /// Reads the splits. Every id that `stats.txt` counts is in the vocabulary, so nothing is
    /// dropped.
    pub fn read_dataset(
        &self,
        directory: &Path,
        train: &Path,
        [valid, test]: &[Option<PathBuf>; 2],
        options: &ReadOptions,
    ) -> Result<Dataset, ReadError> {
        let id = |cell: &str, kind, count| match cell.parse() {
            Ok(id) => Value::Int(id).to_id(kind, count),
            Err(_) => Err(format!(
                "expected an integer {kind} id, since the directory has a stats.txt, but found {cell:?}"
            )),
        };
        let mut splits = [const { Vec::new() }; 3];
        for (path, split) in
            [Some(train), valid.as_deref(), test.as_deref()].into_iter().zip(&mut splits)
        {
            let Some(path) = path else { continue };
            let text = Source::open(path)?.into_blocks(limits::LINE_BYTES)?;
            Table::open(text, options)?.for_each_triple(|[head, hop, tail]| {
                let entity = |cell| id(cell, "entity", self.entity_count).map(EntityId);
                let hop = Hop::from_index(id(hop, "relation", self.hop_count)? as usize);
                split.push(hop.triple(entity(head)?, entity(tail)?));
                Ok(())
            })?;
        }
        if splits[0].is_empty() {
            return Err(ReadError::new(train, "the file has no triples"));
        }
        let line_count: usize = splits.iter().map(Vec::len).sum();
        if self.entity_count.max(self.hop_count) > 2 * line_count + MAX_UNUSED_IDS {
            return Err(ReadError::new(
                &self.path,
                format!("the counts are far too large for {line_count} triples"),
            ));
        }

        let mut vocabulary = Vocabulary::default();
        vocabulary.numbered_hops = true;
        vocabulary.entities = (0..self.entity_count).map(|id| id.to_string()).collect();
        let names = read_names(directory, ["id2ent", "ent2id"], "entity", self.entity_count)?;
        vocabulary.set_display_names(names.into_iter().map(|(id, name)| (EntityId(id), name)));

        let names = read_names(directory, ["id2rel", "rel2id"], "relation", self.hop_count)?;
        let forward = || (0..self.hop_count as u32).step_by(2);
        let name = |id| names.get(&id).map(|name| name.strip_prefix('+').unwrap_or(name));
        let relation_names: StringInterner = forward().filter_map(name).collect();
        vocabulary.relations = match relation_names.len() == self.hop_count / 2 {
            true => relation_names,
            false => forward().map(|id| id.to_string()).collect(),
        };
        Ok(Dataset::new(vocabulary, splits, 0))
    }
}

/// Loads the pickle in `source`, and decodes it with `read`.
pub(crate) fn with_pickle<T>(
    source: Source,
    read: impl FnOnce(&Pickle) -> Result<T, String>,
) -> Result<T, ReadError> {
    let path = source.path.clone();
    let pickle = Pickle::load(source.into_bytes(limits::PICKLE_BYTES)?);
    pickle.and_then(|pickle| read(&pickle)).map_err(|cause| ReadError::new(&path, cause))
}

pub(crate) fn find_pickle(directory: &Path, stem: &str) -> Option<PathBuf> {
    ["pkl", "pkl.gz"]
        .map(|extension| directory.join(format!("{stem}.{extension}")))
        .into_iter()
        .find(|path| path.exists())
}

/// Reads names by id from the first pickle of `stems` that exists. Its dictionary may map in either
/// direction.
fn read_names(
    directory: &Path,
    stems: [&str; 2],
    kind: &str,
    count: usize,
) -> Result<HashMap<u32, Box<str>>, ReadError> {
    let Some(path) = stems.into_iter().find_map(|stem| find_pickle(directory, stem)) else {
        return Ok(HashMap::default());
    };
    with_pickle(Source::open(&path)?, |pickle| {
        let entry = |&[key, value]: &[Value; 2]| {
            let (id, name) = if matches!(key, Value::Int(_)) { (key, value) } else { (value, key) };
            Ok((id.to_id(kind, count)?, pickle.get_text(name)?.into()))
        };
        pickle.get_entries(pickle.root)?.iter().map(entry).collect()
    })
}
