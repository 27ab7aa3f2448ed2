//! The graph and the queries that the benchmarks share.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use cob_kg::{Case, Dataset, Graph, Protocol, Query, Shape, Split};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tempfile::TempDir;

use crate::Result;

pub const ENTITY_COUNT: usize = 14_505;
const RELATION_COUNT: usize = 237;
const SPLIT_SIZES: [(Split, usize); 3] =
    [(Split::Train, 272_000), (Split::Valid, 17_500), (Split::Test, 20_500)];
const QUERIES_PER_SHAPE: usize = 32;

pub struct BenchmarkData {
    /// Part of each group's name, so that Criterion never compares results from different graphs.
    pub name: &'static str,
    pub directory: PathBuf,
    pub graph: Arc<Graph>,
    pub protocol: Protocol,
    /// Validation queries of the positive shapes.
    pub cases: Vec<Case>,
    _temp_directory: TempDir,
}

impl BenchmarkData {
    pub fn new() -> Result<Self> {
        let temp_directory = tempfile::tempdir()?;
        let (name, directory) = match env::var_os("COB_DATA") {
            Some(data) => ("fb15k-237", PathBuf::from(data).join("fb15k-237")),
            None => ("generated", generate_graph(&temp_directory)?),
        };
        let dataset = Dataset::open(&directory)?;
        let protocol = Protocol::new(&dataset, Split::Valid);
        let cases = protocol.sample(&Shape::POSITIVE, Some(QUERIES_PER_SHAPE), 0);
        Ok(Self {
            name,
            directory,
            graph: Arc::new(dataset.observed()),
            protocol,
            cases,
            _temp_directory: temp_directory,
        })
    }

    pub fn queries(&self) -> Vec<&Query> {
        self.cases.iter().map(|case| &case.query).collect()
    }
}

pub fn seeded_rng() -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(0)
}

/// Writes a graph whose tails and relations have a skewed distribution, as in real graphs.
fn generate_graph(directory: &TempDir) -> Result<PathBuf> {
    let mut rng = seeded_rng();
    let mut skewed =
        |count: usize, power| (rng.random::<f64>().powi(power) * count as f64) as usize;
    for (split, triples) in SPLIT_SIZES {
        let line = |_| {
            format!(
                "e{}\tr{}\te{}\n",
                skewed(ENTITY_COUNT, 1),
                skewed(RELATION_COUNT, 4),
                skewed(ENTITY_COUNT, 4)
            )
        };
        fs::write(
            directory.path().join(format!("{split}.txt")),
            (0..triples).map(line).collect::<String>(),
        )?;
    }
    Ok(directory.path().to_owned())
}
