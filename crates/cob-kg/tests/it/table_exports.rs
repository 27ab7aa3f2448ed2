//! Tables that other tools export: row filters, edge lists, id spaces and the plausibility check.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cob_kg::{Dataset, RowFilter, Split};

use crate::common::{assert_message_contains, create_directory};
use crate::table_support::{
    assert_includes, assert_rejected, assert_triples, generate_rows, list_triples, open_table,
    parse_options,
};

#[test]
fn a_column_that_negates_a_row_requires_a_filter() {
    for (heading, asserted, negated) in [
        ("negated", "", "True"),
        ("isNegated", "0", "1"),
        ("is_deprecated:boolean", "false", "true"),
        ("qualifier", "", "NOT"),
        ("qualifier", "enables", "NOT|enables"),
        ("polarity", "positive", "negative"),
        ("note", "reviewed", "Retracted"),
        ("label", "1", "-1"),
        ("is_true", "TRUE", "FALSE"),
        ("verneint", "no", "yes"),
    ] {
        let text = format!("head,relation,tail,{heading}\na,r,b,{asserted}\na,r,c,{negated}\n");
        let exclusion = format!("{heading}!={negated}");
        assert_rejected(&text, "", &["g.csv:3:", &format!("--where '{exclusion}'")]);
        assert_rejected(&text, "--columns 1,2,3", &["g.csv:3:", heading, "--where"]);
        assert_triples(&text, &format!("--where {exclusion}"), &["a r b"]);
        assert_triples(&text, &format!("--where {heading}={asserted}"), &["a r b"]);
        assert_triples(&text, &format!("--where {heading}=*"), &["a r b", "a r c"]);
    }
}

#[test]
fn a_negation_is_found_in_any_block_and_without_a_header() {
    let rows = generate_rows(40_000, |index| format!("g{index}\t\tin\tt{}", index % 9));
    let text = format!("!version: 2.1\n!\n{rows}g1\tNOT\tin\tt5\ng2\tNOT|part\tin\tt5\n");
    assert_rejected(&text, "--columns 1,3,4", &[":40003:", "--where '2!=NOT'"]);
    assert_rejected(&text, "--columns 1,3,4 --where 2!=NOT", &[":40004:", "NOT|part"]);
    assert_includes(&text, "--columns 1,3,4 --where 2=", 40_000, "g1 in t1");
}

#[test]
fn columns_that_do_not_negate_need_no_option() {
    let text = ",subject,predicate,object,weight,source,negated,directed,country\n\
                0,a,r,b,0,wiki,False,true,NO\n1,b,r,c,1,notes,,false,SE\n";
    assert_triples(text, "", &["a r b", "b r c"]);
}

#[test]
fn filters_combine_and_apply_to_every_split() {
    let text = "head,relation,tail,db\na,r,b,x\nb,r,c,y\nc,r,d,z\nc,s,a,x\n";
    assert_triples(text, "--where DB=x --where 4=y --where relation=r", &["a r b", "b r c"]);
    assert_triples("s,p,o,negated\na,r,b,FALSE\na,r,c,TRUE\n", "--where negated=false", &["a r b"]);
    assert_rejected(text, "--where db=w", &["no triple matches --where db=w"]);
    assert_rejected(text, "--where database=x", &[":1:", "--where has \"database\""]);
    assert!("db".parse::<RowFilter>().is_err() && "=x".parse::<RowFilter>().is_err());

    let directory = create_directory(&[
        ("train.csv", "from,to,label\na,b,1\nb,c,1\n"),
        ("test.csv", "from,to,label\na,c,1\nc,a,0\n"),
    ]);
    let open = |arguments| Dataset::open_with(directory.path(), &parse_options(arguments));
    assert_message_contains(
        open("--relation r").unwrap_err(),
        &["test.csv:3:", "--where 'label!=0'"],
    );
    let dataset = open("--relation r --where label=1").unwrap();
    assert_eq!(list_triples(&dataset, Split::Test), ["a r c".to_string()].into());
}

