//! An end-to-end demonstration on the bundled graph.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::cargo::Workspace;
use crate::cob::Cob;
use crate::process;

const TRAINING_TIME: &str = "2m";
/// One held-out fact in this many is shown. All of them count in the summary.
const SHOW_EVERY: usize = 10;
const PER_SHAPE: &str = "20";
/// The question, first relation and second relation of each `2p` example. Its anchor is the head of
/// the first held-out fact of the first relation.
const PATHS: [(&str, &str, &str); 2] = [
    ("What are the capitals of the neighbours of", "borders", "capital"),
    ("Which languages are official along the", "flows_through", "official_language"),
];

struct Fact<'a> {
    head: &'a str,
    relation: &'a str,
    tail: &'a str,
}

/// Trains COB-LM and the engines that it depends on, then queries facts that were held out of
/// training.
pub fn run() -> Result<()> {
    let cob = Cob::build()?;
    let workspace = Workspace::locate()?;
    let graph = workspace.root.join("fixtures/countries");
    let output_directory = workspace.target.join("demo");
    let model = output_directory.join("model");
    let full_graph = output_directory.join("all-facts.txt");

    let [train, valid, test] = ["train.txt", "valid.txt", "test.txt"].map(|name| {
        let path = graph.join(name);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    });
    let test = test?;
    if output_directory.exists() {
        fs::remove_dir_all(&output_directory)?;
    }
    fs::create_dir_all(&output_directory)?;
    fs::write(&full_graph, train? + &valid? + &test)?;
    let facts = test.lines().map(parse_fact).collect::<Result<Vec<_>>>()?;

    println!(
        "1. Training boxes, the link engine and COB-LM on fixtures/countries for {TRAINING_TIME}\n"
    );
    let mut train = cob.command();
    train.arg("train").arg(&graph).arg("--out").arg(&model);
    process::run(train.args(["--engine", "lm", "--time", TRAINING_TIME]))?;

    let paths = PATHS
        .iter()
        .map(|&(question_prefix, first, second)| {
            let fact = facts.iter().find(|fact| fact.relation == first);
            let head = fact.with_context(|| format!("no {first} fact is held out"))?.head;
            Ok((
                format!("{question_prefix} {head}?"),
                format!("answer(X) :- {first}({head}, Y), {second}(Y, X)."),
            ))
        })
        .collect::<Result<Vec<_>>>()?;
    let path_queries: Vec<_> = paths.iter().map(|(_, query)| query.clone()).collect();
    let queries: Vec<_> = facts
        .iter()
        .map(|fact| format!("answer(X) :- {}({}, X).", fact.relation, fact.head))
        .chain(path_queries.clone())
        .collect();
    let replies = ask_queries(&cob, &model, "lm", &queries)?;
    let (fact_replies, path_replies) = replies.split_at(facts.len());

    println!("\n2. Facts that were held out of training (one in {SHOW_EVERY} is shown)\n");
    print_facts(&facts, fact_replies);

    println!("\n3. Questions of two hops, whose first hop needs a held-out fact");
    let exact_replies = ask_queries(&cob, &full_graph, "exact", &path_queries)?;
    for (((question, query), reply), exact_reply) in
        paths.iter().zip(path_replies).zip(&exact_replies)
    {
        println!("\n{question}\n{query}");
        print_path_answers(reply, exact_reply);
    }

    for (number, engine, title) in [(4, "lm", "COB-LM"), (5, "link", "The link engine alone")] {
        println!("\n{number}. {title} on test queries, up to {PER_SHAPE} of each shape\n");
        let mut eval = cob.command();
        process::run(eval.arg("eval").arg(&model).args([
            "--engine",
            engine,
            "--per-shape",
            PER_SHAPE,
        ]))?;
    }

    let model = model.strip_prefix(std::env::current_dir()?).unwrap_or(&model);
    println!(
        "\nAsk your own:\n  cargo xtask cob ask {} 'answer(X) :- borders(X, france), member_of(X, nato).'",
        model.display()
    );
    Ok(())
}

fn parse_fact(line: &str) -> Result<Fact<'_>> {
    match line.split('\t').collect::<Vec<_>>()[..] {
        [head, relation, tail] => Ok(Fact { head, relation, tail }),
        _ => bail!("{line:?} is not a triple"),
    }
}

