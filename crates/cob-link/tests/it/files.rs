//! Saving, loading and resuming.

use std::fs;

use cob_compute::Device;
use cob_kg::Engine;
use cob_link::{LinkConfig, LinkEngine, LinkModel, LinkTrainer};

use crate::common::{
    COUNTRIES, GRAPH, MODEL, create_engine, create_trainer, get_held_out, parse_query,
};

#[test]
fn a_saved_model_gives_equal_scores_and_a_truncated_file_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    MODEL.save(&path).unwrap();
    let loaded = LinkEngine::new(LinkModel::load(&path).unwrap().into(), GRAPH.clone()).unwrap();
    let query = parse_query("answer(X) :- borders(chile, C), capital(C, X), not capital(peru, X).");
    assert_eq!(loaded.score(&[&query]).unwrap(), create_engine().score(&[&query]).unwrap());
    assert_eq!(loaded.model().rules(), MODEL.rules());

    let resumed =
        LinkTrainer::resume(&path, GRAPH.clone(), get_held_out(&COUNTRIES), &Device::cpu());
    assert!(resumed.unwrap_err().to_string().contains("not a checkpoint"));
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert!(LinkModel::load(&path).unwrap_err().is_bad_input());
}

#[test]
fn resuming_during_or_after_the_recipe_search_matches_uninterrupted_training() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("file");
    let train_to_bytes = |checkpoint_updates: &[u64]| {
        let mut trainer = create_trainer(&COUNTRIES, LinkConfig::default());
        for update in 0..100 {
            if checkpoint_updates.contains(&update) {
                trainer.save(&path).unwrap();
                assert!(LinkModel::load(&path).unwrap().rules().is_empty());
                trainer = LinkTrainer::resume(
                    &path,
                    GRAPH.clone(),
                    get_held_out(&COUNTRIES),
                    &Device::cpu(),
                )
                .unwrap();
            }
            trainer.step(update as f64 / 100.0).unwrap();
        }
        trainer.finish(None).unwrap().save(&path).unwrap();
        fs::read(&path).unwrap()
    };
    assert!(train_to_bytes(&[]) == train_to_bytes(&[7, 20, 21, 70]));
}
