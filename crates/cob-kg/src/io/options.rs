//! Options for reading a graph's files.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::filter::RowFilter;

/// How to read a graph's files. An unset option is detected from each file, and an ambiguous file
/// is rejected. Error messages refer to the fields by their command-line flags, such as
/// `--skip-lines`.
///
/// ```
/// use cob_kg::{Dataset, ReadOptions};
///
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("edges.csv");
/// std::fs::write(&path, "source,target\nada,bob\n")?;
/// let options = ReadOptions { relation: Some("knows".into()), ..ReadOptions::default() };
/// let expected = Dataset::from_triples([("ada", "knows", "bob")]);
/// assert_eq!(Dataset::open_with(&path, &options)?, expected);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The format of the files.
    pub format: Option<Format>,
    /// The separator of a table's cells.
    pub separator: Option<Separator>,
    /// Whether a table has a row of column names.
    pub header: Option<bool>,
    /// The number of leading lines to skip.
    pub skip_lines: usize,
    /// The columns of the head, the relation and the tail: each a name, or a number from 1. With
    /// [`relation`](Self::relation), the second is empty.
    pub columns: Option<[String; 3]>,
    /// The relation of every row, for a table without a relation column.
    pub relation: Option<String>,
    /// The rows to keep (`--where`). A row must match one `=` filter of each column that has any,
    /// and pass every `!=` filter.
    pub filters: Vec<RowFilter>,
    /// The language whose `rdfs:label`s become display names, where there is a choice. `en` if
    /// unset.
    pub language: Option<String>,
}

impl ReadOptions {
    /// The number of cells that are read from each row.
    pub(super) fn cells_per_triple(&self) -> usize {
        if self.relation.is_some() { 2 } else { 3 }
    }
}

/// The separator of a table's cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Separator {
    /// A tab.
    Tab,
    /// `,`
    Comma,
    /// `;`
    Semicolon,
    /// `|`
    Bar,
    /// One space or more.
    Space,
}

/// The error for a string that is not the name of a [`Format`] or a [`Separator`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the choices are {0}")]
pub struct UnknownChoice(pub(super) &'static str);

impl Separator {
    pub(super) const ALL: [Self; 5] =
        [Self::Tab, Self::Comma, Self::Semicolon, Self::Bar, Self::Space];
    /// The separators that are detected automatically.
    pub(crate) const AUTO_DETECTED: [Self; 3] = [Self::Tab, Self::Comma, Self::Semicolon];

    pub(super) fn byte(self) -> u8 {
        b"\t,;| "[self as usize]
    }

    pub(super) fn character(self) -> char {
        self.byte().into()
    }
}

impl FromStr for Separator {
    type Err = UnknownChoice;

    /// Accepts the name or the character.
    fn from_str(name: &str) -> Result<Self, UnknownChoice> {
        let name = if name == "\\t" { "\t" } else { name };
        let is_match = |separator: &Self| {
            separator.to_string() == name || name.as_bytes() == [separator.byte()]
        };
        Self::ALL
            .into_iter()
            .find(is_match)
            .ok_or(UnknownChoice("tab, comma, semicolon, bar and space"))
    }
}

/// The kinds of file that hold triples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// CSV or TSV.
    Table,
    /// RDF in any syntax, which is detected from the content and the extension.
    Rdf,
}

impl FromStr for Format {
    type Err = UnknownChoice;

    /// Accepts a format's name or one of its file extensions.
    fn from_str(name: &str) -> Result<Self, UnknownChoice> {
        match &*name.to_ascii_lowercase() {
            "table" | "csv" | "tsv" => Ok(Self::Table),
            "turtle" | "ntriples" | "nquads" => Ok(Self::Rdf),
            extension if RDF_EXTENSIONS.contains(&extension) => Ok(Self::Rdf),
            _ => Err(UnknownChoice("table and rdf")),
        }
    }
}

/// The file extensions of the RDF syntaxes.
pub(super) const RDF_EXTENSIONS: [&str; 8] =
    ["nt", "ttl", "nq", "trig", "n3", "rdf", "owl", "jsonld"];
