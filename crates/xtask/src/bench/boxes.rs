//! Benchmarks of the box engine against Query2Box in PyTorch.
//!
//! The peer's inputs are prepared before timing starts, so its times exclude sampling batches,
//! parsing the graph and computing answer sets. cob's times include all of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::harness::{Harness, Run};
use super::setup::{COMPILED, EAGER, Graph, KEEP_FREED_MEMORY, Mode, Setup};
use super::table::{Measurement, Outcome, TableLine};

pub const POSITIVE_SHAPES: &str = "1p,2p,3p,2i,3i,pi,ip,2u,up";
/// The largest MRR difference that a different summation order can cause by swapping near ties.
const MRR_TOLERANCE: f64 = 2e-4;

/// A model from a training run that is just long enough to time.
struct TrainedModel {
    setup: Setup,
    model: PathBuf,

    weights: PathBuf,
    run: Run,
}

/// Times one training update.
pub fn time_update(harness: &Harness, setup: Setup) -> Result<Vec<TableLine>> {
    TrainedModel::new(harness, setup)?.time_update(harness)
}

/// Times `cob eval` on `per_shape` queries of each positive shape.
pub fn time_ranking(harness: &Harness, setup: Setup, per_shape: usize) -> Result<Vec<TableLine>> {
    TrainedModel::new(harness, setup)?.time_ranking(harness, per_shape)
}

/// Times an update and ranking with a single trained model.
pub fn time_update_and_ranking(
    harness: &Harness,
    setup: Setup,
    per_shape: usize,
) -> Result<Vec<TableLine>> {
    let trained = TrainedModel::new(harness, setup)?;
    let mut lines = trained.time_update(harness)?;
    lines.extend(trained.time_ranking(harness, per_shape)?);
    Ok(lines)
}

/// Measures the peak memory of training with each preset. cob's includes the graph and validation.
pub fn measure_memory(harness: &Harness, graph: Graph) -> Result<Vec<TableLine>> {
    let line = |setup| {
        let trained = TrainedModel::new(harness, setup)?;
        let peer = harness.time_command(
            &mut trained.peer_training_command(harness, &trained.prepare_batches(harness)?)?,
        )?;
        let [cob, peer] =
            [&trained.run, &peer].map(|run| run.result_with(Measurement::Bytes(run.memory)));
        Ok(TableLine::with_peer(
            &format!("Peak memory of training, {setup}"),
            cob,
            EAGER.name,
            peer,
        ))
    };
    [Setup::new(graph), Setup::new(graph).with_paper_preset()].into_iter().map(line).collect()
}

/// Times the sampling of a whole test set. The peer samples a fraction, and its sampling time is
/// extrapolated.
pub fn time_sampling(harness: &Harness, graph: Graph) -> Result<Vec<TableLine>> {
    let graph_directory = harness.data_path(graph.directory_name)?;
    let one_in = if harness.options.quick { "100" } else { "4" };
    let cob = harness.time_median_run(
        3,
        harness.cob_command("sample").arg(&graph_directory).args(["--split", "test"]),
    )?;
    let peer = harness.time_command(
        harness.peer_command("sample.py").arg(&graph_directory).args(["--one-in", one_in]),
    )?;

    let queries = cob.output.len();
    let sampling_seconds = peer.get_number("/seconds")?;
    let extrapolated_seconds = peer.seconds - sampling_seconds
        + sampling_seconds * queries as f64 / peer.get_number("/queries")?;
    // Memory use cannot be extrapolated from a fraction.
    let peer = Outcome { measurement: Measurement::Seconds(extrapolated_seconds), memory: None };
    let work = format!("Sampling {queries} test queries, {}", graph.title);
    Ok(vec![TableLine::with_peer(
        &work,
        cob.wall_time_result(),
        format!("Python sets, scaled from 1/{one_in}"),
        peer,
    )])
}

/// Times one `2p` query, including process start-up.
pub fn time_query(harness: &Harness, graph: Graph) -> Result<Vec<TableLine>> {
    let TrainedModel { setup, model, weights, .. } = TrainedModel::new(harness, Setup::new(graph))?;
    let graph_directory = harness.data_path(graph.directory_name)?;
    let index = harness.temp_path("index.pkl");
    let sampled = sample_test_queries(harness, graph, "2p", 1)?;
    let query = sampled.get_value("/query")?.as_str().context("the sampled query is not text")?;
    harness.time_command(
        harness.peer_command("prepare.py").arg("index").arg(graph_directory).arg(&index),
    )?;

    let cob = harness.time_median_run(
        15,
        setup.cob_command(harness, "ask").arg(&model).args([query, "--engine", "box"]),
    )?;
    let peer = harness.time_median_run(
        5,
        setup.peer_command(harness, "ask.py").arg(weights).arg(index).arg(query),
    )?;
    let cob_entity = cob.get_value("/predicted/0/entity")?;
    let peer_entity = peer.get_value("/predicted/0/entity")?;
    ensure!(
        cob_entity == peer_entity,
        "cob predicts {cob_entity}, but the peer predicts {peer_entity}"
    );
    Ok(vec![TableLine::with_peer(
        &format!("One question from process start, {setup}"),
        cob.wall_time_result(),
        EAGER.name,
        peer.wall_time_result(),
    )])
}

