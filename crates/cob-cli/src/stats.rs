//! `cob stats`.

use std::cmp::Reverse;
use std::path::PathBuf;

use cob::kg::{RelationId, Triple};
use cob::{Dataset, Split};
use serde::Serialize;

use crate::args::{CommonArgs, ReadArgs};
use crate::error::Result;
use crate::output::{Output, row};

#[derive(clap::Args)]
pub struct Args {
    /// A file of triples, a directory of splits, or a model
    graph: PathBuf,
    #[command(flatten)]
    read_args: ReadArgs,
}

#[derive(Serialize)]
struct Stats {
    entities: usize,
    relations: usize,
    triples: usize,
    /// The number of held-out triples dropped because train lacks one of their names.
    dropped: usize,
}

pub fn run_command(args: &Args, common: &CommonArgs, output: &mut Output) -> Result<()> {
    let model = args.read_args.open_model(&args.graph)?;
    let dataset = &*model.dataset().with_labels();
    let relations = (0..dataset.vocabulary().relation_count() as u32).map(RelationId);
    let relations: Vec<_> =
        relations.map(|id| (id, dataset.observed_triples(id).count())).collect();
    let stats = Stats {
        entities: dataset.vocabulary().entity_count(),
        relations: relations.len(),
        triples: relations.iter().map(|(_, count)| count).sum(),
        dropped: dataset.dropped_count(),
    };
    if common.json {
        return output.write_json(&stats);
    }
    let mut rows = vec![
        row!["entities", stats.entities],
        row!["relations", stats.relations],
        row!["triples", stats.triples],
    ];
    let validation_count =
        dataset.triples(Split::Train).len() + dataset.triples(Split::Valid).len() - stats.triples;
    let held_out_counts = [
        ("held out for validation", validation_count),
        ("held out for testing", dataset.triples(Split::Test).len()),
        ("held out but dropped, for names not in train", dataset.dropped_count()),
    ];
    rows.extend(
        held_out_counts
            .into_iter()
            .filter(|&(_, count)| count > 0)
            .map(|(name, count)| row![name, count]),
    );
    output.write_table("<>", rows)?;
    print_relations(dataset, relations, args, output)
}

/// Prints each relation with its triple count and an example, and then suggests an `ask` command.
fn print_relations(
    dataset: &Dataset,
    mut relations: Vec<(RelationId, usize)>,
    args: &Args,
    output: &mut Output,
) -> Result<()> {
    let vocabulary = dataset.vocabulary();
    relations.sort_by_key(|&(_, count)| Reverse(count));
    let find_example = |&(relation, count): &(RelationId, usize)| {
        let &Triple { head, tail, .. } = dataset.observed_triples(relation).next()?;
        Some((
            count,
            vocabulary.format_relation(relation),
            [head, tail].map(|end| vocabulary.format_entity(end)),
        ))
    };
    let examples: Vec<_> = relations.iter().filter_map(find_example).collect();
    let rows = examples
        .iter()
        .map(|(count, name, [head, tail])| row![count, format!("{name}({head}, {tail})")]);
    output.write_line("")?;
    output.write_table(
        "><",
        [row!["triples", "relation, with an example"]].into_iter().chain(rows),
    )?;
    let Some((_, name, [head, _])) = examples.first() else { return Ok(()) };
    output.write_line("")?;
    output.write_line("A word that starts with a capital is a variable. Try:")?;
    let arguments = [args.graph.to_string_lossy().into(), format!("{name}({head}, X)")];
    let arguments: Vec<_> = arguments
        .into_iter()
        .chain(args.read_args.to_arguments())
        .map(|text| quote_for_shell(&text))
        .collect();
    output.write_line(format_args!("  cob ask {}", arguments.join(" ")))
}

/// Quotes `text` as one argument of a POSIX shell, if it needs quotes.
fn quote_for_shell(text: &str) -> String {
    match text.chars().all(|c| c.is_alphanumeric() || "/._-,".contains(c)) {
        true => text.into(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
