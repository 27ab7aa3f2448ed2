//! The BetaE layout. `pickles/generate.py` wrote the pickles.

use std::path::Path;
use std::sync::LazyLock;

use cob_kg::{Dataset, EntityId, ListedQuery, Query, ReadError, Split, read_cases, read_queries};
use proptest::prelude::*;
use tempfile::TempDir;

use crate::common::{assert_message_contains, create_directory, gzip, seeded_config};

const PICKLE_VARIANTS: [&str; 6] = ["2", "3", "4", "5", "numpy-2", "numpy-4"];

fn read_fixture(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/pickles/{name}.pkl"));
    std::fs::read(path).expect("a fixture")
}

fn create_layout(extra_files: &[(&str, Vec<u8>)]) -> TempDir {
    let files = [
        ("stats.txt", b"numentity: 70001\nnumrelations: 4".to_vec()),
        ("train.txt", b"0\t0\t1\n1\t1\t0\n3\t2\t1\n1\t3\t3\n3\t2\t2\n2\t3\t3\n".into()),
        ("test.txt", b"0\t0\t2\n2\t1\t0\n4\t1\t0\n".into()),
        ("test-queries.pkl", read_fixture("queries-3")),
    ];
    create_directory(&[&files, extra_files].concat())
}

fn parse_pickle(bytes: &[u8]) -> Result<Vec<ListedQuery>, ReadError> {
    static DATASET: LazyLock<Dataset> =
        LazyLock::new(|| Dataset::open(create_layout(&[]).path()).expect("a graph"));
    read_queries(&create_directory(&[("q.pkl", bytes)]).path().join("q.pkl"), DATASET.vocabulary())
}

#[test]
fn ids_are_preserved_and_inverse_triples_are_merged() {
    let dataset = Dataset::open(create_layout(&[]).path()).unwrap();
    let names = dataset.vocabulary();
    assert_eq!(
        (names.entity_count(), names.relation_count(), dataset.dropped_count()),
        (70001, 2, 0)
    );
    assert_eq!(Split::ALL.map(|split| dataset.triples(split).len()), [3, 0, 2]);
    for text in ["2(X, 1)", "'3'('1', X)"] {
        assert_eq!(dataset.observed().answers(&Query::parse(text, names).unwrap()), [EntityId(3)]);
    }
}

