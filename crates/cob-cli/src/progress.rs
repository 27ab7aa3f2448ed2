//! Progress on standard error: a bar in a terminal, and periodic log lines otherwise.

use std::time::{Duration, Instant};

use cob_eval::Progress;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

const BAR_LENGTH: u64 = 10_000;
const LOG_INTERVAL: Duration = Duration::from_secs(15);

pub struct ProgressDisplay {
    bar: ProgressBar,
    /// The time and the completed fraction of the first report.
    first_report: Option<(Instant, f64)>,
    last_log_time: Instant,
}

impl ProgressDisplay {
    pub fn new(label: impl ToString) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:24} {percent:>3}% {wide_msg}");
        let bar = ProgressBar::new(BAR_LENGTH)
            .with_style(style.expect("the template is valid"))
            .with_prefix(label.to_string())
            .with_finish(ProgressFinish::AndClear);
        Self { bar, first_report: None, last_log_time: Instant::now() }
    }

    /// Shows the completed `fraction`, from 0 to 1, and an estimate of the remaining time.
    pub fn set_progress(&mut self, fraction: f64, detail: &str) {
        let (start_time, start_fraction) =
            *self.first_report.get_or_insert((Instant::now(), fraction));
        let remaining = Duration::try_from_secs_f64(
            start_time.elapsed().as_secs_f64() * (1.0 - fraction) / (fraction - start_fraction),
        );
        let remaining =
            remaining.map(|time| format!("{} left, ", HumanDuration(time))).unwrap_or_default();
        if !self.bar.is_hidden() {
            self.bar.set_position((fraction * BAR_LENGTH as f64) as u64);
            self.bar.set_message(format!("{remaining}{detail}"));
        } else if self.last_log_time.elapsed() >= LOG_INTERVAL {
            self.last_log_time = Instant::now();
            tracing::info!("{}: {:.0}%, {remaining}{detail}", self.bar.prefix(), 100.0 * fraction);
        }
    }
}

/// Returns a callback that displays each pass of an evaluation until that pass is complete.
pub fn create_progress_callback() -> impl FnMut(Progress) {
    let mut display = None;
    move |Progress { label, completed_count, query_count, .. }| {
        if completed_count >= query_count {
            display = None;
            return;
        }
        display.get_or_insert_with(|| ProgressDisplay::new(label)).set_progress(
            completed_count as f64 / query_count as f64,
            &format!("{completed_count} of {query_count} queries"),
        );
    }
}
