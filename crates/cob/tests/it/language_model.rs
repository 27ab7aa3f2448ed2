use std::ops::ControlFlow;

use cob::{AskOptions, Dataset, EngineKind, Model, Progress, TrainConfig, Training};
use rayon::prelude::*;

use crate::common::{
    QUESTION, ask_with_engine, create_box_config, create_training, get_fixture_path, read_files,
    run_until_first_update,
};

fn create_lm_config(updates: u64) -> TrainConfig {
    let mut config = TrainConfig { engines: vec![EngineKind::Lm], ..create_box_config(updates) };
    config.lm.base = get_fixture_path("tiny-t5").display().to_string();
    config.lm.batch = 4;
    config
}

#[test]
fn language_model_trains_its_dependencies_and_keeps_its_boxes() {
    let directory = tempfile::tempdir().unwrap();
    let trained = create_training(directory.path(), &create_lm_config(4)).run().unwrap().model;
    assert!(
        trained.engines().map(|(kind, _)| kind).filter(|&kind| kind != EngineKind::Blend).eq([
            EngineKind::Box,
            EngineKind::Lm,
            EngineKind::Link
        ])
    );
    let options =
        AskOptions { engine: Some(EngineKind::Lm), explain: true, ..AskOptions::default() };
    let reply = trained.ask(QUESTION, &options).unwrap();
    assert!(reply.prompt.unwrap().contains("chile") && reply.steps.unwrap().len() == 2);
    let negated =
        trained.ask("answer(X) :- borders(chile, X), not borders(peru, X).", &options).unwrap();
    assert!(negated.known.iter().all(|answer| answer.score < 1.0 && answer.because.is_some()));
    assert_eq!(negated.predicted.len(), 10);

    create_training(directory.path(), &create_box_config(9).with_seed(1)).run().unwrap();
    let opened = Model::open(directory.path()).unwrap();
    assert_eq!(ask_with_engine(&opened, EngineKind::Lm), ask_with_engine(&trained, EngineKind::Lm));
    assert_ne!(
        ask_with_engine(&opened, EngineKind::Box),
        ask_with_engine(&trained, EngineKind::Box)
    );

    let again = create_training(directory.path(), &create_lm_config(2)).run().unwrap();
    assert!(again.stage_times.keys().eq([&EngineKind::Lm]));
    assert_eq!(
        ask_with_engine(&again.model, EngineKind::Box),
        ask_with_engine(&opened, EngineKind::Box)
    );

    let mut wider = create_lm_config(2);
    wider.boxes.dim += 1;
    assert!(
        create_training(directory.path(), &wider)
            .run()
            .unwrap_err()
            .to_string()
            .contains("box.dim = 24, not 25")
    );

    let before = read_files(directory.path());
    let other = Training::new(Dataset::from_triples([("a", "r", "b")]), create_box_config(1));
    let error = other.into_folder(directory.path()).run().unwrap_err();
    assert!(error.to_string().contains("lm engine would be lost"));
    assert!(read_files(directory.path()) == before);
}

#[test]
fn training_resumes_exactly_from_every_stage() {
    let uninterrupted = tempfile::tempdir().unwrap();
    let interrupted = tempfile::tempdir().unwrap();
    create_training(uninterrupted.path(), &create_lm_config(4)).run().unwrap();
    run_until_first_update(
        create_training(interrupted.path(), &create_lm_config(4)),
        EngineKind::Box,
    );
    let on_progress = |progress: &Progress| match progress.is_auxiliary {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    };
    assert!(
        !create_training(interrupted.path(), &create_lm_config(4))
            .resume(true)
            .observe(on_progress)
            .run()
            .unwrap()
            .finished
    );
    let again = run_until_first_update(
        create_training(interrupted.path(), &create_lm_config(4)).resume(true),
        EngineKind::Lm,
    );
    assert!(again.stage_times.keys().eq([&EngineKind::Lm]));
    let unfinished = Model::open(interrupted.path()).unwrap();
    assert_eq!(unfinished.best_engine(), EngineKind::Link);
    assert_eq!(ask_with_engine(&unfinished, EngineKind::Lm).predicted.len(), 10);
    create_training(interrupted.path(), &TrainConfig::default()).resume(true).run().unwrap();
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}

#[test]
fn unfinished_language_model_survives_box_training_and_answers_concurrently() {
    let directory = tempfile::tempdir().unwrap();
    let expected = ask_with_engine(
        &run_until_first_update(
            create_training(directory.path(), &create_lm_config(4)),
            EngineKind::Lm,
        )
        .model,
        EngineKind::Lm,
    );
    create_training(directory.path(), &create_box_config(2)).run().unwrap();
    let model = Model::open(directory.path()).unwrap();
    assert!((0..32).into_par_iter().all(|_| ask_with_engine(&model, EngineKind::Lm) == expected));
}

#[test]
fn missing_base_model_fails_before_the_boxes_train() {
    let directory = tempfile::tempdir().unwrap();
    let mut config = create_lm_config(u64::MAX);
    config.lm.base = directory.path().display().to_string();
    assert!(
        create_training(&directory.path().join("model"), &config).run().unwrap_err().is_bad_input()
    );
    assert!(!directory.path().join("model").exists());
}

#[test]
fn language_model_without_holdout_does_not_require_the_link_engine() {
    for setting in ["lm.prior=false", "lm.held_back=0", "lm.form=text"] {
        let mut config = create_lm_config(1);
        [setting, "lm.answer_tokens=16"].iter().for_each(|setting| config.set(setting).unwrap());
        let model = Model::train(&crate::common::open_countries(), &config).unwrap();
        assert!(model.engines().map(|(kind, _)| kind).eq([EngineKind::Box, EngineKind::Lm]));
        assert!(!ask_with_engine(&model, EngineKind::Lm).known.is_empty());
    }
}

#[test]
fn memory_estimate_includes_the_language_model() {
    let get_needed_bytes = |engines| {
        let config = TrainConfig { engines, ..create_lm_config(1) };
        match Training::new(crate::common::open_countries(), config).with_memory_limit(1).run() {
            Err(cob::Error::Memory { needed, .. }) => needed,
            other => panic!("expected Error::Memory, got {other:?}"),
        }
    };
    let weight_bytes = get_fixture_path("tiny-t5/model.safetensors").metadata().unwrap().len();
    let without_lm = get_needed_bytes(vec![EngineKind::Box, EngineKind::Link]);
    assert!(get_needed_bytes(vec![EngineKind::Lm]) >= without_lm + weight_bytes);
}

#[test]
fn cancellation_before_the_language_model_starts_saves_a_checkpoint() {
    let directory = tempfile::tempdir().unwrap();
    create_training(directory.path(), &create_box_config(2)).run().unwrap();
    let mut config = create_lm_config(2);
    config.lm.prior = false;
    let cancel_flag = std::sync::atomic::AtomicBool::new(true);
    let training = Training::new(crate::common::open_countries(), config);
    let outcome =
        training.into_folder(directory.path()).with_cancel_flag(&cancel_flag).run().unwrap();
    assert!(!outcome.finished && outcome.model.language_model().is_err());
    let resumed = create_training(directory.path(), &TrainConfig::default()).resume(true).run();
    assert_eq!(resumed.unwrap().model.language_model().unwrap().updates(), 2);
}
