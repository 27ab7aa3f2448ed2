//! The validation data of a training, and how much of it there is time for.
//!
//! The link engine's calibrator is fitted to most of the validation edges. So engines are compared
//! on the hard answers that the other edges give, and constants are fitted on other queries again.

use std::ops::Range;
use std::time::{Duration, Instant};

use cob_engine::{Deadline, EngineProfile, EngineSet, Length, View};
use cob_kg::{Case, Engine, Protocol, Shape, Split};
use cob_link::HeldOut;
use rayon::prelude::*;

/// The maximum number of queries of each shape.
const MAX_ROUNDS: usize = 450;
/// A query ranks every entity, so a large graph gets only as many rounds as rank this many entities
/// for each shape, but at least `MIN_ROUNDS`.
const MAX_RANKED_ENTITIES: usize = 150_000_000;
const MIN_ROUNDS: usize = 60;
/// The number of queries sampled for each one that has a hard answer among the comparison edges.
const OVERSAMPLING_FACTOR: usize = 4;
/// The maximum number of walks per sampled query. Near hubs, few walks give a new query with 1 to 100
/// hard answers, and an unbounded search for them takes millions.
const MAX_WALKS_PER_QUERY: usize = 32;
/// The number of queries that are answered between two checks of the deadline.
const QUERY_BATCH_SIZE: usize = 128;
/// One round in this many fits an engine's constants. The others compare engines.
const CALIBRATION_ROUND_INTERVAL: usize = 3;

/// The validation data. Unless a deadline cuts sampling short, it depends on the graph alone, so the
/// scores of different trainings are comparable.
pub(crate) struct Validation {
    pub held_out: HeldOut,
    /// Queries in rounds of one for each shape, so that any number of rounds is balanced.
    rounds: Vec<Vec<Case>>,
    protocol: Protocol,
}

impl Validation {
    /// Samples queries until `deadline`, and at least one batch of each shape unless it is cancelled.
    pub fn sample_queries(engines: &EngineSet, deadline: Deadline) -> Self {
        let dataset = engines.dataset();
        let train = engines.get_graph(View::Train);
        let (triples, comparison) = dataset.split_validation();
        let held_out = HeldOut { triples, total: dataset.triples(Split::Valid).len() };
        let protocol =
            Protocol::with_train_graph(train.clone(), dataset, Split::Valid).with_bounded_fanout();
        let comparison = Protocol::with_train_graph(train.clone(), &comparison, Split::Valid);
        let max_count =
            (MAX_RANKED_ENTITIES / train.entity_count().max(1)).clamp(MIN_ROUNDS, MAX_ROUNDS);
        let sample_count = OVERSAMPLING_FACTOR * max_count;
        let mut rounds = Vec::new();
        let shapes = Shape::POSITIVE.into_iter().take_while(|_| !deadline.is_cancelled());
        for (index, shape) in shapes.enumerate() {
            let deadline = deadline.take_fraction(1.0 / (Shape::POSITIVE.len() - index) as f64);
            let walking = deadline.take_fraction(0.7);
            let should_continue = |walk_count| {
                walk_count < MAX_WALKS_PER_QUERY * sample_count && !walking.has_passed()
            };
            let queries =
                protocol.sample_queries_while(&[shape], Some(sample_count), 0, &should_continue);
            let mut cases = Vec::new();
            for batch in queries.chunks(QUERY_BATCH_SIZE) {
                let batch = batch.par_iter().map(|query| protocol.label_query(query.clone()));
                cases.par_extend(batch.filter_map(|case| comparison.restrict_hard_answers(&case)));
                if cases.len() >= max_count || deadline.has_passed() {
                    break;
                }
            }
            cases.truncate(max_count);
            rounds.resize(rounds.len().max(cases.len()), Vec::new());
            rounds.iter_mut().zip(cases).for_each(|(round, case)| round.push(case));
        }
        Self { held_out, rounds, protocol }
    }

    /// Returns the number of rounds for engines with `profiles`. A time limit overrides their maxima.
    pub fn get_max_rounds(
        &self,
        profiles: impl IntoIterator<Item = EngineProfile>,
        length: Length,
    ) -> usize {
        let limits = profiles.into_iter().filter_map(|profile| profile.max_validation_rounds);
        limits.filter(|_| length.time_limit().is_none()).fold(self.rounds.len(), usize::min)
    }

    /// Returns how many of `max_rounds` rounds `engine` can rank before `deadline`, at least two,
    /// and how long they will take.
    pub fn estimate_rounds(
        &self,
        engine: &dyn Engine,
        max_rounds: usize,
        deadline: Deadline,
    ) -> (usize, Duration) {
        let start = Instant::now();
        let time = deadline.get_remaining().unwrap_or(Duration::MAX);
        // The first queries find cold caches, so the probe runs for a tenth of the time.
        let probe = deadline.take_fraction(0.1);
        let mut probed_count = 0;
        for round in self.rounds[..max_rounds].iter().take(16) {
            // Only the time matters here. Any error recurs during the comparison.
            _ = cob_kg::evaluate(engine, round, &mut |_| {});
            probed_count += 1;
            if probe.has_passed() {
                break;
            }
        }
        let round_time = start.elapsed() / probed_count.max(1);
        let round_count = (time.div_duration_f64(round_time) as usize).max(2).min(max_rounds);
        (round_count, round_time * round_count as u32)
    }

    /// Returns the cases of the first `round_count` rounds that fit an engine's constants.
    pub fn collect_calibration_cases(&self, round_count: usize) -> Vec<Case> {
        let indices = (0..round_count).filter(|&index| is_calibration_round(index));
        indices.flat_map(|index| self.rounds[index].clone()).collect()
    }

    /// Iterates over the cases of `rounds` that compare engines.
    pub fn iter_comparison_cases(&self, rounds: Range<usize>) -> impl Iterator<Item = &Case> {
        rounds.filter(|&index| !is_calibration_round(index)).flat_map(|index| &self.rounds[index])
    }

    /// Samples queries that may or may not have a hard answer, to fit probabilities on.
    pub fn sample_unfiltered_cases(&self, per_shape: usize) -> Vec<Case> {
        self.protocol.sample_any(&Shape::POSITIVE, per_shape, 0)
    }
}

fn is_calibration_round(index: usize) -> bool {
    index % CALIBRATION_ROUND_INTERVAL == 1
}
