//! The symbol tables that intern predicates and constants.

use std::fmt;

use cob_kg::syntax::quote_name;
use foldhash::HashSet;
use indexmap::IndexSet;

use super::integers::Integers;
use crate::constant::Constant;
use crate::term::Value;

type SymbolTable<T> = IndexSet<T, foldhash::fast::RandomState>;

/// A name and an arity. `p/1` and `p/2` are different predicates.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Predicate {
    pub name: Box<str>,
    pub arity: usize,
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", quote_name(&self.name), self.arity)
    }
}

/// The names in a program, or those that a query adds to them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Symbols {
    pub predicates: SymbolTable<Predicate>,
    pub constants: SymbolTable<Constant>,
    /// Whether a rule computes integers, which may not be among `constants`.
    pub has_arithmetic: bool,
    /// The encoding of those integers. Only the program's is used.
    pub(super) integers: Integers,
    /// The compared names that look like arithmetic, such as `4096/2`.
    pub arithmetic_like_names: HashSet<Value>,
}

/// Returns the id of `symbol` in `base`, or else inserts it into `extension`, whose ids follow
/// those of `base`.
pub(super) fn intern_symbol<T: Eq + std::hash::Hash>(
    base: Option<&SymbolTable<T>>,
    extension: &mut SymbolTable<T>,
    symbol: T,
) -> u32 {
    let base_id = base.and_then(|base| base.get_index_of(&symbol));
    base_id.unwrap_or_else(|| base.map_or(0, IndexSet::len) + extension.insert_full(symbol).0)
        as u32
}

/// Returns the symbol to which [`intern_symbol`] assigned `id`.
pub(super) fn get_symbol<'a, T>(
    base: &'a SymbolTable<T>,
    extension: &'a SymbolTable<T>,
    id: u32,
) -> &'a T {
    base.get_index(id as usize).unwrap_or_else(|| &extension[id as usize - base.len()])
}
