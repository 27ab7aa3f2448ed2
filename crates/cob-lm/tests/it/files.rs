//! Saving, loading and resuming, and the errors for invalid files.

use std::fs;
use std::path::Path;

use cob_lm::{BaseModel, LmConfig, LmDevice, LmError, LmModel, LmTrainer};

use crate::fixture::{
    FIXTURE, TINY_T5, assert_bad_input, compute_scores, copy_directory, create_trained, train_boxes,
};

fn load_model(directory: &Path) -> Result<LmModel, LmError> {
    LmModel::load(directory, FIXTURE.boxes.clone(), LmDevice::Cpu)
}

fn resume_trainer(directory: &Path) -> Result<LmTrainer, LmError> {
    LmTrainer::resume(directory, FIXTURE.graph.clone(), FIXTURE.boxes.clone(), LmDevice::Cpu)
}

fn fetch_base(directory: &Path) -> Result<BaseModel, LmError> {
    BaseModel::fetch(directory.to_str().unwrap())
}

#[test]
fn loaded_model_gives_the_scores_of_the_saved_model() {
    for (prior, fusion) in [(true, false), (false, true)] {
        let config = LmConfig { prior, fusion, base: "not/needed".into(), ..LmConfig::default() };
        let model = create_trained(config, 5).finish(&FIXTURE.cases).unwrap();
        let directory = tempfile::tempdir().unwrap();
        model.save(directory.path()).unwrap();
        let loaded = load_model(directory.path()).unwrap();
        assert_eq!((loaded.config(), loaded.updates()), (model.config(), 5));
        assert_eq!(compute_scores(&loaded), compute_scores(&model));
        assert_bad_input(
            LmModel::load(directory.path(), train_boxes(&FIXTURE.graph, 1), LmDevice::Cpu),
            "other boxes",
        );
    }
}

#[test]
fn resumed_training_matches_uninterrupted_training() {
    let directory = tempfile::tempdir().unwrap();
    let mut uninterrupted = create_trained(LmConfig::default(), 3);
    uninterrupted.save(directory.path()).unwrap();
    assert_eq!(
        compute_scores(&load_model(directory.path()).unwrap()),
        compute_scores(uninterrupted.model())
    );

    let mut resumed = resume_trainer(directory.path()).unwrap();
    for _ in 0..3 {
        assert_eq!(resumed.step(0.5).unwrap(), uninterrupted.step(0.5).unwrap());
    }
    assert_eq!(
        (resumed.updates(), compute_scores(resumed.model())),
        (6, compute_scores(uninterrupted.model()))
    );
}

/// Truncates and removes each file of `directory` in turn, and asserts that the error names it.
fn assert_errors_name_damaged_files<T>(directory: &Path, open: fn(&Path) -> Result<T, LmError>) {
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let damaged = copy_directory(directory);
        let bytes = fs::read(entry.path()).unwrap();
        let path = damaged.path().join(entry.file_name());
        for length in [0, bytes.len() / 2] {
            fs::write(&path, &bytes[..length]).unwrap();
            assert_bad_input(open(damaged.path()), path.to_str().unwrap());
        }
        fs::remove_file(&path).unwrap();
        assert_bad_input(open(damaged.path()), path.to_str().unwrap());
    }
}

#[test]
fn error_names_the_damaged_file() {
    let directory = tempfile::tempdir().unwrap();
    create_trained(LmConfig::default(), 1).save(directory.path()).unwrap();
    assert_errors_name_damaged_files(directory.path(), resume_trainer);
    assert_errors_name_damaged_files(TINY_T5.as_ref(), fetch_base);
}

#[test]
fn invalid_t5_config_is_rejected() {
    let directory = copy_directory(TINY_T5);
    let path = directory.path().join("config.json");
    let config = fs::read_to_string(&path).unwrap();
    for (field, value, expected) in [
        ("model_type", r#""gpt2""#, r#"the model_type is "gpt2""#),
        ("feed_forward_proj", r#""gated-tanh""#, "gated-tanh"),
        ("num_heads", "0", "num_heads is 0"),
        ("num_layers", "1000000", "encoder.block.2.layer.0.SelfAttention.q.weight is missing"),
        ("d_ff", "64", "has shape [48, 32], not [64, 32]"),
        ("vocab_size", "50", "but vocab_size is 50"),
    ] {
        let mut json: serde_json::Value = serde_json::from_str(&config).unwrap();
        json[field] = serde_json::from_str(value).unwrap();
        fs::write(&path, json.to_string()).unwrap();
        assert_bad_input(fetch_base(directory.path()), expected);
    }
    fs::write(&path, format!("\u{feff}{}", config.replace('\n', "\r\n"))).unwrap();
    assert!(fetch_base(directory.path()).is_ok());
}

#[test]
fn t5_rejects_unknown_tokens_and_empty_sequences() {
    let t5 = BaseModel::fetch(TINY_T5).unwrap().load_t5(LmDevice::Cpu).unwrap();
    assert_bad_input(t5.compute_logits(&[vec![9999]], &[vec![1]]), "vocabulary");
    assert_bad_input(t5.compute_logits(&[vec![1]], &[vec![]]), "one or more");
}
