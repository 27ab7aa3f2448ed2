//! The arguments that `cob prove` and `cob guide` share.

use std::path::{Path, PathBuf};

use cob::Split;
use cob::datalog::Program;

use crate::args::ReadArgs;
use crate::error::{CliError, Result};

/// The maximum number of warnings about names, for the program and again for its queries.
pub const MAX_WARNINGS: usize = 10;

/// A program, and the graph that it runs over.
#[derive(clap::Args)]
pub struct ProgramArgs {
    /// A file of facts and rules; `-` is standard input
    program: PathBuf,
    /// A graph, whose triples become facts `relation(head, tail)`
    #[arg(long, value_name = "GRAPH")]
    graph: Option<PathBuf>,
    /// Display names for the graph: a table with an id and a name in each row
    #[arg(long, value_name = "FILE", requires = "graph")]
    names: Option<PathBuf>,
    #[command(flatten)]
    read_args: ReadArgs,
}

impl ProgramArgs {
    /// Reads the program and attaches the graph. At most one of the program and `other_inputs` may
    /// be standard input.
    pub fn load_program(&self, other_inputs: &[&Option<PathBuf>]) -> Result<Program> {
        let paths = other_inputs.iter().copied().flatten().chain([&self.program]);
        if paths.filter(|path| *path == Path::new("-")).count() > 1 {
            return Err(CliError::Usage("only one file can be standard input".into()));
        }
        let mut program = Program::read(&self.program)?;
        if let Some(graph) = &self.graph {
            let mut dataset = self.read_args.open_dataset(graph)?;
            if let Some(names) = &self.names {
                dataset.read_names(names)?;
            }
            let dataset = dataset.with_labels();
            program = program.over(dataset.vocabulary(), dataset.triples(Split::Train))?;
        }
        program.check_names()?;
        for name in program.undefined_predicates().take(MAX_WARNINGS) {
            tracing::warn!("nothing defines {name}");
        }
        Ok(program)
    }
}
