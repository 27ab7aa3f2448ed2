//! CSV and TSV: what is recognised, what is ambiguous, and the options that resolve it.

use cob_kg::{Dataset, EntityId, ReadError, ReadOptions, Separator, Split, read_query_texts};
use proptest::prelude::*;

use crate::common::{assert_message_contains, create_directory, seeded_config};

fn open_table(content: &str, options: &ReadOptions) -> Result<Dataset, ReadError> {
    Dataset::open_with(create_directory(&[("g.csv", content)]).path().join("g.csv"), options)
}

fn columns(list: &str) -> ReadOptions {
    let columns: Vec<_> = list.split(',').map(String::from).collect();
    ReadOptions { columns: columns.try_into().ok(), ..ReadOptions::default() }
}

fn header(header: bool) -> ReadOptions {
    ReadOptions { header: Some(header), ..ReadOptions::default() }
}

fn separator(separator: Separator) -> ReadOptions {
    ReadOptions { separator: Some(separator), ..ReadOptions::default() }
}

#[test]
fn every_spreadsheet_gives_the_same_graph() {
    let expected =
        Dataset::from_triples([("NA", "knows", "007"), ("007", "likes", "Doe, \"J\"; 李")]);
    let rows = "NA,knows,007\n007,likes,\"Doe, \"\"J\"\"; 李\"\n";
    for text in [
        rows.into(),
        format!("Subject,PREDICATE,object\r\n{rows},,\n,,"),
        format!("Who knows whom\n\nExported,2024-01-02\n,,\nhead,relation,tail\n{rows}"),
        format!("sep=,\nsource,relation,target,\n{}", rows.replace('\n', ",\n")),
        "NA;knows;007\r007;likes;\"Doe, \"\"J\"\"; 李\"".into(),
        "NA, \"knows\" , 007\n007, likes, \"Doe, \"\"J\"\"; 李\" ".into(),
        "note;Target;source_type;Source;Relation\n\"a\nb\";007;x;NA;knows\n1,5;\"Doe, \"\"J\"\"; 李\";;007;likes".into(),
        "A title, with, commas\nhead\trelation\ttail\nNA\tknows\t007\n007\tlikes\tDoe, \"J\"; 李".into(),
    ] {
        assert_eq!(open_table(&text, &ReadOptions::default()).unwrap(), expected, "{text:?}");
    }
}

#[test]
fn unmatched_quotes_are_part_of_the_name() {
    for (text, triples) in [
        ("a\tr\t\"x\nb\tr\t12\"\n", [("a", "r", "\"x"), ("b", "r", "12\"")]),
        ("\"a\tr\t12\"\nb\tr\t\"x\ty\"\n", [("\"a", "r", "12\""), ("b", "r", "x\ty")]),
        (
            "\"Weird\" Al,r,12\"\nb,r,\"x\r\ny\"\n",
            [("\"Weird\" Al", "r", "12\""), ("b", "r", "x\ny")],
        ),
        ("x;r;\"a,b,c\"\ny;r;\"d,e,f\"", [("x", "r", "a,b,c"), ("y", "r", "d,e,f")]),
    ] {
        assert_eq!(
            open_table(text, &ReadOptions::default()).unwrap(),
            Dataset::from_triples(triples)
        );
    }
}

