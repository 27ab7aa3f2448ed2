//! Retrieval and prompts for logical queries.
//!
//! [`retrieve`] follows the steps of a query through a graph and keeps as many of the visited
//! triples as a token budget allows. A [`Prompt`] lists those triples and then one line for each
//! step. It consists of [`Piece`]s, in which entities and relations are ids, so a name in the graph
//! cannot be mistaken for a keyword of the prompt. A prompt can also carry an engine's predictions
//! for each step ([`Guess`]), or be rendered in the paper's plain-text format.
//!
//! ```
//! use cob_prompt::kg::{Dataset, Query};
//! use cob_prompt::{Prompt, retrieve};
//!
//! let triples = [("Peru", "borders", "Chile"), ("Chile", "capital", "Santiago")];
//! let graph = Dataset::from_triples(triples).observed();
//! let names = graph.vocabulary();
//! let peru = Query::Entity(names.entity("Peru")?);
//! let query = peru.project(names.hop("borders")?).project(names.hop("capital")?);
//!
//! let prompt = Prompt::new(&query, &retrieve(&graph, &query, 32)?);
//! let lines = [
//!     "facts",
//!     r#""Peru" [borders] "Chile""#,
//!     r#""Chile" [capital] "Santiago""#,
//!     r#"A is [borders] of "Peru""#,
//!     "B is [capital] of A",
//!     "find B",
//! ];
//! assert_eq!(prompt.render(names), lines.join("\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod context;
mod guess;
mod plain_text;
mod prompt;
mod set;
mod traversal;

pub use cob_kg as kg;
pub use context::{Context, Facts, retrieve, retrieve_excluding};
pub use guess::{Guess, predict_step_answers};
pub use plain_text::render_text_prompt;
pub use prompt::{Piece, Prompt, Word};
pub use traversal::SCAN_LIMIT;
