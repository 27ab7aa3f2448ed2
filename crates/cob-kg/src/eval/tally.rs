//! Averaging of per-query metrics over each shape, and then over the shapes.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::case::Case;
use crate::query::shape::Shape;

/// The means of the metrics `M` of an evaluation, by shape and overall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShapeReport<M> {
    /// The mean over each shape's queries, in the order of [`Shape::ALL`], then any others.
    pub shapes: IndexMap<String, M>,
    /// The mean over the shapes without negation.
    pub positive: Option<M>,
    /// The mean over the shapes with negation.
    pub negation: Option<M>,
    /// The number of cases that had no answer to score, or that the engine did not accept.
    pub skipped: usize,
}

impl<M: Copy> ShapeReport<M> {
    /// Averages the metrics of the `scored` cases, out of `case_count` in total. `average` is
    /// called only with non-empty lists.
    pub(crate) fn from_query_metrics<'a>(
        scored: impl ExactSizeIterator<Item = (&'a Case, M)>,
        case_count: usize,
        average: fn(&[M]) -> M,
    ) -> Self {
        let skipped = case_count.saturating_sub(scored.len());
        // For each shape in report order, each query's metrics and whether it has a negation.
        let mut groups = BTreeMap::<_, Vec<(M, bool)>>::new();
        for (case, metrics) in scored {
            let order = case.shape.parse().map_or(usize::MAX, |shape: Shape| shape as usize);
            groups
                .entry((order, &case.shape))
                .or_default()
                .push((metrics, case.query.has_negation()));
        }
        let mean = |parts: Vec<M>| (!parts.is_empty()).then(|| average(&parts));
        let [positive, negation] = [false, true].map(|has_negation| {
            let shape_means = groups.values().filter_map(|queries| {
                let matching = queries.iter().filter(|query| query.1 == has_negation);
                mean(matching.map(|query| query.0).collect())
            });
            mean(shape_means.collect())
        });
        let shapes = groups.iter().filter_map(|(&(_, name), queries)| {
            Some((name.clone(), mean(queries.iter().map(|query| query.0).collect())?))
        });
        Self { shapes: shapes.collect(), positive, negation, skipped }
    }
}

/// Returns the arithmetic mean of `get_metric` over the non-empty list `parts`.
pub(super) fn average_by<M>(parts: &[M], get_metric: fn(&M) -> f64) -> f64 {
    parts.iter().map(get_metric).sum::<f64>() / parts.len() as f64
}