#[test]
fn an_ambiguous_file_reports_the_option_that_resolves_it() {
    let skip = ReadOptions { skip_lines: 1, ..ReadOptions::default() };
    for (text, hint, options, triple) in [
        (
            "a,1;r;b,2",
            "--separator semicolon",
            separator(Separator::Semicolon),
            ["a,1", "r", "b,2"],
        ),
        ("a  r b", "--separator space", separator(Separator::Space), ["a", "r", "b"]),
        ("a|r|b", "--separator bar", separator(Separator::Bar), ["a", "r", "b"]),
        ("Title\na,r,b", "--skip-lines 1", skip, ["a", "r", "b"]),
        ("7,a,r,b", "--columns", columns("2,3,4"), ["a", "r", "b"]),
        ("Film,Year,Who,Job\nb,1999,a,r", "--columns", columns("who,4,FILM"), ["a", "r", "b"]),
        (
            "source,target,how\na,b,r",
            "--columns source,",
            columns("source,how,target"),
            ["a", "r", "b"],
        ),
        (
            "Source,Target,Type,Label\na,b,Directed,r",
            "--columns",
            columns("1,label,2"),
            ["a", "r", "b"],
        ),
        ("source,how,target", "--header no", header(false), ["source", "how", "target"]),
        ("x,y,z\nhead,relation,tail\na,r,b", "--header yes", header(true), ["a", "r", "b"]),
    ] {
        assert_message_contains(
            open_table(text, &ReadOptions::default()).unwrap_err(),
            &["g.csv:", hint],
        );
        assert_eq!(
            open_table(text, &options).unwrap(),
            Dataset::from_triples([triple.into()]),
            "{text}"
        );
    }
    for text in ["wer,tut,was\na,r,b", "source,target,how\na,b,r", "Relation,Name,Value\nr,a,b"] {
        assert_eq!(
            open_table(text, &header(true)).unwrap(),
            Dataset::from_triples([("a", "r", "b")])
        );
    }
    for text in [":START_ID,:END_ID,:TYPE\na,b,r", "?s\t?p\t?o\na\tr\tb"] {
        assert_eq!(
            open_table(text, &ReadOptions::default()).unwrap(),
            Dataset::from_triples([("a", "r", "b")])
        );
    }
}

