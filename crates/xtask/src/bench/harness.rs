//! The benchmark harness: commands for cob and its peers, data paths, and process timing.

use std::env;
use std::fs::{self, File};
use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use wait4::Wait4;

use super::table::{Measurement, Outcome};
use crate::cargo::Workspace;
use crate::{install, libtorch, process};

/// The flags of `cargo xtask bench`.
#[derive(Default)]
pub struct Options {
    pub quick: bool,
    pub cuda: bool,
}

/// A default-feature build of `cob`, a Python for the peers, and their working directories.
pub struct Harness {
    pub options: Options,
    cob: PathBuf,
    python: PathBuf,
    /// The output of `environment.py`.
    environment: Value,
    peers_directory: PathBuf,
    data_directory: PathBuf,
    temp_directory: PathBuf,
}

/// The resource usage and output of a completed process.
pub struct Run {
    /// The wall time from start to exit.
    pub seconds: f64,
    /// The user and system CPU time.
    pub cpu_seconds: f64,
    /// Peak resident memory, in bytes.
    pub memory: u64,
    /// The JSON values on its stdout.
    pub output: Vec<Value>,
}

impl Harness {
    /// Builds `cob`, and installs the peers' Python packages if needed.
    pub fn set_up(options: Options) -> Result<Self> {
        let data_directory = env::var_os("COB_DATA").filter(|value| !value.is_empty());
        let data_directory = data_directory.context(
            "set COB_DATA to the directory of the datasets; see `cargo xtask bench --help`",
        )?;
        let workspace = Workspace::locate()?;
        let python = match env::var_os("COB_PYTHON") {
            Some(python) => python.into(),
            None => install::create_virtual_environment(
                &format!("peers-transformers-torch-{}", libtorch::VERSION),
                &[
                    &format!("torch=={}", libtorch::VERSION),
                    "numpy>=2,<3",
                    "safetensors==0.8.0",
                    "pandas>=3,<4",
                    "pyarrow",
                    "transformers>=5.27,<6",
                ],
            )?,
        };
        let temp_directory = workspace.target.join("bench/scratch");
        if temp_directory.exists() {
            fs::remove_dir_all(&temp_directory)?;
        }
        fs::create_dir_all(&temp_directory)?;
        let mut harness = Self {
            options,
            cob: workspace.build_cob("bench", |_| ())?,
            python,
            environment: Value::Null,
            peers_directory: workspace.root.join("benches/peers"),
            data_directory: path::absolute(data_directory)?,
            temp_directory,
        };
        let described =
            harness.time_command(harness.peer_command("environment.py").arg(harness.device()))?;
        harness.environment = described.get_value("")?.clone();
        Ok(harness)
    }

    /// Describes the machine and the software versions in one line.
    pub fn describe_environment(&self) -> Result<String> {
        let about = self.environment["about"]
            .as_str()
            .context("the output of environment.py has no `about`")?;
        let warning =
            if self.options.quick { " A quick run: the timings are meaningless." } else { "" };
        Ok(format!("{about}; {} threads.{warning}", self.thread_count()))
    }

    /// The value of `--device` for cob and its peers.
    pub fn device(&self) -> &'static str {
        if self.options.cuda { "cuda" } else { "cpu" }
    }

    /// The default thread count of cob and its peers.
    pub fn thread_count(&self) -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    /// Scales a repetition `count` that suits a CPU down for `--quick` or up for a GPU.
    pub fn scale_repetitions(&self, count: usize) -> usize {
        match self.options {
            Options { quick: true, .. } => count.div_ceil(50),
            Options { cuda: true, .. } => count * 10,
            _ => count,
        }
    }

    /// Returns the path of `name` in `COB_DATA`, which must exist.
    pub fn data_path(&self, name: &str) -> Result<PathBuf> {
        let path = self.data_directory.join(name);
        ensure!(path.exists(), "{} is missing (COB_DATA sets the data directory)", path.display());
        Ok(path)
    }

    /// Returns a path in a directory that is emptied before each `cargo xtask bench`.
    pub fn temp_path(&self, name: &str) -> PathBuf {
        self.temp_directory.join(name)
    }

    /// Creates the command `cob SUBCOMMAND --json`.
    pub fn cob_command(&self, subcommand: &str) -> Command {
        let mut command = self.program_command(&self.cob);
        command.args([subcommand, "--json"]);
        command
    }

    /// Creates a command for an executable that links the cob crates.
    pub fn program_command(&self, path: &Path) -> Command {
        let mut command = Command::new(path);
        if let (true, Some(packages)) = (self.options.cuda, self.environment["packages"].as_str()) {
            // cob needs NVRTC and cuBLAS, which PyTorch's installation includes.
            libtorch::prepend_library_path(
                &mut command,
                &[PathBuf::from(packages).join(libtorch::NVIDIA_LIBRARIES)],
            );
        }
        command
    }

    /// Creates a command that runs `script` in `benches/peers`.
    pub fn peer_command(&self, script: &str) -> Command {
        let mut command = Command::new(&self.python);
        command.arg(self.peers_directory.join(script));
        // `torch.compile` takes CXX as one program's name, and fails on a value like `ccache g++`.
        if env::var("CXX").is_ok_and(|compiler| compiler.contains(' ')) {
            command.env_remove("CXX");
        }
        command
    }

    /// Runs and times `command`. Its stderr is reported only if it fails.
    pub fn time_command(&self, command: &mut Command) -> Result<Run> {
        let log = self.temp_path("stderr.log");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&log)?);
        let mut stdout = Vec::new();
        let start = Instant::now();
        let mut child = command.spawn().with_context(|| process::spawn_error_message(command))?;
        child.stdout.take().context("the child has no pipe")?.read_to_end(&mut stdout)?;
        let exit = child.wait4()?;
        let seconds = start.elapsed().as_secs_f64();
        process::check_status(command, exit.status)
            .with_context(|| fs::read_to_string(&log).unwrap_or_default())?;
        Ok(Run {
            seconds,
            cpu_seconds: (exit.rusage.utime + exit.rusage.stime).as_secs_f64(),
            memory: exit.rusage.maxrss,
            output: process::parse_json(command, &stdout)?,
        })
    }

    /// Runs `command` `count` times and returns the run with the median wall time.
    pub fn time_median_run(&self, count: usize, command: &mut Command) -> Result<Run> {
        let count = if self.options.quick { 1 } else { count };
        let mut runs =
            (0..count).map(|_| self.time_command(command)).collect::<Result<Vec<_>>>()?;
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(runs.swap_remove(count / 2))
    }
}

impl Run {
    /// Returns the value at the JSON `pointer` in the first output value.
    pub fn get_value(&self, pointer: &str) -> Result<&Value> {
        let value = self.output.first().and_then(|output| output.pointer(pointer));
        value.with_context(|| format!("the output has no {pointer}"))
    }

    /// Returns the number at the JSON `pointer` in the first output value.
    pub fn get_number(&self, pointer: &str) -> Result<f64> {
        self.get_value(pointer)?.as_f64().with_context(|| format!("{pointer} is not a number"))
    }

    /// Pairs `measurement` with this run's peak memory.
    pub fn result_with(&self, measurement: Measurement) -> Outcome {
        Outcome { measurement, memory: Some(self.memory) }
    }

    /// Returns the wall time and peak memory of the whole command.
    pub fn wall_time_result(&self) -> Outcome {
        self.result_with(Measurement::Seconds(self.seconds))
    }
}