#[test]
fn an_edge_list_requires_a_relation_name() {
    for (text, arguments) in [
        ("Source,Target\na,b\nb,c\n", ""),
        ("target;source\nb;a\nc;b\n", ""),
        ("a\tb\nb\tc\n", ""),
        ("# A graph, undirected\n# Nodes: 3\n# FromNodeId\tToNodeId\na\tb\nb\tc\n", ""),
        ("% sym unweighted\na b\nb c\n", "--separator space"),
        (",source,target\n0,a,b\n1,b,c\n", ""),
        ("source,target,weight\na,b,2\nb,c,1\n", ""),
        ("source,target,type\na,b,0.25\nb,c,1e-3\n", ""),
        ("Source,Target,Type,Weight\na,b,Undirected,1\nb,c,Undirected,1\n", ""),
        ("person,friend\na,b\nb,c\n", "--header yes"),
    ] {
        assert_rejected(text, arguments, &["--relation NAME"]);
        assert_triples(text, &format!("{arguments} --relation r"), &["a r b", "b r c"]);
    }
    assert_triples("x,b,a\n", "--relation r --columns 3,2", &["a r b"]);
    assert_rejected("a,s,b\n", "--relation r", &["--columns HEAD,TAIL"]);
    assert_rejected("a,s,b\n", "--relation r --columns 1,2,3", &["--columns HEAD,TAIL"]);
    assert_rejected("a,s,b\n", "--columns 1,3", &["--relation NAME"]);
}

#[test]
fn weights_and_timestamps_are_not_read_as_names() {
    let names = ["ana", "ben", "cy", "dee"];
    for (text, first_triple) in [
        (generate_rows(4, |i| format!("{},{},0.{i}", names[i], names[(i + 1) % 4])), "ana r ben"),
        (generate_rows(8, |i| format!("user{i},item{i},{}", i % 5)), "user0 r item0"),
        (generate_rows(4, |i| format!("{i},{},0.5", i + 1)), "0 r 1"),
        (generate_rows(60, |i| format!("{i},{},{}", (i + 1) % 60, 1_000_000 + i)), "0 r 1"),
    ] {
        assert_rejected(&text, "", &["column 2", "--relation NAME --columns 1,2"]);
        assert_includes(&text, "--relation r", text.lines().count(), first_triple);
    }
    let scores = "source,target,type\na,b,900\nb,c,150\nc,a,412\n";
    assert_rejected(scores, "", &["column 3 (\"type\")", "--relation NAME"]);
    assert_includes(scores, "--columns 1,3,2", 3, "a 900 b");
}

#[test]
fn a_misplaced_relation_column_is_rejected_with_the_right_order() {
    let ids = generate_rows(300, |i| format!("{i} {} {}", i * 7 % 300, i % 6));
    for (text, arguments, columns, triple) in [
        (generate_rows(12, |i| format!("p{i},c{},in", i / 2)), "", "1,3,2", "p0 in c0"),
        (generate_rows(12, |i| format!("in,p{i},c{}", i / 2)), "", "2,1,3", "p0 in c0"),
        (generate_rows(600, |i| format!("P{},Q{i},R{i}", i % 9)), "", "2,1,3", "Q10 P1 R10"),
        ("ana,ben,knows\nben,cy,knows\ncy,ana,likes\n".into(), "", "1,3,2", "cy likes ana"),
        (format!("300\n{ids}"), "--separator space --skip-lines 1", "1,3,2", "1 1 7"),
    ] {
        let hint = format!("--columns {columns}");
        assert_rejected(&text, arguments, &["column 2", &hint]);
        let row_count = text.lines().filter(|line| line.len() > 3).count();
        assert_includes(&text, &format!("{arguments} {hint}"), row_count, triple);
        let as_given = open_table(&text, &format!("{arguments} --columns 1,2,3")).unwrap();
        assert_eq!(as_given.triples(Split::Train).len(), row_count);
    }
}

