//! `cob prove` and `cob guide`.

use std::fs;

use serde_json::{Value, json};

use crate::common::{TestDirectory, get_fixture_path};

const PATHS: &str = "% Roads\nedge(a, b).\nedge(b, \"Ç 1\").\nlength(b, 3).\n\
    path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).\n";

fn create_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("paths.pl", PATHS);
    directory
}

#[test]
fn prove_prints_a_line_of_json_for_each_query() {
    let directory = create_directory();
    directory.write_file(
        "queries",
        "path(a, X), length(X, N)\n\n{\"query\": \"?- path(a, b).\"}\npath(b, a)\n",
    );
    let lines = directory.run_json("prove paths.pl --queries queries", &[]);
    let answers: Vec<_> = lines.iter().map(|line| &line["answers"]).collect();
    assert_eq!(answers, [&json!([{"X": "b", "N": 3}]), &json!([{}]), &json!([])]);
    assert_eq!(lines[1]["query"], "?- path(a, b).");
    assert!(lines.iter().all(|line| line["complete"] == true && line["nodes"].is_u64()));
}

#[test]
fn prove_explains_in_text_and_in_json() {
    let directory = create_directory();
    assert_eq!(directory.run_text("prove paths.pl", &["path(a, X)"]), "X = b\nX = \"Ç 1\"\n");
    assert_eq!(directory.run_text("prove paths.pl", &["path(X, X)"]), "false\n");
    let tree = "true\n  path(a, b)  % by the rule on line 5\n    edge(a, b)\n";
    assert_eq!(directory.run_text("prove paths.pl --explain --first", &["path(a, b)"]), tree);
    let proofs = &directory.run_json("prove paths.pl --explain", &["path(a, X)"])[0]["proofs"];
    let rule = json!({"claim": "path(a, b)", "by": "rule", "rule": "path(X, Y) :- edge(X, Y)", "line": 5, "premises": [1]});
    assert_eq!(
        proofs[0],
        json!({"goals": [0], "steps": [rule, {"claim": "edge(a, b)", "by": "fact"}]})
    );
    assert_eq!(proofs[1]["steps"][0]["claim"], "path(a, \"Ç 1\")");
}

#[test]
fn program_encoding_and_line_endings_do_not_change_the_result() {
    let directory = create_directory();
    let expected = directory.run_json("prove paths.pl --explain", &["path(a, X)"]);
    let crlf_text = format!("\u{feff}{}", PATHS.replace('\n', "\r\n"));
    let long_text = format!("{PATHS}{}", "length(b, 3). ".repeat(100_000));
    let utf16 = crlf_text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        utf16,
        crlf_text.into_bytes(),
        PATHS.replace('\n', "\r").into_bytes(),
        long_text.into_bytes(),
    ] {
        directory.write_file("saved.pl", saved);
        assert_eq!(directory.run_json("prove saved.pl --explain", &["path(a, X)"]), expected);
    }
    let mut piped = directory.build_command("prove - --json --explain", &["path(a, X)"]);
    let output =
        piped.stdin(fs::File::open(directory.path().join("paths.pl")).unwrap()).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), expected[0]);
}

#[test]
fn graph_triples_become_facts() {
    let directory = create_directory();
    directory.write_file("rules.pl", "near(X, City) :- borders(X, Y), capital(Y, City).");
    let known = &directory.run_json("ask countries", &[crate::common::QUERY])[0]["known"];
    let mut known: Vec<_> =
        known.as_array().unwrap().iter().map(|answer| json!({"X": answer["entity"]})).collect();
    known.sort_by_key(Value::to_string);
    assert_eq!(
        directory.run_json("prove rules.pl --graph countries", &["near(chile, X)"])[0]["answers"],
        json!(known)
    );
}

#[test]
fn a_limit_gives_status_1_and_its_reason() {
    let directory = create_directory();
    for (limit, reason) in
        [("--max-nodes 1", "nodes"), ("--max-time 0s", "time"), ("--max-memory 1B", "memory")]
    {
        let line = format!("prove paths.pl --json {limit}");
        let output = directory.build_command(&line, &["path(X, X)"]).output().unwrap();
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (output.status.code(), &reply["complete"], &reply["reason"]),
            (Some(1), &json!(false), &json!(reason))
        );
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("--max-{reason}")));
    }
}

