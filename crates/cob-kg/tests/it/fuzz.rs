//! Mutated texts and files give a result or an error with a location, and never a panic.

use cob_kg::syntax::parse_program;
use cob_kg::{Dataset, Question, ReadOptions, Separator, Split, read_questions};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::common::create_directory;
use crate::rdf::{PEOPLE, people};

const INSERTED_TOKENS: [&str; 40] = [
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "\"",
    "'",
    "\"\"\"",
    "\\",
    "\\u00",
    ",",
    ";",
    ".",
    ":",
    ":-",
    "%",
    "#",
    "\n",
    "\r",
    "\t",
    " ",
    "\u{a0}",
    "\u{feff}",
    "é",
    "e\u{301}",
    "😀",
    "“",
    "not ",
    "_",
    "X",
    "?x",
    "=",
    "!",
    "-",
    "99999999999999999999",
    "head",
    "\0",
];
const QUERIES: [&str; 5] = [
    "answer(X) :- (ex:knows(X, Y) ; <http://example.org/knows>(Y, X)), not (age(Y, 36), Y != \"Ada\").",
    "?- knows(X, Y), knows(Y, Z), \\+ knows(Z, X), X = 'Ad\\u0061' % a cycle",
    "PREFIX e: <http://example.org/>\nSELECT ?x ?y { ?x e:knows/^e:knows ?y MINUS { ?x e:age 36 } }",
    "SELECT * { { ?x a ex:Person } UNION { ?x ex:name \"Ada\"@en } FILTER NOT EXISTS { ?x ex:knows [] } }",
    "{\"query\": \"knows(X, ada)\"}",
];

/// `count` copies of the `samples`, each with up to three cuts, repeats, insertions or changed
/// bytes.
fn mutate_samples(samples: &[&str], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(7);
    samples.iter().cycle().take(count).map(move |sample| {
        let mut bytes = sample.as_bytes().to_vec();
        for _ in 0..rng.random_range(1..4) {
            let start = rng.random_range(0..=bytes.len());
            let end = bytes.len().min(start + rng.random_range(0..12));
            let (removed, added) = match rng.random_range(0..10) {
                0 => (start..bytes.len(), Vec::new()),
                1 => (start..start, vec![rng.random()]),
                2 | 3 => (start..end, Vec::new()),
                4 => (start..start, bytes[start..end].repeat(rng.random_range(1..40))),
                _ => (
                    start..start,
                    INSERTED_TOKENS.choose(&mut rng).map_or(Vec::new(), |p| p.bytes().collect()),
                ),
            };
            bytes.splice(removed, added);
        }
        bytes
    })
}

#[test]
fn mutated_queries_parse_or_report_a_span() {
    let dataset = people();
    let mut accepted_count = 0;
    let names = dataset.vocabulary();
    for bytes in mutate_samples(&QUERIES, 20_000) {
        let text = String::from_utf8_lossy(&bytes);
        let errors = [Question::parse(&text, names).err(), parse_program(&text).err()];
        accepted_count += usize::from(errors[0].is_none());
        for error in errors.into_iter().flatten() {
            assert!(
                error.span().start <= text.len() && error.to_string().contains(" --> "),
                "{text}"
            );
        }
        assert!(text.is_char_boundary(names.complete_name(&text).0));
    }
    assert!(accepted_count > 500, "{accepted_count}");
}

#[test]
fn mutated_files_load_or_report_their_path() {
    let tables = [
        "Title\nid,Source,relation,target\n1,\"a, \"\"b\"\"\",r,\"c\nd\"\n2,é,r,ada\r\n",
        "a\tr\tb\n\"c\"\ts\td e\n",
        "id;name\nex:ada;\"A; B\"\nex:bob;Bob\n",
        "n,query\n1,\"knows(X, ada)\"\n",
    ];
    let queries = QUERIES.join("\n");
    let samples = [&tables[..], &[PEOPLE, &queries]].concat();
    let options = [
        ReadOptions::default(),
        ReadOptions { header: Some(true), skip_lines: 1, ..ReadOptions::default() },
        ReadOptions {
            columns: Some(["source", "3", "1"].map(Into::into)),
            ..ReadOptions::default()
        },
        ReadOptions { separator: Some(Separator::Space), ..ReadOptions::default() },
    ];
    let directory = create_directory::<&str>(&[]);
    let people = people();
    let mut accepted_count = 0;
    let path = directory.path().join("file.csv");
    for bytes in mutate_samples(&samples, 4000) {
        std::fs::write(&path, &bytes).unwrap();
        let graphs = options.each_ref().map(|options| Dataset::open_with(&path, options));
        for dataset in graphs.iter().flatten() {
            assert_eq!(dataset.observed().triple_count(), dataset.triples(Split::Train).len());
            accepted_count += 1;
        }
        let others = [
            people.clone().read_names(&path).err(),
            read_questions(&path, people.vocabulary()).err(),
        ];
        for error in graphs.into_iter().map(Result::err).chain(others).flatten() {
            assert!(
                error.path() == path && error.line().is_none_or(|line| line <= bytes.len() + 1)
            );
        }
    }
    assert!(accepted_count > 500, "{accepted_count}");
}
