//! Preparing a training: its splits, its starting point, its memory and its deadline.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cob_datalog::Limits;
use cob_engine::storage::ModelWriter;
use cob_engine::{
    Curve, Deadline, EngineKind, EngineSet, Error, Resources, Result, TrainConfig,
    get_available_memory, get_datalog_limits,
};

use crate::job::TrainingJob;
use crate::memory::MemoryDemand;
use crate::run::{RuleInputs, Run};
use crate::start::{SavedModel, StartPlan};

/// The fraction of the time limit that is reserved for overruns, beyond the estimate for saving.
const MARGIN_FRACTION: f64 = 0.08;
const MAX_MARGIN: Duration = Duration::from_secs(4);
/// A longer time limit could overflow an [`Instant`].
const MAX_TIME_LIMIT: Duration = Duration::from_secs(1 << 32);

pub(crate) fn plan_training(job: TrainingJob<'_>) -> Result<Run<'_>> {
    let TrainingJob { mut dataset, mut config, resume, replace, start_time, memory_limit, .. } =
        job;
    config.validate()?;
    let reading_time = start_time.elapsed();
    if let Some(limit) = config.length.time_limit().filter(|&limit| reading_time >= limit) {
        return Err(Error::ReadingTimeout { limit, reading_time });
    }
    let writer = job.output_directory.as_deref().map(ModelWriter::lock).transpose()?;
    let saved = writer.as_ref().map_or(Ok(None), |writer| SavedModel::open(writer, resume))?;
    let checkpoint = saved.as_ref().and_then(|saved| saved.checkpoint);
    match &saved {
        Some(saved) if checkpoint.is_some() || !saved.engines.trained.is_empty() => {
            dataset.hold_back_validation_after(saved.engines.dataset());
        }
        _ => dataset.hold_back_validation(),
    }
    let rules = job.rules.map(|program| RuleInputs { program, base_dataset: dataset.clone() });
    if let Some(rules) = &rules {
        dataset.add_derived(|vocabulary, triples| {
            let time =
                config.length.time_limit().map(|limit| limit.saturating_sub(start_time.elapsed()));
            rules.program.derive_triples(
                vocabulary,
                triples,
                &Limits { time, ..get_datalog_limits() },
            )
        })?;
    }

    let mut engines = EngineSet::from(dataset).with_device(job.device)?;
    let allows_removals = replace || checkpoint.is_some_and(|saved| saved.allows_removals);
    let (plan, difference) = match saved {
        None => (StartPlan { stages: config.list_stages(&[]), ..StartPlan::default() }, None),
        Some(saved) => {
            let (plan, difference) =
                saved.plan_start(&mut engines, &mut config, replace, allows_removals)?;
            (plan, Some(difference))
        }
    };
    let resources = acquire_resources(&engines, &config, &plan)?;
    let demand = MemoryDemand::new(&engines, &plan, &resources);
    if let Some(available) = memory_limit.into_iter().chain(get_available_memory()).min() {
        demand.fit_config(&mut config, available, plan.resume_point.is_none())?;
    }
    let save_time = demand.estimate_save_time(&config);
    if resume && checkpoint.is_none() && !plan.stages.is_empty() {
        tracing::info!("there is no checkpoint to resume, so training starts from scratch");
    }
    let end = config.length.time_limit().map(|limit| {
        let remaining =
            limit.min(MAX_TIME_LIMIT).saturating_sub(plan.elapsed + start_time.elapsed());
        let reserve = save_time + remaining.mul_f64(MARGIN_FRACTION).min(MAX_MARGIN);
        Instant::now() + (remaining - reserve.min(remaining / 2))
    });
    // Only an engine that has dependencies trains auxiliary ones.
    let has_dependencies = |kind: &EngineKind| !kind.adapter().list_dependencies().is_empty();
    Ok(Run {
        has_work: !plan.stages.is_empty() || checkpoint.is_some(),
        rules: rules.filter(|_| plan.stages.iter().any(has_dependencies)),
        engines,
        config,
        plan,
        resources,
        writer,
        memory_limit,
        on_progress: job.on_progress,
        start_time,
        deadline: Deadline { end, cancel_flag: job.cancel_flag },
        save_time,
        reading_time,
        checkpoint_time: Duration::ZERO,
        allows_removals,
        difference,
        stage_times: BTreeMap::new(),
        skipped: Vec::new(),
        curve: Curve::default(),
    })
}

/// Acquires the resources of every stage, so that a missing one fails before any engine is trained.
fn acquire_resources(
    engines: &EngineSet,
    config: &TrainConfig,
    plan: &StartPlan,
) -> Result<BTreeMap<EngineKind, Resources>> {
    let mut checkpoint_bytes = plan.resume_point.as_ref().map(|point| point.byte_count);
    let mut resources = BTreeMap::new();
    for &kind in &plan.stages {
        let Some(config) = config.get_engine_config(kind) else {
            return Err(Error::Request(format!(
                "the checkpoint lists {kind}, which is not trainable"
            )));
        };
        resources.insert(
            kind,
            config.acquire_resources(engines.device_choice(), checkpoint_bytes.take())?,
        );
    }
    Ok(resources)
}
