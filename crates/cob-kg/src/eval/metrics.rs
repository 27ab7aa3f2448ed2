//! Filtered MRR and Hits@k by the standard protocol.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::engine::{Engine, EngineError};
use super::tally::{ShapeReport, average_by};

const MAX_CASES_PER_BATCH: usize = 4096;

/// Ranking metrics of the hard answers. Each lies between 0 and 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The number of queries that are averaged.
    pub queries: usize,
    /// The mean reciprocal rank.
    pub mrr: f64,
    /// The fraction ranked first.
    pub hits1: f64,
    /// The fraction ranked in the top 3.
    pub hits3: f64,
    /// The fraction ranked in the top 10.
    pub hits10: f64,
}

impl Metrics {
    fn from_rank(rank: f32) -> Self {
        let hit = |k| f64::from(rank <= k);
        let mrr = 1.0 / f64::from(rank);
        Self { queries: 0, mrr, hits1: hit(1.0), hits3: hit(3.0), hits10: hit(10.0) }
    }

    /// Returns the unweighted mean of each metric, and the total number of queries.
    fn average(parts: &[Self]) -> Self {
        Self {
            queries: parts.iter().map(|part| part.queries).sum(),
            mrr: average_by(parts, |part| part.mrr),
            hits1: average_by(parts, |part| part.hits1),
            hits3: average_by(parts, |part| part.hits3),
            hits10: average_by(parts, |part| part.hits10),
        }
    }
}

/// The result of [`evaluate`].
pub type Report = ShapeReport<Metrics>;

/// Ranks the hard answers of `cases`, and averages over a query's answers, then over a shape's
/// queries, then over the shapes. `progress` receives the number of cases that are done.
///
/// ```
/// use cob_kg::{Case, Dataset, EngineError, Query, evaluate};
///
/// let graph = Dataset::from_triples([("a", "r", "b")]).observed();
/// let query = Query::parse("r(a, X)", graph.vocabulary())?;
/// let case = Case { shape: "1p".into(), easy: Vec::new(), hard: graph.answers(&query), query };
/// let report = evaluate(&graph, &[case], &mut |_| {})?;
/// assert_eq!(report.shapes["1p"].mrr, 1.0);
/// # Ok::<(), EngineError>(())
/// ```
///
/// # Errors
/// Fails as [`rank_cases`] does.
pub fn evaluate(
    engine: &dyn Engine,
    cases: &[Case],
    progress: &mut dyn FnMut(usize),
) -> Result<Report, EngineError> {
    let mut ranked = Vec::new();
    let mut done_count = 0;
    for batch in cases.chunks(MAX_CASES_PER_BATCH) {
        ranked.extend(rank_cases(engine, batch)?);
        done_count += batch.len();
        progress(done_count);
    }
    Ok(Report::from_ranks(ranked, cases.len()))
}

/// Returns each case that has a hard answer and that `engine` accepts, with the ranks of its hard
/// answers.
///
/// # Errors
/// Returns the engine's error, or an error if it does not give each hard answer a valid rank.
pub fn rank_cases<'a>(
    engine: &dyn Engine,
    cases: impl IntoIterator<Item = &'a Case>,
) -> Result<Vec<(&'a Case, Vec<f32>)>, EngineError> {
    let is_usable = |case: &&Case| !case.hard.is_empty() && engine.accepts(&case.query).is_ok();
    let cases: Vec<_> = cases.into_iter().filter(is_usable).collect();
    let ranks = if cases.is_empty() { Vec::new() } else { engine.rank(&cases)? };
    if !ranks.iter().map(Vec::len).eq(cases.iter().map(|case| case.hard.len()))
        || !ranks.iter().flatten().all(|&rank| rank >= 1.0)
    {
        return Err("the engine did not give each hard answer a rank of 1 or more".into());
    }
    Ok(cases.into_iter().zip(ranks).collect())
}

impl Report {
    /// Averages the results of [`rank_cases`] for `case_count` cases, as [`evaluate`] does.
    pub fn from_ranks(ranked: Vec<(&Case, Vec<f32>)>, case_count: usize) -> Self {
        let scored = ranked.into_iter().map(|(case, ranks)| {
            let answers: Vec<_> = ranks.into_iter().map(Metrics::from_rank).collect();
            let mean =
                if answers.is_empty() { Metrics::default() } else { Metrics::average(&answers) };
            (case, Metrics { queries: 1, ..mean })
        });
        Self::from_query_metrics(scored, case_count, Metrics::average)
    }
}
