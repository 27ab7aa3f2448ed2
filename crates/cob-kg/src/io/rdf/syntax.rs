//! Detection of the RDF syntax of a file.

#[cfg(feature = "rdf")]
pub(super) use super::parser::{has_quads, is_trig};

/// A serialization of RDF triples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RdfSyntax {
    RdfXml,
    JsonLd,
    NQuads,
    N3,
    TriG,
    /// The result of a SPARQL `SELECT` in the W3C TSV format.
    ResultsTsv,
}

impl RdfSyntax {
    /// Returns the syntax of a file that starts with `sample`, or `None` if it is not RDF.
    /// `extension` is in lower case, and `is_rdf` is true if the user or the extension says so.
    ///
    /// # Errors
    /// Returns the cause if the file is XML or JSON that is not RDF.
    pub fn detect(
        sample: &str,
        extension: &str,
        is_rdf: bool,
    ) -> Result<Option<Self>, &'static str> {
        let sample = sample.trim_start();
        let syntax = if is_xml(sample) {
            // An RDF/XML parser would read the elements of any other XML as triples.
            if ![":RDF", "<RDF", "rdf:about"].iter().any(|marker| sample.contains(marker)) {
                return Err("this is XML but not RDF/XML; export the graph as Turtle or as CSV");
            }
            Self::RdfXml
        } else if is_json(sample) {
            if extension != "jsonld" && !sample.contains("\"@") {
                return Err("this is JSON but not JSON-LD; export the graph as Turtle or as CSV");
            }
            Self::JsonLd
        } else if is_results_tsv(sample) {
            Self::ResultsTsv
        } else if extension == "nq" || has_quads(sample) {
            Self::NQuads
        } else if extension == "n3" {
            Self::N3
        } else if is_rdf || is_trig(sample) {
            // TriG is a superset of Turtle and N-Triples.
            Self::TriG
        } else {
            return Ok(None);
        };
        Ok(Some(syntax))
    }
}

fn is_xml(sample: &str) -> bool {
    let first_tag = sample.split('>').next().unwrap_or_default();
    ["<?xml", "<!DOCTYPE", "<!--", "<rdf:RDF"].iter().any(|start| sample.starts_with(start))
        || sample.starts_with('<') && first_tag.split_whitespace().any(|w| w.starts_with("xmlns"))
}

fn is_json(sample: &str) -> bool {
    let mut characters = sample.chars().filter(|c| !c.is_whitespace());
    matches!(
        [characters.next(), characters.next()],
        [Some('{'), Some('"')] | [Some('['), Some('{')]
    )
}

/// Returns true if `line` consists of at least two variables.
fn is_results_header(line: &str) -> bool {
    let line = line.trim();
    line.contains('\t') && line.split('\t').all(|cell| cell.trim().starts_with(['?', '$']))
}

/// Returns true if `sample` starts with a header of variables and a row that has an IRI.
fn is_results_tsv(sample: &str) -> bool {
    let mut lines = sample.lines().filter(|line| !line.trim().is_empty());
    let has_iri = |row: &str| row.split('\t').any(|cell| cell.trim_start().starts_with('<'));
    lines.next().is_some_and(is_results_header) && lines.next().is_some_and(has_iri)
}

/// Without a parser, N-Quads cannot be told from the other syntaxes.
#[cfg(not(feature = "rdf"))]
fn has_quads(_sample: &str) -> bool {
    false
}

/// Without a parser, returns true if `sample` starts with a directive, an IRI or a blank node.
#[cfg(not(feature = "rdf"))]
fn is_trig(sample: &str) -> bool {
    let first_line =
        sample.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    let first_line = first_line.unwrap_or_default().to_ascii_lowercase();
    ["@prefix", "@base", "prefix ", "base <"].iter().any(|start| first_line.starts_with(start))
        || first_line.starts_with(['<', '_'])
            && first_line.ends_with(['.', ';', '>'])
            && first_line.contains(':')
}