#[test]
fn names_come_from_pickles_and_then_from_text() {
    let directory = create_layout(&[
        ("id2ent.pkl", read_fixture("id2ent")),
        ("rel2id.pkl.gz", gzip(&read_fixture("rel2id"))),
        ("entity2text.txt", b"/m/ada\tAda\n2\tCy".into()),
    ]);
    let dataset = Dataset::open(directory.path()).unwrap();
    let names = dataset.vocabulary();
    assert_eq!([0, 1, 2, 4].map(|id| names.entity_name(EntityId(id))), ["Ada", "/m/bö", "Cy", "4"]);
    assert_eq!(names.entity("/m/ada"), Ok(EntityId(0)));
    let query = Query::parse("knows('Ada', X)", names).unwrap();
    assert_eq!(query.to_text(names), r#"answer(X) :- knows("0", X)."#);
}

#[test]
fn an_invalid_layout_reports_its_cause() {
    for (name, content, parts) in [
        ("train.txt", "0\t0\t1\n0\t4\t1", ["train.txt:2:", "relation id 4"]),
        ("test.txt", "a\t0\t1", ["test.txt:1:", "integer entity id"]),
        ("stats.txt", "numentity: 4000000000\nnumrelations: 4", ["stats.txt", "too large"]),
        ("stats.txt", "numentity: 5\nnumrelations: 3", ["stats.txt", "even"]),
        ("id2ent.pkl", "(dp0", ["id2ent.pkl", "protocol 2 to 5"]),
    ] {
        assert_message_contains(
            Dataset::open(create_layout(&[(name, content.into())]).path()).unwrap_err(),
            &parts,
        );
    }
    let other = Dataset::from_triples([("a", "r", "b")]);
    let error =
        read_queries(&create_layout(&[]).path().join("test-queries.pkl"), other.vocabulary());
    assert_message_contains(error.unwrap_err(), &["BetaE layout"]);
}

#[test]
fn every_protocol_gives_the_same_queries() {
    for variant in PICKLE_VARIANTS {
        let listed = parse_pickle(&read_fixture(&format!("queries-{variant}"))).unwrap();
        let actual: Vec<_> =
            listed.iter().map(|q| format!("{} {}", q.shape, &q.text[13..])).collect();
        let expected = [
            r#"1p "0"("0", X)."#,
            r#"2p "0"("0", V1), "2"(X, V1)."#,
            r#"2i "0"("0", X), "2"("3", X)."#,
            r#"pni not ("0"(V1, "1"), "0"(V1, X)), "2"("3", X)."#,
            r#"up ("0"("0", V1) ; "2"("3", V1)), "0"(X, V1)."#,
        ];
        assert_eq!(actual, expected, "{variant}");
    }
}

#[test]
fn saved_answers_are_used_and_missing_ones_recomputed() {
    let cases = |extra_files: &[(&str, Vec<u8>)], split| {
        let directory = create_layout(extra_files);
        let dataset = Dataset::open(directory.path()).unwrap();
        read_cases(&directory.path().join("test-queries.pkl"), &dataset, split, None)
    };
    let computed = cases(&[], Split::Test).unwrap();
    assert_eq!(computed[0].easy, [EntityId(1)]);
    assert_eq!(computed[0].hard, [2, 4].map(EntityId));
    let saved = [
        ("test-easy-answers.pkl", read_fixture("test-easy-answers")),
        ("test-hard-answers.pkl", read_fixture("test-hard-answers")),
    ];
    let loaded = cases(&saved, Split::Test).unwrap();
    assert_eq!(loaded[0].easy, [300, 70000].map(EntityId));
    assert_eq!(loaded[0].hard, [EntityId(5)]);
    assert_eq!(loaded[1..], computed[1..]);
    assert_message_contains(cases(&[], Split::Valid).unwrap_err(), &["belong to the test split"]);
    assert_message_contains(parse_pickle(&saved[0].1).unwrap_err(), &["pickle of answers"]);
}

#[test]
fn non_data_opcodes_and_oversized_pickles_are_rejected() {
    // `{None: [QUERY]}`
    let listing = |query: &[u8]| [b"\x80\x04}N]", query, b"as."].concat();
    let hop = b"K\0K\0\x85\x86";
    assert_eq!(parse_pickle(&listing(hop)).unwrap().len(), 1);
    let copies = [
        b"\x80\x02cbuiltins\nset\nq\0(",
        &[b'N'; 5000][..],
        b"l\x85q\x01",
        &b"h\0h\x01R".repeat(5000),
    ];
    for (bytes, cause) in [
        (b"\x80\x02cmath\nsqrt\nK\x04\x85R.".to_vec(), "math.sqrt"),
        (b"\x80\x04\x8c\x04math\x8c\x04sqrt\x93.".into(), "math.sqrt"),
        (b"\x80\x02]}b.".into(), "state"),
        (b"\x80\x02Nr\xff\xff\xff\xff.".into(), "memo slot"),
        (b"\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\xff".into(), "cut short"),
        (copies.concat(), "a call"),
        (listing(b"]q\0h\0a"), "deep"),
        (listing(&[hop, &[0x85; 500_000][..]].concat()), "deep"),
        (listing(&[b"K\0(", &b"K\0".repeat(500_000)[..], b"t\x86"].concat()), "deep"),
        (listing(&[hop, &b"2\x86".repeat(60)[..]].concat()), "expand"),
    ] {
        assert_message_contains(parse_pickle(&bytes).unwrap_err(), &["q.pkl", cause]);
    }
}

/// The reader gives whole queries or a located error.
fn parses_or_reports_path(bytes: &[u8]) -> bool {
    match parse_pickle(bytes) {
        Ok(listed) => listed.iter().all(|query| query.text.starts_with("answer(X) :- ")),
        Err(error) => error.path().ends_with("q.pkl"),
    }
}

proptest! {
    #![proptest_config(seeded_config(4000))]

    #[test]
    fn mutated_pickles_never_panic(
        variant in prop::sample::select(&PICKLE_VARIANTS[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>(), 0..3), 1..4),
    ) {
        let mut bytes = read_fixture(&format!("queries-{variant}"));
        for (index, byte, kind) in edits {
            let index = index.index(bytes.len());
            match kind {
                0 => bytes[index] = byte,
                1 => bytes.insert(index, byte),
                _ => drop(bytes.remove(index)),
            }
        }
        prop_assert!(parses_or_reports_path(&bytes));
    }

    #[test]
    fn random_opcodes_never_panic(
        opcodes in prop::collection::vec(
            prop::sample::select(&b"\0\x01KKKMN(()]}tlaesu012qhRb\x85\x85\x86\x86\x87\x8a\x8c\x8f\x90\x91\x93\x94"[..]),
            0..16,
        ),
    ) {
        let bytes = [b"\x80\x04}N(K\0K\x01\x85\x94\x86\x94", &opcodes[..], b"ls."].concat();
        prop_assert!(parses_or_reports_path(&bytes));
    }
}
