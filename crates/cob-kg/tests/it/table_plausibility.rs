//! Tables that resemble other tables: what the plausibility check rejects, and what it accepts.

use crate::table_support::{assert_includes, assert_rejected, assert_triples, generate_rows};

#[test]
fn sparql_results_with_entities_as_predicates_are_rejected() {
    let rows = generate_rows(8, |i| format!("<e:Q{i}>\t<e:Q2{i}>\t<e:Q3{i}>"));
    let text = format!("?child\t?father\t?mother\n{rows}");
    assert_rejected(&text, "", &["column 2 (\"father\")", "--relation NAME --columns 1,2"]);
    assert_includes(&text, "--relation father --columns 1,2", 8, "e:Q1 father e:Q21");
    assert_includes(&text, "--relation mother --columns ?child,mother", 8, "e:Q1 mother e:Q31");
    assert_includes(&text, "--columns 1,2,3", 8, "e:Q1 e:Q21 e:Q31");
    assert_rejected(&rows.replace(['<', '>'], ""), "", &["column 2", "--relation NAME"]);

    let rows = generate_rows(12, |i| format!("<e:c{0}>\t<e:f{0}>\t<e:m{0}>", "x".repeat(i)));
    assert_rejected(&format!("?child\t?father\t?mother\n{rows}"), "", &["--relation NAME"]);
}

#[test]
fn sparql_results_may_have_the_predicate_last() {
    let rows = generate_rows(9, |i| format!("<e:n{i}>\t<e:n{}>\t<e:knows>", i + 1));
    assert_includes(&format!("?a\t?b\t?rel\n{rows}"), "", 9, "e:n0 e:knows e:n1");
    let unnamed = format!("?a\t?b\t?c\n{rows}");
    assert_rejected(&unnamed, "", &["--columns 1,3,2"]);
    assert_includes(&unnamed, "--columns 1,3,2", 9, "e:n0 e:knows e:n1");
}

#[test]
fn sparql_results_are_filtered_by_the_values_of_terms() {
    for (variable, asserted, negated, value) in [
        ("negated", "false", "true", "true"),
        ("negated", "", "\"1\"^^<http://www.w3.org/2001/XMLSchema#boolean>", "1"),
        ("rank", "<e:NormalRank>", "<e:DeprecatedRank>", "e:DeprecatedRank"),
    ] {
        let text = format!(
            "?s\t?p\t?o\t?{variable}\n<e:a>\t<e:r>\t<e:b>\t{asserted}\n<e:a>\t<e:r>\t<e:c>\t{negated}\n"
        );
        let hint = format!("--where '{variable}!={value}'");
        assert_rejected(&text, "", &[":3:", &hint]);
        assert_rejected(&text, "--columns 1,2,3", &[":3:", &hint]);
        assert_triples(&text, &format!("--where {variable}!={value}"), &["e:a e:r e:b"]);
        assert_triples(&text, &format!("--where ?{variable}!={negated}"), &["e:a e:r e:b"]);
    }
}

#[test]
fn sparql_results_with_two_variables_are_an_edge_list() {
    let text = "?item\t?country\n<e:oslo>\t<e:norway>\n";
    assert_rejected(text, "", &["--relation NAME"]);
    assert_triples(text, "--relation country", &["e:oslo country e:norway"]);
    let unbound = format!("{text}<e:atlantis>\t\n");
    assert_rejected(&unbound, "--relation r", &[":3:", "--where '2!='"]);
    assert_triples(&unbound, "--relation r --where 2!=", &["e:oslo r e:norway"]);
}

#[test]
fn competing_headings_are_rejected_with_the_real_columns() {
    for (text, columns) in [
        ("gene,relation,target,source\na,r,b,db\n", "gene,relation,target"),
        ("id,subject,predicate,object,relation\n7,a,r,b,RO:1\n", "subject,predicate,object"),
        ("edge_id,from,to,type\ne1,a,b,r\n", "from,type,to"),
        ("Source,Target,Type,Id,Label\na,b,r,0,\n", "Source,Type,Target"),
        ("Source,Target,Type,Label\na,b,Directed,r\n", "Source,Label,Target"),
        ("from id,to id,type,label\na,b,r,x\n", "1,type,2"),
    ] {
        let option = format!("--columns {columns}");
        assert_rejected(text, "", &[":1:", &option]);
        assert_triples(text, &option, &["a r b"]);
    }
    assert_rejected("gene,target,source\na,b,db\n", "--relation r", &["--columns 1,2"]);
    for text in [
        "from,relation,to,source\na,r,b,db\n",
        "source,relation,target,from,to\na,r,b,1990,2000\n",
        "id,target,source,type\n7,b,a,r\n",
    ] {
        assert_triples(text, "", &["a r b"]);
    }
}

