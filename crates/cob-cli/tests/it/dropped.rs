//! Reporting of held-out triples with names that the train split lacks.

use std::fs;

use crate::common::{SMALL_SETTINGS, TestDirectory};

#[test]
fn train_and_eval_report_the_dropped_triple_count() {
    let directory = TestDirectory::new();
    let read_split = |name: &str| fs::read_to_string(directory.path().join("countries").join(name));
    fs::create_dir(directory.path().join("graph")).unwrap();
    directory.write_file("graph/train.txt", read_split("train.txt").unwrap());
    let unknown_triples = "atlantis\tborders\tspain\nspain\tunknown_relation\tfrance\n";
    directory.write_file("graph/test.txt", read_split("test.txt").unwrap() + unknown_triples);

    let train_command =
        format!("train graph --out model --engine box --updates 2 {SMALL_SETTINGS}");
    for command in [train_command.as_str(), "eval model --per-shape 2"] {
        assert_eq!(directory.run_json(command, &[])[0]["dropped"], 2, "{command}");
        let text = directory.run_text(command, &[]);
        assert!(text.contains("Dropped 2 validation or test triples"), "{text}");
    }

    // The stored triples are the same, in another order, and nothing is dropped now.
    let train_text = read_split("train.txt").unwrap();
    directory
        .write_file("graph/train.txt", train_text.lines().rev().collect::<Vec<_>>().join("\n"));
    directory.write_file("graph/test.txt", read_split("test.txt").unwrap());
    for command in [train_command.as_str(), "eval model --per-shape 2"] {
        assert_eq!(directory.run_json(command, &[])[0]["dropped"], 0, "{command}");
    }
}
