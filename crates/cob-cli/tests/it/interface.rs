use std::fs::File;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::common::{QUERY, SMALL_SETTINGS, TestDirectory};

#[test]
fn stats_counts_the_observed_graph() {
    let directory = TestDirectory::new();
    directory.write_file("graph.tsv", "a\tr\tb\r\nb\ts\tc\r\na\tr\tb\r\n");
    assert_eq!(
        directory.run_json("stats graph.tsv", &[]),
        [json!({"entities": 3, "relations": 2, "triples": 2, "dropped": 0})]
    );
    assert!(directory.run_text("stats countries", &[]).contains("held out for testing"));
}

#[test]
fn a_graph_gives_known_answers_by_display_name() {
    let directory = TestDirectory::new();
    directory.write_file("graph.tsv", "q1\tfounded\tq2\n");
    directory.write_file("names.tsv", "q1\tSam \u{1b}[2J\nq2\tOpenAI\n");
    let (line, query) =
        ("ask graph.tsv --names names.tsv", r#"answer(X) :- founded(X, "OpenAI")."#);
    let known = json!([{"entity": "q1", "name": "Sam \u{1b}[2J", "score": 1.0}]);
    assert_eq!(
        directory.run_json(line, &[query]),
        [json!({"query": query, "engine": "exact", "known": known, "predicted": []})]
    );
    assert_eq!(directory.run_text(line, &[query]), "Known: 1\n  1.000  Sam \\u{1b}[2J  q1\n");
}

#[test]
fn a_model_adds_predictions_and_reasons() {
    let directory = TestDirectory::with_box_model();
    let reply = directory.run_json("ask model --top 3 --explain", &[QUERY]).remove(0);
    assert_eq!(
        (&reply["engine"], reply["predicted"].as_array().unwrap().len()),
        (&json!("box"), 3)
    );
    assert_eq!(reply["known"][0]["because"][0]["relation"], "borders");
    assert_eq!(reply["predicted"][0]["because"][0]["kind"], "box");
    assert_eq!(reply["steps"][1]["text"], "capital(S1, ?)");
    let text = directory.run_text("ask model --explain", &[QUERY]);
    assert!(text.contains("S1 = borders(chile, ?)") && text.contains("Predicted by box"), "{text}");
}

#[test]
fn sampled_queries_round_trip_as_text_and_json() {
    let directory = TestDirectory::with_box_model();
    let sample = "sample countries --per-shape 3 --shapes 2p,2in,1p --seed 5";
    let sampled = directory.run_json(sample, &[]);
    assert_eq!(sampled.len(), 9);
    assert_ne!(sampled, directory.run_json(&sample.replace("seed 5", "seed 6"), &[]));
    for format in ["", "--json"] {
        directory.write_file("queries", directory.run_text(&format!("{sample} {format}"), &[]));
        let report =
            directory.run_json("eval model --queries queries --per-shape 2", &[]).remove(0);
        assert_eq!(
            (&report["shapes"]["2p"]["queries"], &report["skipped"]),
            (&json!(2), &json!(2))
        );
        assert!(report["positive"]["mrr"].as_f64().unwrap() > 0.0 && report["seconds"].is_f64());
    }

    let queries = File::open(directory.path().join("queries")).unwrap();
    let output = directory
        .build_command("ask countries --queries - --json", &[])
        .stdin(queries)
        .output()
        .unwrap();
    let replies = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    assert!(
        replies
            .map(|reply| reply.unwrap()["query"].clone())
            .eq(sampled.iter().map(|line| line["query"].clone()))
    );
}

#[test]
fn the_same_seed_threads_and_updates_give_the_same_model() {
    let directory = TestDirectory::new();
    let train_manifest = |output_path: &str, seed: u32| {
        directory.run_json(
            &format!("train countries --out {output_path} --updates 5 --threads 2 --seed {seed}"),
            &[],
        );
        std::fs::read_to_string(directory.path().join(output_path).join("manifest.json")).unwrap()
    };
    // A manifest holds the checksum of every other file.
    assert_eq!(train_manifest("a", 1), train_manifest("b", 1));
    let find_weights = |manifest: String| {
        manifest.lines().find(|line| line.contains(".safetensors")).unwrap().to_owned()
    };
    assert_ne!(find_weights(train_manifest("a", 1)), find_weights(train_manifest("b", 2)));
}

#[test]
fn the_paper_preset_has_the_papers_settings() {
    let line = format!("train countries --out model --updates 1 --preset paper {SMALL_SETTINGS}");
    let settings =
        TestDirectory::new().run_json(&line, &[]).remove(0)["engines"]["box"]["settings"].take();
    assert_eq!([&settings["margin"], &settings["alpha"], &settings["rate"]], [24.0, 0.2, 0.0001]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let directory = TestDirectory::new();
    let mut command = directory.build_command("sample countries --per-shape 200", &[]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"));
}

#[test]
fn doctor_checks_every_kernel() {
    let diagnostics = TestDirectory::new().run_json("doctor", &[]).remove(0);
    let checks = diagnostics["checks"].as_array().unwrap();
    assert!(checks.len() > 10 && checks.iter().all(|check| check["passed"] == true));
    assert_eq!(diagnostics["libtorch"].is_string(), cfg!(feature = "lm"));
}

#[cfg(feature = "lm")]
#[test]
fn the_language_model_shows_its_prompt() {
    let directory = TestDirectory::new();
    let train = format!(
        "train countries --out model --engine lm --no-prior --base-model t5 --updates 2 {SMALL_SETTINGS}"
    );
    assert_eq!(directory.run_json(&train, &[])[0]["engines"]["lm"]["settings"]["prior"], false);
    let text = directory.run_text("ask model --engine lm --explain", &[QUERY]);
    assert!(
        ["Prompt", "Chain of boxes", "Predicted by lm"].iter().all(|part| text.contains(part)),
        "{text}"
    );
}
