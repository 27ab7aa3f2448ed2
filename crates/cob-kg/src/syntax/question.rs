//! Parsing of any graph query: a tree, which engines score, or a join, which has only known
//! answers.

use super::ast::{Atom, Goal};
use super::context::NameContext;
use super::error::QueryError;
use super::join::Join;
use super::lower::clause::{find_answer_terms, lower_tree};
use super::lower::tree::LoweringErrorKind;
use super::parser::parse_query;
use super::singleton::{check_singleton_variables, find_entity_named_variables};
use super::sparql::scan::{is_sparql, is_unfinished};
use crate::graph::vocabulary::Vocabulary;
use crate::query::shape::Shape;
use crate::query::tree::Query;

/// A tree query with its source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedQuery {
    /// The query as it was written, or as it prints if it came from a pickle.
    pub text: String,
    /// Its tree.
    pub query: Query,
    /// The name of its [`Shape`], or `other`.
    pub shape: String,
    /// Its line, from 1. A pickle has none.
    pub line: Option<usize>,
}

impl ListedQuery {
    pub(crate) fn new(text: String, query: Query, line: Option<usize>) -> Self {
        Self { text, shape: Shape::get_shape_name(&query).into(), query, line }
    }
}

/// A parsed query whose names are resolved to ids.
///
/// ```
/// use cob_kg::{Dataset, Question};
///
/// let graph = Dataset::from_triples([("ada", "knows", "bob")]);
/// let parse = |text| Question::parse(text, graph.vocabulary());
/// assert!(matches!(parse("SELECT ?x { :ada :knows/:knows ?x }")?, Question::Tree(_)));
/// assert!(matches!(parse("answer(X) :- knows(X, Y), knows(Y, X).")?, Question::Join(_)));
/// # Ok::<(), cob_kg::QueryError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Question {
    /// It has one answer variable, and its variables form a tree around that.
    Tree(ListedQuery),
    /// It has a cycle, or several answer variables.
    Join(Join),
}

impl Question {
    /// Parses a clause, or a `SELECT` in SPARQL, over the names of `vocabulary`.
    ///
    /// # Errors
    /// Returns an error for invalid syntax, an unknown or ambiguous name, a likely mistake such as
    /// a disconnected atom, or a query that exceeds the [`limits`](crate::limits).
    pub fn parse(text: &str, vocabulary: &Vocabulary) -> Result<Self, QueryError> {
        Self::parse_at(text, None, vocabulary)
    }

    /// The query as it was written.
    pub fn text(&self) -> &str {
        match self {
            Self::Tree(listed) => &listed.text,
            Self::Join(join) => &join.text,
        }
    }

    /// The number of answer variables.
    pub fn variable_count(&self) -> usize {
        match self {
            Self::Tree(_) => 1,
            Self::Join(join) => join.variables.len(),
        }
    }

    /// Returns true if `text` is SPARQL with unclosed braces, so that more lines must follow.
    pub fn is_unfinished(text: &str) -> bool {
        is_unfinished(text)
    }

