use std::fs;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cob::{Dataset, EngineKind, Error, Length, Model, Progress, StoreError, TrainConfig, Training};

use crate::common::{
    ask_with_engine, create_box_config, create_default_config, create_training, get_fixture_path,
    open_countries, read_files, run_until_first_update,
};

#[test]
fn resumed_training_equals_uninterrupted_training() {
    let uninterrupted = tempfile::tempdir().unwrap();
    let interrupted = tempfile::tempdir().unwrap();
    create_training(uninterrupted.path(), &create_box_config(30)).run().unwrap();
    assert!(
        !run_until_first_update(
            create_training(interrupted.path(), &create_box_config(30)),
            EngineKind::Box
        )
        .finished
    );
    assert!(
        !run_until_first_update(
            create_training(interrupted.path(), &create_box_config(30)).resume(true),
            EngineKind::Box
        )
        .finished
    );
    let unfinished = Model::open(interrupted.path()).unwrap();
    assert!(unfinished.engines().all(|(_, summary)| summary.updates == 2 && !summary.finished));
    assert_eq!(ask_with_engine(&unfinished, EngineKind::Box).predicted.len(), 10);

    let error = create_training(interrupted.path(), &create_box_config(30).with_seed(9))
        .resume(true)
        .run()
        .unwrap_err();
    assert!(error.to_string().contains("box.seed = 0, not 9"), "{error}");
    let error =
        create_training(interrupted.path(), &create_box_config(1)).resume(true).run().unwrap_err();
    assert!(error.to_string().contains("already has 2 updates"), "{error}");
    // The checkpoint has the settings and the length that are not given again.
    let mut partial = TrainConfig::default();
    partial.boxes.dim = create_box_config(30).boxes.dim;
    assert!(create_training(interrupted.path(), &partial).resume(true).run().unwrap().finished);
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));

    assert!(
        create_training(interrupted.path(), &create_box_config(30))
            .resume(true)
            .run()
            .unwrap()
            .stage_times
            .is_empty()
    );
    let other = Training::new(Dataset::from_triples([("a", "r", "b")]), create_box_config(30))
        .into_folder(interrupted.path());
    for changed in [
        create_training(interrupted.path(), &create_box_config(31)),
        create_training(interrupted.path(), &create_box_config(30).with_seed(1)),
        other,
    ] {
        assert!(changed.resume(true).run().unwrap_err().to_string().starts_with("cannot resume"));
    }
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}

#[test]
fn old_model_answers_until_its_replacement_is_finished() {
    let other = Dataset::from_triples([("a", "r", "b"), ("b", "r", "c")]);
    for graph in [open_countries(), other] {
        let directory = tempfile::tempdir().unwrap();
        let first = ask_with_engine(
            &create_training(directory.path(), &create_box_config(10)).run().unwrap().model,
            EngineKind::Box,
        );
        let again =
            || Training::new(graph.clone(), create_box_config(20)).into_folder(directory.path());
        // The checkpoint records the permission, so a resume does not need it again.
        for resume in [false, true] {
            run_until_first_update(again().replace(!resume).resume(resume), EngineKind::Box);
            assert_eq!(
                ask_with_engine(&Model::open(directory.path()).unwrap(), EngineKind::Box),
                first
            );
        }
        again().resume(true).run().unwrap();
        let model = Model::open(directory.path()).unwrap();
        assert_eq!(model.graph().triple_count(), graph.observed().triple_count());
        assert!(model.engines().all(|(_, summary)| summary.updates == 20));
        assert_eq!(read_files(directory.path()).len(), 3);
    }
}

#[test]
fn a_retraining_can_be_resumed_from_its_first_update() {
    let directory = tempfile::tempdir().unwrap();
    create_training(directory.path(), &create_box_config(3)).run().unwrap();
    let crash = |progress: &Progress| {
        if progress.updates > 1 { panic!() } else { ControlFlow::Continue(()) }
    };
    let retrain = AssertUnwindSafe(|| {
        create_training(directory.path(), &create_box_config(3).with_seed(1)).observe(crash).run()
    });
    assert!(catch_unwind(retrain).is_err());
    let model = create_training(directory.path(), &TrainConfig::default())
        .resume(true)
        .run()
        .unwrap()
        .model;
    assert!(model.engines().all(|(_, summary)| summary.settings["seed"] == 1));
}

#[test]
fn open_model_survives_training_into_its_directory() {
    let directory = tempfile::tempdir().unwrap();
    let first = create_training(directory.path(), &create_box_config(3)).run().unwrap().model;
    let opened = Model::open(directory.path()).unwrap();
    create_training(directory.path(), &create_box_config(4)).run().unwrap();
    assert_eq!(ask_with_engine(&opened, EngineKind::Box), ask_with_engine(&first, EngineKind::Box));
    create_training(directory.path(), &create_box_config(5)).run().unwrap();
    assert_eq!(read_files(directory.path()).len(), 3);
}

#[test]
fn concurrent_training_into_the_same_directory_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let mut was_rejected = false;
    let start_second_training = |_: &_| {
        was_rejected = matches!(
            create_training(directory.path(), &create_box_config(1)).run(),
            Err(Error::Store(StoreError::Busy(_)))
        );
        ControlFlow::Continue(())
    };
    Training::new(open_countries(), create_box_config(2))
        .into_folder(directory.path())
        .observe(start_second_training)
        .run()
        .unwrap();
    assert!(was_rejected);
    assert_eq!(Model::open(directory.path()).unwrap().best_engine(), EngineKind::Box);
}

