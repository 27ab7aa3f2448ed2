//! Containers and indexes for tuples of 32-bit values.

mod atom_index;
mod hash;
mod index;
mod interner;
mod rows;
mod set;

pub(crate) use self::atom_index::AtomIndex;
pub(crate) use self::index::{Matches, Relation};
pub(crate) use self::interner::Interner;
pub(crate) use self::rows::Rows;
pub(crate) use self::set::TupleSet;
