//! Timing of commands whose output is too large for memory. The answers are counted from a file
//! afterwards.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use wait4::Wait4;

use crate::bench::harness::Harness;
use crate::bench::table::{Measurement, Outcome};
use crate::process;

const TIMEOUT: Duration = Duration::from_secs(60);
/// A command is repeated until it has run for this many seconds in total, or `MAX_RUNS` times.
const MIN_TOTAL_SECONDS: f64 = 1.0;
const MAX_RUNS: usize = 9;

/// How answers are recognized in the output.
#[derive(Clone, Copy)]
pub enum AnswerFormat {
    /// Each line with this prefix is an answer.
    Lines(&'static str),
    /// Each object nested in a line of JSON is an answer.
    Objects,
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub seconds: f64,
    pub outcome: Outcome,
    pub answers: usize,
}

impl AnswerFormat {
    fn count_answers(self, path: &Path) -> io::Result<usize> {
        let mut output = BufReader::with_capacity(1 << 16, File::open(path)?);
        let (delimiter, prefix) = match self {
            Self::Lines(prefix) => (b'\n', prefix),
            // Every opening brace starts an answer, except the first on each line.
            Self::Objects => (b'{', ""),
        };
        let mut count = 0;
        let mut segment = Vec::new();
        while output.read_until(delimiter, &mut segment)? > 0 {
            let is_outer_object =
                delimiter == b'{' && (segment == b"{" || segment.starts_with(b"\"query\""));
            count += usize::from(segment.starts_with(prefix.as_bytes()) && !is_outer_object);
            segment.clear();
        }
        Ok(count)
    }
}

struct ResourceUsage {
    seconds: f64,
    peak_memory: u64,
}

/// Runs `command` once, with its stdout redirected to the file `output`.
fn run_once(command: &mut Command, output: &Path) -> Result<ResourceUsage> {
    command.stdin(Stdio::null()).stdout(File::create(output)?).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command.spawn().with_context(|| process::spawn_error_message(command))?;
    // The stderr pipe closes when the process exits.
    let log = child.stderr.take().context("the child has no stderr pipe")?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(io::read_to_string(log)));
    let Ok(log) = receiver.recv_timeout(TIMEOUT) else {
        child.kill()?;
        child.wait()?;
        bail!("{} took more than {TIMEOUT:?}", process::format_command(command));
    };
    let exit = child.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    process::check_status(command, exit.status).with_context(|| log.unwrap_or_default())?;
    Ok(ResourceUsage { seconds, peak_memory: exit.rusage.maxrss })
}

/// Runs `command` repeatedly, and returns the median run with its answer count.
pub fn time_answers(
    harness: &Harness,
    command: &mut Command,
    answers: AnswerFormat,
) -> Result<Timing> {
    let output = harness.temp_path("answers");
    let mut runs = Vec::<ResourceUsage>::new();
    while runs.len() < MAX_RUNS
        && runs.iter().map(|run| run.seconds).sum::<f64>() < MIN_TOTAL_SECONDS
    {
        runs.push(run_once(command, &output)?);
    }
    runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let ResourceUsage { seconds, peak_memory } = runs[(runs.len() - 1) / 2];
    let outcome = Outcome { measurement: Measurement::Seconds(seconds), memory: Some(peak_memory) };
    Ok(Timing { seconds, outcome, answers: answers.count_answers(&output)? })
}
