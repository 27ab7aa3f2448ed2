//! The state of a training that has been planned.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cob_datalog::Program;
use cob_engine::storage::ModelWriter;
use cob_engine::{Curve, Deadline, Difference, EngineKind, EngineSet, Resources, TrainConfig};
use cob_kg::Dataset;

use crate::job::ProgressCallback;
use crate::start::StartPlan;

pub(crate) struct Run<'a> {
    pub engines: EngineSet,
    pub config: TrainConfig,
    /// The remaining stages, and the weights that they start from.
    pub plan: StartPlan,
    pub resources: BTreeMap<EngineKind, Resources>,
    pub writer: Option<ModelWriter>,
    /// The rules, if a holdout data set may be needed.
    pub rules: Option<RuleInputs>,
    pub memory_limit: Option<u64>,
    pub on_progress: ProgressCallback<'a>,
    pub start_time: Instant,
    /// The time by which everything but saving must be over.
    pub deadline: Deadline<'a>,
    /// The estimated time to save the weights.
    pub save_time: Duration,
    /// The time from `start_time` to the start of the training.
    pub reading_time: Duration,
    /// The time that the current stage has spent on checkpoints.
    pub checkpoint_time: Duration,
    /// Whether `--replace` was given, to this training or to the one that it resumes.
    pub allows_removals: bool,
    /// Whether there is anything to train or to compare.
    pub has_work: bool,
    pub difference: Option<Difference>,
    /// The duration of each stage that has trained an engine.
    pub stage_times: BTreeMap<EngineKind, Duration>,
    /// The engines that have timed out.
    pub skipped: Vec<EngineKind>,
    /// The loss history of the engine in training.
    pub curve: Curve,
}

pub(crate) struct RuleInputs {
    pub program: Program,
    /// The data set before the program's facts were added.
    pub base_dataset: Dataset,
}

impl<'a> Run<'a> {
    /// Returns the deadline of the first stage, whose completed fraction is `progress`. Any time that
    /// it leaves goes to the later stages.
    pub fn get_stage_deadline(&self, progress: f64) -> Deadline<'a> {
        let get_weight = |&kind: &EngineKind| self.config.get_training_profile(kind).time_weight;
        let own = get_weight(&self.plan.stages[0]) * (1.0 - progress);
        let later: f64 = self.plan.stages[1..].iter().map(get_weight).sum();
        self.deadline.take_fraction(if later > 0.0 { own / (own + later) } else { 1.0 })
    }
}
