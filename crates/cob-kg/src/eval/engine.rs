//! The trait that every query-answering method implements.

use ndarray::Array2;
use rayon::prelude::*;

use super::case::Case;
use super::rank::{compute_filtered_ranks, select_top_entities};
use crate::graph::ids::EntityId;
use crate::graph::index::Graph;
use crate::limits::MAX_SCORES_PER_BATCH;
use crate::query::tree::{Query, Unsupported};

/// The size of the first batch, which is scored before the number of entities is known.
const FIRST_BATCH_SIZE: usize = 16;

/// Any failure of an [`Engine`].
pub type EngineError = Box<dyn std::error::Error + Send + Sync>;

/// A method that scores every entity as an answer to a query.
///
/// ```
/// use cob_kg::{Engine, EngineError, EntityId, Query, Unsupported};
/// use ndarray::Array2;
///
/// struct Constant;
///
/// impl Engine for Constant {
///     fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
///         query.require_positive()
///     }
///
///     fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
///         Ok(Array2::from_shape_fn((queries.len(), 3), |(_, entity)| entity as f32))
///     }
/// }
///
/// let best = Constant.top(&[&Query::Entity(EntityId(0))], &[&[EntityId(2)]], 1)?;
/// assert_eq!(best, [[(EntityId(1), 1.0)]]);
/// # Ok::<(), EngineError>(())
/// ```
pub trait Engine {
    /// Checks that the engine supports `query`.
    ///
    /// # Errors
    /// Returns the reason why it does not.
    fn accepts(&self, query: &Query) -> Result<(), Unsupported>;

    /// Returns the log-odds that each entity is an answer, with one row per query and one column
    /// per entity.
    ///
    /// # Errors
    /// Fails if a query is not supported or the computation fails.
    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError>;

    /// Returns the [`compute_filtered_ranks`] of each case. An engine can override this to rank on its
    /// device.
    ///
    /// # Errors
    /// Fails as [`score`](Self::score) does.
    fn rank(&self, cases: &[&Case]) -> Result<Vec<Vec<f32>>, EngineError> {
        let queries: Vec<_> = cases.iter().map(|case| &case.query).collect();
        map_rows(self, &queries, |index, scores| compute_filtered_ranks(scores, cases[index]))
    }

    /// Returns the `k` [`select_top_entities`] of each query, excluding its sorted list in `known`.
    ///
    /// # Errors
    /// Fails as [`score`](Self::score) does, and if `known` and `queries` differ in length.
    fn top(
        &self,
        queries: &[&Query],
        known: &[&[EntityId]],
        k: usize,
    ) -> Result<Vec<Vec<(EntityId, f32)>>, EngineError> {
        if known.len() != queries.len() {
            return Err(format!(
                "`known` has {} lists for {} queries; it needs one for each",
                known.len(),
                queries.len()
            )
            .into());
        }
        map_rows(self, queries, |index, scores| select_top_entities(scores, known[index], k))
    }
}

/// Scores `queries` in batches of bounded size, and applies `reduce` to the rows in parallel.
fn map_rows<T: Send>(
    engine: &(impl Engine + ?Sized),
    queries: &[&Query],
    reduce: impl Fn(usize, &[f32]) -> T + Sync,
) -> Result<Vec<T>, EngineError> {
    let mut results = Vec::with_capacity(queries.len());
    let mut batch_size = FIRST_BATCH_SIZE;
    while results.len() < queries.len() {
        let start = results.len();
        let batch = &queries[start..queries.len().min(start + batch_size)];
        let scores = engine.score(batch)?;
        let scores = scores.as_standard_layout();
        let (height, width) = scores.dim();
        let Some(flat) = scores.as_slice().filter(|_| height == batch.len() && width > 0) else {
            return Err(format!(
                "the engine returned {height} x {width} scores for {} queries",
                batch.len()
            )
            .into());
        };
        let reduced = flat.par_chunks(width).enumerate().map(|(i, row)| reduce(start + i, row));
        results.par_extend(reduced);
        batch_size = (MAX_SCORES_PER_BATCH / width).max(1);
    }
    Ok(results)
}

/// The exact engine: an answer in the graph scores infinity, and any other entity negative
/// infinity.
impl Engine for Graph {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        query.check_against(self.vocabulary())
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        queries.iter().try_for_each(|query| self.accepts(query))?;
        let width = self.entity_count();
        let mut scores = vec![f32::NEG_INFINITY; queries.len() * width];
        scores.par_chunks_mut(width.max(1)).zip(queries).for_each(|(row, query)| {
            self.answers(query).iter().for_each(|answer| row[answer.index()] = f32::INFINITY);
        });
        Ok(Array2::from_shape_vec((queries.len(), width), scores)?)
    }
}
