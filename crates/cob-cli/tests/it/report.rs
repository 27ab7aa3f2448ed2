//! `cob eval --report`.

use std::fs;

use crate::common::{SMALL_SETTINGS, TestDirectory};

fn generate_report(directory: &TestDirectory, line: &str) -> String {
    let [plain, reported] = ["", "--report page.html"].map(|extra_args| {
        directory.run_json(&format!("{line} --per-shape 8 {extra_args}"), &[]).remove(0)
    });
    assert_eq!([&plain["engine"], &plain["shapes"]], [&reported["engine"], &reported["shapes"]]);
    let page = fs::read_to_string(directory.path().join("page.html")).unwrap();
    let mrr = 100.0 * plain["positive"]["mrr"].as_f64().unwrap();
    assert!(page.contains(&format!("{mrr:.1} <small>MRR")));
    page
}

#[test]
fn the_report_is_complete_self_contained_and_escaped() {
    let directory = TestDirectory::new();
    let text = fs::read_to_string(directory.path().join("countries/train.txt")).unwrap();
    let add_markup = |line: &str| {
        line.split('\t').map(|name| format!("<script>{name}&")).collect::<Vec<_>>().join("\t")
            + "\n"
    };
    directory.write_file("graph.tsv", text.lines().map(add_markup).collect::<String>());
    directory
        .run_json(&format!("train graph.tsv --out <script> --updates 40 {SMALL_SETTINGS}"), &[]);
    let page = generate_report(&directory, "eval <script>");
    let parts =
        ["<b>box</b>", "<b>link</b>", "Loss of box", "Loss of link", "Held-out fraction, link"];
    for part in parts.iter().chain(&["aria-label=\"Why &lt;script&gt;", "stroke-dasharray"]) {
        assert!(page.contains(part), "{part}");
    }
    for part in ["<script", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(part), "{part}");
    }
}

#[test]
fn the_report_supports_an_old_model_and_a_single_engine() {
    let directory = TestDirectory::new();
    directory.copy_fixture("model-v2", "old");
    let page = generate_report(&directory, "eval old --engine box");
    assert!(page.contains("no recorded learning curves") && page.contains("Known answers with"));
    assert!(page.contains("aria-label=\"Why ") && !page.contains("<b>link</b>"));
}

#[test]
fn an_invalid_report_path_is_rejected() {
    let directory = TestDirectory::with_box_model();
    directory.assert_usage_error(
        "eval model --report absent/page.html",
        &[],
        &["absent/page.html"],
    );
    directory.assert_usage_error("eval model --report model/manifest.json", &[], &[".html"]);
}
