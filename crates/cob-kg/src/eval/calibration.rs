//! Measurement of how well an engine's scores are calibrated as probabilities.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::engine::{Engine, EngineError};

/// The number of top predictions per query that are checked.
const PREDICTIONS_PER_QUERY: usize = 10;
/// The lower bound of each bin. Most predictions have low scores, so the low bins are narrow.
const BIN_LOWER_BOUNDS: [f64; 8] = [0.0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8];

/// A predicted answer, labelled by the held-out split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The engine's log-odds.
    pub logit: f32,
    /// Whether it is a hard answer.
    pub is_correct: bool,
}

/// Converts log-odds to a probability.
pub fn logit_to_probability(logit: f32) -> f64 {
    1.0 / (1.0 + (-f64::from(logit)).exp())
}

/// [`logit_to_probability`] in single precision, for the inner loops of networks.
#[inline]
pub fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// Returns the ten best answers other than the easy ones, for each of `cases` that `engine`
/// accepts.
///
/// For an unbiased estimate, take `cases` from
/// [`Protocol::sample_any`](crate::Protocol::sample_any) with only the training split observed. In
/// the standard protocol every case has a hard answer, and easy answers may depend on validation
/// edges, and an engine knows neither.
///
/// # Errors
/// Returns the engine's error.
pub fn collect_predictions(
    engine: &dyn Engine,
    cases: &[Case],
) -> Result<Vec<Prediction>, EngineError> {
    let cases: Vec<_> = cases.iter().filter(|case| engine.accepts(&case.query).is_ok()).collect();
    let (queries, easy): (Vec<_>, Vec<_>) = cases.iter().map(|c| (&c.query, &c.easy[..])).unzip();
    let best = engine.top(&queries, &easy, PREDICTIONS_PER_QUERY)?.into_iter().zip(cases);
    let checked = best.flat_map(|(best, case)| {
        let right = |entity| case.hard.binary_search(&entity).is_ok();
        best.into_iter().map(move |(entity, logit)| Prediction { logit, is_correct: right(entity) })
    });
    Ok(checked.collect())
}

/// The predictions whose scores lie in one range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Bin {
    /// The lower bound of the range, which ends where the next one starts.
    #[serde(rename = "from")]
    pub min_score: f64,
    /// The number of predictions.
    #[serde(rename = "answers")]
    pub prediction_count: usize,
    /// Their mean score.
    #[serde(rename = "score")]
    pub mean_score: f64,
    /// The fraction of them that are hard answers.
    #[serde(rename = "right")]
    pub positive_rate: f64,
}

/// A reliability diagram: the empirical precision of the predictions in each range of scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The non-empty bins, in ascending order of score.
    pub bins: Vec<Bin>,
    /// The expected calibration error: the gap between a bin's mean score and its precision,
    /// averaged over the predictions.
    pub error: f64,
}

impl Calibration {
    /// Bins `predictions`, or returns `None` if there are none.
    pub fn from_predictions(predictions: &[Prediction]) -> Option<Self> {
        let mut bins = BIN_LOWER_BOUNDS.map(|from| Bin {
            min_score: from,
            prediction_count: 0,
            mean_score: 0.0,
            positive_rate: 0.0,
        });
        for &Prediction { logit, is_correct: right } in predictions {
            let score = logit_to_probability(logit);
            let bin = &mut bins[BIN_LOWER_BOUNDS[1..].partition_point(|&from| from <= score)];
            bin.prediction_count += 1;
            bin.mean_score += (score - bin.mean_score) / bin.prediction_count as f64;
            bin.positive_rate +=
                (f64::from(right) - bin.positive_rate) / bin.prediction_count as f64;
        }
        let gaps = bins
            .iter()
            .map(|bin| bin.prediction_count as f64 * (bin.mean_score - bin.positive_rate).abs());
        let error = gaps.sum::<f64>() / predictions.len() as f64;
        let bins = bins.into_iter().filter(|bin| bin.prediction_count > 0).collect();
        (!predictions.is_empty()).then_some(Self { bins, error })
    }
}