#[test]
fn an_unrecognized_header_requires_the_header_option() {
    for (text, arguments) in [
        (
            "city,role,area\nhttp://e.org/a,in,http://e.org/z\nhttp://e.org/b,in,http://e.org/z\n",
            "",
        ),
        ("drug_name,link_type,disease_name\naspirin,treats,pain\n", ""),
        ("0,1,2\nana,knows,ben\n", ""),
        ("protein1 protein2 score\n9606.P1 9606.P2 900\n", "--separator space --relation r"),
    ] {
        assert_rejected(text, arguments, &["g.csv:1:", "--header yes", "--header no"]);
        for (choice, header_count) in [("yes", 1), ("no", 0)] {
            let dataset = open_table(text, &format!("{arguments} --header {choice}")).unwrap();
            assert_eq!(dataset.triples(Split::Train).len(), text.lines().count() - header_count);
        }
    }
    let indexed = ",who,does,what\n0,a,r,b\n";
    assert_rejected(indexed, "", &["g.csv:1:", "--columns"]);
    assert_triples(indexed, "--header yes", &["a r b"]);
}

#[test]
fn leftover_syntax_is_rejected() {
    for (text, column) in [
        ("head,relation,tail\na,r,b\na,r,<http://e.org/b>\n", "column 3 (\"tail\")"),
        ("a\tname\t\"Ana\"@en\n", "column 3"),
        ("a\tage\t\"4\"^^xsd:integer\n", "column 3"),
        ("('a', 'r', 'b')\n('b', 'r', 'c')\n", "column 1"),
    ] {
        assert_rejected(text, "", &[column, "syntax", "--columns 1,2,3"]);
        assert!(open_table(text, "--columns 1,2,3").is_ok(), "{text}");
    }
}

#[test]
fn integer_ids_of_two_types_are_not_merged() {
    let text = "relation,x_id,x_type,x_name,y_id,y_type,y_name\n\
                binds,7,drug,D,8,gene,G\ntreats,7,drug,D,8,disease,S\n";
    assert_rejected(text, "--columns x_id,relation,y_id", &[":3:", "y_type", "--columns"]);
    assert_triples(text, "--columns x_name,relation,y_name", &["D binds G", "D treats S"]);
    let merged = "--columns x_id,relation,y_id --where y_type=*";
    assert_triples(text, merged, &["7 binds 8", "7 treats 8"]);
    let distinct = text.replace("8,disease", "9,disease");
    assert_triples(&distinct, "--columns x_id,relation,y_id", &["7 binds 8", "7 treats 9"]);
}

fn list_named_triples(edges: &str, nodes: &str) -> Vec<String> {
    let mut dataset = open_table(edges, "").expect(edges);
    dataset
        .read_names(create_directory(&[("nodes.csv", nodes)]).path().join("nodes.csv"))
        .expect(nodes);
    list_triples(&dataset, Split::Train).into_iter().collect()
}

#[test]
fn id_spaces_keep_equal_ids_apart() {
    let edges = "who:START_ID(Actor),source,:END_ID(Film),:TYPE\n5,x,5,IN\n6,x,5,IN\n";
    assert_triples(edges, "", &["Actor:5 IN Film:5", "Actor:6 IN Film:5"]);
    let films = ":LABEL,film:ID(Film){id-type:int},title:string\nFilm,5,Alien\nFilm,6,Heat\n";
    assert_eq!(list_named_triples(edges, films), ["Actor:5 IN Alien", "Actor:6 IN Alien"]);
    let nodes = format!("{films}:ID(Actor),name\n5,Ana\n6,Ben\n");
    assert_eq!(list_named_triples(edges, &nodes), ["Ana IN Alien", "Ben IN Alien"]);
    let joined = format!("{edges}:START_ID(Actor),source,:END_ID(City),:TYPE\n5,x,5,FROM\n");
    assert_rejected(&joined, "", &[":4:", "other id spaces"]);
}

#[test]
fn database_exports_give_edges_and_names() {
    let edges = ":START_ID,:END_ID,:TYPE\na,f,IN\n";
    let nodes = "code:ID(Any),:LABEL,name\na,Actor,Ana\nf,Film,Alien\n";
    assert_eq!(list_named_triples(edges, nodes), ["Ana IN Alien"]);
    let combined = "_id,_labels,name,title,_start,_end,_type,source\n\
                    4,:Actor,Ana,,,,,\n9,:Film,,Alien,,,,\n,,,,4,9,IN,wiki\n";
    assert_eq!(list_named_triples(combined, combined), ["Ana IN Alien"]);
    assert_triples(combined, "--columns _start,_type,_end", &["4 IN 9"]);
    assert_rejected(&format!("{combined},,,,4,,IN,\n"), "", &[":5:", "tail is empty"]);
    assert_triples("~id,~from,~to,~label\ne1,a,b,r\n", "", &["a r b"]);
    assert_triples("source\tmetaedge\ttarget\na\tr\tb\n", "", &["a r b"]);
}

