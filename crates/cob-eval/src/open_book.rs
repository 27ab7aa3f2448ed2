//! The open-book protocol of the COB-LM paper.

use cob::kg::{OpenBookReport, Shape};
use cob::{EngineKind, Model, Split};
use serde::Serialize;

use crate::error::Result;
use crate::evaluation::check_engine;
use crate::progress::{Progress, track_progress};
use crate::queries::{QueryOptions, QuerySet};

/// The result of [`evaluate_open_book`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpenBookEvaluation {
    /// The evaluated engine.
    pub engine: EngineKind,
    /// The split that the queries belong to.
    pub split: Split,
    /// The engine's metrics.
    #[serde(flatten)]
    pub report: OpenBookReport,
    /// The exact engine's metrics on the same queries.
    pub exact: OpenBookReport,
}

/// Evaluates `engine` with access to every split, the test split included. The result says nothing
/// about missing answers, and serves only for comparison with the COB-LM paper.
///
/// ```
/// # use cob::{EngineKind, Model};
/// # use cob_eval::{QueryOptions, evaluate_open_book};
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/countries");
/// let model = Model::open_any(path)?;
/// let options = QueryOptions { per_shape: Some(2), ..QueryOptions::default() };
/// let evaluation = evaluate_open_book(&model, EngineKind::Exact, &options, &mut |_| {})?;
/// assert_eq!(evaluation.report.shapes["2p"].f1, 1.0);
/// # Ok::<(), cob_eval::Error>(())
/// ```
///
/// # Errors
/// Fails if the model lacks `engine`, if the engine fails, or as [`QuerySet::load_or_sample`] does.
pub fn evaluate_open_book(
    model: &Model,
    engine: EngineKind,
    options: &QueryOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<OpenBookEvaluation> {
    check_engine(model, engine)?;
    let QuerySet { cases, split, .. } = QuerySet::load_or_sample(model, options, &Shape::ALL)?;
    let report = track_progress(engine.name(), cases.len(), on_progress, |progress| {
        model.evaluate_open_book(engine, &cases, progress)
    })?;
    let exact = model.evaluate_open_book(EngineKind::Exact, &cases, &mut |_| {})?;
    if report.skipped > 0 {
        tracing::info!(
            "skipped {} queries that have no answer or that {engine} cannot take",
            report.skipped
        );
    }
    Ok(OpenBookEvaluation { engine, split, report, exact })
}
