//! The time limit and the cancel flag of a phase of training.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cob_kg::{Engine, EngineError, Query, Unsupported};
use ndarray::{Array2, Axis, concatenate};

/// The number of queries that [`Interruptible`] scores between two checks of its deadline.
const QUERY_BATCH_SIZE: usize = 16;

/// The time at which a phase must end, and the flag that cancels it earlier.
///
/// ```
/// use std::sync::atomic::AtomicBool;
///
/// let deadline = cob_engine::Deadline { end: None, cancel_flag: &AtomicBool::new(true) };
/// assert!(deadline.has_passed() && !deadline.is_timed_out());
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Deadline<'a> {
    /// `None` without a time limit.
    pub end: Option<Instant>,
    /// Another thread sets this to cancel the training.
    pub cancel_flag: &'a AtomicBool,
}

impl Deadline<'_> {
    /// Returns the remaining time, or `None` without a time limit.
    pub fn get_remaining(self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Returns the deadline of a phase that starts now and may take `fraction` of the remaining time.
    pub fn take_fraction(self, fraction: f64) -> Self {
        let end =
            self.get_remaining().map(|remaining| Instant::now() + remaining.mul_f64(fraction));
        Self { end, ..self }
    }

    /// Returns true if the cancel flag is set.
    pub fn is_cancelled(self) -> bool {
        self.cancel_flag.load(Ordering::Relaxed)
    }

    /// Returns true if the time limit has passed, whatever the cancel flag says.
    pub fn is_timed_out(self) -> bool {
        self.get_remaining() == Some(Duration::ZERO)
    }

    /// Returns true if the cancel flag is unset and more than `duration` remains.
    pub fn has_time_for(self, duration: Duration) -> bool {
        !self.is_cancelled() && self.get_remaining().is_none_or(|remaining| remaining > duration)
    }

    /// Returns true if the cancel flag is set or no time remains.
    pub fn has_passed(self) -> bool {
        !self.has_time_for(Duration::ZERO)
    }
}

/// The error of an [`Interruptible`] engine whose deadline has passed.
#[derive(Debug, thiserror::Error)]
#[error("the deadline has passed")]
pub(crate) struct DeadlinePassed;

/// An engine that scores in small batches, and fails with [`DeadlinePassed`] between two of them.
pub(crate) struct Interruptible<'a> {
    pub engine: &'a dyn Engine,
    pub deadline: Deadline<'a>,
}

impl Engine for Interruptible<'_> {
    fn accepts(&self, query: &Query) -> Result<(), Unsupported> {
        self.engine.accepts(query)
    }

    fn score(&self, queries: &[&Query]) -> Result<Array2<f32>, EngineError> {
        if queries.is_empty() {
            return self.engine.score(queries);
        }
        let score_batch = |batch| match self.deadline.has_passed() {
            true => Err(DeadlinePassed.into()),
            false => self.engine.score(batch),
        };
        let batches = queries.chunks(QUERY_BATCH_SIZE.max(rayon::current_num_threads()));
        let scores = batches.map(score_batch).collect::<Result<Vec<_>, _>>()?;
        Ok(concatenate(Axis(0), &scores.iter().map(|batch| batch.view()).collect::<Vec<_>>())?)
    }
}
