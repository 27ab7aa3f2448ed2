//! Fetching a base model by name from a mock of the Hub.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cob_lm::BaseModel;
use tempfile::TempDir;

use crate::checkpoints::{SHARDS, write_sharded_model};
use crate::fixture::TINY_T5;
use crate::mock_hub::{COMMIT, Fault, MockHub, TOKEN, TRUNCATED_LENGTH};

const WEIGHTS: &str = "model.safetensors";
const OFFLINE: (&str, &str) = ("HF_HUB_OFFLINE", "1");

/// A mock hub and an empty home directory.
struct Fixture {
    hub: MockHub,
    home: TempDir,
}

impl Fixture {
    fn new(directory: impl AsRef<Path>, fault: Fault) -> Self {
        Self { hub: MockHub::start(directory, fault), home: tempfile::tempdir().unwrap() }
    }

    /// The settings are environment variables, so each fetch runs in a child process.
    #[track_caller]
    fn assert_fetch(&self, variables: &[(&str, &str)], expected: &str) {
        let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["hub::fetch_in_child_process", "--ignored", "--nocapture"])
            .current_dir(self.home.path())
            .env_clear()
            .env("LD_LIBRARY_PATH", library_path)
            .env("HOME", self.home.path())
            .env("HF_ENDPOINT", &self.hub.endpoint)
            .env("COB_TEST_MODEL", "test/tiny")
            .envs(variables.iter().copied())
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    }

    fn get_model_directory(&self) -> PathBuf {
        self.home.path().join(".cache/huggingface/hub/models--test--tiny")
    }

    fn get_cached_path(&self, file: &str) -> PathBuf {
        self.get_model_directory().join("snapshots").join(COMMIT).join(file)
    }

    #[track_caller]
    fn assert_weights_are_intact(&self) {
        assert!(fs::read(self.get_cached_path(WEIGHTS)).unwrap() == read_weights());
    }

    fn get_range_offsets(&self) -> Vec<usize> {
        self.hub.state.lock().unwrap().range_offsets.clone()
    }
}

fn read_weights() -> Vec<u8> {
    fs::read(Path::new(TINY_T5).join(WEIGHTS)).unwrap()
}

#[test]
#[ignore = "the other tests of this module run it as a child process"]
fn fetch_in_child_process() {
    let Ok(name) = std::env::var("COB_TEST_MODEL") else { return };
    match BaseModel::fetch(&name) {
        Ok(_) => println!("fetched"),
        Err(error) if error.is_bad_input() => println!("bad input: {error}"),
        Err(error) => println!("failure: {error}"),
    }
}

#[test]
fn offline_mode_uses_only_the_cache() {
    let fixture = Fixture::new(TINY_T5, Fault::None);
    fixture.assert_fetch(&[OFFLINE], "bad input: cannot find the base model `test/tiny`: HF_HUB_");
    assert_eq!(fixture.hub.state.lock().unwrap().request_count, 0);
    fixture.assert_fetch(&[("HF_HUB_OFFLINE", "0"), ("HF_HOME", "")], "fetched");
    fixture.assert_weights_are_intact();
    fixture.assert_fetch(&[OFFLINE], "fetched");
}

#[test]
fn existing_cache_needs_no_request() {
    let fixture = Fixture::new(TINY_T5, Fault::None);
    fs::create_dir_all(fixture.get_cached_path("")).unwrap();
    for file in ["config.json", "tokenizer.json", WEIGHTS] {
        fs::copy(Path::new(TINY_T5).join(file), fixture.get_cached_path(file)).unwrap();
    }
    fs::create_dir(fixture.get_model_directory().join("refs")).unwrap();
    fs::write(fixture.get_model_directory().join("refs/main"), COMMIT).unwrap();
    fixture.assert_fetch(&[], "fetched");
    assert_eq!(fixture.hub.state.lock().unwrap().request_count, 0);
}

#[test]
fn variables_select_the_cache_directory() {
    let fixture = Fixture::new(TINY_T5, Fault::None);
    for (variable, expected) in [
        (("HF_HUB_CACHE", "a"), "a"),
        (("HF_HOME", "b"), "b/hub"),
        (("XDG_CACHE_HOME", "c"), "c/huggingface/hub"),
    ] {
        fixture.assert_fetch(&[variable], "fetched");
        assert!(fixture.home.path().join(expected).join("models--test--tiny/refs/main").exists());
    }
}

