//! Row filters: `--where COLUMN=VALUE`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A condition on a table's rows, parsed from `COLUMN=VALUE` or `COLUMN!=VALUE`.
///
/// ```
/// let filter: cob_kg::RowFilter = "negated!=True".parse()?;
/// let options = cob_kg::ReadOptions { filters: vec![filter], ..Default::default() };
/// assert_eq!(options.filters[0].column, "negated");
/// # Ok::<_, cob_kg::InvalidFilter>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RowFilter {
    /// A column's name in any case, or its number from 1.
    pub column: String,
    /// The cell's exact text, which may be empty. `*` matches every cell, and `true`, `false`,
    /// `yes` and `no` match in any case.
    pub value: String,
    /// Whether the rows that match are dropped instead of kept.
    #[serde(default)]
    pub excludes: bool,
}

/// A text that is not a [`RowFilter`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected COLUMN=VALUE or COLUMN!=VALUE")]
#[non_exhaustive]
pub struct InvalidFilter;

impl FromStr for RowFilter {
    type Err = InvalidFilter;

    fn from_str(text: &str) -> Result<Self, InvalidFilter> {
        let (left, value) = text.split_once('=').ok_or(InvalidFilter)?;
        let column = left.strip_suffix('!').unwrap_or(left).trim();
        if column.is_empty() {
            return Err(InvalidFilter);
        }
        Ok(Self { column: column.into(), value: value.into(), excludes: left.ends_with('!') })
    }
}

impl fmt::Display for RowFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.column, if self.excludes { "!=" } else { "=" }, self.value)
    }
}
