//! A benchmark of loading the generated graph, against pandas.
//!
//! cob's time covers the whole command, which also sorts and deduplicates the triples. The peer's
//! time covers only reading and id assignment, without starting Python or importing pandas.

use anyhow::{Result, ensure};

use super::harness::Harness;
use super::hubs::{HubGraph, TRIPLES_PER_ENTITY};
use super::table::{Measurement, TableLine};

const ENTITY_COUNT: u64 = 1_000_000;
const RUN_COUNT: usize = 5;
/// The methods of `benches/peers/load.py`, with their labels.
const PEERS: [(&str, &str); 2] = [
    ("factorize", "pandas: pyarrow, one `factorize` of both ends"),
    ("columns", "pandas: pyarrow, a thread for each column"),
];

pub fn time_loading(harness: &Harness) -> Result<Vec<TableLine>> {
    let entity_count = if harness.options.quick { ENTITY_COUNT / 100 } else { ENTITY_COUNT };
    let graph = harness.temp_path("hubs.tsv");
    HubGraph::new(entity_count, 0)?.save(&graph)?;
    let work = format!(
        "Loading {entity_count} entities and {} triples",
        TRIPLES_PER_ENTITY * entity_count
    );
    let cob = harness.time_median_run(RUN_COUNT, harness.cob_command("stats").arg(&graph))?;
    let line = |(method, name): (&str, &str)| {
        let peer = harness
            .time_median_run(RUN_COUNT, harness.peer_command("load.py").arg(&graph).arg(method))?;
        for key in ["entities", "relations", "triples"] {
            ensure!(
                peer.get_value(&format!("/counts/{key}"))? == cob.get_value(&format!("/{key}"))?,
                "cob and `load.py {method}` count different numbers of {key}"
            );
        }
        let seconds = Measurement::Seconds(peer.get_number("/seconds")?);
        Ok(TableLine::with_peer(&work, cob.wall_time_result(), name, peer.result_with(seconds)))
    };
    PEERS.into_iter().map(line).collect()
}
