//! Translation of a SPARQL `SELECT` to a clause.

use spargebra::algebra::GraphPattern;
use spargebra::{Query, SparqlParser};

use super::check::{check_size, find_update_keyword, find_word};
use super::error::TranslateError;
use super::escape::EscapedQuery;
use super::patterns::{Scope, Translation};
use crate::graph::iri;
use crate::graph::vocabulary::Vocabulary;
use crate::syntax::error::QueryError;

/// A query as a clause whose names are all ids.
pub(crate) struct Select {
    pub clause: String,
    /// The names that the query gives the variables of the clause's head.
    pub variables: Vec<String>,
    /// True if the clause must be a join over [`Vocabulary::with_labels`].
    pub is_exact_only: bool,
}

pub(crate) fn translate_sparql(text: &str, vocabulary: &Vocabulary) -> Result<Select, QueryError> {
    check_size(text)?;
    let escaped = EscapedQuery::new(text);
    let select = match create_parser(vocabulary).parse_query(&escaped.text) {
        Ok(Query::Select { dataset: Some(_), .. }) => {
            Err(TranslateError::unsupported_keyword("FROM"))
        }
        Ok(Query::Select { pattern, .. }) => translate_select(&pattern, vocabulary),
        Ok(Query::Ask { .. }) => Err(TranslateError::unsupported_keyword("ASK")),
        Ok(Query::Construct { .. }) => Err(TranslateError::unsupported_keyword("CONSTRUCT")),
        Ok(Query::Describe { .. }) => Err(TranslateError::unsupported_keyword("DESCRIBE")),
        Err(_) if let Some(word) = find_update_keyword(text) => {
            Err(TranslateError::unsupported_keyword(word))
        }
        // Wikidata's label service has a prefix that nobody declares.
        Err(_) if find_word(text, "SERVICE wikibase").is_some() => {
            Err(TranslateError::unsupported_keyword("SERVICE"))
        }
        Err(error) => {
            let offset = parse_error_offset(&escaped.text, &error.to_string()).unwrap_or_default();
            return Err(report_syntax_error(text, escaped.get_original_offset(offset), vocabulary));
        }
    };
    select.map_err(|error| error.locate_in(text))
}

/// Iterates over the predeclared prefixes, of which a later one overrides an earlier one. By
/// default, `:name` is the key `name`.
fn iter_prefixes(vocabulary: &Vocabulary) -> impl Iterator<Item = (&str, &str)> {
    let own = vocabulary.aliases.prefixes.iter().map(|(prefix, iri)| (&**prefix, &**iri));
    [("", "")].into_iter().chain(iri::WELL_KNOWN_PREFIXES).chain(own)
}

fn create_parser(vocabulary: &Vocabulary) -> SparqlParser {
    let mut parser = SparqlParser::new().with_base_iri(iri::BASE).unwrap_or_default();
    for (prefix, iri) in iter_prefixes(vocabulary) {
        let iri = if iri.contains(':') { iri.into() } else { format!("{}{iri}", iri::BASE) };
        parser = parser.clone().with_prefix(prefix, iri).unwrap_or(parser);
    }
    parser
}

fn translate_select(
    pattern: &GraphPattern,
    vocabulary: &Vocabulary,
) -> Result<Select, TranslateError> {
    let (inner, variables) = match pattern {
        // Answers are distinct anyway.
        GraphPattern::Distinct { inner } | GraphPattern::Reduced { inner } => {
            return translate_select(inner, vocabulary);
        }
        GraphPattern::Slice { inner, length, .. } => {
            translate_select(inner, vocabulary)?;
            return Err(TranslateError::unsupported_keyword(if length.is_some() {
                "LIMIT"
            } else {
                "OFFSET"
            }));
        }
        GraphPattern::Project { inner, variables } => (&**inner, &variables[..]),
        other => (other, &[][..]),
    };
    let mut translation = Translation::new(vocabulary);
    let mut scope = Scope::default();
    let body = translation.translate_pattern(inner, &mut scope)?;
    if variables.is_empty() {
        return Err(TranslateError::new(
            "the query has no variable to answer, such as ?x",
            "SELECT",
        ));
    }
    let head =
        variables.iter().map(|variable| body.get_selected_name(&variable.to_string(), &scope));
    let head = head.collect::<Result<Vec<_>, _>>()?.join(", ");
    Ok(Select {
        clause: format!("answer({head}) :- {}", body.format_goals()?),
        variables: variables.iter().map(|variable| variable.as_str().into()).collect(),
        is_exact_only: translation.triples.is_exact_only,
    })
}

/// Returns the byte offset in `text` that the parser's `message` gives as `error at 1:23: …`.
fn parse_error_offset(text: &str, message: &str) -> Option<usize> {
    let mut parts = message.strip_prefix("error at ")?.split(':').map(str::parse::<usize>);
    let line = parts.next()?.ok()?;
    let column = parts.next()?.ok()?;
    let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
    let within = text[start..].char_indices().nth(column.checked_sub(1)?);
    Some(within.map_or(text.len(), |(offset, _)| start + offset))
}

/// Describes the syntax error at `error_offset`, which may be one token past its cause.
fn report_syntax_error(text: &str, error_offset: usize, vocabulary: &Vocabulary) -> QueryError {
    let is_declared = |prefix: &str| {
        iter_prefixes(vocabulary).any(|(known, _)| known == prefix)
            || text.match_indices(&format!("{prefix}:")).any(|(start, _)| {
                let before = text[..start].split_whitespace().next_back();
                before.is_some_and(|word| word.eq_ignore_ascii_case("PREFIX"))
            })
    };
    let words = text[..error_offset].split(|c: char| c.is_whitespace() || "{(/^|;,".contains(c));
    let used = words.rev().take(8).filter_map(|word| Some(word.split_once(':')?.0));
    let mut used = used.filter(|prefix| prefix.chars().all(char::is_alphanumeric));
    match used.find(|prefix| !is_declared(prefix)) {
        Some(prefix) => {
            let message = format!(
                "the prefix {prefix}: is declared neither in the query nor in the graph's file"
            );
            TranslateError::new(message, prefix).locate_in(text)
        }
        None => QueryError::new(
            text,
            error_offset..error_offset,
            "this is not valid SPARQL, here or shortly before",
        ),
    }
}
