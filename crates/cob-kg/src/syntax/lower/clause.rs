//! Selection of a clause's answer variables, and conversion of its body to a normalized tree.

use indexmap::IndexSet;

use super::minimize::minimize_body;
use super::names::check_names;
use super::scope::mentions_variable;
use super::tree::{Lowering, LoweringErrorKind};
use crate::graph::vocabulary::Vocabulary;
use crate::limits;
use crate::query::tree::{Query, Unsupported};
use crate::syntax::ast::{Atom, Goal, Span, Term};
use crate::syntax::error::QueryError;
use crate::syntax::parser::parse_query;

/// Returns the normal form of the tree of `body` around `answer`.
pub(crate) fn lower_tree(
    text: &str,
    body: &Goal,
    answer: &Term,
    vocabulary: &Vocabulary,
) -> Result<Query, (QueryError, LoweringErrorKind)> {
    let check = |query: &Query| {
        let locate_error =
            |reason| (QueryError::new(text, body.span.clone(), reason), LoweringErrorKind::Other);
        query.check_against(vocabulary).map_err(locate_error)
    };
    let lower = |body: &Goal| {
        let mut lowering = Lowering::new(text, Some(vocabulary));
        lowering.lower_body(body, answer).map_err(|error| (error, lowering.error_kind.get()))
    };
    let query = match lower(body) {
        Err(cycle @ (_, LoweringErrorKind::Cycle)) => {
            let minimized = minimize_body(body, answer).and_then(|body| lower(&body).ok());
            let query = minimized.ok_or(cycle)?;
            check_names(text, body, vocabulary)
                .map_err(|error| (error, LoweringErrorKind::Other))?;
            query
        }
        result => result?,
    };
    check(&query)?;
    let query = query.normalize();
    check(&query)?;
    Ok(query)
}

impl QueryError {
    /// Creates the error for an `engine` that does not support the query `text`. Its span is the
    /// negation or the unconstrained variable, if that is the `reason`.
    pub fn from_unsupported(text: &str, engine: &str, reason: &Unsupported) -> Self {
        let find_span = || {
            let (head, body) = parse_query(text).ok()?;
            let mut lowering = Lowering::new(text, None);
            lowering
                .lower_body(&body, find_answer_terms(text, head.as_ref(), &body).ok()?[0])
                .ok()?;
            match reason {
                Unsupported::Negation => lowering.negations.into_iter().next(),
                Unsupported::FreeLeaf => lowering.free_leaves.into_iter().next(),
                _ => Some(body.span.clone()),
            }
        };
        let message = format!("the {engine} engine cannot take this query: {reason}");
        Self::new(text, find_span().unwrap_or(0..text.len()), message)
    }
}

/// Returns the distinct answer variables, of which there is at least one.
pub(crate) fn find_answer_terms<'a>(
    text: &str,
    head: Option<&'a Atom>,
    body: &'a Goal,
) -> Result<Vec<&'a Term>, QueryError> {
    let mut names = IndexSet::<&str>::default();
    let mut terms = Vec::new();
    let reject = |span: &Span, message: &str| Err(QueryError::new(text, span.clone(), message));
    if let Some(head) = head {
        if head.arguments.len() > limits::ANSWER_VARIABLES {
            return reject(&head.span, &describe_variable_limit());
        }
        for term in &head.arguments {
            match term.variable() {
                None => return reject(&head.span, NEEDS_VARIABLES),
                Some(name) if !mentions_variable(body, term) => {
                    return reject(&term.span, &format!("{name} does not occur in the body"));
                }
                Some(name) => terms.extend(names.insert(name).then_some(term)),
            }
        }
        return if terms.is_empty() { reject(&head.span, NEEDS_VARIABLES) } else { Ok(terms) };
    }
    // A variable that occurs only under `not` is local, unless the body has no other.
    for with_negated in [false, true] {
        body.for_each_term(&mut |term, negated| {
            let name = term.variable().filter(|name| !name.starts_with('_'));
            if (with_negated || !negated) && name.is_some_and(|name| names.insert(name)) {
                terms.push(term);
            }
        });
        if terms.len() > limits::ANSWER_VARIABLES {
            return reject(&body.span, &describe_variable_limit());
        } else if !terms.is_empty() {
            return Ok(terms);
        }
    }
    reject(&body.span, "the query has no variable to answer, such as X")
}

const NEEDS_VARIABLES: &str = "the head needs a named variable to answer, as in `answer(X)`";

fn describe_variable_limit() -> String {
    format!("the query has more than {} answer variables", limits::ANSWER_VARIABLES)
}
