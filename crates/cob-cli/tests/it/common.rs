//! The temporary directory in which each test runs `cob`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub const QUERY: &str = "answer(X) :- borders(chile, C), capital(C, X).";
/// Settings that train in milliseconds.
pub const SMALL_SETTINGS: &str =
    "--set box.dim=16 --set box.hidden=8 --set box.batch=32 --set box.negatives=16";

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name)
}

/// A temporary directory with the bundled graph as `countries` and a tiny T5 as `t5`.
pub struct TestDirectory(TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        directory.copy_fixture("countries", "countries");
        directory.copy_fixture("tiny-t5", "t5");
        directory
    }

    /// Copies the fixture directory `name` to the subdirectory `target`.
    pub fn copy_fixture(&self, name: &str, target: &str) {
        let target = self.path().join(target);
        fs::create_dir(&target).unwrap();
        for file in get_fixture_path(name).read_dir().unwrap().map(Result::unwrap) {
            fs::copy(file.path(), target.join(file.file_name())).unwrap();
        }
    }

    /// Also trains boxes on the bundled graph, and saves them as `model`.
    pub fn with_box_model() -> Self {
        let directory = Self::new();
        directory.run_json(
            &format!("train countries --out model --engine box --updates 10 {SMALL_SETTINGS}"),
            &[],
        );
        directory
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), contents).unwrap();
    }

    /// Builds a `cob` command from `arguments`, split at whitespace, and the unsplit `extra_args`.
    pub fn build_command(&self, arguments: &str, extra_args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cob"));
        command.current_dir(self.path()).args(arguments.split_whitespace()).args(extra_args);
        command
    }

    /// Builds a command that runs `script` in a shell with `cob` on its `PATH`.
    #[cfg(unix)]
    pub fn build_shell_command(&self, script: &str) -> Command {
        let binary_directory = Path::new(env!("CARGO_BIN_EXE_cob")).parent().unwrap();
        let path = format!("{}:{}", binary_directory.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.current_dir(self.path()).env("PATH", path).args(["-c", script]);
        command
    }

    pub fn run_text(&self, arguments: &str, extra_args: &[&str]) -> String {
        let Output { status, stdout, stderr } =
            self.build_command(arguments, extra_args).output().unwrap();
        assert!(status.success(), "cob {arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Runs `cob` with `--json`, and parses each line of the output.
    pub fn run_json(&self, arguments: &str, extra_args: &[&str]) -> Vec<Value> {
        let text = self.run_text(&format!("{arguments} --json"), extra_args);
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Asserts exit status 2, no output, and a message with each of `expected`.
    pub fn assert_usage_error(&self, arguments: &str, extra_args: &[&str], expected: &[&str]) {
        let Output { status, stdout, stderr } =
            self.build_command(arguments, extra_args).output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        assert_eq!((status.code(), stdout.len()), (Some(2), 0), "cob {arguments}: {message}");
        assert!(expected.iter().all(|part| message.contains(part)), "cob {arguments}: {message}");
    }
}
