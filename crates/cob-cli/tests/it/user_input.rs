//! Tables and queries as users write them, and the output formats.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::common::{SMALL_SETTINGS, TestDirectory};

const FILMS: &str = "Film;Year;Who;Job\nAlien;1979;Scott;directed\nTenet;2020;Nolan;directed\nTenet;2020;Nolan;wrote\n";

#[test]
fn every_command_that_reads_a_graph_takes_the_options() {
    let directory = TestDirectory::new();
    directory.write_file("films.csv", FILMS);
    directory.write_file("p.pl", "made(P, F) :- directed(P, F).");
    for (line, extra_args) in [
        ("stats films.csv".into(), &[][..]),
        ("sample films.csv --per-shape 1".into(), &[]),
        ("ask films.csv".into(), &["wrote(X, 'Tenet')"]),
        ("prove p.pl --graph films.csv".into(), &["made(X, 'Tenet')"]),
        ("guide p.pl --graph films.csv --generated 5 --out g".into(), &[]),
        (format!("train films.csv --out model --engine box --updates 1 {SMALL_SETTINGS}"), &[]),
    ] {
        directory.assert_usage_error(&line, extra_args, &["films.csv:1", "--columns"]);
        assert!(
            !directory.run_text(&format!("{line} --columns who,job,film"), extra_args).is_empty(),
            "{line}"
        );
    }
    directory.assert_usage_error("stats model --header no", &[], &["is a model"]);
    directory.assert_usage_error("prove p.pl made(X,Y) --header no", &[], &["--graph"]);
}

#[test]
fn an_unrecognized_header_causes_a_warning() {
    let directory = TestDirectory::new();
    directory.write_file("g.csv", "wer,tut,was\na,r,b\nb,r,c\n");
    let warnings = |line| directory.build_command(line, &[]).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&warnings("stats g.csv")).contains("--header yes"));
    assert!(warnings("stats g.csv --header yes").is_empty());
}

#[test]
fn relation_and_where_select_the_triples() {
    let directory = TestDirectory::new();
    directory.write_file("g.csv", "Source,Target,negated\na,b,\nb,c,False\na,c,True\n");
    directory.assert_usage_error("stats g.csv", &[], &["g.csv:1", "--relation NAME"]);
    directory.assert_usage_error(
        "stats g.csv --relation r",
        &[],
        &["g.csv:4", "--where 'negated!=True'"],
    );
    directory.assert_usage_error("stats g.csv --where negated", &[], &["COLUMN=VALUE"]);
    let options = "--columns target,source --relation r --where negated= --where negated=False";
    assert_eq!(
        directory.run_text(&format!("ask g.csv {options}"), &["r(c, X)"]),
        "Known: 1\n  1.000  b\n"
    );
    let text = directory.run_text("stats g.csv --relation r --where negated!=True", &[]);
    assert!(text.ends_with("'r(a, X)' --relation r --where 'negated!=True'\n"), "{text}");
}

#[test]
fn stats_counts_the_dropped_triples() {
    let directory = TestDirectory::new();
    directory.write_file("train.txt", "a\tr\tb\n");
    directory.write_file("test.txt", "b\tr\ta\na\tr\tz\na\ts\tb\n");
    assert_eq!(directory.run_json("stats .", &[])[0]["dropped"], 2);
}

#[test]
fn stats_gives_examples_that_can_be_asked() {
    let directory = TestDirectory::new();
    directory.write_file("g.csv", "a,born in,O'Hare\nb,born in,O'Hare\nb,r,a\n");
    let text = directory.run_text("stats g.csv", &[]);
    assert!(
        text.contains("2  \"born in\"(a, \"O'Hare\")\n") && text.contains("1  r(b, a)\n"),
        "{text}"
    );
    assert!(text.ends_with("  cob ask g.csv '\"born in\"(a, X)'\n"), "{text}");
}

#[test]
fn multiple_variables_and_queries_keep_their_order() {
    let directory = TestDirectory::new();
    directory.write_file("g.csv", "a,r,b\n");
    assert_eq!(
        directory.run_text("ask g.csv", &["r(From, To)"]),
        "Known: 1\n         From    To\n  1.000  a       b\n"
    );
    directory.write_file("q", "r(a, X)\nSELECT ?o ?s {\n ?s :r ?o }\nr(X, b)\n");
    let replies = directory.run_json("ask g.csv --queries q", &[]);
    assert_eq!([0, 2].map(|index| &replies[index]["known"][0]["name"]), ["b", "a"]);
    let bindings = json!([{"entity": "b", "name": "b"}, {"entity": "a", "name": "a"}]);
    assert_eq!(
        (&replies[1]["variables"], &replies[1]["known"][0]["bindings"]),
        (&json!(["o", "s"]), &bindings)
    );
    directory.write_file("q", "r(a, X)\nSELECT * {\n ?s :r ?o }\nLIMIT 1\n");
    let output = directory.build_command("ask g.csv --queries q", &[]).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2));
    assert!(message.contains("q:4:") && message.contains("LIMIT"), "{message}");
}

#[test]
fn csv_escapes_formulas() {
    let directory = TestDirectory::new();
    directory.write_file("g.tsv", "a\tr\t=1+1\na\tr\t@x\na\tr\t-2\na\tr\tDoe, \"J\"\n");
    directory.write_file("names", "-2\t+cmd|' /C calc'!A0\n");
    let expected = r#"query,status,score,entity,name
"r(a, X)",known,1.000000,"'=1+1","'=1+1"
"r(a, X)",known,1.000000,"'@x","'@x"
"r(a, X)",known,1.000000,"'-2","'+cmd|' /C calc'!A0"
"r(a, X)",known,1.000000,"Doe, ""J""","Doe, ""J"""
"#;
    assert_eq!(directory.run_text("ask g.tsv --names names --csv", &["r(a, X)"]), expected);
    let pairs = directory.run_text("ask g.tsv --csv --explain", &["r(X, Y), Y = '@x'"]);
    assert!(pairs.ends_with("name2,because\n\"r(X, Y), Y = '@x'\",known,1.000000,\"a\",\"a\",\"'@x\",\"'@x\",\"r(a, \"\"@x\"\")\"\n"), "{pairs}");
    assert_eq!(
        directory.run_text("ask g.tsv --csv", &["r(X, a)"]),
        "query,status,score,entity,name\n"
    );
    directory.write_file("p.pl", "p(-2, \"\\t=x\").");
    assert_eq!(directory.run_text("prove p.pl --csv", &["p(N, S)"]), "N,S\n-2,\"'\t=x\"\n");
}

#[test]
fn an_invalid_piped_query_does_not_stop_the_others() {
    let directory = TestDirectory::new();
    let mut command = directory.build_command("ask countries", &[]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(b"capital(chlie, X)\ncapital(chile, X)\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(output.stdout.starts_with(b"capital(chlie, X)\nError: unknown entity"));
    assert!(output.stdout.ends_with(b"\nKnown: 1\n  1.000  santiago\n"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("did you mean \"chile\""));
}

#[test]
fn a_closed_pipe_ends_every_output_quietly() {
    let directory = TestDirectory::new();
    for line in [
        "stats countries",
        "completions zsh",
        "ask countries borders(X,Y) --csv",
        "--help",
        "sample countries --per-shape 9000 --shapes 1p",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = directory.build_command(line, &[]);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(status.success(), "{line}: {status}");
    }
}

#[test]
fn completions_include_the_options() {
    let directory = TestDirectory::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(directory.run_text("completions", &[shell]).contains("skip-lines"), "{shell}");
    }
}
