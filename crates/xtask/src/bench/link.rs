//! Benchmarks of the link engine against ComplEx in PyTorch.
//!
//! The peer's batches and query trees are prepared before timing starts. cob's times include
//! sampling batches, parsing each query and proving its known answers.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::boxes::{POSITIVE_SHAPES, find_weights, sample_test_queries};
use super::harness::Harness;
use super::setup::{COMPILED, EAGER, Graph, KEEP_FREED_MEMORY, Mode, Setup};
use super::table::{Measurement, TableLine};
use crate::cargo::Workspace;

/// Builds `benches/link.rs`, which times the library, and returns its command for `job`.
fn timer_command(harness: &Harness, job: &str) -> Result<Command> {
    let program =
        Workspace::locate()?.build_executable("bench", "cob-benches", "link-timer", |_| ())?;
    let mut command = harness.program_command(&program);
    command.arg(job);
    Ok(command)
}

/// Times an epoch for each graph and embedding rank in `workloads`, extrapolated from the time of
/// an update.
pub fn time_epochs(harness: &Harness, workloads: &[(Graph, usize)]) -> Result<Vec<TableLine>> {
    let mut lines = Vec::new();
    for &(graph, rank) in workloads {
        let graph_directory = harness.data_path(graph.directory_name)?;
        let batches = harness.temp_path("edges.pkl");
        let rank = rank.to_string();
        let updates = harness.scale_repetitions(100).to_string();
        harness.time_command(
            harness.peer_command("prepare.py").arg("edges").arg(&graph_directory).arg(&batches),
        )?;
        let cob =
            harness.time_command(timer_command(harness, "epoch")?.arg(&graph_directory).args([
                &rank,
                &updates,
                harness.device(),
            ]))?;
        let update_seconds = cob.get_number("/seconds")?;
        let updates_per_epoch = cob.get_number("/epoch")?;
        for Mode { name, flags } in [EAGER, COMPILED] {
            let mut peer = Setup::new(graph).peer_command(harness, "embedding.py");
            peer.arg(&batches).arg(&rank).args(flags).envs(KEEP_FREED_MEMORY);
            let peer = harness.time_command(
                peer.args(["--seconds", if harness.options.quick { "0" } else { "3" }]),
            )?;
            let flops = peer.get_number("/operations")? / update_seconds;
            let peak_flops = cob.get_number("/peak")?;
            let work = format!(
                "An epoch of ComplEx, {}, rank {rank} (cob: {:.0} GFLOPS, {:.0}% of a large product's)",
                graph.title,
                flops / 1e9,
                100.0 * flops / peak_flops
            );
            let peer_result = peer.result_with(Measurement::Seconds(
                peer.get_number("/seconds")? * updates_per_epoch,
            ));
            lines.push(TableLine::with_peer(
                &work,
                cob.result_with(Measurement::Seconds(update_seconds * updates_per_epoch)),
                name,
                peer_result,
            ));
        }
    }
    Ok(lines)
}

/// Measures the median and mean latency of test queries, asked one at a time with shapes
/// interleaved. `rank` is the embedding rank that a full training selects.
pub fn time_queries(harness: &Harness, graph: Graph, rank: usize) -> Result<Vec<TableLine>> {
    let setup = Setup::new(graph);
    let graph_directory = harness.data_path(graph.directory_name)?;
    let model = harness.temp_path(&format!("link-{}", graph.directory_name));
    let mut train = setup.cob_command(harness, "train");
    train
        .arg(&graph_directory)
        .arg("--out")
        .arg(&model)
        .args(["--engine", "link", "--time", "15s"]);
    harness.time_command(train.args(["--set", &format!("link.rank={rank}")]))?;

    let queries = harness.temp_path("questions.jsonl");
    let trees = harness.temp_path("trees.pkl");
    let per_shape = harness.scale_repetitions(100).min(100);
    let sampled = sample_test_queries(harness, graph, POSITIVE_SHAPES, per_shape)?.output;
    let interleaved =
        (0..per_shape).flat_map(|first| sampled.iter().skip(first).step_by(per_shape));
    fs::write(&queries, interleaved.map(|line| format!("{line}\n")).collect::<String>())?;
    harness.time_command(
        harness
            .peer_command("prepare.py")
            .arg("trees")
            .arg(&graph_directory)
            .arg(&trees)
            .arg(&queries),
    )?;

    let cob = harness.time_command(timer_command(harness, "answer")?.arg(&model).arg(&queries))?;
    let mut peer = setup.peer_command(harness, "beam.py");
    peer.arg(find_weights(&model)?).arg(trees).envs(KEEP_FREED_MEMORY);
    let peer = harness.time_command(&mut peer)?;
    let line = |average: &str| {
        let work = format!("The {average} of {} questions, {setup}, rank {rank}", sampled.len());
        let [cob, peer] = [&cob, &peer].map(|run| {
            Ok::<_, anyhow::Error>(
                run.result_with(Measurement::Seconds(run.get_number(&format!("/{average}"))?)),
            )
        });
        Ok(TableLine::with_peer(&work, cob?, "PyTorch, a beam of 32", peer?))
    };
    ["median", "mean"].into_iter().map(line).collect()
}
