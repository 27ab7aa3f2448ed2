//! A weighted ensemble of the link engine and the boxes, with Platt scaling. A training adds it if
//! it validates better than the link engine.

use std::ops::Deref;
use std::sync::Arc;

use cob_kg::limits::MAX_SCORES_PER_BATCH;
use cob_kg::{
    Case, Engine, EngineError, Prediction, Query, Unsupported, collect_predictions,
    compute_filtered_ranks, logit_to_probability,
};
use ndarray::{Array2, ArrayViewMut1, Zip};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::boxes::{BoxAdapter, load_boxes};
use super::link::{LinkAdapter, load_link_engine};
use crate::adapter::{Adapter, DerivationContext, EngineProfile};
use crate::deadline::{DeadlinePassed, Interruptible};
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::{EngineSet, View};
use crate::settings::serialize_settings;
use crate::summary::Summary;

/// The candidates for the weight of the boxes.
const BOX_WEIGHT_GRID: [f32; 5] = [0.0, 0.1, 0.2, 0.35, 0.5];
/// The blend is slower than the link engine, so its MRR must be this much higher to be kept.
const MIN_MRR_GAIN: f64 = 0.002;
/// Boxes with less than this fraction of the link engine's MRR could only appear to help by chance.
const MIN_BOX_MRR_RATIO: f64 = 0.5;

/// The adapter of the blend.
#[derive(Debug)]
pub struct BlendAdapter;

impl Adapter for BlendAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, view: View) -> Result<Arc<dyn Engine + 'a>> {
        let parameters = get_parameters(engines)?;
        let link = load_link_engine(engines, view)?;
        Ok(Arc::new(Ensemble { parameters, link, boxes: load_boxes(engines, EngineKind::Box)? }))
    }

    fn list_dependencies(&self) -> &'static [EngineKind] {
        &[EngineKind::Box, EngineKind::Link]
    }

    fn get_profile(&self, _: &Summary) -> EngineProfile {
        EngineProfile {
            supports_all_trees: true,
            is_preferred: true,
            is_calibrated: true,
            prefers_cpu_for_few_queries: true,
            ..EngineProfile::default()
        }
    }

    fn preload_weights(&self, engines: &EngineSet) -> Result<()> {
        get_parameters(engines)?;
        let (link, boxes) = rayon::join(
            || LinkAdapter.preload_weights(engines),
            || BoxAdapter.preload_weights(engines),
        );
        link.and(boxes)
    }

    fn explain_reply(&self, engines: &EngineSet, query: &Query, reply: &mut Reply) -> Result<()> {
        LinkAdapter.explain_reply(engines, query, reply)
    }

    fn fit_derived(&self, context: &DerivationContext) -> Result<Option<Summary>> {
        let DerivationContext { engines, deadline, .. } = *context;
        let get_mrr = |kind| engines.trained.get(&kind)?.summary.mrr();
        let link_mrr = match [EngineKind::Link, EngineKind::Box].map(get_mrr) {
            [Some(link), Some(boxes)] if boxes >= MIN_BOX_MRR_RATIO * link => link,
            _ => return Ok(None),
        };
        let link = Interruptible { engine: &*load_link_engine(engines, View::Train)?, deadline };
        let boxes = Interruptible { engine: &*load_boxes(engines, EngineKind::Box)?, deadline };
        match fit_ensemble(context, &link, &boxes, link_mrr) {
            Err(error) if error.is::<DeadlinePassed>() => Ok(None),
            result => result.map_err(Error::Engine),
        }
    }
}

fn get_parameters(engines: &EngineSet) -> Result<Parameters> {
    let Some(blend) = engines.trained.get(&EngineKind::Blend) else {
        let cause = "this model has no blend; a training adds one only if it beats the link engine";
        return Err(Error::Request(cause.into()));
    };
    let parameters = blend.summary.parse_settings();
    parameters.ok_or_else(|| Error::Request("the settings of the blend are malformed".into()))
}

/// Returns the summary of the best ensemble, if its MRR sufficiently exceeds `link_mrr`.
fn fit_ensemble(
    context: &DerivationContext,
    link: &dyn Engine,
    boxes: &dyn Engine,
    link_mrr: f64,
) -> Result<Option<Summary>, EngineError> {
    let entity_count = context.engines.dataset().vocabulary().entity_count();
    let Some(parameters) = search_box_weight(link, boxes, context.calibration_cases, entity_count)?
    else {
        return Ok(None);
    };
    let ensemble = Ensemble { parameters, link, boxes };
    let report = cob_kg::evaluate(&ensemble, context.comparison_cases, &mut |_| {})?;
    if report.positive.is_none_or(|metrics| metrics.mrr <= link_mrr + MIN_MRR_GAIN) {
        return Ok(None);
    }
    let predictions = collect_predictions(&ensemble, &(context.sample_unfiltered_cases)())?;
    Ok(Some(Summary {
        settings: serialize_settings(&parameters.fit_platt_scaling(&predictions)),
        finished: true,
        validation: Some(report),
        ..Summary::default()
    }))
}

