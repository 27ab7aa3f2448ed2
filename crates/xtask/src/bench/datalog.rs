//! Benchmarks of `cob prove` against gringo, tabled SWI-Prolog and Ascent. Each is timed as a whole
//! command that prints every answer, and a row fails unless all answer counts are equal.

mod timing;
mod workloads;

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use self::timing::{AnswerFormat, Timing, time_answers};
pub use self::workloads::{ANALYSES, CLOSURES, GENERATIONS, LARGE_CLOSURE};
use self::workloads::{FactWriter, Workload};
use super::harness::{Harness, Run};
use super::table::TableLine;
use crate::cargo::Workspace;
use crate::process;

const GRINGO: &str = "gringo";
const PROLOG: &str = "SWI-Prolog";
const ANSWER_LINES: AnswerFormat = AnswerFormat::Lines("answer");

/// Creates a table line for each of `peers`, after checking its answer count against cob's.
fn compare_timings(title: &str, cob: Timing, peers: &[(&str, Timing)]) -> Result<Vec<TableLine>> {
    let work = format!("{title}: {} answers", cob.answers);
    let line = |&(name, peer): &(&str, Timing)| {
        ensure!(peer.answers == cob.answers, "{work}, but {name} gives {}", peer.answers);
        Ok(TableLine::with_peer(&work, cob.outcome, name, peer.outcome))
    };
    peers.iter().map(line).collect()
}

/// Times gringo on the files `clauses` and the text `extra_rules`. `--text` is its fastest output
/// format.
fn time_gringo(
    harness: &Harness,
    clauses: &[&Path],
    extra_rules: &str,
    answers: AnswerFormat,
) -> Result<Timing> {
    let path = harness.temp_path("more.lp");
    fs::write(&path, extra_rules)?;
    time_answers(
        harness,
        Command::new("gringo").args(["--text", "--warn=none"]).args(clauses).arg(path),
        answers,
    )
}

/// Times SWI-Prolog on `queries`, with every head predicate of `rules` tabled in the mode
/// `tabling`.
fn time_prolog(
    harness: &Harness,
    rules: &str,
    tabling: &str,
    clauses: &Path,
    queries: &[&str],
) -> Result<Timing> {
    let heads = rules.lines().filter(|line| !line.starts_with('%')).filter_map(|line| {
        let (name, arguments) = line.split_once(":-")?.0.split_once('(')?;
        Some(format!("{name}/{}", arguments.split(',').count()))
    });
    let mut script = String::from(":- style_check(-discontiguous), style_check(-singleton).\n");
    BTreeSet::from_iter(heads)
        .iter()
        .try_for_each(|head| writeln!(script, ":- table {head} as {tabling}."))?;
    writeln!(script, ":- set_prolog_flag(unknown, fail).\n:- include({clauses:?}).")?;
    script.push_str("main :- set_stream(user_output, buffer(full))");
    for query in queries {
        let query = query.trim_end_matches('.');
        write!(script, ",\n  forall(({query}), (write({}), nl))", format_answer_atom(query, ""))?;
    }
    let path = harness.temp_path("main.pl");
    fs::write(&path, script + ".\n")?;
    let options =
        ["-O", "--table-space=16g", "--stack-limit=16g", "-q", "-g", "main", "-t", "halt"];
    time_answers(harness, Command::new("swipl").args(options).arg(path), ANSWER_LINES)
}

/// Formats the atom `answer{suffix}` over the variables of `query`.
fn format_answer_atom(query: &str, suffix: impl std::fmt::Display) -> String {
    let words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
    let variables: BTreeSet<_> =
        words.filter(|word| word.starts_with(char::is_uppercase)).collect();
    match Vec::from_iter(variables).join(", ") {
        variables if variables.is_empty() => format!("answer{suffix}"),
        variables => format!("answer{suffix}({variables})"),
    }
}

/// Times Ascent serially and in parallel, and returns the faster result. Compilation is not timed.
fn time_ascent(harness: &Harness, workload: &Workload, facts: &Path) -> Result<Timing> {
    let workspace = Workspace::locate()?;
    let manifest = workspace.root.join("benches/ascent/Cargo.toml");
    process::run_setup_step(
        workspace
            .cargo_command("build", "ascent")
            .args(["--quiet", "--manifest-path"])
            .arg(manifest),
    )?;
    let program = workspace.target.join("ascent/release/ascent-peer");
    let run = |mode| {
        time_answers(
            harness,
            Command::new(&program).arg(workload.name).arg(facts).arg(mode),
            ANSWER_LINES,
        )
    };
    let serial = run("serial")?;
    let parallel = run("parallel")?;
    Ok(if serial.seconds < parallel.seconds { serial } else { parallel })
}

