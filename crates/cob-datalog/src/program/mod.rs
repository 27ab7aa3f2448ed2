//! Compilation of program and query text to validated, stratified rules.

mod compile;
mod date;
mod evaluate;
mod graph;
mod integers;
mod literals;
mod lower;
mod lower_case;
mod mined;
mod names;
mod numeral;
mod ordering;
mod print;
mod query;
mod safety;
mod strata;
mod symbols;

pub use self::compile::Program;
pub(crate) use self::integers::FIRST_COMPUTED;
pub use self::query::Query;
