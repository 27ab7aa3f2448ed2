//! A process that runs out of memory exits with status 1.

use std::fmt::Write;

use crate::common::TestDirectory;

#[test]
fn exits_with_status_1_at_every_memory_limit() {
    let directory = TestDirectory::new();
    let mut table = String::new();
    for index in 0..300_000 {
        writeln!(table, "entity{index}\trelation{}\tentity{}", index % 7, index / 2).unwrap();
    }
    directory.write_file("graph.tsv", table);

    // The limits make thread stacks, heap allocations and page mappings fail in turn.
    let run_with_limit = |limit_mib: u32| {
        let query = "relation0(entity7, X)";
        let script = format!("ulimit -d {}; cob ask graph.tsv '{query}'", limit_mib * 1024);
        let output =
            directory.build_shell_command(&script).env("RAYON_NUM_THREADS", "2").output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        (output.status.code(), stderr)
    };
    let mut failure_count = 0;
    for limit_mib in (2..400).step_by(3) {
        match run_with_limit(limit_mib) {
            (Some(0), _) => break,
            // With libtorch linked, the dynamic loader fails before `main` at the lowest limits.
            (Some(127), stderr) if stderr.contains("shared librar") => {}
            (status, stderr) => {
                assert_eq!(status, Some(1), "at {limit_mib} MiB: {stderr}");
                failure_count += usize::from(stderr.contains("error: out of memory"));
            }
        }
    }
    assert!(failure_count > 0);
}