#[test]
fn small_legitimate_graphs_are_accepted() {
    let properties = "capital currency language anthem motto flag leader area code zone coast peak";
    let properties: Vec<_> = properties.split(' ').collect();
    for text in [
        "ana,likes,pizza\nben,hates,pizza\ncy,cooks,pizza\n".into(),
        "ana,likes,pizza\nben,age,31\ncy,age,25\n".into(),
        "nolan,directed,tenet\nscott,directed,alien\n".into(),
        "e1,r1,e2\ne3,r2,e4\ne5,r3,e6\n".into(),
        "0,0,1\n1,1,2\n2,2,0\n".into(),
        "#rust,tags,post\n#go,tags,post\n".into(),
        "page,has,<div>\npage,has,<p>\npage,shows,:)\n".into(),
        "ana,knows,ben\nknows,is,symmetric\n".into(),
        "a,0,b\nb,1,c\nc,2,a\n".into(),
        generate_rows(12, |i| format!("france,{},value{i}", properties[i])),
        generate_rows(60, |i| {
            format!("x{},{},{}", i / 12, properties[i % 12], ["yes", "no"][i % 2])
        }),
        generate_rows(200, |i| format!("n{},r{},n{}", i % 7, i % 40, i / 7 % 7)),
    ] {
        let expected: BTreeSet<_> = text.lines().map(|line| line.replace(',', " ")).collect();
        assert_eq!(list_triples(&open_table(&text, "").unwrap(), Split::Train), expected);
    }
}

/// Lists the files under `directory` that hold triples.
fn find_graph_files(directory: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in directory
        .read_dir()
        .expect("a readable directory entry")
        .map(|entry| entry.expect("a readable directory entry").path())
    {
        let name = path.file_name().expect("a readable directory entry").to_string_lossy();
        let stem = name
            .split('.')
            .next()
            .expect("a readable directory entry")
            .trim_end_matches("_negatives");
        if path.is_dir() {
            files.extend(find_graph_files(&path));
        } else if ["train", "valid", "test", "edges"].contains(&stem) {
            files.push(path);
        }
    }
    files
}

#[test]
fn the_bundled_graph_is_plausible() {
    let files = find_graph_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures"));
    assert!(files.len() >= 3);
    for path in files {
        Dataset::open(path).unwrap();
    }
}

#[test]
#[ignore = "needs COB_DATA"]
fn every_published_graph_is_plausible() {
    let data_directory = PathBuf::from(std::env::var_os("COB_DATA").expect("COB_DATA is set"));
    let files = find_graph_files(&data_directory);
    assert!(!files.is_empty());
    let errors: Vec<_> = files.iter().filter_map(|path| Dataset::open(path).err()).collect();
    assert!(errors.is_empty(), "{errors:#?}");

    let mut hetionet = Dataset::open(data_directory.join("hetionet-slice/edges.tsv.gz")).unwrap();
    hetionet.read_names(data_directory.join("hetionet-slice/nodes.tsv.gz")).unwrap();
    assert_eq!(hetionet.triples(Split::Train).len(), 40_356);
    let names = hetionet.vocabulary();
    assert_eq!(names.entity_key(names.entity("nose").unwrap()), "Anatomy::UBERON:0000004");
}

#[test]
fn a_negation_word_is_found_in_any_case_and_with_whitespace() {
    for cell in ["neg", "DEPRECATED", " not", "absent ", "denied\u{a0}", "\u{a0}NOT", "NOT_a"] {
        let text = format!("head,relation,tail,note\na,r,b,\na,r,c,{cell}\n");
        assert_rejected(&text, "", &["g.csv:3:", "--where"]);
    }
    assert_triples("head,relation,tail,note\na,r,b,\na,r,c,Note \n", "", &["a r b", "a r c"]);
}
