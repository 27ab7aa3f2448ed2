//! The arguments that several commands share.

use std::path::Path;
use std::time::Instant;

use clap::builder::BoolishValueParser;
use cob::kg::{Format, ReadOptions, RowFilter, Separator};
use cob::{Dataset, DeviceChoice, EngineKind, Model};

use crate::error::{CliError, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct CommonArgs {
    /// Print JSON for scripts
    #[arg(long, global = true)]
    pub json: bool,
    /// The random seed for training and sampling
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// The number of CPU threads [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The device to compute on
    #[arg(long, global = true, value_name = "auto|cpu|cuda", default_value = "auto")]
    pub device: DeviceChoice,
    #[arg(skip = Instant::now())]
    pub start_time: Instant,
}

const HEADING: &str = "Reading the graph (seldom needed)";

#[derive(clap::Args)]
pub struct ReadArgs {
    /// A table (CSV or TSV), or RDF in any syntax [default: detected]
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "table|rdf")]
    format: Option<Format>,
    /// The cell separator [default: tab, comma or semicolon, as detected]
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "tab|comma|semicolon|bar|space")]
    separator: Option<Separator>,
    /// Whether the table has a header row [default: if it has words like head, relation and tail]
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "yes|no")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// The columns of the head, relation and tail, each by name or by number from 1 (with --relation: HEAD,TAIL)
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "HEAD,RELATION,TAIL")]
    #[arg(value_parser = parse_columns)]
    columns: Option<[String; 3]>,
    /// The relation of every row, for a table without a relation column
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "NAME")]
    relation: Option<String>,
    /// Keep only the rows with this value, or with COLUMN!=VALUE drop them (repeatable)
    #[arg(long = "where", help_heading = HEADING, requires = "graph", value_name = "COLUMN=VALUE")]
    filters: Vec<RowFilter>,
    /// The number of lines to skip at the top
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "N")]
    skip_lines: Option<usize>,
    /// The language of the rdfs:labels to show [default: en]
    #[arg(long, help_heading = HEADING, requires = "graph", value_name = "TAG")]
    language: Option<String>,
}

/// Parses `HEAD,RELATION,TAIL`, or `HEAD,TAIL` with an empty relation column.
fn parse_columns(text: &str) -> std::result::Result<[String; 3], &'static str> {
    match text.split(',').collect::<Vec<_>>()[..] {
        [head, relation, tail] => Ok([head, relation, tail].map(Into::into)),
        [head, tail] => Ok([head, "", tail].map(Into::into)),
        _ => {
            Err("give three columns, such as 2,1,3 or person,role,company, or two with --relation")
        }
    }
}

impl ReadArgs {
    pub fn to_options(&self) -> ReadOptions {
        ReadOptions {
            format: self.format,
            separator: self.separator,
            header: self.header,
            skip_lines: self.skip_lines.unwrap_or_default(),
            columns: self.columns.clone(),
            relation: self.relation.clone(),
            filters: self.filters.clone(),
            language: self.language.clone(),
        }
    }

    /// Returns the given options as command-line arguments.
    pub fn to_arguments(&self) -> Vec<String> {
        let options = [
            ("--format", self.format.map(|format| format!("{format:?}").to_lowercase())),
            ("--separator", self.separator.map(|separator| separator.to_string())),
            ("--header", self.header.map(|header| if header { "yes" } else { "no" }.into())),
            ("--columns", self.columns.as_ref().map(|columns| columns.join(","))),
            ("--relation", self.relation.clone()),
            ("--skip-lines", self.skip_lines.map(|lines| lines.to_string())),
            ("--language", self.language.clone()),
        ];
        let filters = self.filters.iter().map(|filter| ("--where", Some(filter.to_string())));
        options
            .into_iter()
            .chain(filters)
            .filter_map(|(option, value)| Some([option.into(), value?]))
            .flatten()
            .collect()
    }

    pub fn open_dataset(&self, path: &Path) -> Result<Dataset> {
        Ok(Dataset::open_with(path, &self.to_options())?)
    }

    /// Opens a model, or a graph as a model that has only the exact engine.
    pub fn open_model(&self, path: &Path) -> Result<Model> {
        Ok(Model::open_any_with(path, &self.to_options())?)
    }
}

pub fn parse_probability(text: &str) -> std::result::Result<f64, &'static str> {
    let probability = text.parse().ok().filter(|value| (0.0..=1.0).contains(value));
    probability.ok_or("give a number from 0 to 1")
}

/// Returns the names of the engines that `is_included` accepts, as the value name of `--engine`.
pub fn format_engine_names(is_included: fn(EngineKind) -> bool) -> &'static str {
    let engines = EngineKind::ALL.iter().filter(|&&engine| is_included(engine));
    // clap takes value names as static strings.
    engines.map(|engine| engine.name()).collect::<Vec<_>>().join("|").leak()
}

/// Fails if the directory of the output file `path`, which is the value of `option`, is missing.
pub fn check_parent_directory(option: &str, path: &Path) -> Result<()> {
    match path.parent().filter(|parent| !parent.as_os_str().is_empty() && !parent.is_dir()) {
        Some(parent) => Err(CliError::Usage(format!(
            "{option} {}: the directory {} does not exist",
            path.display(),
            parent.display()
        ))),
        None => Ok(()),
    }
}
