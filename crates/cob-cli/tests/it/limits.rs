//! Input that exceeds a limit is rejected within a small memory and CPU budget.

use std::fs::File;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::common::TestDirectory;

/// Runs `cob` with 1 GB for data and 20 s of CPU time, and checks its exit status and message.
fn assert_exit(directory: &TestDirectory, arguments: &str, status: i32, cause: &str) {
    let script =
        format!("ulimit -d 1000000; ulimit -t 20; cob {arguments} --threads 2 --device cpu");
    let output = directory.build_shell_command(&script).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{arguments}: {message}");
    assert!(message.contains(cause) && message.len() < 2000, "{arguments}: {message}");
}

/// Returns a small gzip file that decompresses to 4,000 copies of `text`.
fn compress_repeated(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap().repeat(4000)
}

#[test]
fn oversized_files_are_rejected() {
    let directory = TestDirectory::new();
    directory.write_file("line.gz", compress_repeated(&"x".repeat(1 << 20)));
    directory.write_file("rows.gz", compress_repeated(&"a,r,b\n".repeat(1 << 18)));
    directory.write_file("turtle.gz", compress_repeated(&"<a> <r> [ <r>\n".repeat(1 << 16)));
    File::create(directory.path().join("huge")).unwrap().set_len(9 << 30).unwrap();
    for (arguments, cause) in [
        ("stats line.gz", "longer than 1 MiB"),
        ("ask countries --queries line.gz", "longer than 1 MiB"),
        ("ask countries 'capital(peru, X)' --names line.gz", "longer than 1 MiB"),
        ("stats rows.gz", "expands"),
        ("ask countries --queries rows.gz", "expands"),
        ("prove line.gz p", "expands"),
        ("stats turtle.gz --format rdf", "not Turtle"),
        ("stats huge", "larger than 8 GiB"),
    ] {
        assert_exit(&directory, arguments, 2, cause);
    }
}

#[test]
fn oversized_queries_are_rejected() {
    let directory = TestDirectory::with_box_model();
    let build_chain = |n: usize, link: &str| {
        let links = (0..n)
            .map(|i| link.replace('A', &format!("V{i}")).replace('B', &format!("V{}", i + 1)));
        links.collect::<Vec<_>>().join(", ")
    };
    let union_link = "(borders(A, B) ; borders(B, A))";
    let countries = "peru chile spain france italy brazil china india kenya egypt mali".split(' ');
    let unions = countries.map(|name| format!("(borders({name}, X) ; borders(X, {name}))"));
    for (query, status, cause) in [
        (
            format!("answer(V0) :- {}", build_chain(20_000, "borders(A, B)")),
            2,
            "128 operations deep",
        ),
        (format!("{}borders(peru, X)", "not ".repeat(200_000)), 2, "nested"),
        (unions.collect::<Vec<_>>().join(", "), 2, "1024 branches"),
        (format!("answer(V0, V1) :- {}", build_chain(60, union_link)), 2, "100000 literals"),
        (
            format!("answer(V0, V1) :- {}", build_chain(20_000, "borders(A, B)")),
            2,
            "500 operations",
        ),
        (build_chain(20_000, "borders(A, B)"), 2, "100 answer variables"),
        (format!("SELECT * {}", "{".repeat(50_000)), 2, "32 levels"),
        (
            "borders(A, B), borders(C, D), borders(E, F), borders(G, H)".into(),
            1,
            "too many answers",
        ),
    ] {
        directory.write_file("query", query);
        assert_exit(&directory, "ask model --queries query", status, cause);
    }
}
