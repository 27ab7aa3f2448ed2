//! The open-book protocol, and the paper's tables.

use crate::common::TestDirectory;

#[test]
fn open_book_is_labelled_and_the_exact_engine_is_perfect_there() {
    let directory = TestDirectory::with_box_model();
    let line = &directory.run_json("eval model --protocol open-book --per-shape 5", &[])[0];
    assert_eq!((&line["protocol"], &line["skipped"]), (&"open-book".into(), &25.into()));
    for mean in ["positive", "negation"] {
        assert!(
            ["precision", "recall", "f1"].iter().all(|metric| line["exact"][mean][metric] == 1.0)
        );
    }
    assert!(line["positive"]["f1"].as_f64().unwrap() < 0.9);
    assert!(
        directory
            .run_text("eval model --protocol open-book --per-shape 1", &[])
            .contains("open-book")
    );
}

#[cfg(feature = "lm")]
#[test]
fn paper_resumes_from_its_output_directory() {
    let directory = TestDirectory::new();
    let settings = crate::common::SMALL_SETTINGS;
    let line = format!(
        "paper countries --out tables --updates 2 --per-shape 1 --other-base t5 {settings} \
         --set lm.base=t5 --set lm.batch=2 --set lm.answer_tokens=16 --set lm.context_tokens=200"
    );
    let first = directory.run_json(&line, &[]);
    let rows = first[0]["rows"].as_array().unwrap();
    let example_counts = rows
        .iter()
        .map(|row| (row["variant"].as_str().unwrap(), row["examples"].as_u64().unwrap()));
    assert!(example_counts.eq([
        ("exact", 0),
        ("boxes", 64),
        ("lm", 0),
        ("lm-ft", 4),
        ("cob-lm", 4),
        ("other-base", 4)
    ]));

    std::fs::remove_dir_all(directory.path().join("tables/cob-lm")).unwrap();
    directory.write_file("tables/lm.json", "{\"variant");
    let get_modified_time =
        || directory.path().join("tables/lm-ft.json").metadata().unwrap().modified().unwrap();
    let before = get_modified_time();
    assert_eq!(directory.run_json(&line, &[]), first);
    assert_eq!(get_modified_time(), before);
    directory.assert_usage_error(
        &line.replace("--updates 2", "--time 1h"),
        &[],
        &["another length"],
    );
    let text = directory.run_text(&line, &[]);
    assert!(
        ["Table 1", "Table 3", "standard", "open-book", "LM-FT, t5"]
            .iter()
            .all(|part| text.contains(part))
    );
}

#[cfg(not(feature = "lm"))]
#[test]
fn paper_requires_the_lm_feature() {
    TestDirectory::new().assert_usage_error(
        "paper countries --out tables",
        &[],
        &["language model"],
    );
}
