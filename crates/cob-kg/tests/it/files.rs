//! Graph files in different encodings and layouts.

use cob_kg::{Dataset, EntityId, InvalidDataset, ReadError, Split, Triple, limits};

use crate::common::{assert_message_contains, create_directory, gzip, random_dataset};

const CLEAN: &str = "NA\tknows\t007\n007\tlikes\t\"Weird\" Zoë, Jr\n";

fn open_text(content: impl AsRef<[u8]>) -> Result<Dataset, ReadError> {
    Dataset::open(create_directory(&[("g.txt", content)]).path().join("g.txt"))
}

#[test]
fn a_header_without_a_relation_column_is_ambiguous() {
    assert!(
        open_text("source\ttarget\thow\na\tb\tr\n")
            .unwrap_err()
            .to_string()
            .contains(":1: this row names")
    );
    let headed = open_text("head\trelation\ttail\nsource\thow\ttarget\n").unwrap();
    assert_eq!(headed, Dataset::from_triples([("source", "how", "target")]));
}

#[test]
fn dev_is_the_validation_split_and_lookup_normalizes_unicode() {
    let files = create_directory(&[("train.tsv", "a\tr\tZoë\n"), ("dev.tsv", "Zoë\tr\ta\n")]);
    let dataset = Dataset::open(files.path()).unwrap();
    assert_eq!(dataset.triples(Split::Valid).len(), 1);
    assert_eq!(dataset.vocabulary().entity("Zoe\u{308}"), Ok(EntityId(1)));
}

#[test]
fn encodings_and_line_ends_give_the_same_graph() {
    let expected =
        Dataset::from_triples([("NA", "knows", "007"), ("007", "likes", "\"Weird\" Zoë, Jr")]);
    let texts = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\t\t\n\n \t\n"),
        CLEAN.replace('\t', " \t\u{a0}"),
        CLEAN.repeat(2),
        format!("\u{feff}{CLEAN}").repeat(2),
        format!("\nHead\tRELATION\ttail\n{CLEAN}").repeat(2),
        "\"NA\"\t\"knows\"\t\"007\"\n007\tlikes\t\"\"\"Weird\"\" Zoë, Jr\"".into(),
        format!(
            "\tsubject\tpredicate\tobject\tsource\n0\t{}",
            CLEAN.replacen('\n', "\twiki\n1\t", 1)
        ),
        CLEAN.replace('ë', "e\u{308}"),
        format!("#head_id\trelation_id\ttail_id\n{CLEAN}"),
        "Source\tTarget\tType\nNA\t007\tknows\n007\t\"Weird\" Zoë, Jr\tlikes".into(),
        "target\tsource\tpredicate\n007\tNA\tknows\n\"Weird\" Zoë, Jr\t007\tlikes".into(),
    ];
    for text in texts {
        assert_eq!(open_text(&text).unwrap(), expected, "{text:?}");
    }
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let (first, second) = CLEAN.as_bytes().split_at(5);
    for bytes in [
        utf16(u16::to_le_bytes),
        gzip(&utf16(u16::to_be_bytes)),
        [gzip(first), gzip(second)].concat(),
    ] {
        assert_eq!(open_text(bytes).unwrap(), expected);
    }
}

#[test]
fn an_invalid_file_reports_its_line_and_cause() {
    let zipped = gzip(CLEAN.as_bytes());
    let long = vec![b'x'; limits::LINE_BYTES + 1];
    let highly_compressed = gzip(&[vec![b' '; 1 << 19], vec![b'\n']].concat()).repeat(1000);
    let many = ["a\tr\tbc\r\n".repeat(40_000), "a\tr".into()].concat();
    let cases: [(&[u8], &[&str]); 12] = [
        (b"a\tr\tb\r\n\r\na\tr\n", &["g.txt:3:", "found 2"]),
        (many.as_bytes(), &["g.txt:40001:"]),
        (b"a\tr\tb\t0.5\n", &["g.txt:1:", "found 4"]),
        (b"a\t\tb\n", &["g.txt:1:", "relation is empty"]),
        (b"a r b\n", &["g.txt:1:", "spaces"]),
        (b"a\tr\tb\ra\tr\tZo\xeb\n", &["g.txt:2:", "byte 7", "UTF-8"]),
        (b"a\0\t\0", &["g.txt:1:", "UTF-16"]),
        (b"", &["g.txt:", "no triples"]),
        (b"head\trelation\ttail\n", &["no triples"]),
        (&zipped[..zipped.len() - 4], &["g.txt:", "cut short"]),
        (&long, &["g.txt:1:", "1 MiB"]),
        (&highly_compressed, &["g.txt:", "expands"]),
    ];
    for (content, parts) in cases {
        assert_message_contains(open_text(content).unwrap_err(), parts);
    }
    assert_message_contains(
        Dataset::open(create_directory(&[("x", "")]).path()).unwrap_err(),
        &["no train.txt"],
    );
    assert_message_contains(Dataset::open("no/such/graph").unwrap_err(), &["no/such/graph: "]);
}

