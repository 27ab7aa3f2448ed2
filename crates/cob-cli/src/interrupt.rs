//! Ctrl-C and SIGTERM during a training.

use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cob::{DeviceChoice, EngineKind, Outcome, Progress, Training};

use crate::error::{CliError, Result};
use crate::libtorch::configure_allocator;
use crate::progress::ProgressDisplay;

/// A second signal within this time is a duplicate: `timeout` signals the process and its group.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(500);
/// After a signal, a phase that has no updates to save gets this long before the process exits.
const EXIT_DELAY: Duration = Duration::from_millis(800);

static STOP_REQUESTED: AtomicBool = AtomicBool::new(false);
/// Whether a training has made updates that only a checkpoint would preserve.
static HAS_UNSAVED_UPDATES: AtomicBool = AtomicBool::new(false);

/// Installs the signal handler. The first signal stops the training, and a second ends the process.
pub fn install_signal_handler() -> Result<()> {
    static FIRST_SIGNAL: OnceLock<Instant> = OnceLock::new();
    let handler = || match FIRST_SIGNAL.get() {
        Some(first) if first.elapsed() > DUPLICATE_WINDOW => std::process::exit(1),
        Some(_) => {}
        None => {
            _ = FIRST_SIGNAL.set(Instant::now());
            STOP_REQUESTED.store(true, Ordering::Relaxed);
            tracing::info!("stopping; interrupt again to exit without a checkpoint");
            std::thread::spawn(exit_unless_saving);
        }
    };
    ctrlc::set_handler(handler).map_err(|error| CliError::Incomplete(error.to_string()))
}

/// Ends the phases that do not poll [`STOP_REQUESTED`], such as rule evaluation, indexing and downloads. A
/// model directory is consistent whenever the process exits.
fn exit_unless_saving() {
    std::thread::sleep(EXIT_DELAY);
    if !HAS_UNSAVED_UPDATES.load(Ordering::Relaxed) {
        CliError::Incomplete("interrupted; any earlier model or checkpoint is intact".into())
            .print_message();
        std::process::exit(1);
    }
}

/// Runs `training` on `device` with a progress bar for each engine, until it ends or a signal
/// stops it.
pub fn run_interruptibly(training: Training, device: DeviceChoice) -> cob::Result<Outcome> {
    let mut current: Option<((EngineKind, bool), ProgressDisplay)> = None;
    let show_progress = move |progress: &Progress| {
        let Progress { engine, is_auxiliary, updates, done, loss, checkpointed, .. } = *progress;
        // The auxiliary engines of the language model are never checkpointed.
        HAS_UNSAVED_UPDATES.store(!is_auxiliary && !checkpointed, Ordering::Relaxed);
        current.take_if(|(stage, _)| *stage != (engine, is_auxiliary));
        let (_, display) = current.get_or_insert_with(|| {
            configure_allocator(engine, device);
            ((engine, is_auxiliary), ProgressDisplay::new(engine))
        });
        let purpose = if is_auxiliary { ", auxiliary model for lm" } else { "" };
        display.set_progress(done, &format!("{updates} updates, loss {loss:.3}{purpose}"));
        if STOP_REQUESTED.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let outcome = training
        .with_device(device)
        .observe(show_progress)
        .with_cancel_flag(&STOP_REQUESTED)
        .run()?;
    if outcome.finished {
        HAS_UNSAVED_UPDATES.store(false, Ordering::Relaxed);
    }
    Ok(outcome)
}