/// Runs `cob ask` and returns one JSON reply for each query, with every entity of the bundled graph
/// ranked.
fn ask_queries(cob: &Cob, source: &Path, engine: &str, queries: &[String]) -> Result<Vec<Value>> {
    let mut ask = cob.command();
    ask.arg("ask").arg(source).args([
        "--queries",
        "-",
        "--json",
        "--top",
        "1000",
        "--engine",
        engine,
    ]);
    let replies = process::read_json(&mut ask, &queries.join("\n"))?;
    ensure!(
        replies.len() == queries.len(),
        "cob answered {} of {} queries",
        replies.len(),
        queries.len()
    );
    Ok(replies)
}

/// Returns the entities and scores in `list` of `reply`, which is `known` or `predicted`.
fn list_answers<'a>(
    reply: &'a Value,
    list: &str,
) -> impl Iterator<Item = (&'a str, f64)> + use<'a> {
    let answers = reply[list].as_array().into_iter().flatten();
    answers.filter_map(|answer| Some((answer["entity"].as_str()?, answer["score"].as_f64()?)))
}

/// Returns the 1-based rank of `entity` among the predictions.
fn find_rank(reply: &Value, entity: &str) -> Option<usize> {
    list_answers(reply, "predicted")
        .position(|(predicted, _)| predicted == entity)
        .map(|index| index + 1)
}

fn print_facts(facts: &[Fact], replies: &[Value]) {
    let ranks: Vec<_> =
        facts.iter().zip(replies).map(|(fact, reply)| find_rank(reply, fact.tail)).collect();
    println!("{:<36} {:<38} {:>4}  first guess", "question", "held-out answer", "rank");
    for ((fact, reply), rank) in facts.iter().zip(replies).zip(&ranks).step_by(SHOW_EVERY) {
        let question = format!("{}({}, X)", fact.relation, fact.head);
        let rank = rank.map_or_else(|| "none".to_owned(), |rank| rank.to_string());
        let top_prediction =
            list_answers(reply, "predicted").next().map_or("", |(entity, _)| entity);
        println!("{question:<36} {:<38} {rank:>4}  {top_prediction}", fact.tail);
    }
    let count_in_top = |top| ranks.iter().flatten().filter(|&&rank| rank <= top).count();
    println!(
        "\nOf all {} held-out facts, {} rank first among the predictions, {} in the top 3 and {} in the top 10; {} rank lower.",
        facts.len(),
        count_in_top(1),
        count_in_top(3),
        count_in_top(10),
        facts.len() - count_in_top(10)
    );
}

fn print_path_answers(reply: &Value, exact_reply: &Value) {
    const MIN_PRINTED_COUNT: usize = 3;
    let known: Vec<_> = list_answers(reply, "known").map(|(entity, _)| entity).collect();
    let held_out: Vec<_> = list_answers(exact_reply, "known")
        .map(|(entity, _)| entity)
        .filter(|entity| !known.contains(entity))
        .collect();
    println!(
        "  known:     {}",
        if known.is_empty() { "none".to_owned() } else { known.join(", ") }
    );
    for (index, (entity, score)) in list_answers(reply, "predicted").enumerate() {
        let is_held_out = held_out.contains(&entity);
        if is_held_out || index < MIN_PRINTED_COUNT {
            let verdict = if is_held_out { "true, and held out" } else { "not in the graph" };
            println!("  rank {:<4}  {entity:<24} {score:.2}  {verdict}", index + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use serde_json::json;

    use super::*;

    fn split(name: &str) -> String {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/countries");
        fs::read_to_string(directory.join(name)).unwrap()
    }

    #[test]
    fn held_out_facts_are_new_and_about_entities_seen_in_training() {
        let train = split("train.txt");
        let seen: HashSet<_> = train.split(['\t', '\n']).collect();
        let mut lines: HashSet<_> = train.lines().collect();
        let held_out = split("valid.txt") + &split("test.txt");
        for line in held_out.lines() {
            let Fact { head, relation, tail } = parse_fact(line).unwrap();
            assert!([head, relation, tail].iter().all(|name| seen.contains(name)), "{line}");
            assert!(lines.insert(line), "{line}");
        }
    }

    #[test]
    fn ranks_count_from_one_among_the_predictions() {
        let reply = json!({
            "known": [{"entity": "spain", "score": 1.0}],
            "predicted": [{"entity": "italy", "score": 0.9}, {"entity": "peru", "score": 0.1}],
        });
        assert_eq!(
            ["italy", "peru", "spain"].map(|entity| find_rank(&reply, entity)),
            [Some(1), Some(2), None]
        );
    }
}
