//! Fuzzes the decoders with corrupted models whose checksums have been recomputed.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cob::{AskOptions, EngineKind, Model};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use crate::common::{
    QUESTION, create_default_config, create_training, read_files, run_until_first_update,
};

type Files = BTreeMap<PathBuf, Vec<u8>>;

const MANIFEST: &str = "manifest.json";

/// The rounds of each test, which `COB_FUZZ` multiplies.
fn get_seeds(rounds: u64) -> std::ops::Range<u64> {
    0..rounds * std::env::var("COB_FUZZ").map_or(1, |times| times.parse().unwrap())
}

fn compute_digest(bytes: &[u8]) -> String {
    format!("{:016x}", xxh3_64(bytes))
}

/// Replaces or removes some value within `json`, or within JSON that it holds as a string.
fn mutate_json(json: &mut Value, rng: &mut Rng) {
    let inner = match json {
        Value::Object(fields) if rng.random_ratio(1, 30) => {
            let key = fields.keys().choose(rng).cloned().unwrap_or_default();
            return drop(fields.remove(&key));
        }
        Value::Object(fields) => fields.values_mut().choose(rng),
        Value::Array(items) => items.iter_mut().choose(rng),
        Value::String(text) if text.starts_with('{') => {
            let mut held = serde_json::from_str(text).unwrap();
            mutate_json(&mut held, rng);
            return *text = held.to_string();
        }
        _ => None,
    };
    match inner {
        Some(inner) if rng.random_ratio(19, 20) => mutate_json(inner, rng),
        _ => {
            let near = json.as_u64().unwrap_or(1);
            let edge_values = json!([
                0,
                1,
                -1,
                near + 1,
                near / 2,
                u32::MAX,
                u64::MAX,
                1e38,
                -0.5,
                null,
                true,
                false,
                "lm",
                "link",
                [],
                {}
            ]);
            *json = edge_values.as_array().unwrap().choose(rng).unwrap().clone();
        }
    }
}

/// Overwrites a few bytes with an edge value for lengths or floats, or truncates `bytes`.
fn mutate_bytes(bytes: &mut Vec<u8>, from: usize, rng: &mut Rng) {
    // Half of the changes go near the start, where the counts are.
    let span = ((bytes.len() - from) as f64).powf(rng.random_range(0.2..1.5_f64).min(1.0));
    let at = from + rng.random_range(0..span as usize);
    let words = [f32::NAN, f32::INFINITY, f32::MAX, -1.0, 0.0].map(f32::to_le_bytes);
    let (at, new) = match rng.random_range(0..8) {
        0 => return bytes.truncate(at),
        1 => (at, vec![253, 0, 0, 0, rng.random(), rng.random_range(0..16), 0, 0, 0]),
        2 | 3 => (at, vec![rng.random()]),
        _ => (at / 4 * 4, words.choose(rng).unwrap().repeat(1 << rng.random_range(0..12))),
    };
    bytes[at..].iter_mut().zip(new).for_each(|(byte, new)| *byte = new);
}

fn mutate_tensors(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let start = 8 + u64::from_le_bytes(bytes[..8].try_into().unwrap()) as usize;
    let mut header: Value = serde_json::from_slice(&bytes[8..start]).unwrap();
    let tensors = header.as_object_mut().unwrap().values_mut().filter(|v| v["shape"].is_array());
    let tensor = tensors.choose(rng).unwrap();
    match rng.random_range(0..6) {
        0 => mutate_json(&mut header, rng),
        1 | 2 => mutate_json(&mut header["__metadata__"], rng),
        // The same numbers in another shape pass the format's own check.
        3 => tensor["shape"].as_array_mut().unwrap().reverse(),
        _ => {
            let from = start + tensor["data_offsets"][0].as_u64().unwrap() as usize;
            return mutate_bytes(bytes, from.min(bytes.len() - 4), rng);
        }
    }
    let header = header.to_string().into_bytes();
    bytes.splice(..start, (header.len() as u64).to_le_bytes().into_iter().chain(header));
}

/// Gives each file that `json` lists its present size and checksum.
fn update_checksums(json: &mut Value, files: &Files) {
    for (key, value) in json.as_object_mut().into_iter().flatten() {
        match files.get(Path::new(key)) {
            Some(bytes) => *value = json!({"bytes": bytes.len(), "xxh3": compute_digest(bytes)}),
            None => update_checksums(value, files),
        }
    }
}

/// Writes the model of `files` to a new directory, with one of them changed.
fn write_mutated_model(mut files: Files, seed: u64) -> tempfile::TempDir {
    let rng = &mut Rng::seed_from_u64(seed);
    let mut manifest: Value = serde_json::from_slice(&files[Path::new(MANIFEST)]).unwrap();
    let (name, bytes) = files.iter_mut().choose(rng).unwrap();
    match name.extension().and_then(|end| end.to_str()) {
        Some("json") => {
            let part = ["engines", "engines", "checkpoint", "graph"].choose(rng).unwrap();
            mutate_json(&mut manifest[part], rng);
        }
        Some("safetensors") => mutate_tensors(bytes, rng),
        _ => mutate_bytes(bytes, 0, rng),
    }
    update_checksums(&mut manifest, &files);
    manifest["checksum"] = "".into();
    let bare: String = manifest.to_string().split_ascii_whitespace().collect();
    manifest["checksum"] = compute_digest(bare.as_bytes()).into();
    files.insert(MANIFEST.into(), manifest.to_string().into_bytes());
    let directory = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(directory.path().join(name), bytes).unwrap());
    directory
}

/// Calls `attempt` on mutations of a model. Some must succeed, and a decoder must reject the rest.
fn run_on_mutations(directory: &Path, rounds: u64, attempt: impl Fn(&Path) -> cob::Result<()>) {
    let files = read_files(directory);
    let mut success_count = 0;
    for seed in get_seeds(rounds) {
        println!("seed {seed}");
        match attempt(write_mutated_model(files.clone(), seed).path()) {
            Ok(()) => success_count += 1,
            Err(error) => assert!(!error.to_string().contains("checksum is not"), "{error}"),
        }
    }
    assert!(
        0 < success_count && success_count < get_seeds(rounds).end,
        "{success_count} succeeded"
    );
}

#[test]
fn mutated_model_answers_or_returns_an_error() {
    let directory = tempfile::tempdir().unwrap();
    create_training(directory.path(), &create_default_config(20)).run().unwrap();
    run_on_mutations(directory.path(), 600, |directory| {
        let model = Model::open(directory)?;
        for engine in [Some(EngineKind::Box), Some(EngineKind::Link), None] {
            let reply = model.ask(QUESTION, &AskOptions { engine, top: 2, explain: true })?;
            let mut answers = reply.known.iter().chain(&reply.predicted);
            assert!(answers.all(|answer| (0.0..=1.0).contains(&answer.score)), "{reply:?}");
        }
        Ok(())
    });
}

#[test]
fn mutated_checkpoint_resumes_or_returns_an_error() {
    for engine in [EngineKind::Box, EngineKind::Link] {
        let directory = tempfile::tempdir().unwrap();
        let config = create_default_config(1000);
        let config = cob::TrainConfig { engines: vec![engine], ..config };
        run_until_first_update(create_training(directory.path(), &config), engine);
        run_on_mutations(directory.path(), 40, |directory| {
            let stop = |_: &cob::Progress| std::ops::ControlFlow::Break(());
            create_training(directory, &config).resume(true).observe(stop).run().map(drop)
        });
    }
}
