//! Agreement with published data, which the environment variable `COB_DATA` locates.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use cob_kg::syntax::parse_program;
use cob_kg::{Dataset, Protocol, Shape, Split, read_cases};
use flate2::read::GzDecoder;
use serde::Deserialize;

fn data_path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("COB_DATA").expect("COB_DATA is not set")).join(name)
}

#[test]
#[ignore = "needs COB_DATA"]
fn fb15k_237_answers_match_every_count() {
    #[derive(Deserialize)]
    struct Counts {
        shape: String,
        easy: usize,
        hard: usize,
    }
    let directory = data_path("fb15k-237");
    let dataset = Dataset::open(&directory).unwrap();
    let names = dataset.vocabulary();
    assert_eq!((names.entity_count(), names.relation_count()), (14_505, 237));
    assert_eq!(Split::ALL.map(|split| dataset.triples(split).len()), [272_115, 17_526, 20_438]);

    let path = directory.join("test-queries.jsonl.gz");
    let cases = read_cases(&path, &dataset, Split::Test, None).unwrap();
    let text = std::io::read_to_string(GzDecoder::new(File::open(path).unwrap())).unwrap();
    assert_eq!(cases.len(), 87_812);
    for (case, line) in cases.iter().zip(text.lines()) {
        let Counts { shape, easy, hard } = serde_json::from_str(line).unwrap();
        assert_eq!((&case.shape, case.easy.len(), case.hard.len()), (&shape, easy, hard), "{line}");
    }
    assert_eq!(Protocol::new(&dataset, Split::Test).sample(&Shape::ALL, None, 0).len(), 87_812);
}

#[test]
#[ignore = "needs COB_DATA"]
fn nell_hard_answers_match_the_totals() {
    let directory = data_path("nell-betae");
    let dataset = Dataset::open(&directory).unwrap();
    let mut totals = BTreeMap::<Shape, usize>::new();
    for case in
        read_cases(&directory.join("test-queries.pkl"), &dataset, Split::Test, None).unwrap()
    {
        *totals.entry(case.shape.parse().unwrap()).or_default() += case.hard.len();
    }
    let expected = [
        27_041, 59_457, 70_060, 22_857, 24_034, 47_413, 69_624, 59_416, 76_197, 51_474, 44_512,
        51_585, 63_893, 51_813,
    ];
    assert_eq!(totals, Shape::ALL.into_iter().zip(expected).collect());
}

#[test]
#[ignore = "needs COB_DATA"]
fn horn_programs_parse() {
    let directory = data_path("horn");
    for program in directory.read_dir().unwrap() {
        let text = std::fs::read_to_string(program.unwrap().path().join("kb.pl")).unwrap();
        let clauses = parse_program(&text).unwrap();
        assert_eq!(clauses.iter().filter(|c| c.body.is_some()).count(), text.matches(":-").count());
    }
}

#[test]
#[ignore = "needs COB_DATA"]
fn dense_graphs_get_a_holdout_of_five_percent() {
    for name in ["umls/train.txt", "codex-s/train.txt"] {
        let mut dataset = Dataset::open(data_path(name)).unwrap();
        let expected = dataset.triples(Split::Train).len().div_ceil(20);
        dataset.hold_back_validation();
        let actual = dataset.triples(Split::Valid).len();
        assert!((expected..expected + 10).contains(&actual), "{name}: {actual} of {expected}");
    }
}