/// Returns the safetensors file in the directory of a single-engine model.
pub fn find_weights(model: &Path) -> Result<PathBuf> {
    let mut paths = fs::read_dir(model)?.flatten().map(|entry| entry.path());
    let weights = paths.find(|path| path.extension().is_some_and(|name| name == "safetensors"));
    weights.with_context(|| format!("{} has no safetensors file", model.display()))
}

/// Runs `cob sample` on the test split.
pub fn sample_test_queries(
    harness: &Harness,
    graph: Graph,
    shapes: &str,
    per_shape: usize,
) -> Result<Run> {
    let mut sample = harness.cob_command("sample");
    sample
        .arg(harness.data_path(graph.directory_name)?)
        .args(["--split", "test", "--shapes", shapes]);
    harness.time_command(sample.args(["--per-shape", &per_shape.to_string()]))
}

/// Computes the time of one update from the JSON object at `pointer` in the output of `run`.
fn time_per_update(run: &Run, pointer: &str) -> Result<Outcome> {
    let seconds = run.get_number(&format!("{pointer}/seconds"))?
        / run.get_number(&format!("{pointer}/updates"))?;
    Ok(run.result_with(Measurement::Seconds(seconds)))
}

impl TrainedModel {
    fn new(harness: &Harness, setup: Setup) -> Result<Self> {
        let updates = harness.scale_repetitions(if setup.paper { 100 } else { 300 });
        let (model, run) = setup.train_model(harness, ["--updates", &updates.to_string()])?;
        Ok(Self { setup, weights: find_weights(&model)?, model, run })
    }

    /// Returns the settings that cob reported, as JSON. The peer reads them, so both use the same
    /// settings.
    fn get_settings_json(&self) -> Result<String> {
        Ok(self.run.get_value("/engines/box/settings")?.to_string())
    }

    fn prepare_batches(&self, harness: &Harness) -> Result<PathBuf> {
        let graph = harness.data_path(self.setup.graph.directory_name)?;
        let batches = harness.temp_path("batches.pkl");
        harness.time_command(
            harness
                .peer_command("prepare.py")
                .arg("batches")
                .arg(graph)
                .arg(&batches)
                .arg(self.get_settings_json()?),
        )?;
        Ok(batches)
    }

    fn peer_training_command(&self, harness: &Harness, batches: &Path) -> Result<Command> {
        let seconds = if harness.options.quick { "0" } else { "3" };
        let mut train = self.setup.peer_command(harness, "train.py");
        train.arg(batches).arg(self.get_settings_json()?).args(["--seconds", seconds]);
        Ok(train)
    }

    fn time_update(&self, harness: &Harness) -> Result<Vec<TableLine>> {
        let cob = time_per_update(&self.run, "/engines/box")?;
        let batches = self.prepare_batches(harness)?;
        let line = |mode: Mode| {
            let mut train = self.peer_training_command(harness, &batches)?;
            let peer = time_per_update(
                &harness.time_command(train.args(mode.flags).envs(KEEP_FREED_MEMORY))?,
                "",
            )?;
            Ok(TableLine::with_peer(&format!("One update, {}", self.setup), cob, mode.name, peer))
        };
        [EAGER, COMPILED].into_iter().map(line).collect()
    }

    fn time_ranking(&self, harness: &Harness, per_shape: usize) -> Result<Vec<TableLine>> {
        let setup = self.setup;
        let graph = harness.data_path(self.setup.graph.directory_name)?;
        let queries = harness.temp_path("queries.jsonl");
        let cases = harness.temp_path("cases.pkl");
        let sampled = sample_test_queries(
            harness,
            setup.graph,
            POSITIVE_SHAPES,
            harness.scale_repetitions(per_shape),
        )?
        .output;
        fs::write(&queries, sampled.iter().map(|line| format!("{line}\n")).collect::<String>())?;
        harness.time_command(
            harness.peer_command("prepare.py").arg("cases").arg(graph).arg(&cases).arg(&queries),
        )?;

        let cob = harness.time_median_run(
            3,
            setup.cob_command(harness, "eval").arg(&self.model).arg("--queries").arg(&queries),
        )?;
        let mrr = cob.get_number("/positive/mrr")?;
        let rate = sampled.len() as f64 / cob.seconds;
        let work = format!(
            "Ranking {} queries, whole command, {setup} (cob: {rate:.0} a second)",
            sampled.len()
        );
        let line = |mode: Mode| {
            let Mode { name, flags } = mode;
            let command = || {
                let mut rank = setup.peer_command(harness, "rank.py");
                rank.arg(&self.weights).arg(&cases).args(flags).envs(KEEP_FREED_MEMORY);
                rank
            };
            if mode == COMPILED {
                // Fills PyTorch's cache on disk, so that the timed run loads its kernels.
                harness.time_command(command().args(["--per-shape", "1"]))?;
            }
            let peer = harness.time_command(&mut command())?;
            let peer_mrr = peer.get_number("/mrr")?;
            ensure!(
                (mrr - peer_mrr).abs() <= MRR_TOLERANCE,
                "cob's MRR is {mrr}, and that of {name} is {peer_mrr}"
            );
            let name = format!(
                "{name} (its loop alone: {})",
                Measurement::Seconds(peer.get_number("/seconds")?)
            );
            Ok(TableLine::with_peer(&work, cob.wall_time_result(), name, peer.wall_time_result()))
        };
        [EAGER, COMPILED].into_iter().map(line).collect()
    }
}
