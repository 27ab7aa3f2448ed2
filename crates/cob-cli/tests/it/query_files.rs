//! Files of queries: bad queries among good ones, and equivalent queries.

use std::fs::File;
use std::process::Output;

use serde_json::{Value, json};

use crate::common::{QUERY, SMALL_SETTINGS, TestDirectory};

/// Each query, and a part of its error from the box engine if it has one.
const QUERIES: [(&str, Option<&str>); 9] = [
    ("capital(frnace, X)", Some("unknown entity \"frnace\"")),
    (QUERY, None),
    ("capital(france X)", Some("expected")),
    ("borders(chile, X), not borders(peru, X)", Some("the box engine cannot take")),
    ("answer(X) :- capital(France, X).", Some("singleton variable")),
    ("capital(peru, X)", None),
    ("answer(X, Y) :- borders(X, Y).", Some("more than one answer variable")),
    ("{\"query\": 1}", Some("JSON object")),
    ("capital(chile, X)", None),
];

fn write_queries() -> TestDirectory {
    let directory = TestDirectory::with_box_model();
    directory.write_file("queries", QUERIES.map(|(text, _)| text).join("\n"));
    directory
}

/// Runs `ask` with the file of queries as standard input, and returns its standard output.
fn ask_failing(directory: &TestDirectory, arguments: &str) -> String {
    let mut command = directory.build_command(&format!("ask model --engine box {arguments}"), &[]);
    command.stdin(File::open(directory.path().join("queries")).unwrap());
    let Output { status, stdout, stderr } = command.output().unwrap();
    let stderr = String::from_utf8(stderr).unwrap();
    assert_eq!(status.code(), Some(2), "{stderr}");
    assert!(stderr.contains("6 of 9 queries") && stderr.contains("--> 4:20"), "{stderr}");
    String::from_utf8(stdout).unwrap()
}

#[test]
fn json_has_one_line_for_each_query() {
    let directory = write_queries();
    for source in ["--queries queries", "--queries -", ""] {
        let output = ask_failing(&directory, &format!("--json {source}"));
        assert_eq!(output.lines().count(), QUERIES.len());
        for (line, (text, error)) in output.lines().zip(QUERIES) {
            let record: Value = serde_json::from_str(line).unwrap();
            assert_eq!(record["query"], text);
            match error {
                Some(part) => {
                    assert!(record["error"].as_str().unwrap().contains(part), "{line}");
                    assert_eq!(record.as_object().unwrap().len(), 2);
                }
                None => assert_eq!(record["predicted"].as_array().unwrap().len(), 10),
            }
        }
    }
}

#[test]
fn text_and_csv_show_each_error_in_order() {
    let directory = write_queries();
    let expected = QUERIES.map(|(_, error)| error.is_some());
    for source in ["--queries queries", ""] {
        let text = ask_failing(&directory, source);
        let headings =
            text.lines().filter(|line| line.starts_with("Error: ") || line.starts_with("Known: "));
        assert!(headings.map(|line| line.starts_with("Error: ")).eq(expected), "{text}");

        let csv = ask_failing(&directory, &format!("--csv {source}"));
        assert_eq!(csv.matches("query,status,score,entity,name,").count(), 1);
        assert_eq!(csv.matches("\",error,,,\"").count(), 6);
        assert_eq!(csv.matches("\",predicted,").count(), 30);
    }
}

#[test]
fn equivalent_queries_get_equal_scores_and_reasons_from_every_engine() {
    let directory = TestDirectory::new();
    directory.run_json(&format!("train countries --out model --updates 10 {SMALL_SETTINGS}"), &[]);
    let expand = |body: &str| {
        let body = body.replace('A', "borders(spain, X)").replace('B', "borders(X, italy)");
        format!("answer(X) :- {body}.\n")
    };
    let equivalent = ["A", "not not A", "A, A", "A ; A", "A ; (A, B)", "A, borders(_, X)"];
    let bodies = [&equivalent[..], &["A, not A", "A ; not A"]].concat();
    directory.write_file("queries", bodies.into_iter().map(expand).collect::<String>());
    let entity_count = directory.run_json("stats countries", &[])[0]["entities"].clone();
    for engine in ["exact", "box", "link"] {
        let mut replies = directory
            .run_json(&format!("ask model --queries queries --explain --engine {engine}"), &[]);
        replies.iter_mut().for_each(|reply| _ = reply["query"].take());
        let [same @ .., contradiction, tautology] = &replies[..] else { panic!("{replies:?}") };
        assert!(same.iter().all(|reply| reply == &same[0]), "{engine}");
        assert_eq!([&contradiction["known"], &contradiction["predicted"]], [&json!([]); 2]);
        assert_eq!(tautology["known"].as_array().unwrap().len(), entity_count);
    }
}
