//! Construction of `oxrdfio` parsers, and formatting of their errors.

use oxrdfio::{RdfFormat, RdfParser};

use crate::graph::iri;

/// Returns a parser that keeps relative IRIs relative.
pub(super) fn create_parser(format: RdfFormat) -> RdfParser {
    let parser = RdfParser::from_format(format);
    parser.clone().with_base_iri(iri::BASE).unwrap_or(parser)
}

/// Returns the parser's message on one line of bounded length, without the position that leads it.
pub(super) fn format_parser_message(error: &impl ToString) -> String {
    let message = error.to_string();
    let without_position = message.strip_prefix("Parser error ").and_then(|m| m.split_once(": "));
    let message = without_position.map_or(&*message, |(_, message)| message);
    message.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// Returns true if `sample` is N-Quads up to a statement that has a graph name.
pub(super) fn has_quads(sample: &str) -> bool {
    let mut quads = create_parser(RdfFormat::NQuads).for_slice(sample).map_while(Result::ok);
    quads.any(|quad| !quad.graph_name.is_default_graph())
}

/// Returns true if `sample` starts with a directive or with a complete statement.
pub(super) fn is_trig(sample: &str) -> bool {
    const MAX_STATEMENT_LINES: usize = 1000;
    let is_significant = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let mut lines = sample.lines().map(str::trim).filter(is_significant);
    let first_line = lines.next().unwrap_or_default();
    let is_valid = |text| create_parser(RdfFormat::TriG).for_slice(text).all(|quad| quad.is_ok());
    let lower_case = first_line.to_ascii_lowercase();
    let starts = ["@prefix", "@base", "prefix", "base", "graph", "<", "_:", "[", "{"];
    if !starts.iter().any(|start| lower_case.starts_with(start)) {
        return false;
    }
    // A statement of several lines is recognized by its first two triples, or by its end.
    let text = [first_line].into_iter().chain(lines.take(MAX_STATEMENT_LINES)).collect::<Vec<_>>();
    let text = text.join("\n");
    let mut leading_quads = create_parser(RdfFormat::TriG).for_slice(&text).take(2);
    is_valid(first_line) || leading_quads.all(|quad| quad.is_ok())
}
