use std::fs;

use cob::kg::{Protocol, Shape};
use cob::{AskOptions, Dataset, EngineKind, Model, Reason, Split, TrainConfig, Training};

use crate::common::{
    ask_with_engine, create_box_config, create_default_config, create_training, get_fixture_path,
    open_countries, read_files, run_until_first_update,
};

#[test]
fn by_default_the_link_engine_is_trained_and_beats_the_boxes() {
    let model = Model::train(&open_countries(), &create_default_config(400)).unwrap();
    assert_eq!(model.best_engine(), EngineKind::Link);
    let cases = Protocol::new(model.dataset(), Split::Test).sample(&Shape::ALL, Some(30), 0);
    let [boxes, link] = [EngineKind::Box, EngineKind::Link]
        .map(|kind| model.evaluate(kind, &cases, &mut |_| {}).unwrap());
    assert!(link.positive.unwrap().mrr > boxes.positive.unwrap().mrr + 0.1);
    assert!(link.skipped == 0 && link.negation.unwrap().mrr > 0.4);

    let likely = |min_score| {
        let reply = model.ask("answer(X) :- borders(spain, X).", &AskOptions::default()).unwrap();
        reply.cut(min_score).predicted.into_iter().map(|answer| answer.name).collect::<Vec<_>>()
    };
    assert!(
        likely(0.0).len() == 10 && likely(0.5).contains(&"andorra".into()) && likely(0.5).len() < 4
    );
    assert!(likely(1.0).is_empty());
}

#[test]
fn known_answer_falsified_by_a_probable_edge_scores_low_and_is_explained() {
    let model = Model::train(&open_countries(), &create_default_config(200)).unwrap();
    let options = AskOptions { explain: true, ..AskOptions::default() };
    // The graph lacks borders(spain, andorra), though it has the reverse.
    let reply =
        model.ask("answer(X) :- borders(X, spain), not borders(spain, X).", &options).unwrap();
    let andorra = reply.known.iter().find(|answer| answer.name == "andorra").unwrap();
    assert!(andorra.score < 0.1 && reply.known.is_sorted_by(|a, b| a.score >= b.score));
    let Some([Reason::Edge { .. }, Reason::Negation { unless, .. }]) = andorra.because.as_deref()
    else {
        panic!("{andorra:?}")
    };
    assert!(
        matches!(&unless[..], [Reason::Predicted { text, .. }] if text == "borders(spain, andorra)")
    );
    assert!(reply.predicted.iter().all(|answer| answer.score > 0.0 && answer.name != "portugal"));
}

#[test]
fn blend_is_added_if_it_helps_and_removed_by_retraining() {
    let directory = tempfile::tempdir().unwrap();
    // A link engine without evidence knows only what kinds of entity a relation has.
    let mut config = create_default_config(400);
    config.boxes.dim = 200;
    config.boxes.batch = 64;
    config.boxes.negatives = 32;
    for part in ["embeddings", "rules", "direct_links", "neighbours", "constants"] {
        config.set(&format!("link.{part}=false")).unwrap();
    }
    let trained = create_training(directory.path(), &config).run().unwrap().model;
    let model = Model::open(directory.path()).unwrap();
    let mrr = |kind| model.engines().find(|found| found.0 == kind).unwrap().1.mrr().unwrap();
    assert!(mrr(EngineKind::Blend) > mrr(EngineKind::Link) + 0.02);
    assert_eq!(
        ask_with_engine(&model, EngineKind::Blend),
        ask_with_engine(&trained, EngineKind::Blend)
    );
    let any =
        Protocol::against_train(model.dataset(), Split::Test).sample_any(&Shape::POSITIVE, 50, 0);
    assert!(model.compute_calibration(EngineKind::Blend, &any).unwrap().unwrap().error < 0.03);

    // The boxes do not affect a query that they do not support.
    let [blend, link] = [EngineKind::Blend, EngineKind::Link].map(|kind| {
        let options = AskOptions { engine: Some(kind), ..AskOptions::default() };
        model.ask("answer(X) :- borders(chile, X), not borders(peru, X).", &options).unwrap()
    });
    assert_eq!((blend.known, blend.predicted), (link.known, link.predicted));

    run_until_first_update(
        create_training(directory.path(), &create_box_config(5)),
        EngineKind::Box,
    );
    assert_eq!(
        ask_with_engine(&Model::open(directory.path()).unwrap(), EngineKind::Blend),
        ask_with_engine(&trained, EngineKind::Blend)
    );
    let again = create_training(directory.path(), &create_box_config(1)).run().unwrap().model;
    assert!(again.engines().map(|(kind, _)| kind).eq([EngineKind::Box, EngineKind::Link]));
}

#[test]
fn resuming_in_either_engine_equals_uninterrupted_training() {
    let uninterrupted = tempfile::tempdir().unwrap();
    let interrupted = tempfile::tempdir().unwrap();
    create_training(uninterrupted.path(), &create_default_config(30)).run().unwrap();
    for engine in [EngineKind::Box, EngineKind::Link, EngineKind::Link] {
        assert!(
            !run_until_first_update(
                create_training(interrupted.path(), &create_default_config(30)).resume(true),
                engine
            )
            .finished
        );
    }
    let unfinished = Model::open(interrupted.path()).unwrap();
    assert_eq!(unfinished.best_engine(), EngineKind::Box);
    assert_eq!(ask_with_engine(&unfinished, EngineKind::Link).predicted.len(), 10);
    create_training(interrupted.path(), &TrainConfig::default()).resume(true).run().unwrap();
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}

#[test]
fn training_into_a_format_1_model_keeps_its_engines() {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in read_files(&get_fixture_path("model-v1")) {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    let config = TrainConfig { engines: vec![EngineKind::Link], ..create_box_config(5) };
    let dataset = Model::open(directory.path()).unwrap().dataset().clone();
    Training::new(dataset, config).into_folder(directory.path()).run().unwrap();
    let after = read_files(directory.path());
    let mut before = read_files(&get_fixture_path("model-v1"));
    before.remove(std::path::Path::new("manifest.json"));
    assert!(
        after.len() == before.len() + 2 && before.iter().all(|(name, bytes)| after[name] == *bytes)
    );
    assert!(Model::open(directory.path()).unwrap().link().is_ok());
}

#[test]
fn a_graph_of_one_triple_gives_a_link_engine() {
    let model =
        Model::train(&Dataset::from_triples([("a", "r", "b")]), &create_default_config(3)).unwrap();
    let reply = model.ask("answer(X) :- r(X, _), not r(X, a).", &AskOptions::default()).unwrap();
    assert_eq!((reply.engine, &*reply.known[0].name), (EngineKind::Link, "a"));
}

#[test]
fn a_resume_never_trains_a_finished_engine_again() {
    let directory = tempfile::tempdir().unwrap();
    let first = create_training(directory.path(), &create_box_config(5)).run().unwrap().model;
    assert!(
        create_training(directory.path(), &TrainConfig::default())
            .resume(true)
            .run()
            .unwrap()
            .stage_times
            .is_empty()
    );
    let named =
        TrainConfig { engines: vec![EngineKind::Box, EngineKind::Link], ..create_box_config(5) };
    let outcome = create_training(directory.path(), &named).resume(true).run().unwrap();
    assert!(outcome.stage_times.keys().eq([&EngineKind::Link]));
    assert_eq!(
        ask_with_engine(&outcome.model, EngineKind::Box),
        ask_with_engine(&first, EngineKind::Box)
    );
}