#[test]
fn invalid_programs_queries_and_guides_are_rejected() {
    let directory = create_directory();
    directory.write_file("unsafe.pl", "q(a).\np(X, Who) :- q(X).");
    directory.assert_usage_error("prove unsafe.pl p(X,Y)", &[], &["unsafe.pl:2", "Who"]);
    directory.assert_usage_error("prove missing.pl p", &[], &["missing.pl"]);
    directory.write_file("lower.pl", "edge(a, b).\npath(x, y) :- edge(x, y).");
    directory.assert_usage_error("prove lower.pl path(X,Y)", &[], &["lower.pl:2", "`x`, `y`"]);
    directory.assert_usage_error(
        "prove paths.pl",
        &["length(_, N), X = 1 / (N-3)"],
        &["division by zero"],
    );
    directory.assert_usage_error(
        "prove paths.pl --graph countries",
        &["a(X) :- capital(France, X)"],
        &["`france`"],
    );
    directory.assert_usage_error("prove - --queries -", &[], &["standard input"]);
    directory.assert_usage_error("prove paths.pl p --guide paths.pl", &[], &["not a guide"]);
    directory.assert_usage_error(
        "prove paths.pl p --strategy new",
        &[],
        &["cob guide --strategy new"],
    );
    directory.assert_usage_error("guide paths.pl --out paths.pl", &[], &["not replaced"]);
    directory.assert_usage_error("guide paths.pl --out nowhere/paths.guide", &[], &["nowhere"]);
    directory.assert_usage_error(
        "guide paths.pl --out g --strategy new --without-constants",
        &[],
        &["tabled"],
    );
    directory.assert_usage_error("prove paths.pl path(a,1.5)", &[], &["1.5", "quotes"]);
}

#[test]
fn a_guide_is_trained_saved_and_used() {
    let directory = create_directory();
    directory.write_file("queries", "path(a, X)\npath(X, unknown_constant), unknown(X)\n");
    let mut saved = Vec::new();
    for line in ["", "--queries queries --threads 1", "--queries queries --threads 1"] {
        assert_eq!(
            directory.run_json(&format!("guide paths.pl --out g --generated 20 {line}"), &[])[0]["guide"],
            "g"
        );
        let reply = &directory
            .run_json("prove paths.pl --first --guide g", &["path(X, Y), length(Y, _)"])[0];
        assert_eq!(reply["answers"], json!([{"X": "a", "Y": "b"}]));
        saved.push(fs::read(directory.path().join("g")).unwrap());
    }
    assert!(saved[0] != saved[1] && saved[1] == saved[2]);
}

#[test]
fn guides_of_format_1_load_and_reduce_the_node_count() {
    let fixture_path = get_fixture_path("guide-v1");
    let count_nodes = |options: &str| {
        let line = format!(
            "prove program.pl --queries queries.txt --first --json --max-nodes 5000 {options}"
        );
        let output = TestDirectory::new()
            .build_command(&line, &[])
            .current_dir(&fixture_path)
            .output()
            .unwrap();
        let replies = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let nodes: Vec<_> =
            replies.map(|reply| reply.unwrap()["nodes"].as_u64().unwrap()).collect();
        assert_eq!(nodes.len(), 6, "{}", String::from_utf8_lossy(&output.stderr));
        nodes.into_iter().sum::<u64>()
    };
    assert!(count_nodes("--guide tabled.guide") < count_nodes(""));
    // The paper fixes this search, so its count follows from the weights alone.
    assert_eq!(count_nodes("--strategy new --guide new.guide"), 2472);
}

#[test]
fn a_failed_query_gets_an_error_line_and_the_others_are_answered() {
    let directory = create_directory();
    directory.write_file(
        "queries",
        "path(a, b)\npath(a X)\nlength(_, N), N / 0 > 1\nlength(_, N), M = N*N\n{\"query\n",
    );
    let output =
        directory.build_command("prove paths.pl --queries queries --json", &[]).output().unwrap();
    let lines = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let lines: Vec<_> = lines.map(Result::unwrap).collect();
    assert_eq!((output.status.code(), lines.len()), (Some(2), 5));
    assert!(lines[4]["error"].is_string());
    assert_eq!(lines[0]["answers"], json!([{}]));
    assert!(lines[1]["query"] == "path(a X)" && lines[1]["error"].is_string());
    assert_eq!(lines[2]["error"], "division by zero in `3 / 0`");
    assert_eq!(lines[3]["answers"], json!([{"N": 3, "M": 9}]));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("queries:2") && message.contains("queries:3"), "{message}");
}

#[test]
fn divergent_arithmetic_gives_status_1() {
    let directory = create_directory();
    directory.write_file("count.pl", "n(0).  n(X+1) :- n(X).");
    let output = directory
        .build_command("prove count.pl n(-1) --json --max-integers 99", &[])
        .output()
        .unwrap();
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(reply["complete"] == false && reply["reason"] == "integers", "{reply}");
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_memory_limit_fits_a_limit_on_address_space() {
    let directory = create_directory();
    let facts: String = (0..2000).map(|value| format!("n({value}).")).collect();
    directory.write_file("cube.pl", facts + "cube(X, Y, Z) :- n(X), n(Y), n(Z).");
    // The shared libraries count against the limit, and libtorch alone exceeds 300 MB.
    let can_start = |limit_kib: &u32| {
        let script = format!("ulimit -v {limit_kib}; cob --version");
        directory.build_shell_command(&script).output().unwrap().status.success()
    };
    let limit_kib = (100_000..20_000_000).step_by(100_000).find(can_start).unwrap() + 200_000;
    for strategy in ["forward", "tabled"] {
        let script = format!(
            "ulimit -v {limit_kib}; cob prove cube.pl 'not (cube(X, Y, Z), Z < 0)' --json --threads 1 --strategy {strategy}"
        );
        let output = directory.build_shell_command(&script).output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        let reply: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(reply["complete"] == false && reply["reason"] == "memory", "{reply}");
    }
}
