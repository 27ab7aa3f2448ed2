//! Training into the model of a graph that has since changed or been reordered.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use cob::datalog::Program;
use cob::kg::{Protocol, Shape};
use cob::{Dataset, EngineKind, Error, Model, Outcome, Split, TrainConfig, Training};

use crate::common::{
    ask_with_engine, create_box_config, create_default_config, get_fixture_path, open_countries,
    read_files, run_until_first_update,
};

/// The bundled training triples as one file, less those that `skip` picks by their line.
fn load_filtered_countries(skip: impl Fn(&str) -> bool, reverse: bool) -> Dataset {
    let text = fs::read_to_string(get_fixture_path("countries/train.txt")).unwrap();
    let cells = text
        .lines()
        .filter(|line| !skip(line))
        .map(|line| <[&str; 3]>::try_from(line.split('\t').collect::<Vec<_>>()).unwrap().into());
    if reverse { Dataset::from_triples(cells.rev()) } else { Dataset::from_triples(cells) }
}

/// Without one relation, and without the entities whose names start with `m`.
fn load_subgraph() -> Dataset {
    load_filtered_countries(
        |line| line.contains("\tcapital\t") || line.starts_with('m') || line.contains("\tm"),
        true,
    )
}

fn load_full_graph() -> Dataset {
    load_filtered_countries(|_| false, false)
}

fn train_into(dataset: Dataset, config: &TrainConfig, directory: &Path) -> cob::Result<Model> {
    Ok(Training::new(dataset, config.clone()).into_folder(directory).run()?.model)
}

fn train_replacing(dataset: Dataset, config: &TrainConfig, directory: &Path) -> Outcome {
    Training::new(dataset, config.clone()).into_folder(directory).replace(true).run().unwrap()
}

/// Returns the number of triples that `result` would have discarded.
fn get_lost_count<T: std::fmt::Debug>(result: cob::Result<T>) -> usize {
    match result {
        Err(Error::DataLoss { difference, .. }) => difference.removed_triple_count,
        other => panic!("expected Error::DataLoss, got {other:?}"),
    }
}

fn count_triples(dataset: &Dataset) -> usize {
    Split::ALL.map(|split| dataset.triples(split).len()).iter().sum()
}

fn collect_named_triples(model: &Model, split: Split) -> BTreeSet<[String; 3]> {
    let names = model.dataset().vocabulary();
    let triples = model.dataset().triples(split).iter();
    let keys = triples.map(|t| {
        [names.entity_key(t.head), names.relation_name(t.relation), names.entity_key(t.tail)]
    });
    keys.map(|keys| keys.map(String::from)).collect()
}

/// Returns settings under which the link engine uses only its embedding.
fn create_embedding_config(updates: u64) -> TrainConfig {
    let mut config = create_default_config(updates);
    // So few dimensions need a steeper loss.
    config.boxes.scale = 2.0;
    for evidence in ["rules", "direct_links", "neighbours", "constants"] {
        config.set(&format!("link.{evidence}=false")).unwrap();
    }
    config
}

#[test]
fn warm_start_beats_training_from_scratch_with_equal_updates() {
    let directory = tempfile::tempdir().unwrap();
    train_into(load_subgraph(), &create_embedding_config(1200), directory.path()).unwrap();
    let grown =
        train_into(open_countries(), &create_embedding_config(15), directory.path()).unwrap();
    let fresh = Model::train(&open_countries(), &create_embedding_config(15)).unwrap();
    let cases = Protocol::new(&open_countries(), Split::Test).sample(&Shape::POSITIVE, Some(50), 0);
    for kind in [EngineKind::Box, EngineKind::Link] {
        let [grown, fresh] = [&grown, &fresh]
            .map(|model| model.evaluate(kind, &cases, &mut |_| {}).unwrap().positive.unwrap().mrr);
        assert!(grown > fresh + 0.1, "{kind}: {grown} against {fresh}");
    }
    assert_eq!(
        ask_with_engine(&Model::open(directory.path()).unwrap(), EngineKind::Link),
        ask_with_engine(&grown, EngineKind::Link)
    );
}

#[test]
fn warm_start_inherits_settings_and_validates_on_untrained_triples() {
    let directory = tempfile::tempdir().unwrap();
    let old = train_into(load_subgraph(), &create_box_config(5), directory.path()).unwrap();
    let defaults = TrainConfig { boxes: Default::default(), ..create_box_config(1) };
    let new = train_into(load_full_graph(), &defaults, directory.path()).unwrap();
    assert_eq!(new.boxes(EngineKind::Box).unwrap().dim(), create_box_config(1).boxes.dim);
    let valid = collect_named_triples(&new, Split::Valid);
    assert!(valid.is_disjoint(&collect_named_triples(&old, Split::Train)));
    assert!(valid.len() > collect_named_triples(&old, Split::Valid).len());
    assert_eq!(read_files(directory.path()).len(), 3);
}

