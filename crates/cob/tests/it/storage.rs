use std::fs;

use cob::{AskOptions, Error, Model, StoreError};

use crate::common::{
    ask_with_engine, create_box_config, create_default_config, create_training, get_fixture_path,
    open_countries, read_files,
};

fn save_trained_model() -> (tempfile::TempDir, Model) {
    let directory = tempfile::tempdir().unwrap();
    let model = Model::train(&open_countries(), &create_default_config(5)).unwrap();
    model.save(directory.path()).unwrap();
    (directory, model)
}

#[test]
fn save_and_open_round_trip_is_byte_identical() {
    let (directory, model) = save_trained_model();
    let opened = Model::open(directory.path()).unwrap();
    assert_eq!(opened.dataset(), model.dataset());
    assert!(opened.engines().eq(model.engines()));
    let copy = tempfile::tempdir().unwrap();
    opened.save(copy.path().join("new/model")).unwrap();
    assert!(read_files(&copy.path().join("new/model")) == read_files(directory.path()));
    assert!(
        model
            .engines()
            .all(|(kind, _)| ask_with_engine(&opened, kind) == ask_with_engine(&model, kind))
    );
}

#[test]
fn every_format_version_gives_its_recorded_answers() {
    (1..=cob::FORMAT_VERSION).for_each(|version| assert_recorded_answers(&version.to_string()));
    assert_recorded_answers("3-paper");
    assert_recorded_answers("3-literals");
}

fn assert_recorded_answers(version: &str) {
    let model = Model::open(get_fixture_path(&format!("model-v{version}"))).unwrap();
    let expected =
        fs::read_to_string(get_fixture_path(&format!("model-v{version}.answers.jsonl"))).unwrap();
    let replies =
        expected.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let replies: Vec<_> =
        replies.filter(|reply| cfg!(feature = "lm") || reply["engine"] != "lm").collect();
    assert!(!replies.is_empty());
    for recorded in replies {
        let engine = recorded["engine"].as_str().unwrap().parse().ok();
        let options = AskOptions { engine, top: 3, ..AskOptions::default() };
        let actual =
            serde_json::json!(model.ask(recorded["query"].as_str().unwrap(), &options).unwrap());
        let [actual, recorded] = [actual, recorded].map(|reply| {
            ["known", "predicted"].map(|list| reply[list].as_array().unwrap().clone())
        });
        assert_eq!(actual.each_ref().map(Vec::len), recorded.each_ref().map(Vec::len));
        for (actual, recorded) in actual.iter().flatten().zip(recorded.iter().flatten()) {
            for field in ["entity", "name", "type", "datatype", "language"] {
                assert_eq!(actual[field], recorded[field], "{field}");
            }
            assert!(
                (actual["score"].as_f64().unwrap() - recorded["score"].as_f64().unwrap()).abs()
                    < 1e-4
            );
        }
    }
}

#[test]
fn corrupted_truncated_or_missing_file_is_named_in_the_error() {
    let (directory, _) = save_trained_model();
    for (name, original) in read_files(directory.path()) {
        let path = directory.path().join(&name);
        let assert_damaged = || {
            let error = Model::open_any(directory.path()).unwrap_err();
            assert!(
                matches!(&error, Error::Store(StoreError::Damaged { path: named, .. }) if *named == path),
                "{error}"
            );
            assert!(error.is_bad_input());
        };
        for offset in (0..original.len())
            .step_by(original.len() / 61)
            .filter(|&offset| !original[offset].is_ascii_whitespace())
        {
            let mut flipped = original.clone();
            flipped[offset] ^= 1;
            fs::write(&path, flipped).unwrap();
            assert_damaged();
        }
        fs::write(&path, &original[..original.len() / 2]).unwrap();
        assert_damaged();
        fs::remove_file(&path).unwrap();
        assert_damaged();
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn crlf_manifest_opens_and_newer_version_is_rejected() {
    let (directory, model) = save_trained_model();
    let path = directory.path().join("manifest.json");
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, text.replace('\n', "\r\n")).unwrap();
    assert_eq!(Model::open(directory.path()).unwrap().best_engine(), model.best_engine());
    let version = format!("\"version\": {}", cob::FORMAT_VERSION);
    fs::write(&path, text.replace(&version, "\"version\": 99")).unwrap();
    assert!(matches!(
        Model::open(directory.path()),
        Err(Error::Store(StoreError::UnsupportedVersion { version: 99, .. }))
    ));
    assert!(matches!(
        create_training(directory.path(), &create_box_config(1)).run(),
        Err(Error::Store(StoreError::UnsupportedVersion { .. }))
    ));
}

#[test]
fn save_does_not_modify_a_path_that_is_not_a_model() {
    let (_, model) = save_trained_model();
    for (name, text) in
        [("notes.txt", "mine"), ("manifest.json", r#"{"format": "npm", "version": 1}"#)]
    {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join(name), text).unwrap();
        let before = read_files(directory.path());
        assert!(matches!(
            model.save(directory.path()),
            Err(Error::Store(StoreError::NotAModel { .. }))
        ));
        assert!(matches!(
            model.save(directory.path().join(name)),
            Err(Error::Store(StoreError::NotAModel { .. }))
        ));
        assert!(read_files(directory.path()) == before);
        let indirect_path = directory.path().join("absent/..");
        assert!(matches!(
            model.save(indirect_path),
            Err(Error::Store(StoreError::NotAModel { .. }))
        ));
        assert!(read_files(directory.path()) == before);
    }
}

#[test]
fn all_files_have_the_permissions_of_the_manifest() {
    let (directory, _) = save_trained_model();
    let mode =
        |name: &std::path::Path| fs::metadata(directory.path().join(name)).unwrap().permissions();
    assert!(
        read_files(directory.path())
            .keys()
            .all(|name| mode(name) == mode("manifest.json".as_ref()))
    );
}

#[test]
fn save_does_not_modify_a_damaged_model() {
    let (directory, model) = save_trained_model();
    fs::remove_file(directory.path().join("manifest.json")).unwrap();
    let before = read_files(directory.path());
    assert!(matches!(model.save(directory.path()), Err(Error::Store(StoreError::Damaged { .. }))));
    assert!(read_files(directory.path()) == before);
}

#[test]
fn save_removes_temporary_files_and_keeps_user_files() {
    let (directory, model) = save_trained_model();
    fs::write(directory.path().join("notes.txt"), "mine").unwrap();
    let before = read_files(directory.path());
    fs::create_dir(directory.path().join(".cob-staging")).unwrap();
    for temporary_file in [".cob-staging/part", ".cob-lock", "box-0123456789abcdef.safetensors"] {
        fs::write(directory.path().join(temporary_file), "half").unwrap();
    }
    assert_eq!(Model::open(directory.path()).unwrap().best_engine(), model.best_engine());
    model.save(directory.path()).unwrap();
    assert!(read_files(directory.path()) == before);
}

#[test]
fn every_build_copies_a_language_model_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    let original = Model::open(get_fixture_path("model-v3")).unwrap();
    original.save(directory.path()).unwrap();
    assert!(Model::open(directory.path()).unwrap().engines().eq(original.engines()));
    let [expected, actual] = [&*get_fixture_path("model-v3"), directory.path()].map(|path| {
        let mut files = read_files(path);
        files.retain(|name, _| name.to_string_lossy().starts_with("lm-"));
        files
    });
    assert!(expected.len() == 4 && actual == expected);
}
