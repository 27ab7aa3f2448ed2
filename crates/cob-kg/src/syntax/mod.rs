//! The clause syntax that graph queries and Datalog programs share, parsed with positions.
//!
//! ```
//! use cob_kg::syntax::{GoalKind, parse_program};
//!
//! let text = "edge(a, b).  path(X, Y) :- edge(X, Y), X != Y.";
//! let clauses = parse_program(text)?;
//! let body = clauses[1].body.as_ref().expect("a rule has a body");
//! let GoalKind::And(goals) = &body.kind else { panic!("a conjunction") };
//! assert_eq!(&text[goals[1].span.clone()], "X != Y");
//! # Ok::<(), cob_kg::QueryError>(())
//! ```

pub(crate) mod ast;
pub(crate) mod complete;
pub(crate) mod context;
pub(crate) mod error;
pub(crate) mod expression;
pub(crate) mod files;
pub(crate) mod join;
pub(crate) mod lexer;
pub(crate) mod lower;
pub(crate) mod parser;
pub(crate) mod print;
pub(crate) mod question;
pub(crate) mod singleton;
pub(crate) mod sparql;
pub(crate) mod spelling;

pub use self::ast::{
    Atom, Clause, Comparison, Expression, Goal, GoalKind, Operator, Span, Term, TermKind,
};
pub use self::context::NameContext;
pub use self::error::QueryError;
pub use self::lexer::quote_name;
pub use self::parser::{for_each_clause, parse_datalog_query, parse_program, parse_query};
pub use crate::graph::unicode::normalize_nfc;
