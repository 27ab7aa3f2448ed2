//! `cob ask`.

mod csv_writer;
mod repl;
mod text;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use cob::kg::{InvalidQuery, Question, read_questions};
use cob::{AskOptions, DeviceChoice, EngineKind};

use self::csv_writer::CsvWriter;
use crate::args::{CommonArgs, ReadArgs, format_engine_names, parse_probability};
use crate::batch::Batch;
use crate::error::Result;
use crate::output::Output;

/// With fewer queries than this, the CPU scores boxes in less time than a GPU takes to start.
const MIN_GPU_QUERIES: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// A model, or a graph for the known answers alone
    #[arg(value_name = "MODEL|GRAPH")]
    graph: PathBuf,
    /// A clause, such as 'answer(X) :- founded(P, "OpenAI"), invested_in(P, X).', or a SELECT in
    /// SPARQL [default: open a prompt]
    #[arg(conflicts_with = "queries")]
    query: Option<String>,
    /// A query on each line, JSON Lines with a `query` field, or SPARQL; `-` is standard input
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// The engine that predicts [default: the best on validation]
    #[arg(long, value_name = format_engine_names(|_| true))]
    engine: Option<EngineKind>,
    /// The maximum number of predicted answers
    #[arg(long, value_name = "K", default_value_t = AskOptions::default().top)]
    top: usize,
    /// The minimum score of a predicted answer; the link engine's scores are probabilities
    #[arg(long, value_name = "P", default_value_t = 0.0, value_parser = parse_probability)]
    min_score: f64,
    /// Show each answer's reasons, the chain of boxes, and the language model's prompt
    #[arg(long)]
    explain: bool,
    /// Print the answers as CSV, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Display names: a table with an id and a name in each row
    #[arg(long, value_name = "FILE")]
    names: Option<PathBuf>,
    #[command(flatten)]
    read_args: ReadArgs,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let mut model = match args.query.is_some() && common.device != DeviceChoice::Cuda {
        true => cob::Model::open_to_ask(&args.graph, &args.read_args.to_options(), args.engine)?,
        false => args.read_args.open_model(&args.graph)?,
    };
    if let Some(names) = &args.names {
        model.read_names(names)?;
    }
    let vocabulary = model.dataset().vocabulary().clone();
    let parse_query =
        |text: &str| Ok::<_, cob::Error>(vec![Ok(Question::parse(text, &vocabulary)?)]);
    let questions = match (&args.query, &args.queries) {
        (Some(text), _) => Some(parse_query(text)?),
        (_, Some(path)) => Some(read_questions(path, &vocabulary)?),
        (None, None) if io::stdin().is_terminal() => None,
        (None, None) => Some(repl::read_piped_questions(&vocabulary)?),
    };
    let engine = args.engine.unwrap_or_else(|| model.best_engine());
    let prefers_cpu = model.get_engine_profile(engine).prefers_cpu_for_few_queries
        && questions.as_ref().is_none_or(|all| all.len() < MIN_GPU_QUERIES)
        && common.device == DeviceChoice::Auto;
    let model = model.with_device(if prefers_cpu { DeviceChoice::Cpu } else { common.device })?;

    let options = AskOptions { engine: args.engine, top: args.top, explain: args.explain };
    let is_batch = args.query.is_none() && questions.is_some();
    let mut answer_questions = |questions: Vec<std::result::Result<Question, InvalidQuery>>| {
        let variable_counts = questions.iter().flatten().map(Question::variable_count);
        let csv_writer = CsvWriter {
            variable_count: variable_counts.max().unwrap_or(1),
            explain: args.explain,
            has_term_types: vocabulary.rdf_metadata().is_some(),
        };
        let mut batch = Batch::new(args.queries.as_deref(), questions.len());
        // The header waits for the first result, so that a command that fails prints nothing.
        let mut needs_header = args.csv;
        model.ask_each(questions, &options, |result| {
            let result = match result {
                Ok(reply) => Ok(reply.cut(args.min_score)),
                Err(failed) if is_batch => Err(batch.record_failure(failed.query, failed.error)),
                Err(failed) => return Err(failed.error.into()),
            };
            if std::mem::take(&mut needs_header) {
                csv_writer.write_header(output)?;
            }
            match result {
                Ok(reply) if args.csv => csv_writer.write_reply(&reply, output),
                Ok(reply) if common.json => output.write_json(&reply),
                Ok(reply) if args.queries.is_some() => {
                    reply.query.lines().try_for_each(|line| output.write_line(line))?;
                    text::print_reply(&reply, args.top, output)?;
                    output.write_line("")
                }
                Ok(reply) => text::print_reply(&reply, args.top, output),
                Err(record) if args.csv => csv_writer.write_error(&record, output),
                Err(record) => record.print(common.json, output),
            }
        })?;
        output.flush()?;
        batch.check_failures()
    };
    match questions {
        Some(questions) => answer_questions(questions),
        None => repl::run_repl(&vocabulary, |text| answer_questions(parse_query(text)?)),
    }
}