#[test]
fn the_test_split_changes_no_weight() {
    let directory = tempfile::tempdir().unwrap();
    for name in ["train.txt", "valid.txt"] {
        fs::copy(get_fixture_path("countries").join(name), directory.path().join(name)).unwrap();
    }
    let models = [open_countries(), Dataset::open(directory.path()).unwrap()]
        .map(|data| Model::train(&data, &create_default_config(10)).unwrap());
    let [with, without] = models.each_ref().map(|model| {
        let saved = tempfile::tempdir().unwrap();
        model.save(saved.path()).unwrap();
        let mut weights = read_files(saved.path());
        weights.retain(|name, _| name.extension().is_some_and(|end| end == "safetensors"));
        weights
    });
    assert!(with.len() == 2 && with == without);
    assert!(models[0].engines().eq(models[1].engines()));
}

#[test]
fn training_without_display_names_keeps_the_saved_ones() {
    let directory = tempfile::tempdir().unwrap();
    let names = directory.path().join("names.txt");
    let out = directory.path().join("model");
    fs::write(&names, "chile\tRepublic of Chile\n").unwrap();
    let mut named = open_countries();
    named.read_names(&names).unwrap();
    Training::new(named, create_box_config(1)).into_folder(&out).run().unwrap();
    create_training(&out, &create_box_config(2)).run().unwrap();
    assert!(Model::open(&out).unwrap().dataset().vocabulary().entity("Republic of Chile").is_ok());
}

#[test]
fn a_graph_of_one_triple_gives_a_model() {
    let model =
        Model::train(&Dataset::from_triples([("a", "r", "b")]), &create_box_config(3)).unwrap();
    assert_eq!(
        model.engines().map(|(kind, summary)| (kind, summary.mrr())).collect::<Vec<_>>(),
        [(EngineKind::Box, None)]
    );
}

#[test]
fn settings_change_by_name_and_invalid_ones_create_no_directory() {
    let mut config = create_box_config(1);
    config.set("box.dim=7").unwrap();
    config.set("box.optimiser=adam").unwrap();
    assert_eq!((config.boxes.dim, config.boxes.optimiser), (7, cob::boxes::Optimisation::Adam));
    for (bad, cause) in [
        ("box.dims=7", "dims"),
        ("box.dim=big", "big"),
        ("dim=7", "box.dim=200"),
        ("length.x=1", "length"),
    ] {
        assert!(config.set(bad).unwrap_err().to_string().contains(cause));
    }
    config.set("box.dim=0").unwrap();
    let directory = tempfile::tempdir().unwrap();
    assert!(
        create_training(&directory.path().join("model"), &config).run().unwrap_err().is_bad_input()
    );
    assert!(!directory.path().join("model").exists());
}

#[test]
fn cancellation_during_link_calibration_resumes_exactly() {
    let [uninterrupted, interrupted] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let config = TrainConfig { engines: vec![EngineKind::Link], ..create_box_config(100) };
    let model = create_training(uninterrupted.path(), &config).run().unwrap().model;
    let curve = &model.engines().next().unwrap().1.curve;
    assert!(curve.points().map(|(update, _)| update).eq((2..=100).step_by(2)));

    // The last report comes after the updates have looked at the flag for the last time.
    let stop = AtomicBool::new(false);
    let observer = |progress: &Progress| {
        stop.store(progress.done >= 1.0, Ordering::Relaxed);
        ControlFlow::Continue(())
    };
    let training = Training::new(open_countries(), config.clone()).into_folder(interrupted.path());
    let outcome = training.observe(observer).with_cancel_flag(&stop).run().unwrap();
    assert!(!outcome.finished);
    create_training(interrupted.path(), &config).resume(true).run().unwrap();
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}

#[test]
fn time_limit_exceeded_by_reading_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let output = directory.path().join("model");
    let config =
        TrainConfig { length: Length::Time(Duration::from_secs(1)), ..create_box_config(1) };
    let started = Instant::now() - Duration::from_secs(2);
    let error = create_training(&output, &config).with_start_time(started).run().unwrap_err();
    assert!(matches!(error, Error::ReadingTimeout { .. }) && !error.is_bad_input(), "{error}");
    assert!(!output.exists());
}

#[test]
fn an_engine_that_times_out_is_not_saved_and_the_old_model_is_unchanged() {
    let directory = tempfile::tempdir().unwrap();
    create_training(directory.path(), &create_box_config(3)).run().unwrap();
    let before = read_files(directory.path());
    let limit = Duration::from_secs(1);
    let config = TrainConfig { length: Length::Time(limit), ..create_box_config(1) };
    // The first update takes all of the time.
    let stall = |_: &Progress| {
        std::thread::sleep(limit);
        ControlFlow::Continue(())
    };
    let error = create_training(directory.path(), &config).observe(stall).run().unwrap_err();
    assert!(matches!(error, Error::TrainingTimeout { engine: EngineKind::Box, .. }), "{error}");
    assert!(!error.is_bad_input() && read_files(directory.path()) == before);
}

#[test]
fn cancellation_during_engine_comparison_resumes_exactly() {
    let [uninterrupted, interrupted] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    create_training(uninterrupted.path(), &create_box_config(5)).run().unwrap();
    let stop = AtomicBool::new(false);
    let observer = |progress: &Progress| {
        stop.store(progress.done >= 1.0, Ordering::Relaxed);
        ControlFlow::Continue(())
    };
    let training =
        Training::new(open_countries(), create_box_config(5)).into_folder(interrupted.path());
    assert!(!training.observe(observer).with_cancel_flag(&stop).run().unwrap().finished);
    let model = Model::open(interrupted.path()).unwrap();
    assert!(
        model.engines().map(|(_, summary)| (summary.finished, summary.mrr())).eq([(true, None)])
    );
    assert!(
        create_training(interrupted.path(), &create_box_config(5))
            .resume(true)
            .run()
            .unwrap()
            .stage_times
            .is_empty()
    );
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}
