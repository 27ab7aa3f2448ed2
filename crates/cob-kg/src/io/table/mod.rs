//! The reader of CSV and TSV tables.

pub(crate) mod ambiguity;
pub(crate) mod cell_filter;
pub(crate) mod columns;
pub(crate) mod fast_path;
pub(crate) mod header;
pub(crate) mod headings;
pub(crate) mod hints;
pub(crate) mod interning;
pub(crate) mod layout;
pub(crate) mod negation;
pub(crate) mod plausibility;
pub(crate) mod qualifiers;
pub(crate) mod reader;
pub(crate) mod rows;
