//! Benchmarks of the language model against Hugging Face transformers.

use anyhow::Result;

use super::harness::Harness;
use super::setup::{Graph, KEEP_FREED_MEMORY, Mode, Setup};
use super::table::{Measurement, TableLine};
use crate::cargo::Workspace;
use crate::libtorch::Libtorch;

/// The number of examples in the paper's three epochs.
const PAPER_EXAMPLE_COUNT: f64 = 494_000.0;

/// A configuration of the language model, with its workload size on a CPU.
pub struct LmVariant {
    name: &'static str,
    title: &'static str,
    update_count: usize,
    queries_per_shape: usize,
}

pub const DEFAULT: LmVariant = LmVariant {
    name: "default",
    title: "default form against the paper's",
    update_count: 8,
    queries_per_shape: 16,
};
pub const LARGE: LmVariant = LmVariant {
    name: "large",
    title: "the same in batches of 256",
    update_count: 2,
    queries_per_shape: 16,
};
pub const PAPER: LmVariant =
    LmVariant { name: "paper", title: "the same tokens", update_count: 3, queries_per_shape: 7 };

/// Times one training example and one query. The peer always runs the paper's configuration.
pub fn time_language_model(
    harness: &Harness,
    graph: Graph,
    variant: &LmVariant,
    mode: Mode,
) -> Result<Vec<TableLine>> {
    let libtorch = Libtorch::set_up()?;
    let timer =
        Workspace::locate()?.build_executable("lm", "cob-benches", "lm-timer", |cargo| {
            libtorch.configure_build(cargo).args(["--features", "lm"]);
        })?;
    let mut timer = harness.program_command(&timer);
    let work = harness.temp_path("tokens.json");
    timer.arg(variant.name).arg(harness.data_path(graph.directory_name)?).arg(&work);
    let counts = [variant.update_count, variant.queries_per_shape];
    timer
        .args(counts.map(|count| harness.scale_repetitions(count).to_string()))
        .arg(harness.device());
    let cob = harness
        .time_command(libtorch.configure_library_path(&mut timer).envs(KEEP_FREED_MEMORY))?;
    let mut peer = Setup::new(graph).peer_command(harness, "t5.py");
    let peer = harness.time_command(peer.arg(&work).args(mode.flags).envs(KEEP_FREED_MEMORY))?;

    let tokens = [cob.get_number("/tokens/0")?, cob.get_number("/tokens/1")?];
    let jobs = [
        (
            format!("Fine-tuning on an example of {} + {} tokens", tokens[0], tokens[1]),
            "/example",
            1.0,
        ),
        (
            "Fine-tuning on 494,000, scaled from that, without preparation".into(),
            "/example",
            PAPER_EXAMPLE_COUNT,
        ),
        ("Answering a query".into(), "/question", 1.0),
    ];
    let line = |(job, pointer, count): (String, &str, f64)| {
        let [cob, peer] = [&cob, &peer].map(|run| {
            run.get_number(pointer)
                .map(|seconds| run.result_with(Measurement::Seconds(seconds * count)))
        });
        let work = format!("{job}, {}, {}", graph.title, variant.title);
        Ok(TableLine::with_peer(&work, cob?, mode.name.replace("PyTorch", "transformers"), peer?))
    };
    jobs.into_iter().map(line).collect()
}
