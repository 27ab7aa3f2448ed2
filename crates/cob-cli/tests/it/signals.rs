use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::{QUERY, SMALL_SETTINGS, TestDirectory};

/// Starts a training that does not finish, and waits until `file` exists in the model directory.
fn train_until_file_exists(directory: &TestDirectory, file: &str) -> Child {
    let mut command = directory.build_command(
        &format!(
            "train countries --out model --engine box --updates 4000000000 --threads 1 {SMALL_SETTINGS}"
        ),
        &[],
    );
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !directory.path().join("model").join(file).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    child
}

/// Asserts that the checkpoint answers, and that resuming adds to its updates.
fn assert_resumable(directory: &TestDirectory) {
    assert_eq!(directory.run_json("ask model", &[QUERY])[0]["engine"], "box");
    let manifest = std::fs::read(directory.path().join("model/manifest.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    let updates = manifest["engines"]["box"]["updates"].as_u64().unwrap() + 5;
    let line = directory
        .run_json(&format!("train countries --out model --resume --updates {updates}"), &[])
        .remove(0);
    let boxes = &line["engines"]["box"];
    assert!(
        boxes["updates"] == updates && boxes["finished"] == true && boxes["settings"]["dim"] == 16
    );
}

#[test]
fn ctrl_c_saves_a_checkpoint() {
    let directory = TestDirectory::new();
    let mut child = train_until_file_exists(&directory, ".cob-lock");
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_resumable(&directory);
}

#[test]
fn training_resumes_after_a_kill() {
    let directory = TestDirectory::new();
    // The first kill comes before any checkpoint.
    for file in [".cob-lock", "manifest.json"] {
        let mut child = train_until_file_exists(&directory, file);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert_resumable(&directory);
}
