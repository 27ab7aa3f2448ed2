//! Splitting of blocks whose cells need no unquoting, trimming or normalization.

use std::ops::Range;

use unicode_normalization::{IsNormalized, is_nfc_quick};

use super::columns::Columns;
use super::layout::Layout;
use crate::io::blocks::Block;
use crate::io::options::Separator;

/// Returns the interleaved heads and tails of `block`, and its relations, as
/// [`Layout::for_each_triple`] would but faster. Returns `None` unless every row is a full triple
/// whose cells are used as they are.
pub(super) fn split_clean_block<'a>(
    layout: &'a Layout,
    block: &'a Block,
) -> Option<[Vec<&'a str>; 2]> {
    let text = block.text.as_str();
    let bytes = text.as_bytes();
    let is_composed = text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes;
    if !is_composed
        || memchr::memchr(b'"', bytes).is_some()
        || layout.separator == Separator::Space
        || !layout.filters.is_empty()
        || layout.has_id_spaces()
    {
        return None;
    }
    let width = layout.width;
    let starts = find_cell_starts(bytes, layout.separator.byte())?;
    let row_count = memchr::memchr_iter(b'\n', bytes).count();
    if row_count.checked_mul(width) != Some(starts.len() - 1) {
        return None;
    }
    // Each check is a separate pass over one column, which is faster than one pass over the rows.
    let rows = starts.chunks_exact(width).zip(starts[1..].chunks_exact(width));
    let cell_ranges = |column: usize| {
        rows.clone().map(move |(row, next)| row[column] as usize..next[column] as usize - 1)
    };
    if !cell_ranges(width - 1).all(|range| bytes[range.end] == b'\n') {
        return None;
    }
    let Columns { head, relation, tail } = layout.columns;
    let mut ends = vec![[""; 2]; row_count];
    let mut relations = vec![layout.relation.as_str(); row_count];
    copy_trimmed_cells(text, cell_ranges(head), ends.iter_mut().map(|pair| &mut pair[0]))?;
    copy_trimmed_cells(text, cell_ranges(tail), ends.iter_mut().map(|pair| &mut pair[1]))?;
    if let Some(column) = relation {
        copy_trimmed_cells(text, cell_ranges(column), relations.iter_mut())?;
    }

    // A repeated header has one of the headings in the head column, whatever its order.
    let is_head = |heading: &str| ends.iter().any(|pair| pair[0] == heading);
    if layout.has_header() && layout.role_headings().any(is_head)
        || layout
            .qualifiers
            .iter()
            .any(|qualifier| qualifier.any_changes_meaning(text, cell_ranges(qualifier.column)))
    {
        return None;
    }
    Some([ends.into_flattened(), relations])
}

/// Stores the cells at `ranges` of `text` in `outputs`. Returns `None` if one is empty or untrimmed.
#[inline(never)]
fn copy_trimmed_cells<'a: 'o, 'o>(
    text: &'a str,
    ranges: impl Iterator<Item = Range<usize>>,
    outputs: impl Iterator<Item = &'o mut &'a str>,
) -> Option<()> {
    for (range, output) in ranges.zip(outputs) {
        *output = text.get(range).filter(|cell| is_trimmed(cell))?;
    }
    Some(())
}

/// Returns zero and the offset after each separator and each line end.
fn find_cell_starts(bytes: &[u8], separator: u8) -> Option<Vec<u32>> {
    u32::try_from(bytes.len()).ok()?;
    let mut starts = Vec::with_capacity(bytes.len() / 4);
    starts.push(0);
    let (chunks, rest) = bytes.as_chunks::<64>();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    for (offset, chunk) in (1..).step_by(64).zip(chunks.iter().chain([&last])) {
        // The comparisons compile to vector code, and a product packs eight of them into a byte.
        let is_end: [u8; 64] = std::array::from_fn(|index| {
            u8::from(chunk[index] == separator) | u8::from(chunk[index] == b'\n')
        });
        let pack =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        let mut ends =
            is_end.as_chunks().0.iter().rev().fold(0, |bits, eight| bits << 8 | pack(eight));
        starts.extend((0..ends.count_ones()).map(|_| {
            let index = ends.trailing_zeros();
            ends &= ends - 1;
            offset + index
        }));
    }
    Some(starts)
}

/// Returns true if `cell` is non-empty and has no surrounding whitespace.
#[inline(always)]
fn is_trimmed(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~']) || is_trimmed_unicode(cell)
}

/// The general case of [`is_trimmed`]. It is not inlined, to keep the caller's loop small.
#[inline(never)]
fn is_trimmed_unicode(cell: &str) -> bool {
    !cell.is_empty() && cell.trim() == cell
}
