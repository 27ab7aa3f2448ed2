//! A saved model survives kills, failed writes and concurrent writers.

#![cfg(unix)]

use std::collections::BTreeSet;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::{QUERY, SMALL_SETTINGS, TestDirectory};

/// Returns a command that trains large boxes, so that a kill can arrive while they are written.
fn format_train_command(seed: u64) -> String {
    format!(
        "train countries --out model --engine box --updates 2 --seed {seed} {SMALL_SETTINGS} --set box.dim=512"
    )
}

fn ask_model(directory: &TestDirectory) -> Value {
    directory.run_json("ask model", &[QUERY]).remove(0)
}

fn list_model_files(directory: &TestDirectory) -> BTreeSet<String> {
    let entries = directory.path().join("model").read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Trains with seed 1 and then with seed 0, and returns both replies. The second model stays saved.
fn train_new_and_old(directory: &TestDirectory) -> [Value; 2] {
    [1, 0].map(|seed| {
        directory.run_json(&format_train_command(seed), &[]);
        ask_model(directory)
    })
}

#[test]
fn a_kill_during_a_save_leaves_the_old_model_or_the_new() {
    let directory = TestDirectory::new();
    let valid_replies = train_new_and_old(&directory);
    let staging = directory.path().join("model/.cob-staging");
    let mut interrupted_count = 0;
    for round in 0..24 {
        let mut command = directory.build_command(&format_train_command(1), &[]);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        // A training saves at its start and at its end. Each round kills one of those saves later.
        let mut wait_for = |exists: bool| {
            while staging.exists() != exists && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(100));
            }
        };
        [false, true, false, true][..2 + round % 2 * 2].iter().for_each(|&exists| wait_for(exists));
        std::thread::sleep(Duration::from_micros(40) * (round * round) as u32);
        child.kill().unwrap();
        child.wait().unwrap();
        interrupted_count += usize::from(staging.exists());
        assert!(valid_replies.contains(&ask_model(&directory)), "round {round}");
    }
    assert!(interrupted_count > 0);
    directory.run_json(&format_train_command(1), &[]);
    assert_eq!(
        (ask_model(&directory), list_model_files(&directory).len()),
        (valid_replies[0].clone(), 3)
    );
}

#[test]
fn a_failed_write_is_reported_and_changes_nothing() {
    let directory = TestDirectory::new();
    let [_, old] = train_new_and_old(&directory);
    let before = list_model_files(&directory);
    // In blocks of 512 bytes: no room at all, too little for the graph, and too little for the boxes.
    for blocks in [0, 8, 400] {
        let script =
            format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {}", format_train_command(1));
        let mut command = Command::new("sh");
        command.current_dir(directory.path()).args(["-c", &script, env!("CARGO_BIN_EXE_cob")]);
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("cannot write"), "{message}");
        assert_eq!(
            (ask_model(&directory), list_model_files(&directory)),
            (old.clone(), before.clone())
        );
    }
}

#[test]
fn concurrent_trainings_finish_or_are_rejected_and_reads_stay_consistent() {
    let directory = TestDirectory::new();
    let valid_replies = train_new_and_old(&directory);
    let start = Instant::now();
    let train_repeatedly = |seed| {
        let mut rejection_count = 0;
        while start.elapsed() < Duration::from_secs(2) {
            let output =
                directory.build_command(&format_train_command(seed), &[]).output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            let is_rejected =
                output.status.code() == Some(1) && message.contains("another training");
            assert!(is_rejected || output.status.success(), "{message}");
            rejection_count += usize::from(is_rejected);
        }
        rejection_count
    };
    std::thread::scope(|scope| {
        let writers = [0, 1, 1].map(|seed| scope.spawn(move || train_repeatedly(seed)));
        while writers.iter().any(|writer| !writer.is_finished()) {
            assert!(valid_replies.contains(&ask_model(&directory)));
        }
        assert!(writers.into_iter().map(|writer| writer.join().unwrap()).sum::<usize>() > 0);
    });
    assert!(
        valid_replies.contains(&ask_model(&directory)) && list_model_files(&directory).len() <= 4
    );
}
