use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use cob::boxes::BoxConfig;
use cob::{AskOptions, Dataset, EngineKind, Length, Model, Outcome, Reply, TrainConfig, Training};

pub const QUESTION: &str = "answer(X) :- borders(chile, C), capital(C, X).";

pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures").join(name)
}

pub fn open_countries() -> Dataset {
    Dataset::open(get_fixture_path("countries")).unwrap()
}

pub fn create_box_config(updates: u64) -> TrainConfig {
    let boxes = BoxConfig { dim: 24, hidden: 8, batch: 32, negatives: 16, ..BoxConfig::default() };
    let engines = vec![EngineKind::Box];
    TrainConfig { engines, length: Length::Updates(updates), boxes, ..TrainConfig::default() }
}

/// Returns the same settings for the default engines.
pub fn create_default_config(updates: u64) -> TrainConfig {
    TrainConfig { engines: Vec::new(), ..create_box_config(updates) }
}

pub fn create_training(directory: &Path, config: &TrainConfig) -> Training<'static> {
    Training::new(open_countries(), config.clone()).into_folder(directory)
}

/// Runs a training until `engine` has made its first update.
pub fn run_until_first_update(training: Training, engine: EngineKind) -> Outcome {
    let stop =
        move |at| if at == engine { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    training.observe(move |progress| stop(progress.engine)).run().unwrap()
}

pub fn ask_with_engine(model: &Model, engine: EngineKind) -> Reply {
    model.ask(QUESTION, &AskOptions { engine: Some(engine), ..AskOptions::default() }).unwrap()
}

/// Returns every file under `directory`, with its bytes.
pub fn read_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(
                read_files(&entry.path())
                    .into_iter()
                    .map(|(inner, bytes)| (name.join(inner), bytes)),
            );
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}
