use cob_box::{BoxConfig, BoxModel};
use cob_compute::Device;
use cob_kg::Dataset;
use proptest::test_runner::{Config, RngSeed};

pub const ENTITY_COUNT: usize = 37;
pub const HOP_COUNT: usize = 6;
pub const DIM: usize = 19;

pub fn seeded_config() -> Config {
    Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Returns the CPU, and the GPU if there is one.
pub fn available_devices() -> Vec<Device> {
    [Device::cpu()].into_iter().chain(Device::cuda().ok()).collect()
}

pub fn small_config() -> BoxConfig {
    BoxConfig { dim: DIM, hidden: 11, batch: 48, negatives: 16, ..BoxConfig::default() }
}

pub fn random_model(seed: u64, device: &Device) -> BoxModel {
    BoxModel::random(
        ENTITY_COUNT,
        HOP_COUNT,
        &BoxConfig { seed, init: 0.5, ..small_config() },
        device,
    )
    .unwrap()
}

/// Builds a dataset in which a person's language and currency follow from the country of their
/// town.
pub fn towns_dataset() -> Dataset {
    let mut triples = Vec::new();
    for person in 0..180 {
        let town = person % 18;
        let country = person % 6;
        triples.push((format!("person{person}"), "lives_in", format!("town{town}")));
        triples.push((format!("person{person}"), "speaks", format!("language{country}")));
        triples.push((format!("person{person}"), "spends", format!("money{country}")));
        triples.push((format!("town{town}"), "part_of", format!("country{country}")));
    }
    let mut data = Dataset::from_triples(triples.iter().map(|(h, r, t)| (&**h, *r, &**t)));
    data.hold_back_validation();
    data
}

pub fn is_close(a: f32, b: f32) -> bool {
    (a - b).abs() <= 1e-4 * (1.0 + a.abs().max(b.abs()))
}