#[test]
fn held_out_triples_add_nothing_to_the_vocabulary() {
    let train = "a\tr\tb\nb\tr\tc\n";
    let directory = create_directory(&[
        ("train.txt.gz", gzip(train.as_bytes())),
        ("valid.txt", b"c\tr\ta\na\tr\tb\nz\tr\ta\nz\tr\ta\n".into()),
        ("test.tsv", b"c\tr\ta\na\tr\tc\na\tnew\tb\n".into()),
    ]);
    let dataset = Dataset::open(directory.path()).unwrap();
    assert_eq!(dataset.vocabulary(), open_text(train).unwrap().vocabulary());
    assert_eq!(Split::ALL.map(|split| dataset.triples(split).len()), [2, 1, 1]);
    assert_eq!(Split::ALL.map(|split| dataset.graph(split).triple_count()), [2, 3, 4]);
    assert_eq!((dataset.dropped_count(), dataset.observed().triple_count()), (2, 2));
    let mut same = dataset.clone();
    same.hold_back_validation();
    assert_eq!(same, dataset);
}

#[test]
fn display_names_do_not_change_the_triples() {
    let directory = create_directory(&[
        ("good", "id\tname\r\nNA\t Namibia \r\n007\r\nabsent\tX\r\nNA\tNamibia"),
        ("twice", "NA\tNamibia\nNA\tSodium"),
        ("foreign", "absent\tX"),
        ("spaces", "NA Namibia"),
    ]);
    let mut dataset = open_text(CLEAN).unwrap();
    let mut read = |name| dataset.read_names(directory.path().join(name));
    assert_message_contains(read("twice").unwrap_err(), &["twice:2:", "line 1"]);
    assert_message_contains(read("foreign").unwrap_err(), &["no line"]);
    assert_message_contains(read("spaces").unwrap_err(), &["spaces:1:", "found 1"]);
    read("good").unwrap();
    assert_eq!([0, 1].map(|id| dataset.vocabulary().entity_name(EntityId(id))), ["Namibia", "007"]);
    assert!(dataset.has_same_triples(&open_text(CLEAN).unwrap()));
    assert!(!dataset.has_same_triples(&open_text(CLEAN.replace("NA", "NB")).unwrap()));
}

#[test]
fn the_holdout_preserves_every_entity_and_the_observed_graph() {
    let whole = random_dataset(1000, 200, 3);
    let [mut dataset, mut again] = [whole.clone(), whole.clone()];
    dataset.hold_back_validation();
    again.hold_back_validation();
    assert_eq!(dataset, again);
    let count = whole.triples(Split::Train).len();
    assert_eq!(dataset.triples(Split::Valid).len(), count.div_ceil(20));
    let train = dataset.graph(Split::Train);
    assert_eq!(train.triple_count(), count - count.div_ceil(20));
    assert!((0..1000).all(|entity| train.degree(EntityId(entity)) > 0));
    assert!(dataset.observed().triples().eq(whole.observed().triples()));

    let mut star = Dataset::from_triples([("a", "r", "b"), ("a", "r", "c"), ("d", "r", "d")]);
    star.hold_back_validation();
    assert_eq!(star.triples(Split::Valid), []);
}

#[test]
fn a_serialized_dataset_is_valid_or_rejected() {
    let config = bincode::config::standard().with_limit::<100_000>();
    let load = |bytes: &[u8]| bincode::serde::decode_from_slice::<Dataset, _>(bytes, config);
    let mut dataset = random_dataset(10, 30, 4);
    dataset.hold_back_validation();
    let bytes = bincode::serde::encode_to_vec(&dataset, config).unwrap();
    assert_eq!(load(&bytes).unwrap().0, dataset);
    for (index, byte) in
        (0..bytes.len()).flat_map(|index| [0, 1, b'1', 200, 253].map(|byte| (index, byte)))
    {
        let mut corrupted = bytes.clone();
        corrupted[index] = byte;
        if let Ok((loaded, _)) = load(&corrupted) {
            let graph = loaded.graph(Split::Test);
            assert!(graph.triples().all(|t| t.head.max(t.tail).index() < graph.entity_count()));
        }
    }
}

#[test]
fn from_fields_reports_the_violated_invariant() {
    let dataset = Dataset::from_triples([("a", "r", "b"), ("b", "r", "a")]);
    let &[first, second] = dataset.triples(Split::Train) else { panic!("expected two triples") };
    for (train, valid, expected) in [
        (vec![Triple { tail: EntityId(2), ..first }], vec![], InvalidDataset::UnknownId),
        (vec![second, first], vec![], InvalidDataset::UnsortedSplit),
        (vec![first], vec![first], InvalidDataset::OverlappingSplits),
    ] {
        let result =
            Dataset::from_fields(dataset.vocabulary().clone(), [train, valid, vec![]], 0, false);
        assert_eq!(result, Err(expected));
    }
}
