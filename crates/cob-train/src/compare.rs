//! Scoring a model's engines on the same validation queries, and fitting the derived engines.

use std::time::{Duration, Instant};

use cob_engine::{
    Deadline, DerivationContext, EngineKind, EngineSet, Error, Result, TrainedEngine, View,
};
use cob_kg::{Case, Report};

use crate::validation::Validation;

/// The fraction of the time in which the engines are scored if a derived one is fitted afterwards.
const SCORING_TIME_FRACTION: f64 = 0.35;
/// Between two checks of the deadline, an engine ranks this many rounds divided by the entity
/// count, and at least one. A fixed size keeps the scores independent of the machine's speed.
const BATCH_ENTITY_COUNT: usize = 100_000;
const MAX_BATCH_ROUNDS: usize = 16;

/// Returns the finished engines that this build can run, except the derived ones.
pub(crate) fn list_comparable_engines(engines: &EngineSet) -> Vec<EngineKind> {
    let finished = engines.iter_summaries().filter(|(_, summary)| summary.finished);
    finished
        .map(|(kind, _)| kind)
        .filter(|kind| kind.is_available() && !kind.is_derived())
        .collect()
}

/// Gives every engine its validation score on as many of `max_rounds` rounds as `deadline` allows,
/// and adds each derived engine that scores higher than its dependencies.
pub(crate) fn compare_engines(
    engines: &mut EngineSet,
    validation: &Validation,
    max_rounds: usize,
    deadline: Deadline,
) -> Result<()> {
    engines.trained.retain(|kind, _| !kind.is_derived());
    let kinds = list_comparable_engines(engines);
    let mut derivable = EngineKind::ALL.to_vec();
    derivable.retain(|kind| {
        kind.is_derived()
            && kind.adapter().list_dependencies().iter().all(|other| kinds.contains(other))
    });
    let scoring =
        deadline.take_fraction(if derivable.is_empty() { 1.0 } else { SCORING_TIME_FRACTION });
    let round_count = score_engines(engines, &kinds, validation, max_rounds, scoring)?;

    for kind in derivable {
        let comparison_cases = validation.iter_comparison_cases(0..round_count).cloned();
        let summary = kind.adapter().fit_derived(&DerivationContext {
            engines,
            calibration_cases: &validation.collect_calibration_cases(round_count),
            comparison_cases: &comparison_cases.collect::<Vec<_>>(),
            sample_unfiltered_cases: &|| validation.sample_unfiltered_cases(round_count / 4),
            deadline,
        })?;
        engines
            .trained
            .extend(summary.map(|summary| (kind, TrainedEngine::new(summary, Vec::new()))));
    }
    Ok(())
}

/// Ranks batches of rounds with each of `kinds` in turn, so that all have ranked the same queries
/// when `deadline` passes. Returns the number of rounds.
fn score_engines(
    engines: &mut EngineSet,
    kinds: &[EngineKind],
    validation: &Validation,
    max_rounds: usize,
    deadline: Deadline,
) -> Result<usize> {
    let entity_count = engines.dataset().vocabulary().entity_count();
    let batch_rounds = match kinds.iter().any(|&kind| engines.get_profile(kind).is_slow) {
        true => 1,
        false => (BATCH_ENTITY_COUNT / entity_count.max(1)).clamp(1, MAX_BATCH_ROUNDS),
    };
    let mut rankings = vec![Vec::<(&Case, Vec<f32>)>::new(); kinds.len()];
    let mut round_count = 0;
    let mut batch_time = Duration::ZERO;
    while round_count < max_rounds && deadline.has_time_for(batch_time) {
        let start = Instant::now();
        let rounds = round_count..max_rounds.min(round_count + batch_rounds);
        let cases: Vec<_> = validation.iter_comparison_cases(rounds.clone()).collect();
        for (&kind, ranking) in kinds.iter().zip(&mut rankings) {
            let engine = engines.load_engine(kind, View::Train)?;
            ranking.extend(
                cob_kg::rank_cases(&*engine, cases.iter().copied()).map_err(Error::Engine)?,
            );
        }
        // The first batch fills caches, so it overestimates the later ones.
        batch_time = start.elapsed() / if round_count == 0 { 4 } else { 1 };
        round_count = rounds.end;
    }
    if round_count == 0 {
        return Ok(0);
    }
    let case_count = validation.iter_comparison_cases(0..round_count).count();
    for (&kind, ranking) in kinds.iter().zip(rankings) {
        let report = Report::from_ranks(ranking, case_count);
        let report = report.positive.is_some().then_some(report);
        engines.trained.entry(kind).and_modify(|engine| engine.summary.validation = report);
    }
    Ok(round_count)
}
