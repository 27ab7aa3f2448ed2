//! Sizes that are chosen to fit the memory, and trainings that cannot fit.

use std::process::Command;

use crate::common::TestDirectory;

/// Writes a cycle with so many entities that the default boxes take 160 MB.
fn create_ring_graph() -> TestDirectory {
    let directory = TestDirectory::new();
    let line = |entity| format!("e{entity}\tnext\te{}\n", (entity + 1) % 100_000);
    directory.write_file("ring.tsv", (0..100_000).map(line).collect::<String>());
    directory
}

const TRAIN_COMMAND: &str = "train ring.tsv --out model --engine box --updates 2";

#[test]
fn the_default_dimension_shrinks_to_fit_the_memory_limit() {
    let line =
        create_ring_graph().run_json(&format!("{TRAIN_COMMAND} --max-memory 200MB"), &[]).remove(0);
    let dim = line["engines"]["box"]["settings"]["dim"].as_u64().unwrap();
    assert!((64..200).contains(&dim), "{dim}");
}

#[test]
fn exceeding_the_memory_limit_reports_the_estimate_and_writes_nothing() {
    let directory = create_ring_graph();
    let mut commands = vec![
        (
            directory.build_command(
                &format!("{TRAIN_COMMAND} --max-memory 200MB --set box.dim=399"),
                &[],
            ),
            "200.0 MB",
        ),
        (directory.build_command(&format!("{TRAIN_COMMAND} --max-memory 20MB"), &[]), "20.0 MB"),
    ];
    if cfg!(target_os = "linux") {
        // A limit on the address space counts too. These boxes would take 6.5 GB.
        let script = format!(
            "ulimit -v 6000000; exec \"$0\" {TRAIN_COMMAND} --threads 2 --set box.dim=16384"
        );
        let mut capped = Command::new("sh");
        capped.current_dir(directory.path()).args(["-c", &script, env!("CARGO_BIN_EXE_cob")]);
        commands.push((capped, "GB of memory"));
    }
    for (mut command, expected) in commands {
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains("needs about") && message.contains(expected), "{message}");
        assert!(!directory.path().join("model").exists());
    }
}