#[test]
fn model_trained_on_the_test_split_is_not_used_for_warm_start() {
    let [directory, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let all = ["train", "test"];
    let text = all.map(|split| {
        fs::read_to_string(get_fixture_path(&format!("countries/{split}.txt"))).unwrap()
    });
    fs::write(other.path().join("all.txt"), text.concat()).unwrap();
    train_into(
        Dataset::open(other.path().join("all.txt")).unwrap(),
        &create_box_config(5),
        directory.path(),
    )
    .unwrap();
    let [over, alone] = [directory.path(), &other.path().join("model")].map(|path| {
        ask_with_engine(
            &train_replacing(open_countries(), &create_box_config(5), path).model,
            EngineKind::Box,
        )
    });
    assert_eq!(over, alone);
}

#[test]
fn training_that_would_remove_an_engine_fails() {
    let directory = tempfile::tempdir().unwrap();
    train_into(load_subgraph(), &create_default_config(5), directory.path()).unwrap();
    let before = read_files(directory.path());
    let error = train_into(load_full_graph(), &create_box_config(5), directory.path()).unwrap_err();
    assert!(matches!(&error, Error::Request(why) if why.contains("--engine box,link")), "{error}");
    assert!(read_files(directory.path()) == before);
}

#[test]
fn warm_start_never_removes_a_language_model() {
    let directory = tempfile::tempdir().unwrap();
    for (name, bytes) in read_files(&get_fixture_path("model-v1")) {
        fs::create_dir_all(directory.path().join(&name).parent().unwrap()).unwrap();
        fs::write(directory.path().join(name), bytes).unwrap();
    }
    let old = Split::ALL
        .map(|split| collect_named_triples(&Model::open(directory.path()).unwrap(), split));
    let more = old.iter().flatten().map(|[h, r, t]| (&**h, &**r, &**t));
    let more = more.chain([("new", "meets", "old")]);
    let error =
        train_into(Dataset::from_triples(more), &create_default_config(5), directory.path())
            .unwrap_err()
            .to_string();
    assert!(error.contains("earlier form") && error.contains("lm engine would be lost"), "{error}");
    assert!(read_files(directory.path()) == read_files(&get_fixture_path("model-v1")));
}

#[test]
fn interrupted_warm_start_keeps_the_old_model_and_resumes_exactly() {
    let [uninterrupted, interrupted] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let old =
        train_into(load_subgraph(), &create_default_config(20), uninterrupted.path()).unwrap();
    old.save(interrupted.path()).unwrap();
    train_into(load_full_graph(), &create_default_config(20), uninterrupted.path()).unwrap();

    let again = || {
        Training::new(load_full_graph(), create_default_config(20)).into_folder(interrupted.path())
    };
    assert!(!run_until_first_update(again(), EngineKind::Box).finished);
    assert!(!run_until_first_update(again().resume(true), EngineKind::Link).finished);
    assert_eq!(Model::open(interrupted.path()).unwrap().dataset(), old.dataset());
    again().resume(true).run().unwrap();
    assert!(read_files(interrupted.path()) == read_files(uninterrupted.path()));
}

#[test]
fn the_same_triples_in_another_order_keep_the_other_engines() {
    let directory = tempfile::tempdir().unwrap();
    let first = train_into(load_full_graph(), &create_box_config(5), directory.path()).unwrap();
    let link = TrainConfig { engines: vec![EngineKind::Link], ..create_box_config(5) };
    let second =
        train_into(load_filtered_countries(|_| false, true), &link, directory.path()).unwrap();
    assert_eq!(second.dataset(), first.dataset());
    assert_eq!(ask_with_engine(&second, EngineKind::Box), ask_with_engine(&first, EngineKind::Box));
}

#[test]
fn leakage_through_previously_removed_triples_is_detected() {
    let [directory, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let read =
        |split| fs::read_to_string(get_fixture_path(&format!("countries/{split}.txt"))).unwrap();
    let without_test = |name: &str, more: &str| {
        let graph = other.path().join(name);
        fs::create_dir(&graph).unwrap();
        fs::write(graph.join("train.txt"), read("train") + more).unwrap();
        fs::write(graph.join("valid.txt"), read("valid")).unwrap();
        Dataset::open(graph).unwrap()
    };
    let dropped = without_test("second", "");
    for dataset in [without_test("first", &read("test")), dropped.clone(), dropped] {
        train_replacing(dataset, &create_box_config(5), directory.path());
    }
    let [over, alone] = [directory.path(), &other.path().join("model")].map(|path| {
        ask_with_engine(
            &train_replacing(open_countries(), &create_box_config(5), path).model,
            EngineKind::Box,
        )
    });
    assert_eq!(over, alone);
}

#[test]
fn graph_that_lacks_saved_triples_is_rejected_with_their_count() {
    let directory = tempfile::tempdir().unwrap();
    train_into(load_full_graph(), &create_box_config(1), directory.path()).unwrap();
    let before = read_files(directory.path());
    let total_count = count_triples(&load_full_graph());
    for (dataset, expected) in [
        (load_filtered_countries(|line| line.starts_with("chile\tcapital\t"), true), 1),
        (load_subgraph(), total_count - count_triples(&load_subgraph())),
        (Dataset::from_triples([("chile", "borders", "spain")]), total_count),
        (Dataset::from_triples([("a", "r", "b")]), total_count),
    ] {
        assert_eq!(
            get_lost_count(train_into(dataset.clone(), &create_box_config(1), directory.path())),
            expected
        );
        assert_eq!(get_lost_count(Model::from(dataset).save(directory.path())), expected);
        assert!(read_files(directory.path()) == before);
    }
}

#[test]
fn derived_facts_count_as_triples_of_the_model() {
    let directory = tempfile::tempdir().unwrap();
    let rules = Program::parse("tag(chile, narrow). tag(russia, wide).").unwrap();
    let training = Training::new(load_full_graph(), create_box_config(1)).with_rules(rules);
    training.into_folder(directory.path()).run().unwrap();
    assert_eq!(
        get_lost_count(train_into(load_full_graph(), &create_box_config(1), directory.path())),
        2
    );
}

#[test]
fn save_fails_to_remove_engines_and_save_replacing_removes_them() {
    let directory = tempfile::tempdir().unwrap();
    let trained = train_into(load_full_graph(), &create_box_config(1), directory.path()).unwrap();
    let bare = Model::from(trained.dataset().clone());
    let error = bare.save(directory.path()).unwrap_err().to_string();
    assert!(error.starts_with("the box engine would be lost"), "{error}");
    bare.save_replacing(directory.path()).unwrap();
    assert_eq!(Model::open(directory.path()).unwrap().engines().count(), 0);
}

#[test]
fn replace_reports_removals_and_starts_from_the_old_weights_without_a_leak() {
    let directory = tempfile::tempdir().unwrap();
    let old = train_into(load_full_graph(), &create_default_config(5), directory.path()).unwrap();
    let defaults = TrainConfig { boxes: Default::default(), ..create_box_config(1) };
    let subset = load_filtered_countries(|line| !line.contains("\tborders\t"), true);
    let expected = count_triples(&load_full_graph()) - count_triples(&subset);
    let outcome = train_replacing(subset, &defaults, directory.path());

    let difference = outcome.difference.unwrap();
    assert_eq!([difference.added_triple_count, difference.removed_triple_count], [0, expected]);
    assert_eq!(difference.removed_engines, [EngineKind::Link]);
    assert_eq!(outcome.model.boxes(EngineKind::Box).unwrap().dim(), create_box_config(1).boxes.dim);
    let valid = collect_named_triples(&outcome.model, Split::Valid);
    assert!(!valid.is_empty() && valid.is_disjoint(&collect_named_triples(&old, Split::Train)));
}

#[test]
fn new_display_names_are_added_to_the_old_unless_they_replace_them() {
    let directory = tempfile::tempdir().unwrap();
    let output = directory.path().join("model");
    let with_names = |names: &str, reverse| {
        fs::write(directory.path().join("names.txt"), names).unwrap();
        let mut dataset = load_filtered_countries(|_| false, reverse);
        dataset.read_names(directory.path().join("names.txt")).unwrap();
        dataset
    };
    let has_names = || {
        let model = Model::open(&output).unwrap();
        ["Long Land", "Inca Land"].map(|name| model.dataset().vocabulary().entity(name).is_ok())
    };
    train_into(with_names("chile\tLong Land\n", false), &create_box_config(1), &output).unwrap();
    train_into(with_names("peru\tInca Land\n", true), &create_box_config(1), &output).unwrap();
    assert_eq!(has_names(), [true, true]);
    let outcome =
        train_replacing(with_names("peru\tInca Land\n", true), &create_box_config(1), &output);
    assert_eq!(outcome.difference.unwrap().removed_name_count, 1);
    assert_eq!(has_names(), [false, true]);
}

#[test]
fn symmetric_relation_does_not_leak_into_validation() {
    let mut state = 1_u64;
    let mut draw_name = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("n{}", (state >> 33) % 300)
    };
    let pairs: Vec<_> = (0..1500).map(|_| [draw_name(), draw_name()]).collect();
    let rows = pairs.iter().flat_map(|[a, b]| [(&**a, "friend", &**b), (&**b, "friend", &**a)]);
    let config = TrainConfig { engines: vec![EngineKind::Link], ..create_box_config(50) };
    let model = Model::train(&Dataset::from_triples(rows), &config).unwrap();
    let report = model.engines().next().unwrap().1.validation.clone().unwrap();
    assert!(report.shapes["1p"].mrr < 0.15, "{report:?}");
}