#[test]
fn a_malformed_table_reports_its_line_and_cause() {
    let none = ReadOptions::default;
    for (text, options, parts) in [
        ("a,r,b\nc,r,New York, NY", none(), [":2:", "needs double quotes"]),
        ("a,r,\"b\nc\"\nd,r,\"e\nf,r,g", none(), [":3:", "not closed"]),
        ("head,relation,tail\na,,b", none(), [":2:", "relation is empty"]),
        ("x,r,y\na,r,\"\nb,r,c\nd,r,\"", none(), [":2:", "not closed"]),
        ("head,relation,tail\na,r,b\ntail,relation,head\nc,r,d", none(), [":3:", "another order"]),
        (r#"{"head":"a","relation":"r","tail":"b"}"#, none(), ["g.csv", "JSON"]),
        ("a,r,b", columns("1,2,tial"), [":1:", "\"tial\""]),
        ("a,r,b", columns("0,1,2"), [":1:", "number from 1"]),
        ("a,r,b", columns("1,2,1"), [":1:", "twice"]),
        ("a,r,b", columns("1,2,9"), [":1:", "is empty"]),
        ("w,x,y,z\na,r,b,c", header(true), [":1:", "--columns"]),
    ] {
        assert_message_contains(open_table(text, &options).unwrap_err(), &parts);
    }
}

/// Rows and quoted cells straddle the blocks that threads parse separately.
#[test]
fn ids_follow_first_occurrence_across_blocks() {
    let name = |n: usize| format!("e{}\n,{}", n * n % 50_021, "\n".repeat(n % 5 / 4 * 30) + "x");
    let names: Vec<_> =
        (0..60_000).map(|n| [name(n), format!("r{}", n / 999), name(3 * n)]).collect();
    let text: String = names.iter().map(|[h, r, t]| format!("\"{h}\",{r},\"{t}\"\r\n")).collect();
    let expected = Dataset::from_triples(names.iter().map(|[h, r, t]| (&**h, &**r, &**t)));
    assert_eq!(open_table(&text, &ReadOptions::default()).unwrap(), expected);
    let error = open_table(&format!("{text}a,r\n"), &ReadOptions::default()).unwrap_err();
    assert_eq!(error.line(), Some(text.lines().count() + 1));
}

/// Unquoted blocks and short keys each have a fast path.
#[test]
fn keys_that_differ_in_one_byte_are_distinct_on_both_paths() {
    let one_off = |length| {
        (0..length).map(move |index| "a".repeat(index) + "b" + &"a".repeat(length - index - 1))
    };
    let names: Vec<_> =
        (1..20).flat_map(|length| one_off(length).chain(["a".repeat(length)])).collect();
    let text: String = names.iter().map(|name| format!("{name},é,x,a\n")).collect();
    let unquoted = open_table(&text, &columns("4,2,1")).unwrap();
    assert_eq!(unquoted.vocabulary().entity_count(), names.len());
    assert_eq!(unquoted, open_table(&text.replace('x', "\"x\""), &columns("4,2,1")).unwrap());
    assert_message_contains(
        open_table("a,r,b\nc,r\nd,r,e,f\n", &ReadOptions::default()).unwrap_err(),
        &[":2:"],
    );
}

#[test]
fn a_directory_may_have_csv_splits() {
    let files = create_directory(&[
        ("train.csv", "a,r,b\nb,r,c"),
        ("test.csv", "tail;relation;head\nc;r;a"),
    ]);
    assert_eq!(Dataset::open(files.path()).unwrap().triples(Split::Test)[0].tail, EntityId(2));
}

#[test]
fn names_come_from_any_table() {
    for text in [
        "a,\"Doe, J\"\nb,Bo",
        "a;Doe, J\nb;Bo;",
        "The names\nzz\tZ\na\tDoe, J\nb\tBo",
        "Names, 2024\nLabel,description,ID\n\"Doe, J\",x,a\nBo,,b",
        "item,itemLabel\na,\"Doe, J\"\nb,Bo",
    ] {
        let mut dataset = Dataset::from_triples([("a", "r", "b")]);
        dataset.read_names(create_directory(&[("n", text)]).path().join("n")).unwrap();
        let names = [0, 1].map(|id| dataset.vocabulary().entity_name(EntityId(id)));
        assert_eq!(names, ["Doe, J", "Bo"], "{text}");
    }
}

#[test]
fn queries_come_from_a_column_or_span_lines() {
    let sparql = "PREFIX e: <http://e/#>\nSELECT ?x {\n  ?x e:r \"}\" # }\n}\nLIMIT 3";
    let files = create_directory(&[
        ("q.csv", "To ask\nid;Query\n1;r(a, X)\n;\n2;\"r(\"\"B\"\", X) ; s(a, X)\"".into()),
        ("q.rq", format!("# mine\n{sparql}\n\nselect(a, X)\nselect * {{ ?x :r :a }}")),
    ]);
    let read = |name| read_query_texts(&files.path().join(name)).unwrap();
    assert_eq!(read("q.csv"), [(3, "r(a, X)".into()), (5, "r(\"B\", X) ; s(a, X)".into())]);
    let texts = [(2, sparql), (8, "select(a, X)"), (9, "select * { ?x :r :a }")];
    assert_eq!(read("q.rq"), texts.map(|(line, text)| (line, text.into())));
}

proptest! {
    #![proptest_config(seeded_config(300))]

    #[test]
    fn quoted_csv_round_trips(
        rows in prop::collection::vec(prop::array::uniform3("[a-c\",;é]([ \n\",;é]{0,3}[a-c\",;])?"), 1..6),
        delimiter in "[,;\t]",
        quote_all: bool,
    ) {
        let cell = |name: &String| match quote_all || name.contains(['"', '\n']) || name.contains(&delimiter) {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => name.clone(),
        };
        let lines: String = rows.iter().map(|row| row.each_ref().map(cell).join(&delimiter) + "\r\n").collect();
        let expected = Dataset::from_triples(rows.iter().map(|[h, r, t]| (&**h, &**r, &**t)));
        let text = format!("head{delimiter}relation{delimiter}tail\n{lines}");
        prop_assert_eq!(open_table(&text, &ReadOptions::default())?, expected);
    }
}
