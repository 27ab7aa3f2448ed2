//! The configuration of a benchmark row, applied equally to `cob` and to its peers.

use std::fmt;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::harness::{Harness, Run};

/// Makes glibc keep freed memory, which avoids page faults on large temporaries, like the caching
/// allocator that PyTorch recommends. It raises peak memory, so the `memory` row omits it.
pub const KEEP_FREED_MEMORY: [(&str, &str); 2] =
    [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "4000000000")];

/// An execution mode of a PyTorch peer.
#[derive(Clone, Copy, PartialEq)]
pub struct Mode {
    /// The peer's name in the table.
    pub name: &'static str,
    /// The flags of the peer's script that select the mode.
    pub flags: &'static [&'static str],
}

pub const EAGER: Mode = Mode { name: "PyTorch, eager", flags: &[] };
pub const COMPILED: Mode = Mode { name: "PyTorch, compiled", flags: &["--compile"] };

/// A dataset in `COB_DATA`.
#[derive(Clone, Copy)]
pub struct Graph {
    pub directory_name: &'static str,
    pub title: &'static str,
}

pub const FB15K: Graph = Graph { directory_name: "fb15k-237", title: "FB15k-237" };
pub const NELL: Graph = Graph { directory_name: "nell-betae", title: "NELL" };
pub const CODEX: Graph = Graph { directory_name: "codex-s", title: "CoDEx-S" };
pub const UMLS: Graph = Graph { directory_name: "umls", title: "UMLS" };

/// A graph and the settings that differ from the defaults.
#[derive(Clone, Copy)]
pub struct Setup {
    pub graph: Graph,
    /// The value of `--engine`. `None` trains the default engines.
    engine: Option<&'static str>,
    pub paper: bool,
    dim: Option<usize>,
    threads: Option<usize>,
    avx2: bool,
}

impl Setup {
    pub fn new(graph: Graph) -> Self {
        Self { graph, engine: Some("box"), paper: false, dim: None, threads: None, avx2: false }
    }

    pub fn with_engine(self, engine: Option<&'static str>) -> Self {
        Self { engine, ..self }
    }

    pub fn with_paper_preset(self) -> Self {
        Self { paper: true, ..self }
    }

    pub fn with_dim(self, dim: usize) -> Self {
        Self { dim: Some(dim), ..self }
    }

    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    pub fn with_avx2(self) -> Self {
        Self { avx2: true, ..self }
    }

    fn thread_count(self, harness: &Harness) -> String {
        self.threads.unwrap_or_else(|| harness.thread_count()).to_string()
    }

    /// Creates a `cob` command with this setup's device, threads and instruction set.
    pub fn cob_command(self, harness: &Harness, subcommand: &str) -> Command {
        let mut command = harness.cob_command(subcommand);
        command.args(["--device", harness.device(), "--threads", &self.thread_count(harness)]);
        if self.avx2 {
            command.env("COB_SIMD", "avx2");
        }
        command
    }

    /// Creates a peer command with this setup's device, threads and instruction set.
    pub fn peer_command(self, harness: &Harness, script: &str) -> Command {
        let mut command = harness.peer_command(script);
        let threads = self.thread_count(harness);
        command.args(["--device", harness.device()]);
        command.env("OMP_NUM_THREADS", &threads).env("MKL_NUM_THREADS", &threads);
        if self.avx2 {
            command.env("ATEN_CPU_CAPABILITY", "avx2");
            command.env("MKL_ENABLE_INSTRUCTIONS", "AVX2").env("ONEDNN_MAX_CPU_ISA", "AVX2");
        }
        command
    }

    /// Trains from scratch for a `budget` such as `--updates 100`, and returns the model directory
    /// and the run.
    pub fn train_model(self, harness: &Harness, budget: [&str; 2]) -> Result<(PathBuf, Run)> {
        let model = harness.temp_path("model");
        if model.exists() {
            fs::remove_dir_all(&model)?;
        }
        let mut train = self.cob_command(harness, "train");
        train.arg(harness.data_path(self.graph.directory_name)?).arg("--out").arg(&model);
        train.args(self.engine.iter().flat_map(|engine| ["--engine", engine])).args(budget);
        if self.paper {
            train.args(["--preset", "paper"]);
        }
        if let Some(dim) = self.dim {
            train.args(["--set", &format!("box.dim={dim}")]);
        }
        Ok((model, harness.time_command(&mut train)?))
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(self.graph.title.to_owned()),
            self.paper.then(|| "paper's preset".to_owned()),
            self.dim.map(|dim| format!("d = {dim}")),
            self.threads.map(|threads| format!("`--threads {threads}`")),
            self.avx2.then(|| "AVX2".to_owned()),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
