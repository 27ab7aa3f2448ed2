//! Datalog with recursion, stratified negation, comparisons and integer arithmetic.
//!
//! A [`Prover`] answers a [`Query`] to a [`Program`]. It finds all answers by forward chaining, or
//! a first answer by tabled backward chaining, and can give a [`Proof`] of each. A [`Guide`] is a
//! small neural network, trained on a program's own proofs, that orders the backward search.
//!
//! ```
//! use cob_datalog::{Options, Program, Prover};
//!
//! let program = Program::parse(
//!     "edge(a, b).  edge(b, c).  edge(c, a).  edge(c, d).  closed(b).
//!      path(X, Y) :- edge(X, Y).
//!      path(X, Z) :- path(X, Y), path(Y, Z).",
//! )?;
//! let query = program.query("path(a, X), not closed(X), X != a")?;
//! let mut prover = Prover::new(&program, Options { explain: true, ..Options::default() });
//! let outcome = prover.prove(&query)?;
//! let reachable: Vec<_> = outcome.answers().map(|answer| answer[0].text()).collect();
//! assert_eq!(reachable, ["c", "d"]);
//! assert!(outcome.proof(0).is_some_and(|proof| proof.to_string().contains("edge(b, c)")));
//! # Ok::<(), cob_datalog::Error>(())
//! ```

mod components;
mod constant;
mod depth_first;
mod derive;
mod error;
mod expression;
mod forward;
pub mod generate;
mod goal;
mod guide;
mod limits;
mod outcome;
mod program;
mod proof;
mod prover;
mod random;
mod rule;
mod store;
mod strategy;
mod tabled;
mod term;
mod verify;

pub use constant::Constant;
pub use error::{Error, Result};
pub use guide::{Embedding, EmbeddingConfig, Guide, GuideConfig, Lessons};
pub use limits::{Limits, StopReason};
pub use outcome::Outcome;
pub use program::{Program, Query};
pub use proof::{Justification, Proof, Step};
pub use prover::{Options, Prover};
pub use strategy::Strategy;
