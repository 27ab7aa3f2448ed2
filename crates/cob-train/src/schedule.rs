//! The progress of an engine's training.

use std::time::{Duration, Instant};

/// An engine that makes fewer updates than this within its time limit counts as untrained.
pub(crate) const MIN_UPDATE_COUNT: u64 = 10;

/// A schedule ends at a number of updates or after a time, whichever comes first.
pub(crate) struct Schedule {
    pub updates: u64,
    /// The time from `start` to the end.
    pub time: Option<Duration>,
    pub start: Instant,
    /// The progress at `start`.
    pub resumed_at: f64,
}

impl Schedule {
    /// Returns the progress from 0 to 1 after `updates` updates, the last of which took
    /// `step_time`. A timed schedule ends when no further update fits, but not before
    /// [`MIN_UPDATE_COUNT`] updates.
    pub fn get_progress(&self, updates: u64, step_time: Duration) -> f64 {
        let by_time = self.time.map_or(0.0, |time| {
            let elapsed = self.start.elapsed();
            let used =
                if elapsed + step_time < time { elapsed.div_duration_f64(time) } else { 1.0 };
            1.0 - (1.0 - self.resumed_at) * (1.0 - used)
        });
        let by_time = by_time.min(updates as f64 / MIN_UPDATE_COUNT as f64);
        by_time.max(updates as f64 / self.updates as f64).min(1.0)
    }

    /// Returns true if an engine with `updates` updates counts as trained.
    pub fn is_sufficient(&self, updates: u64) -> bool {
        self.time.is_none() || updates >= MIN_UPDATE_COUNT.min(self.updates)
    }
}
