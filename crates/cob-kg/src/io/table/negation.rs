//! Recognition of cells that negate or withdraw a statement.

use std::ops::Range;

use super::headings::{contains_ignoring_case, has_any_word};

/// Words that negate or withdraw a statement, as a cell or in a heading.
pub(super) const NEGATION_WORDS: &[&str] = &[
    "not",
    "neg",
    "negated",
    "negation",
    "negative",
    "absent",
    "denied",
    "excluded",
    "refuted",
    "rejected",
    "retracted",
    "deprecated",
    "obsolete",
    "deleted",
    "invalid",
];
/// Negation words that start the names of categories, such as `negative regulation`.
const SIGN_WORDS: &[&str] = &["neg", "negation", "negative"];
/// Words that make a phrase such as `not specified` or `no data` a missing value.
const MISSING_VALUE_WORDS: &[&str] = &[
    "applicable",
    "assertion",
    "assigned",
    "available",
    "data",
    "determined",
    "given",
    "information",
    "known",
    "provided",
    "recorded",
    "reported",
    "reviewed",
    "set",
    "specified",
    "stated",
    "value",
];
/// Words in the heading of a column of names or prose, where a phrase is not about the row.
const TEXT_HEADING_WORDS: &[&str] =
    &["name", "label", "title", "description", "text", "sentence", "comment", "note", "notes"];
/// The most distinct values in the sample of a categorical column.
const MAX_CATEGORIES: usize = 12;

/// For each first byte of an untrimmed cell, a mask with bit `n` set if a cell of `n` bytes without
/// trailing whitespace may be a negation. Bit 31 stands for all greater lengths.
const NEGATION_LENGTHS: [u32; 256] = {
    // Any byte that is not printable ASCII may start whitespace.
    let mut masks = [u32::MAX; 256];
    let mut byte = b'!';
    while byte <= b'~' {
        masks[byte as usize] = 0;
        byte += 1;
    }
    let mut index = 0;
    while index < NEGATION_WORDS.len() {
        let word = NEGATION_WORDS[index].as_bytes();
        masks[word[0] as usize] |= 1 << word.len();
        masks[word[0].to_ascii_uppercase() as usize] |= 1 << word.len();
        index += 1;
    }
    // `NOT` may precede a qualifier of any length.
    masks[b'N' as usize] = u32::MAX;
    masks
};

/// For each first letter, a mask of the second letters of [`NEGATION_WORDS`]. A letter's index is
/// its low five bits, which are the same in either case.
const NEGATION_PREFIXES: [u32; 32] = {
    let mut masks = [0; 32];
    let mut index = 0;
    while index < NEGATION_WORDS.len() {
        let word = NEGATION_WORDS[index].as_bytes();
        masks[(word[0] & 31) as usize] |= 1 << (word[1] & 31);
        index += 1;
    }
    masks
};

/// Which cells of a column count as negations.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NegationMatcher {
    /// A negation word alone, or `NOT` before a qualifier, as in `NOT|enables`.
    Word,
    /// Also a phrase that starts with a negation word, such as `not associated`.
    Phrase,
    /// Also such a phrase after a namespace, such as `wikibase:DeprecatedRank`.
    LocalName,
}

impl NegationMatcher {
    /// Matches phrases only in a categorical column, because a name may start with any word.
    pub fn select_for_column(heading: &str, sampled_cells: &[&str]) -> Self {
        let categories: foldhash::HashSet<_> = sampled_cells.iter().collect();
        if categories.len() > MAX_CATEGORIES || has_any_word(heading, TEXT_HEADING_WORDS) {
            Self::Word
        } else if categories.iter().any(|cell| cell.contains(':')) {
            Self::LocalName
        } else {
            Self::Phrase
        }
    }

    /// A fast necessary condition for [`matches_cell`](Self::matches_cell) of the trimmed cell at
    /// `range` of `text`, which must be followed by its separator.
    #[inline(always)]
    pub fn may_match_cell(self, text: &[u8], range: &Range<usize>) -> bool {
        let lengths = NEGATION_LENGTHS[usize::from(text[range.start])];
        if lengths == 0 && self != Self::LocalName || range.is_empty() {
            return false;
        }
        let cell = &text[range.clone()];
        let may_be_phrase = || !cell[0].is_ascii_graphic() || has_negation_prefix(cell);
        match self {
            Self::Word => {
                lengths >> cell.len().min(31) & 1 == 1 || !cell[cell.len() - 1].is_ascii_graphic()
            }
            Self::Phrase => may_be_phrase(),
            Self::LocalName => {
                may_be_phrase() || has_negation_prefix(&cell[find_local_name(cell)..])
            }
        }
    }

    #[inline]
    pub fn matches_cell(self, cell: &str) -> bool {
        is_negation_word(cell)
            || self != Self::Word && is_negation_phrase(cell)
            || self == Self::LocalName
                && is_negation_phrase(&cell[find_local_name(cell.as_bytes())..])
    }
}

/// Returns the offset after the last namespace delimiter of `cell`, or 0.
#[inline]
fn find_local_name(cell: &[u8]) -> usize {
    memchr::memrchr3(b'#', b'/', b':', cell).map_or(0, |offset| offset + 1)
}

/// Returns true if the first two bytes of `text` may start one of [`NEGATION_WORDS`].
#[inline(always)]
fn has_negation_prefix(text: &[u8]) -> bool {
    matches!(*text, [first @ b'A'..=b'z', second, ..]
        if NEGATION_PREFIXES[usize::from(first & 31)] >> (second & 31) & 1 == 1)
}

#[inline]
fn is_negation_word(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'N', b'O', b'T', b'|' | b' ' | b'_', ..])
        || has_negation_prefix(cell.as_bytes()) && contains_ignoring_case(NEGATION_WORDS, cell)
}

/// Returns true for `not associated`, `no_effect`, `DeprecatedRank` or `Excluded (0%)`.
fn is_negation_phrase(text: &str) -> bool {
    let bytes = text.as_bytes();
    if !has_negation_prefix(bytes) {
        return false;
    }
    let is_word_end = |pair: &[u8]| {
        !pair[1].is_ascii_alphabetic()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    };
    let word_length = bytes.windows(2).position(is_word_end).map_or(bytes.len(), |last| last + 1);
    let (word, rest) = text.split_at(word_length);
    let has_boundary = rest.bytes().next().is_none_or(|b| b.is_ascii() && !b.is_ascii_digit());
    let is_negation = match word {
        "no" | "No" => rest.starts_with([' ', '_']),
        _ => {
            contains_ignoring_case(NEGATION_WORDS, word)
                && !contains_ignoring_case(SIGN_WORDS, word)
        }
    };
    is_negation && has_boundary && !has_any_word(rest, MISSING_VALUE_WORDS)
}
