//! An optional time limit with a cancellation flag.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// Reduced work may continue after the end for half of a deadline's length, up to this duration.
const MAX_GRACE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub(crate) struct Deadline<'a> {
    start: Instant,
    end: Option<Instant>,
    /// Setting this flag makes the deadline expire at once, with no grace period.
    cancel_flag: &'a AtomicBool,
}

impl<'a> Deadline<'a> {
    pub fn new(end: Option<Instant>, cancel_flag: &'a AtomicBool) -> Self {
        Self { start: Instant::now(), end, cancel_flag }
    }

    /// Returns a deadline that starts now and lasts for `fraction` of the remaining time.
    pub fn sub_deadline(self, fraction: f32) -> Self {
        let start = Instant::now();
        Self { start, end: self.end.map(|end| start + (end - start).mul_f32(fraction)), ..self }
    }

    /// Returns the elapsed fraction of the time: 1 or more after expiry, and 0 without an end.
    pub fn elapsed_fraction(self) -> f32 {
        let fraction = match self.end {
            None => 0.0,
            Some(end) if end > self.start => {
                self.start.elapsed().div_duration_f32(end - self.start)
            }
            Some(_) => 1.0,
        };
        fraction.max(f32::from(self.is_cancelled()))
    }

    pub fn has_end(self) -> bool {
        self.end.is_some()
    }

    pub fn has_passed(self) -> bool {
        self.elapsed_fraction() >= 1.0
    }

    /// Returns true after cancellation or the grace period, when even reduced work is skipped.
    pub fn is_overdue(self) -> bool {
        let is_late = |end: Instant| end.elapsed() > ((end - self.start) / 2).min(MAX_GRACE_PERIOD);
        self.is_cancelled() || self.end.is_some_and(is_late)
    }

    /// Returns how many more items fit before the end, if `item_count` have been processed since the
    /// start. Without an end that is `usize::MAX`.
    pub fn estimate_remaining_items(self, item_count: usize) -> usize {
        let elapsed = self.elapsed_fraction();
        (item_count.max(1) as f32 * (1.0 - elapsed) / elapsed) as usize
    }

    pub fn is_cancelled(self) -> bool {
        self.cancel_flag.load(Ordering::Relaxed)
    }
}