/// Returns the weight that ranks the hard answers of `cases` best, or `None` if that is zero.
fn search_box_weight(
    link: &dyn Engine,
    boxes: &dyn Engine,
    cases: &[Case],
    entity_count: usize,
) -> Result<Option<Parameters>, EngineError> {
    let candidates =
        BOX_WEIGHT_GRID.map(|box_weight| Parameters { box_weight, slope: 1.0, shift: 0.0 });
    let cases: Vec<_> = cases.iter().filter(|case| boxes.accepts(&case.query).is_ok()).collect();
    let mut mrr_sums = [0.0; BOX_WEIGHT_GRID.len()];
    for cases in cases.chunks((MAX_SCORES_PER_BATCH / entity_count).max(1)) {
        let queries: Vec<_> = cases.iter().map(|case| &case.query).collect();
        let link_logits = link.score(&queries)?;
        let box_scores = compute_log_probabilities(boxes, &queries)?;
        let compute_mrrs = |(row, case): (usize, &&Case)| {
            candidates.map(|parameters| {
                let mut logits = link_logits.row(row).to_vec();
                let box_row = &box_scores[row * entity_count..][..entity_count];
                parameters.combine_scores((&mut logits[..]).into(), box_row);
                let ranks = compute_filtered_ranks(&logits, case);
                ranks.iter().map(|rank| rank.recip()).sum::<f32>() / ranks.len() as f32
            })
        };
        for mrrs in cases.par_iter().enumerate().map(compute_mrrs).collect::<Vec<_>>() {
            mrr_sums.iter_mut().zip(mrrs).for_each(|(sum, mrr)| *sum += mrr);
        }
    }
    let best = (1..candidates.len())
        .fold(0, |best, i| if mrr_sums[i] > mrr_sums[best] { i } else { best });
    Ok((best > 0).then_some(candidates[best]))
}

/// An answer's logit is `slope · (link + box_weight · box) + shift`, where `link` is the link
/// engine's logit and `box` is the boxes' log-probability.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Parameters {
    #[serde(rename = "boxes")]
    box_weight: f32,
    slope: f32,
    shift: f32,
}

impl Parameters {
    fn combine_scores(self, mut link_logits: ArrayViewMut1<f32>, box_scores: &[f32]) {
        Zip::from(&mut link_logits).and(box_scores).for_each(|logit, &box_score| {
            *logit = self.slope * (*logit + self.box_weight * box_score) + self.shift;
        });
    }

    /// Fits `slope` and `shift` to `predictions`, which were made with these parameters. It is a
    /// logistic regression by Newton's method, with a prior that holds the slope near 1.
    fn fit_platt_scaling(self, predictions: &[Prediction]) -> Self {
        const PRIOR: [f64; 2] = [10.0, 0.1];
        let mut slope = 1.0;
        let mut shift = 0.0;
        for _ in 0..50 {
            let mut gradient = [PRIOR[0] * (slope - 1.0), PRIOR[1] * shift];
            // The Hessian is [[a, b], [b, c]].
            let [mut a, mut b, mut c] = [PRIOR[0], 0.0, PRIOR[1]];
            for prediction in predictions.iter().filter(|prediction| prediction.logit.is_finite()) {
                let z = f64::from(prediction.logit);
                let p = logit_to_probability((slope * z + shift) as f32);
                let residual = p - f64::from(prediction.is_correct);
                let curvature = p * (1.0 - p);
                gradient = [gradient[0] + residual * z, gradient[1] + residual];
                [a, b, c] = [a + curvature * z * z, b + curvature * z, c + curvature];
            }
            let step = [c * gradient[0] - b * gradient[1], a * gradient[1] - b * gradient[0]];
            let step = step.map(|x| x / (a * c - b * b));
            // Far from the optimum, a full step can overshoot.
            let damping = (4.0 * step[0].abs()).max(step[1].abs()).max(1.0).recip();
            slope = (slope - damping * step[0]).max(0.1);
            shift -= damping * step[1];
        }
        Self { slope: slope as f32, shift: shift as f32, ..self }
    }
}

/// Returns `log σ` of the engine's logits, in row-major order.
fn compute_log_probabilities(
    engine: &(impl Engine + ?Sized),
    queries: &[&Query],
) -> Result<Vec<f32>, EngineError> {
    let mut scores: Vec<f32> = engine.score(queries)?.iter().copied().collect();
    // Far below zero, where most entities are, `log σ(z)` equals `z`.
    let large = scores.par_iter_mut().with_min_len(1 << 14).filter(|z| **z > -8.0);
    large.for_each(|z| *z = z.min(0.0) - (-z.abs()).exp().ln_1p());
    Ok(scores)
}

/// Scores a query with both engines, or with `link` alone if `boxes` does not support it.
struct Ensemble<L, B> {
    parameters: Parameters,
    link: L,
    boxes: B,
}

impl<L: Deref<Target: Engine>, B: Deref<Target: Engine>> Engine for Ensemble<L, B> {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        self.link.accepts(query)
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        let mut logits = self.link.score(queries)?;
        let supported =
            queries.iter().enumerate().filter(|(_, query)| self.boxes.accepts(query).is_ok());
        let (rows, supported): (Vec<usize>, Vec<&Query>) = supported.unzip();
        let box_scores = compute_log_probabilities(&*self.boxes, &supported)?;
        for (row, box_row) in rows.into_iter().zip(box_scores.chunks(logits.ncols())) {
            self.parameters.combine_scores(logits.row_mut(row), box_row);
        }
        Ok(logits)
    }
}
