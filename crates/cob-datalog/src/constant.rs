//! The constants of Datalog programs.

use std::fmt;

use cob_kg::syntax::quote_name;
use serde::Serialize;

/// An integer or a symbol. Integers come before symbols, and symbols are in the order of their
/// code points. It displays as it is written in a clause.
///
/// ```
/// use cob_datalog::Constant;
///
/// let symbol = Constant::Symbol("12".into());
/// assert_eq!(symbol.to_string(), "\"12\"");
/// assert_eq!(symbol.text(), "12");
/// assert!(Constant::Integer(100) < symbol);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(untagged)]
pub enum Constant {
    /// `12`
    Integer(i64),
    /// `abc` or `"12"`
    Symbol(Box<str>),
}

impl Constant {
    /// Returns the constant for the entity key `id`. It is an integer if `id` is in canonical
    /// decimal form, and otherwise, as for `007`, a symbol.
    pub(crate) fn from_entity_key(id: &str) -> Self {
        match id.parse::<i64>() {
            Ok(integer) if integer.to_string() == id => Self::Integer(integer),
            _ => Self::Symbol(id.into()),
        }
    }

    /// Returns the digits or the name, without quotes. For an entity, that is its id.
    pub fn text(&self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Symbol(name) => name.to_string(),
        }
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => integer.fmt(f),
            Self::Symbol(name) => quote_name(name).fmt(f),
        }
    }
}
