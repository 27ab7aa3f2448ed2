//! Functions that open a table with command-line options, and assert the result.

use std::collections::BTreeSet;

use cob_kg::{Dataset, ReadError, ReadOptions, Split};

use crate::common::{assert_message_contains, create_directory};

/// Parses options as the command line spells them.
pub fn parse_options(arguments: &str) -> ReadOptions {
    let mut options = ReadOptions::default();
    let words: Vec<_> = arguments.split_whitespace().collect();
    for &[option, value] in words.as_chunks().0 {
        match option {
            "--relation" => options.relation = Some(value.into()),
            "--where" => options.filters.push(value.parse().expect("a valid option value")),
            "--header" => options.header = Some(value == "yes"),
            "--separator" => options.separator = Some(value.parse().expect("a valid option value")),
            "--skip-lines" => options.skip_lines = value.parse().expect("a valid option value"),
            "--columns" => {
                let mut columns: Vec<_> = value.split(',').map(String::from).collect();
                if columns.len() == 2 {
                    columns.insert(1, String::new());
                }
                options.columns = Some(columns.try_into().expect("a valid option value"));
            }
            _ => panic!("unknown option {option}"),
        }
    }
    options
}

pub fn open_table(text: &str, arguments: &str) -> Result<Dataset, ReadError> {
    Dataset::open_with(
        create_directory(&[("g.csv", text)]).path().join("g.csv"),
        &parse_options(arguments),
    )
}

/// Returns each triple of `split` as the display names of its head, relation and tail.
pub fn list_triples(dataset: &Dataset, split: Split) -> BTreeSet<String> {
    let names = dataset.vocabulary();
    let triples = dataset.triples(split).iter().map(|triple| {
        let [head, tail] = [triple.head, triple.tail].map(|entity| names.entity_name(entity));
        format!("{head} {} {tail}", names.relation_name(triple.relation))
    });
    triples.collect()
}

#[track_caller]
pub fn assert_triples(text: &str, arguments: &str, expected: &[&str]) {
    let dataset = open_table(text, arguments).expect(text);
    let expected: BTreeSet<_> = expected.iter().map(|triple| triple.to_string()).collect();
    assert_eq!(list_triples(&dataset, Split::Train), expected, "{text}");
}

#[track_caller]
pub fn assert_includes(text: &str, arguments: &str, triple_count: usize, triple: &str) {
    let triples = list_triples(&open_table(text, arguments).expect(text), Split::Train);
    assert_eq!(triples.len(), triple_count, "{text}");
    assert!(triples.contains(triple), "{triple} is not in {triples:?}");
}

#[track_caller]
pub fn assert_rejected(text: &str, arguments: &str, parts: &[&str]) {
    assert_message_contains(open_table(text, arguments).expect_err(text), parts);
}

pub fn generate_rows(row_count: usize, format_row: impl Fn(usize) -> String) -> String {
    (0..row_count).map(|index| format_row(index) + "\n").collect()
}
