//! Evaluation of [`cob`] models.
//!
//! [`evaluate_model`] loads or samples queries, and measures how well engines rank their held-out
//! answers. [`render_report`] turns the result into an HTML page. [`evaluate_open_book`] and
//! [`run_paper_experiments`] reproduce the protocol and the tables of the COB-LM paper.
//!
//! ```
//! use cob_eval::cob::{Dataset, EngineKind, Length, Model, Split, TrainConfig};
//! use cob_eval::{QueryOptions, evaluate_model};
//!
//! let names: Vec<_> = (0..40).map(|index| format!("e{index}")).collect();
//! let triples = (0..400).map(|i| (&*names[i % 40], "links", &*names[(i + i / 40 + 1) % 40]));
//! let config = TrainConfig {
//!     engines: vec![EngineKind::Box],
//!     length: Length::Updates(2),
//!     ..TrainConfig::default()
//! };
//! let model = Model::train(&Dataset::from_triples(triples), &config)?;
//!
//! let options = QueryOptions { per_shape: Some(5), ..QueryOptions::default() };
//! let evaluation = evaluate_model(&model, &[EngineKind::Box], &options, &mut |_| {})?;
//! assert_eq!(evaluation.queries.split, Split::Valid);
//! assert!(evaluation.engines[0].report.shapes["1p"].mrr > 0.0);
//! # Ok::<(), cob_eval::Error>(())
//! ```

mod error;
mod evaluation;
mod open_book;
mod paper;
mod progress;
mod queries;
mod report;

pub use cob;
pub use error::{Error, Result};
pub use evaluation::{EngineEvaluation, Evaluation, evaluate_model};
pub use open_book::{OpenBookEvaluation, evaluate_open_book};
pub use paper::{
    PAPER_TABLES, PaperConfig, PaperResults, PaperTable, Variant, VariantResult,
    run_paper_experiments,
};
pub use progress::Progress;
pub use queries::{QueryOptions, QuerySet, select_split};
pub use report::{format_percent, render_report};
