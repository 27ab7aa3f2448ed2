//! Unread columns whose cells can negate or withdraw a row's triple.

use std::ops::Range;

use super::cell_filter::CellFilter;
use super::headings::{contains_ignoring_case, has_any_word};
use super::negation::{NEGATION_WORDS, NegationMatcher};

/// Words in the heading of a column that says whether a statement holds.
const ASSERTION_WORDS: &[&str] = &[
    "label",
    "class",
    "true",
    "truth",
    "holds",
    "valid",
    "correct",
    "exists",
    "present",
    "positive",
    "asserted",
    "assertion",
    "active",
    "polarity",
    "sign",
    "status",
];
const TRUE_WORDS: &[&str] = &["true", "yes"];
const FALSE_WORDS: &[&str] = &["false", "no"];
const FALSE_SYMBOLS: &[&str] = &["0", "0.0", "-1", "-1.0", "f", "n", "-"];
const NULL_WORDS: &[&str] = &["", "na", "n/a", "nan", "none", "null", "\\n"];

/// How an unread column can change a row's meaning.
#[derive(Clone, Copy)]
enum Kind {
    /// Any value but false negates the row, as under `negated`.
    Negation,
    /// False negates the row, as under `label`.
    Assertion,
    /// A Boolean of unknown meaning, which matters only if it differs between rows.
    Flag { first_value: bool },
    /// Only a negation such as `NOT` changes the row.
    Text,
}

/// An unread column.
pub(crate) struct Qualifier {
    pub column: usize,
    /// The column's heading, or else its number from 1.
    name: String,
    kind: Kind,
    negations: NegationMatcher,
}

impl Qualifier {
    /// Classifies a column by its heading and `sampled_cells`. Returns `None` if `filter` states
    /// which of its values to keep.
    pub fn classify_column(
        column: usize,
        heading: &str,
        sampled_cells: &[&str],
        filter: Option<&CellFilter>,
    ) -> Option<Self> {
        if filter.is_some_and(CellFilter::has_included_values) {
            return None;
        }
        let is_binary_label = |cell: &&str| ["1", "0", "-1"].contains(cell);
        let is_boolean = |cell: &&str| parse_boolean(cell).is_some();
        let kind = if has_any_word(heading, NEGATION_WORDS) {
            Kind::Negation
        } else if has_any_word(heading, ASSERTION_WORDS)
            || heading.is_empty() && column > 0 && sampled_cells.iter().all(is_binary_label)
        {
            Kind::Assertion
        } else if let Some(first_value) = sampled_cells.first().and_then(|cell| parse_boolean(cell))
            && sampled_cells.iter().all(is_boolean)
            && filter.is_none()
            && !has_any_word(heading, &["directed"])
        {
            Kind::Flag { first_value }
        } else {
            Kind::Text
        };
        let name = if heading.is_empty() { (column + 1).to_string() } else { heading.into() };
        let negations = NegationMatcher::select_for_column(heading, sampled_cells);
        Some(Self { column, name, kind, negations })
    }

    /// Returns true if any of the untrimmed cells at `ranges` of `text` changes the meaning of its row.
    #[inline(never)]
    pub fn any_changes_meaning(
        &self,
        text: &str,
        ranges: impl Iterator<Item = Range<usize>>,
    ) -> bool {
        let is_text = matches!(self.kind, Kind::Text);
        for range in ranges {
            if (!is_text || self.negations.may_match_cell(text.as_bytes(), &range))
                && self.check_untrimmed_cell(&text[range])
            {
                return true;
            }
        }
        false
    }

    /// Not inlined, so that the loop that calls it keeps its state in registers.
    #[inline(never)]
    fn check_untrimmed_cell(&self, cell: &str) -> bool {
        self.changes_meaning(cell.trim())
    }

    /// Returns true if a row with `cell` in this column may not assert its triple.
    #[inline]
    pub fn changes_meaning(&self, cell: &str) -> bool {
        let is_false = || {
            contains_ignoring_case(FALSE_WORDS, cell) || contains_ignoring_case(FALSE_SYMBOLS, cell)
        };
        match self.kind {
            Kind::Negation => !is_false() && !contains_ignoring_case(NULL_WORDS, cell),
            Kind::Assertion => is_false() || self.negations.matches_cell(cell),
            Kind::Flag { first_value } => {
                parse_boolean(cell) == Some(!first_value) || self.negations.matches_cell(cell)
            }
            Kind::Text => self.negations.matches_cell(cell),
        }
    }

    /// Returns the error message for a `cell` that changes its row's meaning.
    #[cold]
    pub fn describe_cell(&self, cell: &str) -> String {
        let name = self.name.escape_debug();
        let effect = match self.kind {
            Kind::Flag { .. } => "unlike the first row, which may change the triple's meaning",
            _ => "which may negate the triple",
        };
        format!(
            "column {name} is not read, but has {cell:?} in this row, {effect}; give \
             --where '{name}!={}' to drop such rows, or --where '{name}=*' to keep every row",
            cell.escape_debug()
        )
    }
}

/// Parses a Boolean word. An empty cell is false.
fn parse_boolean(cell: &str) -> Option<bool> {
    let is_true = contains_ignoring_case(TRUE_WORDS, cell);
    (is_true || cell.is_empty() || contains_ignoring_case(FALSE_WORDS, cell)).then_some(is_true)
}
