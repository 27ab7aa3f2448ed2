//! Estimating the memory of a training, and lowering its sizes until it fits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cob_engine::{
    EngineKind, EngineSet, Error, MemoryEstimate, ProblemSize, Resources, Result, SizeSetting,
    TrainConfig, Weights, format_bytes,
};
use cob_kg::{Graph, Split};

use crate::start::StartPlan;

/// The memory of the program, whatever the graph.
const PROGRAM_BYTES: u64 = 48 << 20;
/// The memory of an entity's name and its entry in the hash table.
const BYTES_PER_NAME: u64 = 96;
const BYTES_PER_TRIPLE: u64 = 12;
/// The assumed write speed of the disk.
const DISK_BYTES_PER_SECOND: f64 = 500e6;
/// A size is lowered in steps of its default divided by this.
const SIZE_STEP_COUNT: usize = 32;
const MIN_SIZE: usize = 16;

/// What the memory of a training depends on, apart from its settings.
pub(crate) struct MemoryDemand<'a> {
    size: ProblemSize,
    /// The engines to train, with their resources.
    stages: &'a BTreeMap<EngineKind, Resources>,
    /// The size of the saved weights that it loads: those of kept engines and of a warm start.
    loaded_bytes: u64,
}

impl<'a> MemoryDemand<'a> {
    pub fn new(
        engines: &EngineSet,
        plan: &StartPlan,
        stages: &'a BTreeMap<EngineKind, Resources>,
    ) -> Self {
        let dataset = engines.dataset();
        let size = ProblemSize {
            entity_count: dataset.vocabulary().entity_count(),
            directed_relation_count: 2 * dataset.vocabulary().relation_count(),
            triple_count: Split::ALL.map(|split| dataset.triples(split).len()).iter().sum(),
            dependency_bytes: 0,
        };
        let kept_bytes = count_stored_bytes(engines, |kind| !stages.contains_key(&kind));
        let warm_start_bytes = plan.previous.as_ref().map_or(0, |previous| {
            count_stored_bytes(&previous.engines, |kind| stages.contains_key(&kind))
        });
        Self { size, stages, loaded_bytes: kept_bytes + warm_start_bytes }
    }

    pub fn estimate_save_time(&self, config: &TrainConfig) -> Duration {
        let weight_bytes = self.estimate_stages(config).weight_bytes;
        Duration::from_secs_f64(weight_bytes as f64 / DISK_BYTES_PER_SECOND)
    }

    /// Combines the estimates of the stages, which train one after another and validate together.
    fn estimate_stages(&self, config: &TrainConfig) -> MemoryEstimate {
        let estimate_engine = |kind, resources, dependency_bytes| {
            let size = ProblemSize { dependency_bytes, ..self.size };
            let config = config.get_engine_config(kind);
            config.map(|config| config.estimate_memory(size, resources)).unwrap_or_default()
        };
        let mut total = MemoryEstimate::default();
        for (&kind, resources) in self.stages {
            let dependencies = config.list_required_engines(kind).into_iter();
            let trained = dependencies
                .filter_map(|other| Some(estimate_engine(other, self.stages.get(&other)?, 0)));
            // The dependencies that are not trained again are among the loaded weights.
            let dependency_bytes =
                self.loaded_bytes + trained.map(|other| other.weight_bytes).sum::<u64>();
            let estimate = estimate_engine(kind, resources, dependency_bytes);
            total.weight_bytes += estimate.weight_bytes;
            total.training_bytes = total.training_bytes.max(estimate.training_bytes);
            total.validation_bytes += estimate.validation_bytes;
        }
        total
    }

    fn estimate_peak_bytes(&self, config: &TrainConfig) -> u64 {
        let ProblemSize { entity_count, triple_count, .. } = self.size;
        let triple_bytes = BYTES_PER_TRIPLE * triple_count as u64;
        let data_bytes = PROGRAM_BYTES + BYTES_PER_NAME * entity_count as u64 + triple_bytes;
        let stages = self.estimate_stages(config);
        let engine_bytes = self.loaded_bytes
            + stages.weight_bytes
            + stages.training_bytes.max(stages.validation_bytes);
        // Training and validation each have an index. Sampling validation queries first needs a third.
        let index_bytes = Graph::estimate_bytes(entity_count, triple_count);
        data_bytes + 2 * index_bytes + engine_bytes.max(index_bytes + triple_bytes)
    }

    /// Fails unless the training fits in `available` bytes. If `may_shrink` is set, it first lowers
    /// the size settings that have their defaults.
    pub fn fit_config(
        &self,
        config: &mut TrainConfig,
        available: u64,
        may_shrink: bool,
    ) -> Result<()> {
        let mut shrinkable: Vec<_> = self.stages.keys().copied().collect();
        shrinkable.retain(|&kind| {
            may_shrink
                && get_size_setting(config, kind).is_some_and(|size| *size.value == size.default)
        });
        let requested = self.estimate_peak_bytes(config);
        let mut needed = requested;
        for step in (1..SIZE_STEP_COUNT).rev() {
            if needed <= available {
                break;
            }
            for &kind in &shrinkable {
                if let Some(size) = get_size_setting(config, kind) {
                    *size.value =
                        (size.default * step / SIZE_STEP_COUNT).next_multiple_of(8).max(MIN_SIZE);
                }
            }
            needed = self.estimate_peak_bytes(config);
        }
        if needed > available {
            return Err(Error::Memory { needed, available });
        }
        if needed < requested {
            let sizes = EngineKind::ALL.iter().filter_map(|&kind| {
                get_size_setting(config, kind)
                    .map(|size| format!("{kind}.{}={}", size.name, size.value))
            });
            tracing::warn!(
                "the default sizes need about {} of memory and {} is available, so training has {}",
                format_bytes(requested),
                format_bytes(available),
                sizes.collect::<Vec<_>>().join(" and ")
            );
        }
        Ok(())
    }
}

fn get_size_setting(config: &mut TrainConfig, kind: EngineKind) -> Option<SizeSetting<'_>> {
    config.get_engine_config_mut(kind)?.get_size_setting()
}

/// Returns the size on disk of the engines that this build can run and `is_included` accepts.
fn count_stored_bytes(engines: &EngineSet, is_included: impl Fn(EngineKind) -> bool) -> u64 {
    let included =
        engines.trained.iter().filter(|&(&kind, _)| kind.is_available() && is_included(kind));
    let artifacts = included.flat_map(|(_, engine)| &engine.weights).filter_map(Weights::artifact);
    artifacts.collect::<BTreeSet<_>>().into_iter().map(|artifact| artifact.byte_count()).sum()
}