#[test]
fn unknown_names_are_bad_input() {
    let fixture = Fixture::new(TINY_T5, Fault::None);
    let expected = "bad input: cannot find the base model `test/typo`: it is not a directory";
    fixture.assert_fetch(&[("COB_TEST_MODEL", "test/typo")], expected);
    fixture.assert_fetch(&[("COB_TEST_MODEL", "../no/model")], "neither a directory nor a hub");
}

#[test]
fn server_errors_are_retried_and_then_reported() {
    let fixture = Fixture::new(TINY_T5, Fault::Unavailable(usize::MAX));
    fixture.assert_fetch(&[], "failure: cannot download config.json of `test/tiny`");
    fixture.hub.set_fault(Fault::Unavailable(2));
    fixture.assert_fetch(&[], "fetched");
}

#[test]
fn interrupted_transfer_resumes() {
    let fixture = Fixture::new(TINY_T5, Fault::Disconnect);
    fixture.assert_fetch(&[], "fetched");
    fixture.assert_weights_are_intact();
    let third = read_weights().len().div_ceil(3);
    assert_eq!(fixture.get_range_offsets(), [third, 2 * third]);
}

#[test]
fn failed_download_resumes_in_the_next_process() {
    for fault in [Fault::None, Fault::IgnoreRange] {
        let fixture = Fixture::new(TINY_T5, Fault::Truncate);
        fixture.assert_fetch(&[], "failure: cannot download model.safetensors");
        fixture.assert_fetch(&[OFFLINE], "its model.safetensors is not in");
        fixture.hub.set_fault(fault);
        fixture.hub.state.lock().unwrap().range_offsets.clear();
        fixture.assert_fetch(&[], "fetched");
        fixture.assert_weights_are_intact();
        assert_eq!(fixture.get_range_offsets(), [TRUNCATED_LENGTH]);
    }
}

#[test]
fn file_of_the_wrong_size_is_not_cached() {
    let fixture = Fixture::new(TINY_T5, Fault::ShortBody);
    let size = read_weights().len();
    fixture.assert_fetch(&[], &format!("received {} bytes, expected {size}", size / 2));
    assert!(!fixture.get_cached_path(WEIGHTS).exists());
}

#[test]
fn token_comes_from_the_variable_or_the_file() {
    let fixture = Fixture::new(TINY_T5, Fault::RequireToken);
    let token_line = format!("{TOKEN}\n");
    fixture.assert_fetch(&[], "bad input:");
    fixture.assert_fetch(&[("HF_HUB_CACHE", "a"), ("HF_TOKEN", &token_line)], "fetched");
    fs::write(fixture.home.path().join("token"), &token_line).unwrap();
    fixture.assert_fetch(&[("HF_HUB_CACHE", "b"), ("HF_HOME", ".")], "fetched");
    fixture.assert_fetch(&[("HF_HUB_CACHE", "c"), ("HF_TOKEN_PATH", "token")], "fetched");
}

#[test]
fn proxy_is_used_unless_the_host_is_exempt() {
    let fixture = Fixture::new(TINY_T5, Fault::None);
    let proxy = MockHub::start(TINY_T5, Fault::None);
    let variable = ("ALL_PROXY", proxy.endpoint.as_str());
    fixture.assert_fetch(&[variable], "fetched");
    assert_eq!(fixture.hub.state.lock().unwrap().request_count, 0);
    proxy.state.lock().unwrap().request_count = 0;
    fixture.assert_fetch(&[variable, ("NO_PROXY", "127.0.0.1"), ("HF_HOME", "a")], "fetched");
    assert_eq!(proxy.state.lock().unwrap().request_count, 0);
}

#[test]
fn sharded_checkpoint_is_downloaded() {
    let model = write_sharded_model();
    let fixture = Fixture::new(model.path(), Fault::None);
    fixture.assert_fetch(&[], "fetched");
    assert!(SHARDS.iter().all(|shard| fixture.get_cached_path(shard).exists()));
    fixture.assert_fetch(&[OFFLINE], "fetched");
}
