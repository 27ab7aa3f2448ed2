//! The open-book protocol, which serves only to compare with the COB-LM paper.
//!
//! The engine sees every split, and every answer counts. It therefore measures how well an engine
//! retrieves from a graph, and not how well it predicts missing answers.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::engine::{Engine, EngineError};
use super::rank::select_top_entities;
use super::tally::{ShapeReport, average_by};
use crate::graph::ids::EntityId;
use crate::graph::index::Graph;
use crate::limits::MAX_SCORES_PER_BATCH;
use crate::query::tree::Query;

/// The agreement between a predicted answer set and the true one. Each metric lies between 0 and 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SetMetrics {
    /// The number of queries that are averaged.
    pub queries: usize,
    /// The fraction of the predicted answers that are true, or 0 if none is predicted.
    pub precision: f64,
    /// The fraction of the true answers that are predicted.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The score of LARK's public code: the mean reciprocal position of the true answers that are
    /// predicted. It is below 1 for a perfect list of several answers, and rewards short lists.
    pub lark: f64,
}

impl SetMetrics {
    /// Scores one query. `predicted` is in descending order of score, and `truth` is sorted and
    /// non-empty.
    fn from_answers(predicted: &[EntityId], truth: &[EntityId]) -> Self {
        let correct =
            (1..).zip(predicted).filter(|(_, entity)| truth.binary_search(entity).is_ok());
        let (hits, sum) = correct.fold((0.0, 0.0), |(hits, sum), (position, _)| {
            (hits + 1.0, sum + 1.0 / f64::from(position))
        });
        Self {
            queries: 1,
            precision: hits / predicted.len().max(1) as f64,
            recall: hits / truth.len() as f64,
            f1: 2.0 * hits / (predicted.len() + truth.len()) as f64,
            lark: sum / f64::max(hits, 1.0),
        }
    }

    fn average(parts: &[Self]) -> Self {
        Self {
            queries: parts.iter().map(|part| part.queries).sum(),
            precision: average_by(parts, |part| part.precision),
            recall: average_by(parts, |part| part.recall),
            f1: average_by(parts, |part| part.f1),
            lark: average_by(parts, |part| part.lark),
        }
    }
}

/// The result of [`evaluate_open_book`].
pub type OpenBookReport = ShapeReport<SetMetrics>;

/// Compares the entities to which `engine` gives a probability of at least one half with the
/// answers in `graph`, which has every split. `progress` receives the number of cases that are
/// done.
///
/// # Errors
/// Returns the engine's error.
pub fn evaluate_open_book(
    engine: &dyn Engine,
    graph: &Graph,
    cases: &[Case],
    progress: &mut dyn FnMut(usize),
) -> Result<OpenBookReport, EngineError> {
    let mut scored = Vec::new();
    let mut done_count = 0;
    for batch in cases.chunks((MAX_SCORES_PER_BATCH / graph.entity_count().max(1)).max(1)) {
        let accepted = batch.iter().filter(|case| engine.accepts(&case.query).is_ok());
        let answered = accepted.map(|case| (case, graph.answers(&case.query)));
        let usable: Vec<_> = answered.filter(|(_, truth)| !truth.is_empty()).collect();

        let queries: Vec<&Query> = usable.iter().map(|(case, _)| &case.query).collect();
        for ((case, truth), scores) in usable.iter().zip(engine.score(&queries)?.outer_iter()) {
            let count = scores.iter().filter(|&&score| score >= 0.0).count();
            let predicted = select_top_entities(&scores.to_vec(), &[], count);
            let predicted: Vec<_> = predicted.into_iter().map(|(entity, _)| entity).collect();
            scored.push((*case, SetMetrics::from_answers(&predicted, truth)));
        }
        done_count += batch.len();
        progress(done_count);
    }
    Ok(OpenBookReport::from_query_metrics(scored.into_iter(), cases.len(), SetMetrics::average))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lark_score_counts_only_true_answers() {
        let ids = |ids: &[u32]| ids.iter().copied().map(EntityId).collect::<Vec<_>>();
        let actual = SetMetrics::from_answers(&ids(&[7, 2, 9, 1]), &ids(&[1, 2, 3]));
        let recall = 2.0 / 3.0;
        let f1 = 4.0 / 7.0;
        assert_eq!(actual, SetMetrics { queries: 1, precision: 0.5, recall, f1, lark: 0.375 });
        assert_eq!(
            SetMetrics::from_answers(&[], &ids(&[1])),
            SetMetrics { queries: 1, ..Default::default() }
        );
    }
}