    pub(crate) fn parse_at(
        text: &str,
        line: Option<usize>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, QueryError> {
        if is_sparql(text) {
            Self::parse_sparql(text, line, vocabulary)
        } else if vocabulary.needs_labels(text) {
            Self::parse_exact(text, line, vocabulary, false)
        } else {
            Self::parse_clause(text, line, vocabulary, false)
        }
    }

    #[cfg(not(feature = "sparql"))]
    fn parse_sparql(
        text: &str,
        _line: Option<usize>,
        _vocabulary: &Vocabulary,
    ) -> Result<Self, QueryError> {
        Err(QueryError::new(text, 0..text.len(), "SPARQL requires the `sparql` feature of cob-kg"))
    }

    #[cfg(feature = "sparql")]
    fn parse_sparql(
        text: &str,
        line: Option<usize>,
        vocabulary: &Vocabulary,
    ) -> Result<Self, QueryError> {
        let select = super::sparql::translate::translate_sparql(text, vocabulary)?;
        let error_at_query = |message: &str| QueryError::new(text, 0..text.len(), message);
        let question = match select.is_exact_only {
            true => Self::parse_exact(&select.clause, line, vocabulary, true),
            false => Self::parse_clause(&select.clause, line, vocabulary, true),
        };
        Ok(match question.map_err(|error| error_at_query(error.message()))? {
            Self::Tree(listed) => Self::Tree(ListedQuery { text: text.into(), ..listed }),
            Self::Join(join) => {
                let reason = error_at_query(match select.variables.len() {
                    _ if select.is_exact_only => join.reason.message(),
                    1 => "the variables do not form a tree around the answer",
                    _ => "the query has more than one answer variable",
                });
                Self::Join(Join { text: text.into(), variables: select.variables, reason, ..join })
            }
        })
    }

    /// Parses a clause as a join over the graph with its label triples, which engines do not see.
    fn parse_exact(
        text: &str,
        line: Option<usize>,
        vocabulary: &Vocabulary,
        is_translated: bool,
    ) -> Result<Self, QueryError> {
        let (head, body) = parse_in_context(text, vocabulary.with_labels(), is_translated)?;
        let answers = find_answer_terms(text, head.as_ref(), &body)?;
        if !is_translated {
            check_singleton_variables(text, head.as_ref(), &body, vocabulary)?;
        }
        let cause = "the query reads label triples, or has a literal that the graph lacks";
        let reason = QueryError::new(text, body.span.clone(), cause);
        Join::new(text, line, &answers, &body, vocabulary.with_labels(), reason).map(Self::Join)
    }

    /// Parses a clause. A part that does not affect the answer is rejected as a likely mistake,
    /// unless the clause `is_translated` from SPARQL.
    fn parse_clause(
        text: &str,
        line: Option<usize>,
        vocabulary: &Vocabulary,
        is_translated: bool,
    ) -> Result<Self, QueryError> {
        let (head, body) = parse_in_context(text, vocabulary, is_translated)?;
        let answers = find_answer_terms(text, head.as_ref(), &body)?;
        let mut entity_named = Vec::new();
        if !is_translated {
            check_singleton_variables(text, head.as_ref(), &body, vocabulary)?;
            entity_named = find_entity_named_variables(&body, vocabulary);
        }
        for name in &entity_named {
            tracing::warn!("{name} is a variable here; write \"{name}\" for the entity");
        }
        let reason = match &answers[..] {
            [first, second, ..] => {
                let [a, b] = [first, second].map(|term| &text[term.span.clone()]);
                if head.is_none() && !entity_named.is_empty() {
                    let message = format!(
                        "either {a} or {b} could be the answer; start with `answer({b}) :-` to \
                         choose, and quote any name that starts with a capital"
                    );
                    return Err(QueryError::new(text, second.span.clone(), message));
                }
                QueryError::new(
                    text,
                    second.span.clone(),
                    "the query has more than one answer variable",
                )
            }
            _ => match lower_tree(text, &body, answers[0], vocabulary) {
                Ok(query) => return Ok(Self::Tree(ListedQuery::new(text.into(), query, line))),
                Err((reason, LoweringErrorKind::Cycle)) => reason,
                Err((reason, LoweringErrorKind::LikelyMistake)) if is_translated => reason,
                Err((error, _)) => return Err(error),
            },
        };
        Join::new(text, line, &answers, &body, vocabulary, reason).map(Self::Join)
    }
}

/// Parses a clause, and resolves the names in its comparisons by their context. A clause that
/// `is_translated` from SPARQL has exact names already.
fn parse_in_context(
    text: &str,
    vocabulary: &Vocabulary,
    is_translated: bool,
) -> Result<(Option<Atom>, Goal), QueryError> {
    let (head, mut body) = parse_query(text)?;
    if !is_translated {
        NameContext::default()
            .analyze_query(text, &body, vocabulary)?
            .rewrite_comparisons(&mut body);
    }
    Ok((head, body))
}

impl Query {
    /// Parses `answer(X) :- body.`, a body with one variable, or a `SELECT` in SPARQL, over the
    /// names of `vocabulary`. The tree is in [normal form](Self::normalize).
    ///
    /// ```
    /// use cob_kg::{Dataset, Query};
    ///
    /// let dataset = Dataset::from_triples([("chile", "capital", "santiago")]);
    /// let parse = |text| Query::parse(text, dataset.vocabulary());
    /// assert_eq!(parse("answer(X) :- capital(chile, X).")?, parse("capital(chile, City)")?);
    /// assert!(parse("answer(X, Y) :- capital(X, Y).").is_err());
    /// # Ok::<(), cob_kg::QueryError>(())
    /// ```
    ///
    /// # Errors
    /// Fails as [`Question::parse`] does, and if the variables do not form a tree around one answer
    /// variable.
    pub fn parse(text: &str, vocabulary: &Vocabulary) -> Result<Self, QueryError> {
        match Question::parse(text, vocabulary)? {
            Question::Tree(listed) => Ok(listed.query),
            Question::Join(join) => {
                let message = format!("{}, and only a tree can be scored", join.reason.message());
                Err(QueryError::new(text, join.reason.span(), message))
            }
        }
    }
}
