//! A benchmark of training and querying on the generated graph, at two sizes a factor of ten apart.

use anyhow::Result;

use super::harness::Harness;
use super::hubs::{HubGraph, TRIPLES_PER_ENTITY};
use super::table::{Measurement, TableLine};

const ENTITY_COUNT: u64 = 1_000_000;
/// The number of updates is proportional to the graph's size. All other settings are equal.
const ENTITIES_PER_UPDATE: u64 = 250;
const SETTINGS: [&str; 4] = ["--set", "link.rank=32", "--max-memory", "12GB"];
/// A `2p` query: the locations of one entity's neighbours.
const QUERY: &str = r#"answer(X) :- "P4"("Q77", Y), "P2"(Y, X)."#;

/// Measures the time and memory of `cob train` and `cob ask` at both sizes.
pub fn time_scaling(harness: &Harness) -> Result<Vec<TableLine>> {
    let max_entity_count = if harness.options.quick { ENTITY_COUNT / 100 } else { ENTITY_COUNT };
    let mut lines = Vec::new();
    for entity_count in [max_entity_count / 10, max_entity_count] {
        let graph = harness.temp_path("hubs.tsv");
        let model = harness.temp_path(&format!("hubs-{entity_count}.cob"));
        HubGraph::new(entity_count, 0)?.save(&graph)?;
        let size =
            format!("{entity_count} entities and {} triples", TRIPLES_PER_ENTITY * entity_count);
        let updates = (entity_count / ENTITIES_PER_UPDATE).to_string();
        let mut train = harness.cob_command("train");
        train.arg(&graph).arg("--out").arg(&model).args(["--device", harness.device()]);
        let run = harness.time_command(train.args(["--updates", &updates]).args(SETTINGS))?;
        let cpu_time = Measurement::Seconds(run.cpu_seconds);
        let work = format!("Training, {size}, {updates} updates ({cpu_time} of processor time)");
        lines.push(TableLine { work, cob: run.wall_time_result(), peer: None });
        for engine in ["exact", "link", "box"] {
            let mut ask = harness.cob_command("ask");
            let cob =
                harness.time_median_run(5, ask.arg(&model).args([QUERY, "--engine", engine]))?;
            let work = format!("One `cob ask --engine {engine}`, {size}");
            lines.push(TableLine { work, cob: cob.wall_time_result(), peer: None });
        }
    }
    Ok(lines)
}