#[test]
fn unknown_columns_are_suggested_as_placeholders() {
    assert_rejected("a\tr\tb\tc\n", "", &["several tails", "--columns HEAD,RELATION,TAIL"]);
    assert_rejected("to,x,y,from\nb,r,1,a\n", "--header yes", &["--columns from,RELATION,to"]);
}

#[test]
fn a_negating_phrase_in_a_categorical_column_requires_a_filter() {
    for (asserted, negated) in [
        ("associated", "not associated"),
        ("increase", "No effect"),
        ("NormalRank", "DeprecatedRank"),
        ("http://e.org/o#NormalRank", "http://e.org/o#DeprecatedRank"),
        ("Frequent", "Excluded (0%)"),
        ("CURRENT", "RETRACTED_BY_AUTHOR"),
    ] {
        // The negation follows the sampled rows.
        let rows = generate_rows(70, |i| format!("a{i},r,b,{asserted}"));
        let text = format!("head,relation,tail,extra\n{rows}a,r,c,{negated}\n");
        assert_rejected(&text, "", &[":72:", &format!("--where 'extra!={negated}'")]);
        assert_includes(&text, &format!("--where extra={asserted}"), 70, "a0 r b");
    }
}

#[test]
fn names_and_missing_values_do_not_negate_a_row() {
    for (heading, value) in [
        ("sex", "not specified"),
        ("effect", "negative regulation"),
        ("gene", "NOTCH1"),
        ("gene", "NOT1"),
        ("city", "Nottingham"),
        ("tail_name", "Absent speech"),
    ] {
        assert_triples(&format!("head,relation,tail,{heading}\na,r,b,{value}\n"), "", &["a r b"]);
    }
}

#[test]
fn an_isolated_first_triple_is_not_a_header() {
    for rows in [
        generate_rows(30, |i| format!("d{i},binds,g{}", i % 5)),
        generate_rows(30, |i| format!("{},knows,{}", "a".repeat(i + 1), "a".repeat(i + 2))),
    ] {
        assert_includes(&format!("Moon,orbits,Earth\n{rows}"), "", 31, "Moon orbits Earth");
    }
    assert_includes("n1,knows,n2\nn3,likes,n4\nn4,likes,n5\n", "", 3, "n1 knows n2");
}

#[test]
fn numbered_headings_require_the_header_option() {
    for header in ["V1,V2,V3", "_c0,_c1,_c2", "person1,link,person2"] {
        let text = format!("{header}\nVera,knows,ben\n");
        assert_rejected(&text, "", &[":1:", "--header yes"]);
        assert_triples(&text, "--header yes", &["Vera knows ben"]);
    }
}

#[test]
fn signs_and_verbs_are_relations() {
    assert_triples("a,1,b\nb,-1,c\n", "", &["a 1 b", "b -1 c"]);
    assert_rejected("a,1,b\nb,-0.5,c\n", "", &["--relation NAME"]);
    let countries = ["USA", "Peru", "Chad"];
    let text = generate_rows(40, |i| format!("p{i},verb{},{}", i % 17, countries[i % 3]));
    assert_includes(&text, "", 40, "p1 verb1 Peru");
    let misordered = generate_rows(40, |i| format!("p{i},town{},LIVES", i % 17));
    assert_rejected(&misordered, "", &["--columns 1,3,2"]);
}

#[test]
fn ids_written_as_floats_in_one_column_are_rejected() {
    let text = "head,relation,tail\n1,r,2.0\n2,r,3.0\n";
    assert_rejected(text, "", &["column 3 (\"tail\")", "\"2.0\" and \"2\"", "--columns 1,2,3"]);
    assert_triples(text, "--columns 1,2,3", &["1 r 2.0", "2 r 3.0"]);
    assert_rejected("1.0,2\n2.0,3\n", "--relation r", &["column 1", "--columns 1,2"]);
    assert_triples("1,score,2.0\n2,score,3.5\n", "", &["1 score 2.0", "2 score 3.5"]);
    assert_triples("1.0,r,2.0\n2.0,r,3.0\n", "", &["1.0 r 2.0", "2.0 r 3.0"]);
}

#[test]
fn row_names_without_a_heading_are_skipped_with_columns() {
    for (header, hint) in
        [("from\trel\tto", "--columns 2,3,4"), ("who\tdoes\twhat", "--header yes --columns 2,3,4")]
    {
        let text = format!("{header}\n1\ta\tr\tb\n");
        assert_rejected(&text, "", &[":2:", "row names", hint]);
        assert_triples(&text, hint, &["a r b"]);
    }
    let text = "from\tto\trel\tnegated\n1\ta\tb\tr\tFALSE\n2\ta\tc\tr\tTRUE\n";
    assert_rejected(text, "", &["--columns 2,4,3"]);
    assert_rejected(text, "--columns 2,4,3", &[":3:", "--where 'negated!=TRUE'"]);
    assert_triples(text, "--columns 2,4,3 --where negated=false", &["a r b"]);
}
