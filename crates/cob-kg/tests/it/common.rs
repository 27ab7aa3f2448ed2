//! Random graphs and queries, and a plain reference for their answers.

use std::collections::BTreeSet;
use std::io::Write;

use cob_kg::{Dataset, EntityId, Query, Triple};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tempfile::TempDir;

pub const RELATION_COUNT: usize = 3;

pub fn seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub fn create_directory<C: AsRef<[u8]>>(files: &[(&str, C)]) -> TempDir {
    let directory = tempfile::tempdir().expect("a temporary directory");
    for (name, content) in files {
        std::fs::write(directory.path().join(name), content).expect("a temporary file");
    }
    directory
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("writing to memory")
}

#[track_caller]
pub fn assert_message_contains(error: impl ToString, parts: &[&str]) {
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} not all in:\n{message}");
}

/// A ring, so that entity `eN` has id N, and `edges` more that favour low ids, which gives them high degrees.
pub fn random_dataset(entities: usize, edges: usize, seed: u64) -> Dataset {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut triples: Vec<_> =
        (0..entities).map(|e| (e, e % RELATION_COUNT, (e + 1) % entities)).collect();
    for _ in 0..edges {
        let [head, tail] = [0; 2].map(|_| (rng.random::<f64>().powi(4) * entities as f64) as usize);
        triples.push((head, rng.random_range(0..RELATION_COUNT), tail));
    }
    let names: Vec<_> = triples
        .iter()
        .map(|(h, r, t)| [format!("e{h}"), format!("r{r}"), format!("e{t}")])
        .collect();
    Dataset::from_triples(names.iter().map(|[h, r, t]| (&**h, &**r, &**t)))
}

/// Any tree whose intersections are flat.
pub fn any_query(entities: u32) -> impl Strategy<Value = Query> {
    cob_kg::strategy::query(entities as usize, 2 * RELATION_COUNT)
}

pub fn evaluate_naively(query: &Query, triples: &[Triple], entities: usize) -> BTreeSet<EntityId> {
    let sets: Vec<_> =
        query.children().iter().map(|child| evaluate_naively(child, triples, entities)).collect();
    let all = (0..entities as u32).map(EntityId);
    match query {
        Query::Entity(entity) => [*entity].into(),
        Query::Any => all.collect(),
        Query::Project(hop, _) => triples
            .iter()
            .filter(|triple| triple.relation == hop.relation())
            .map(|t| if hop.is_backward() { (t.tail, t.head) } else { (t.head, t.tail) })
            .filter_map(|(from, to)| sets[0].contains(&from).then_some(to))
            .collect(),
        Query::And(_) => all.filter(|e| sets.iter().all(|set| set.contains(e))).collect(),
        Query::Or(_) => all.filter(|e| sets.iter().any(|set| set.contains(e))).collect(),
        Query::Not(_) => all.filter(|e| !sets[0].contains(e)).collect(),
    }
}
