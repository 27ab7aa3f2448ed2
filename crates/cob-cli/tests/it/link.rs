use serde_json::Value;

use crate::common::{SMALL_SETTINGS, TestDirectory};

const SPAIN_QUERY: &str = "answer(X) :- borders(spain, C), capital(C, X).";

fn train_default_model() -> TestDirectory {
    let directory = TestDirectory::new();
    let line = directory
        .run_json(&format!("train countries --out model --updates 200 {SMALL_SETTINGS}"), &[])
        .remove(0);
    assert!(line["best"] == "link" && line["engines"]["box"]["finished"] == true);
    directory
}

#[test]
fn the_default_model_gives_probabilities_and_reasons() {
    let directory = train_default_model();
    let reply = directory.run_json("ask model --explain --min-score 0.3", &[SPAIN_QUERY]).remove(0);
    let predicted = reply["predicted"].as_array().unwrap();
    assert!(predicted.iter().all(|answer| answer["score"].as_f64().unwrap() >= 0.3));
    let because =
        &predicted.iter().find(|answer| answer["name"] == "andorra_la_vella").unwrap()["because"];
    assert_eq!([&because[0]["kind"], &because[1]["kind"]], ["predicted", "edge"]);
    assert_eq!(because[0]["evidence"][0]["facts"][0], "borders(andorra, spain)");
    let text = directory.run_text("ask model --explain", &[SPAIN_QUERY]);
    for part in ["by the rule borders(X, Y) :- borders(Y, X).", "known     1.000  capital(andorra,"]
    {
        assert!(text.contains(part), "{text}");
    }
    directory.assert_usage_error("ask model --min-score 30", &[SPAIN_QUERY], &["from 0 to 1"]);
    directory.assert_usage_error("ask model --engine blend", &[SPAIN_QUERY], &["no blend"]);

    let report = directory.run_json("eval model --per-shape 20", &[]).remove(0);
    assert!(report["skipped"] == 0 && report["negation"]["queries"] == 100);
    assert!(report["calibration"]["error"].as_f64().unwrap() < 0.1);

    // The edges that the calibrator was fitted on are excluded from the ranking.
    let valid = directory.run_json("eval model --split valid --per-shape 20", &[]).remove(0);
    assert!(report["unseen_only"] == false && valid["unseen_only"] == true);
    assert!(valid["skipped"].as_u64().unwrap() > 100);
}

#[test]
fn the_listed_rules_are_a_program_that_proves_and_trains() {
    let directory = train_default_model();
    let listed = directory.run_json("rules model --min-confidence 0.85", &[]);
    let confidence = |line: &Value| line["confidence"].as_f64().unwrap();
    assert!(listed.iter().map(confidence).chain([0.85]).is_sorted_by(|a, b| a >= b));
    assert_eq!(listed[0]["rule"], "borders(X, Y) :- borders(Y, X).");

    directory.write_file("rules.pl", directory.run_text("rules model --min-confidence 0.85", &[]));
    let proved =
        directory.run_json("prove rules.pl --graph countries", &["borders(spain, andorra)"]);
    assert_eq!(proved[0]["answers"].as_array().unwrap().len(), 1);
    directory.assert_usage_error(
        "train countries --out closed --rules rules.pl",
        &[],
        &["rules.pl:1", "% mined"],
    );
    directory.write_file(
        "rules.pl",
        directory.run_text("rules model --min-confidence 0.85", &[]).replace("% mined:", "%"),
    );
    directory
        .run_json("train countries --out closed --engine link --updates 1 --rules rules.pl", &[]);
    assert!(
        directory
            .run_text("ask closed --engine exact", &[SPAIN_QUERY])
            .contains("andorra_la_vella")
    );

    directory.write_file("unsafe.pl", "near(X, Y) :- borders(X, Z).\n");
    directory.assert_usage_error(
        "train countries --out new --rules unsafe.pl",
        &[],
        &["unsafe.pl:1", "Y"],
    );
    directory.assert_usage_error("rules model --min-confidence x", &[], &["from 0 to 1"]);
}
