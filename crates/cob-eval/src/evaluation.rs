//! Ranking metrics and calibration on held-out answers.

use std::cell::LazyCell;

use cob::kg::{Calibration, Protocol, Shape};
use cob::{EngineKind, Model, Report};
use serde::Serialize;

use crate::error::Result;
use crate::progress::{Progress, track_progress};
use crate::queries::{QueryOptions, QuerySet};

/// The bounds on the number of queries of each shape that measure calibration.
const MIN_CALIBRATION_QUERIES: usize = 10;
const MAX_CALIBRATION_QUERIES: usize = 300;

/// The result of [`evaluate_model`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evaluation {
    /// The queries whose hard answers were ranked.
    pub queries: QuerySet,
    /// True if an engine was fitted on part of the split, so that only the hard answers of the
    /// remaining triples were ranked.
    pub unseen_only: bool,
    /// The result of each engine, in the requested order.
    pub engines: Vec<EngineEvaluation>,
}

/// The metrics of one engine.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EngineEvaluation {
    /// The engine.
    pub engine: EngineKind,
    /// The ranking metrics. `skipped` includes the queries that have no unseen hard answer.
    #[serde(flatten)]
    pub report: Report,
    /// The calibration of the engine's best predictions, if its scores are probabilities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
}

/// Evaluates each of `engines` on the same queries. An engine sees only the train split, and no
/// answer that an engine was fitted on is ranked.
///
/// ```
/// # use cob::{EngineKind, Model};
/// # use cob_eval::{QueryOptions, evaluate_model};
/// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/countries");
/// let model = Model::open_any(path)?;
/// let options = QueryOptions { per_shape: Some(2), ..QueryOptions::default() };
/// let mut completed_count = 0;
/// let evaluation = evaluate_model(&model, &[EngineKind::Exact], &options, &mut |progress| {
///     completed_count = progress.completed_count;
/// })?;
/// assert_eq!(completed_count, evaluation.queries.cases.len());
/// assert_eq!(evaluation.engines[0].report.shapes["2p"].queries, 2);
/// # Ok::<(), cob_eval::Error>(())
/// ```
///
/// # Errors
/// Fails if the model lacks one of `engines`, if an engine fails, or as
/// [`QuerySet::load_or_sample`] does.
pub fn evaluate_model(
    model: &Model,
    engines: &[EngineKind],
    options: &QueryOptions,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<Evaluation> {
    engines.iter().try_for_each(|&engine| check_engine(model, engine))?;
    let mut queries = QuerySet::load_or_sample(model, options, &Shape::ALL)?;
    let split = queries.split;
    let total_count = queries.cases.len();
    if 4 * queries.count_without_hard_answers() > total_count {
        tracing::warn!(
            "many queries have no hard answer in the {split} split; if they were sampled from \
             another split, give --split"
        );
    }
    let unseen_only = model.has_seen(split);
    if unseen_only {
        queries.cases = model.unseen(&queries.cases);
        tracing::info!(
            "the link engine was fitted on four fifths of the validation triples, so only the hard \
             answers of the other fifth are ranked, which {} of {total_count} queries have; \
             calibration uses all the triples",
            queries.cases.len()
        );
    }

    // A short evaluation gets fewer calibration queries, so that they never dominate its time.
    let per_shape = (total_count / (4 * Shape::ALL.len()))
        .clamp(MIN_CALIBRATION_QUERIES, MAX_CALIBRATION_QUERIES);
    let calibration_cases = LazyCell::new(|| {
        let sampler = Protocol::against_train(model.dataset(), split).with_bounded_fanout();
        sampler.sample_any(&Shape::ALL, per_shape, options.seed)
    });
    let evaluate_engine = |&engine: &EngineKind| {
        let cases = &queries.cases;
        let mut report = track_progress(engine.name(), cases.len(), on_progress, |progress| {
            model.evaluate(engine, cases, progress)
        })?;
        if report.skipped > 0 {
            let unanswerable_count = queries.count_without_hard_answers();
            tracing::info!(
                "skipped {} queries: {} that the {engine} engine cannot take, and \
                 {unanswerable_count} with no hard answer",
                report.skipped,
                report.skipped - unanswerable_count,
            );
        }
        report.skipped += total_count - cases.len();
        let calibration = match model.get_engine_profile(engine).is_calibrated {
            true => model.compute_calibration(engine, &calibration_cases)?,
            false => None,
        };
        Ok(EngineEvaluation { engine, report, calibration })
    };
    let engines = engines.iter().map(evaluate_engine).collect::<Result<_>>()?;
    Ok(Evaluation { queries, unseen_only, engines })
}

/// Fails if `model` cannot run `engine`. Callers check this before the slow sampling of queries.
pub(crate) fn check_engine(model: &Model, engine: EngineKind) -> Result<()> {
    model.evaluate(engine, &[], &mut |_| {})?;
    Ok(())
}
