use std::fs;

use crate::common::{QUERY, TestDirectory};

#[test]
fn a_graph_error_has_its_file_and_line() {
    let directory = TestDirectory::new();
    directory.write_file("graph.tsv", "a\tr\tb\nb\tr\n");
    directory.assert_usage_error("stats graph.tsv", &[], &["graph.tsv:2"]);
    directory.assert_usage_error("train graph.tsv --out model", &[], &["graph.tsv:2"]);
    directory.assert_usage_error("stats absent.tsv", &[], &["absent.tsv"]);
    assert!(!directory.path().join("model").exists());
}

#[test]
fn a_query_error_has_its_position() {
    let directory = TestDirectory::with_box_model();
    directory.assert_usage_error(
        "ask model",
        &["answer(X) :- borders(chille, X)."],
        &["chille", "chile", "1:22"],
    );
    directory.assert_usage_error("ask model", &["answer(X) :- borders(chile X)."], &["1:28"]);
    let negated = "answer(X) :- borders(chile, X), not borders(peru, X).";
    directory.assert_usage_error("ask model", &[negated], &["box engine", "negation", "1:33"]);
}

#[test]
fn a_damaged_model_error_names_the_file() {
    let directory = TestDirectory::with_box_model();
    let mut files =
        directory.path().join("model").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let weights =
        files.find(|path| path.extension().is_some_and(|end| end == "safetensors")).unwrap();
    let mut bytes = fs::read(&weights).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&weights, bytes).unwrap();
    let name = weights.file_name().unwrap().to_str().unwrap();
    directory.assert_usage_error("ask model", &[QUERY], &["damaged", name]);
    directory.assert_usage_error("eval model", &[], &["damaged", name]);
}

#[test]
fn invalid_requests_report_their_cause() {
    let directory = TestDirectory::with_box_model();
    directory.write_file("graph.tsv", "a\tr\tb\n");
    directory.assert_usage_error("train countries --out countries", &[], &["not a model"]);
    directory.assert_usage_error("train countries --out graph.tsv", &[], &["not a model"]);
    directory.assert_usage_error(
        "train countries --out new --time 1m --updates 5",
        &[],
        &["--updates"],
    );
    directory.assert_usage_error("train countries --out new --updates 0", &[], &["above zero"]);
    directory.assert_usage_error("train countries --out new --engine exact", &[], &["no training"]);
    directory.assert_usage_error("train countries --out new --no-prior", &[], &["--engine lm"]);
    directory.assert_usage_error("eval countries", &[], &["not a model"]);
    directory.assert_usage_error("eval model --engine lm", &[], &["--engine lm"]);
    directory.assert_usage_error("ask countries --engine box", &[QUERY], &["--engine box"]);
    directory.assert_usage_error("sample graph.tsv --split test", &[], &["no test split"]);
    directory.assert_usage_error("sample countries --shapes 4p", &[], &["4p", "3in"]);
    if !cfg!(feature = "lm") {
        directory.assert_usage_error(
            "train countries --out new --engine lm",
            &[],
            &["cargo xtask cob"],
        );
    }
    if directory.run_json("doctor", &[])[0]["gpu"].is_null() {
        directory.assert_usage_error("train countries --out new --device cuda", &[], &["CUDA"]);
        directory.assert_usage_error("ask model --device cuda", &[QUERY], &["CUDA"]);
    }
    assert!(!directory.path().join("new").exists());
}
