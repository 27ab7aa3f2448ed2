use std::sync::Arc;

use cob_box::{BoxConfig, BoxError, BoxTrainer};
use cob_compute::Device;
use cob_kg::{Dataset, Protocol, Shape, Split, evaluate};

use crate::common::{available_devices, small_config, towns_dataset};

fn small_paper_config() -> BoxConfig {
    BoxConfig { dim: 19, hidden: 11, batch: 48, negatives: 16, ..BoxConfig::paper() }
}

fn create_trainer(config: &BoxConfig, device: &Device) -> BoxTrainer {
    BoxTrainer::new(Arc::new(towns_dataset().graph(Split::Train)), config.clone(), device).unwrap()
}

fn checkpoint_bytes(trainer: &BoxTrainer) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    trainer.save(&directory.path().join("boxes")).unwrap();
    std::fs::read(directory.path().join("boxes")).unwrap()
}

#[test]
fn both_presets_recover_held_out_triples() {
    let cases = Protocol::new(&towns_dataset(), Split::Valid).sample(&Shape::POSITIVE, Some(20), 0);
    let default = BoxConfig { dim: 32, rate: 0.05, ..small_config() };
    let paper = BoxConfig { dim: 32, rate: 0.05, margin: 6.0, ..small_paper_config() };
    for (config, device) in
        available_devices().iter().flat_map(|device| [(&default, device), (&paper, device)])
    {
        let mut trainer = create_trainer(config, device);
        let mrr = |trainer: &BoxTrainer| {
            evaluate(trainer.model(), &cases, &mut |_| {}).unwrap().positive.unwrap().mrr
        };
        let before = mrr(&trainer);
        trainer.run(400).unwrap();
        let after = mrr(&trainer);
        assert!(before < 0.1 && after > 0.5, "{before} then {after} with {config:?} on {device}");
    }
}

#[test]
fn training_is_deterministic_for_a_seed_and_thread_count() {
    let train = |seed, threads, device: &Device| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut trainer = create_trainer(
            &BoxConfig { seed, dim: 100, batch: 256, ..BoxConfig::default() },
            device,
        );
        pool.install(|| trainer.run(3)).unwrap();
        checkpoint_bytes(&trainer)
    };
    for device in available_devices() {
        assert!(train(1, 3, &device) == train(1, 3, &device));
        assert!(train(1, 1, &device) != train(2, 1, &device));
    }
}

#[test]
fn resumed_training_matches_uninterrupted_training() {
    for (config, device) in available_devices()
        .iter()
        .flat_map(|device| [(small_config(), device), (small_paper_config(), device)])
    {
        let mut uninterrupted = create_trainer(&config, device);
        let mut interrupted = create_trainer(&config, device);
        uninterrupted.run(10).unwrap();
        (0..4).for_each(|update| interrupted.step(f64::from(update) / 10.0).unwrap());
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("checkpoint");
        interrupted.save(&path).unwrap();
        let mut resumed =
            BoxTrainer::resume(&path, Arc::new(towns_dataset().graph(Split::Train)), device)
                .unwrap();
        (4..10).for_each(|update| resumed.step(f64::from(update) / 10.0).unwrap());
        assert!(checkpoint_bytes(&resumed) == checkpoint_bytes(&uninterrupted));
    }
}

#[test]
fn training_succeeds_on_graphs_without_most_query_shapes() {
    for triples in [&[("a", "r", "b")][..], &[("a", "r", "a")], &[("a", "r", "b"), ("c", "s", "d")]]
    {
        for config in [small_config(), small_paper_config()] {
            let graph = Arc::new(Dataset::from_triples(triples.iter().copied()).observed());
            let mut trainer = BoxTrainer::new(graph, config, &Device::cpu()).unwrap();
            trainer.run(5).unwrap();
            assert!(trainer.loss().unwrap().unwrap() > 0.0);
        }
    }
}

#[test]
fn invalid_settings_and_empty_graphs_are_rejected() {
    let graph = Arc::new(towns_dataset().observed());
    let invalid = [
        ("dim", BoxConfig { dim: 0, ..small_config() }),
        ("alpha", BoxConfig { alpha: f32::NAN, ..small_config() }),
        ("rate", BoxConfig { rate: -1.0, ..small_config() }),
    ];
    for (setting, config) in invalid {
        let error = BoxTrainer::new(graph.clone(), config, &Device::cpu()).err();
        assert!(matches!(error, Some(BoxError::Setting { name, .. }) if name == setting));
    }
    let error =
        BoxTrainer::new(graph, BoxConfig { dim: 20_000, ..small_config() }, &Device::cpu()).err();
    let expected = "the box setting `dim` must be from 1 to 16384, but is 20000";
    assert_eq!(error.unwrap().to_string(), expected);
    let empty = Arc::new(Dataset::from_triples([]).observed());
    assert!(matches!(
        BoxTrainer::new(empty, small_config(), &Device::cpu()).err(),
        Some(BoxError::EmptyGraph)
    ));
}
