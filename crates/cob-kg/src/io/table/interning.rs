//! Parallel interning of the names in a table.
//!
//! The work proceeds in rounds. The threads split the blocks of a round and look up their names,
//! while one thread reads the next round and another buckets the triples of the previous one. The
//! new names are then interned sequentially, so ids follow the order of first occurrence on any
//! number of threads.

use rayon::prelude::*;

use super::fast_path::split_clean_block;
use super::layout::Layout;
use super::reader::Table;
use crate::graph::ids::{EntityId, RelationId, Triple};
use crate::graph::interner::StringInterner;
use crate::graph::sort::TripleSorter;
use crate::graph::vocabulary::Vocabulary;
use crate::io::blocks::{Block, BlockReader};
use crate::io::error::{ReadError, RowError};

/// The maximum number of blocks per thread in a round.
const BLOCKS_PER_THREAD: usize = 8;

/// A block's interleaved heads and tails, and its relations.
type IdColumns<T> = [T; 2];

/// Returns the sorted, distinct triples of `table`, and adds their names to `vocabulary`.
pub(super) fn intern_table(
    table: &mut Table,
    vocabulary: &mut Vocabulary,
) -> Result<Vec<Triple>, ReadError> {
    let Table { blocks, layout } = table;
    let read = |blocks: &mut BlockReader, count| -> Result<Vec<_>, _> {
        (0..count).map_while(|_| blocks.next_rows(layout.separator).transpose()).collect()
    };
    let mut sorter = TripleSorter::default();
    let mut interned = Vec::new();
    let mut round = read(blocks, 1)?;
    while !round.is_empty() {
        // The first rounds are short, since most of their names are new.
        let count = (2 * round.len()).min(BLOCKS_PER_THREAD * rayon::current_num_threads());
        let look_up_names = |block| look_up_names(block, layout, vocabulary);
        let ((next, ()), looked_up): (_, Vec<_>) = rayon::join(
            || rayon::join(|| read(blocks, count), || push_triples(&mut interned, &mut sorter)),
            || round.par_iter().with_max_len(1).map(look_up_names).collect(),
        );
        for columns in looked_up {
            let [ends, relations] = columns.map_err(|error| blocks.convert_row_error(error))?;
            interned.push([
                ends.intern_new_names(&mut vocabulary.entities),
                relations.intern_new_names(&mut vocabulary.relations),
            ]);
        }
        round = next?;
    }
    push_triples(&mut interned, &mut sorter);
    Ok(sorter.finish())
}

fn push_triples(interned: &mut Vec<IdColumns<Vec<u32>>>, sorter: &mut TripleSorter) {
    for [ends, relations] in interned.drain(..) {
        for (&[head, tail], relation) in ends.as_chunks().0.iter().zip(relations) {
            let head = EntityId(head);
            let tail = EntityId(tail);
            sorter.push(Triple { relation: RelationId(relation), head, tail });
        }
    }
}

fn look_up_names(
    block: &Block,
    layout: &Layout,
    vocabulary: &Vocabulary,
) -> Result<IdColumns<PendingIds>, RowError> {
    let mut parsed_rows = Vec::new();
    let [ends, relations] = match split_clean_block(layout, block) {
        Some(columns) => columns,
        None => {
            layout.for_each_triple(block, |_, names| {
                parsed_rows.push(names);
                Ok(())
            })?;
            let ends = parsed_rows.iter().flat_map(|[head, _, tail]| [&**head, &**tail]);
            [ends.collect(), parsed_rows.iter().map(|[_, relation, _]| &**relation).collect()]
        }
    };
    Ok([
        PendingIds::new(&ends, &vocabulary.entities),
        PendingIds::new(&relations, &vocabulary.relations),
    ])
}

/// The ids of a list of names. The ids of new names are placeholders until those are interned.
struct PendingIds {
    ids: Vec<u32>,
    /// The new names, concatenated.
    new: String,
    /// For each new name, its index in `ids` and its length in bytes.
    new_entries: Vec<(usize, usize)>,
}

impl PendingIds {
    fn new(names: &[&str], keys: &StringInterner) -> Self {
        let mut new_entries = Vec::new();
        let mut new = String::new();
        let ids = keys.find_ids(names, |index| {
            new.push_str(names[index]);
            new_entries.push((index, names[index].len()));
            0
        });
        Self { ids, new, new_entries }
    }

    fn intern_new_names(mut self, keys: &mut StringInterner) -> Vec<u32> {
        let mut rest = &*self.new;
        let next = |&(_, length): &(usize, usize)| {
            let name;
            (name, rest) = rest.split_at(length);
            name
        };
        let names: Vec<_> = self.new_entries.iter().map(next).collect();
        for (&(index, _), number) in self.new_entries.iter().zip(keys.intern_all(&names)) {
            self.ids[index] = number;
        }
        self.ids
    }
}
