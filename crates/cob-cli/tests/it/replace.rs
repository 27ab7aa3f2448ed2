//! Training into a model whose triples the graph lacks.

use crate::common::{SMALL_SETTINGS, TestDirectory};

#[test]
fn removing_triples_needs_replace_and_is_reported() {
    let directory = TestDirectory::new();
    directory.write_file("old.tsv", "a\tr\tb\nb\tr\tc\nc\tr\td\n");
    directory.write_file("new.tsv", "a\tr\tb\nd\tr\te\n");
    let options = format!("--out model --engine box --updates 2 {SMALL_SETTINGS}");
    directory.run_text(&format!("train old.tsv {options}"), &[]);
    let expected = ["2 triples would be lost", "--replace"];
    directory.assert_usage_error(&format!("train new.tsv {options}"), &[], &expected);

    let text = directory.run_text(&format!("train new.tsv --replace {options}"), &[]);
    assert!(text.contains("Added 1 triple.\nRemoved 2 triples.\n"), "{text}");
    let line = directory.run_json(&format!("train old.tsv --replace {options}"), &[]).remove(0);
    assert_eq!([&line["added"], &line["removed"]], [2, 1]);
}