pub fn time_workloads(harness: &Harness, workloads: &[Workload]) -> Result<Vec<TableLine>> {
    let facts = harness.temp_path("facts.pl");
    let program = harness.temp_path("program.pl");
    let mut lines = Vec::new();
    for workload in workloads {
        let size = if harness.options.quick { workload.size / 20 } else { workload.size };
        for (path, rules) in [(&facts, ""), (&program, workload.rules)] {
            let mut out = BufWriter::new(File::create(path)?);
            (workload.facts)(&mut FactWriter { out: &mut out, state: 1 }, size)?;
            out.write_all(rules.as_bytes())?;
            out.flush()?;
        }
        let cob = time_answers(
            harness,
            harness.cob_command("prove").arg(&program).arg(workload.query),
            AnswerFormat::Objects,
        )?;
        let peers = [
            (
                GRINGO,
                time_gringo(
                    harness,
                    &[&facts],
                    workload.gringo_rules,
                    AnswerFormat::Lines(workload.prefix),
                )?,
            ),
            (
                PROLOG,
                time_prolog(
                    harness,
                    workload.rules,
                    workload.tabling,
                    &program,
                    &[workload.prolog_goal.unwrap_or(workload.query)],
                )?,
            ),
            ("Ascent", time_ascent(harness, workload, &facts)?),
        ];
        lines.extend(compare_timings(workload.title, cob, &peers)?);
    }
    Ok(lines)
}

/// Returns the name and the directory of each program in `$COB_DATA/horn`.
fn list_horn_programs(harness: &Harness) -> Result<Vec<(String, PathBuf)>> {
    let mut programs = Vec::new();
    for entry in harness.data_path("horn")?.read_dir()? {
        let entry = entry?;
        programs.push((entry.file_name().to_string_lossy().into(), entry.path()));
    }
    programs.sort();
    programs.truncate(if harness.options.quick { 1 } else { usize::MAX });
    Ok(programs)
}

/// Times the enumeration of all answers to each program's test queries, with one command for each
/// program.
pub fn time_horn_programs(harness: &Harness) -> Result<Vec<TableLine>> {
    let mut lines = Vec::new();
    for (name, directory) in list_horn_programs(harness)? {
        let program = directory.join("kb.pl");
        let path = directory.join("test_queries.txt");
        let cob = time_answers(
            harness,
            harness.cob_command("prove").arg(&program).arg("--queries").arg(&path),
            AnswerFormat::Objects,
        )?;
        let text = fs::read_to_string(&path)?;
        let queries: Vec<_> = text.lines().collect();
        let rule = |(index, query): (usize, &&str)| {
            format!("{} :- {query}\n", format_answer_atom(query, index))
        };
        let rules: String = queries.iter().enumerate().map(rule).collect();
        let peers = [
            (GRINGO, time_gringo(harness, &[&program], &rules, ANSWER_LINES)?),
            (
                PROLOG,
                time_prolog(
                    harness,
                    &fs::read_to_string(&program)?,
                    "variant",
                    &program,
                    &queries,
                )?,
            ),
        ];
        lines.extend(compare_timings(&name, cob, &peers)?);
    }
    Ok(lines)
}

/// Times the first answer to each test query, without a guide and with a guide that was not trained
/// on those queries.
pub fn time_guided_search(harness: &Harness) -> Result<Vec<TableLine>> {
    let mut lines = Vec::new();
    for (name, directory) in list_horn_programs(harness)? {
        let [program, train, test] =
            ["kb.pl", "train_queries.txt", "test_queries.txt"].map(|file| directory.join(file));
        let guide = harness.temp_path("horn.guide");
        let mut training = harness.cob_command("guide");
        training.arg(&program).arg("--queries").arg(train).arg("--hold-out").arg(&test);
        let seconds = harness.time_command(training.arg("--out").arg(&guide))?.seconds;
        let mut prove = harness.cob_command("prove");
        let unguided = harness
            .time_median_run(21, prove.arg(&program).args(["--first", "--queries"]).arg(&test))?;
        let guided = harness.time_median_run(21, prove.arg("--guide").arg(&guide))?;
        harness.time_command(training.arg("--without-constants"))?;
        let nodes = format_mean_nodes(&guided)?;
        let ablated = format_mean_nodes(&harness.time_command(&mut prove)?)?;
        let work = format!(
            "{name}, guide trained in {seconds:.1} s: {nodes} ({ablated} without constants)"
        );
        lines.push(TableLine::with_peer(
            &work,
            guided.wall_time_result(),
            format!("No guide: {}", format_mean_nodes(&unguided)?),
            unguided.wall_time_result(),
        ));
    }
    Ok(lines)
}

fn format_mean_nodes(run: &Run) -> Result<String> {
    ensure!(
        run.output.iter().all(|reply| reply["answers"][0].is_object()),
        "a query has no answer"
    );
    let nodes: f64 = run.output.iter().filter_map(|reply| reply["nodes"].as_f64()).sum();
    Ok(format!("{:.1} nodes", nodes / run.output.len() as f64))
}
