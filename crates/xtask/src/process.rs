//! Subprocess helpers whose errors name the failed command.

use std::io::{self, Write};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Formats the program and its arguments for an error message.
pub fn format_command(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    format!("`{}`", words.join(" "))
}

/// Returns the error message for a command that could not be spawned.
pub fn spawn_error_message(command: &Command) -> String {
    format!("cannot start {}", format_command(command))
}

/// Returns an error unless `status` is a success.
pub fn check_status(command: &Command, status: ExitStatus) -> Result<()> {
    ensure!(status.success(), "{} failed ({status})", format_command(command));
    Ok(())
}

/// Runs `command` to completion and checks its exit status.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| spawn_error_message(command))?;
    check_status(command, status)
}

/// Runs a set-up step with no stdin and with stdout redirected to stderr, so both streams remain
/// available to the task.
pub fn run_setup_step(command: &mut Command) -> Result<()> {
    run(command.stdin(Stdio::null()).stdout(io::stderr()))
}

/// Returns true if `command` starts and succeeds. Its output is discarded.
pub fn is_successful(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// Writes `input` to the stdin of `command`, and parses its stdout as a sequence of JSON values.
pub fn read_json(command: &mut Command, input: &str) -> Result<Vec<Value>> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| spawn_error_message(command))?;
    let stdin = child.stdin.take();
    let output = thread::scope(|scope| {
        // A write error is ignored: if the child closes stdin, its exit status reports the cause.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        child.wait_with_output()
    })?;
    check_status(command, output.status)?;
    parse_json(command, &output.stdout)
}

/// Parses `stdout` of `command` as a sequence of JSON values.
pub fn parse_json(command: &Command, stdout: &[u8]) -> Result<Vec<Value>> {
    serde_json::Deserializer::from_slice(stdout)
        .into_iter()
        .collect::<Result<_, _>>()
        .with_context(|| format!("{} did not print JSON", format_command(command)))
}

/// Replaces this process with `command`, which inherits its streams and receives its signals.
#[cfg(unix)]
pub fn exec_command(command: &mut Command) -> Result<ExitCode> {
    use std::os::unix::process::CommandExt;
    Err(command.exec()).with_context(|| spawn_error_message(command))
}

/// Runs `command` with this process's streams and returns its exit code.
#[cfg(not(unix))]
pub fn exec_command(command: &mut Command) -> Result<ExitCode> {
    let status = command.status().with_context(|| spawn_error_message(command))?;
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
}
