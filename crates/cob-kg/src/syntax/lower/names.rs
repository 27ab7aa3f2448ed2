//! Resolution of the relations and entities in atoms. Without a vocabulary every id is zero.

use crate::graph::ids::{EntityId, Hop, RelationId};
use crate::graph::vocabulary::Vocabulary;
use crate::syntax::ast::{Atom, Comparison, Goal, GoalKind, Term, TermKind};
use crate::syntax::error::QueryError;
use crate::syntax::parser::parse_query;

pub(crate) const NO_ORDER: &str = "entities have no order; a graph query can use `=` and `!=`, and `cob prove` can compare numbers";

/// Returns the hop from the first argument of `atom` to the second, and both arguments.
pub(crate) fn resolve_atom<'a>(
    text: &str,
    atom: &'a Atom,
    vocabulary: Option<&Vocabulary>,
) -> Result<(Hop, [&'a Term; 2]), QueryError> {
    let [subject, object] = &atom.arguments[..] else {
        let count = atom.arguments.len();
        let message = format!("a relation takes 2 arguments, subject and object, not {count}");
        return Err(QueryError::new(text, atom.span.clone(), message));
    };
    let hop = vocabulary.map_or(Ok(Hop::from_index(0)), |names| names.hop(&atom.predicate));
    let hop = hop.map_err(|cause| QueryError::new(text, atom.predicate_span.clone(), cause))?;
    Ok((hop, [subject, object]))
}

/// Returns the entity that `term` names, or `None` for a variable.
pub(crate) fn resolve_term(
    text: &str,
    term: &Term,
    object_of: Option<RelationId>,
    vocabulary: Option<&Vocabulary>,
) -> Result<Option<EntityId>, QueryError> {
    let name = match &term.kind {
        TermKind::Variable(_) | TermKind::Wildcard => return Ok(None),
        TermKind::Symbol(name) => name,
        TermKind::Integer(_) | TermKind::Arithmetic(_) => &text[term.span.clone()],
    };
    let entity =
        vocabulary.map_or(Ok(EntityId(0)), |names| names.resolve_argument(name, object_of));
    entity.map(Some).map_err(|cause| QueryError::new(text, term.span.clone(), cause))
}

/// Checks the names and comparisons of every part of `goal`, even one that minimization removes.
pub(super) fn check_names(
    text: &str,
    goal: &Goal,
    vocabulary: &Vocabulary,
) -> Result<(), QueryError> {
    let check_term =
        |term, object_of| resolve_term(text, term, object_of, Some(vocabulary)).map(drop);
    match &goal.kind {
        GoalKind::Atom(atom) => {
            let (hop, [subject, object]) = resolve_atom(text, atom, Some(vocabulary))?;
            check_term(subject, None).and_then(|()| check_term(object, Some(hop.relation())))
        }
        GoalKind::Compare(left, Comparison::Equal | Comparison::NotEqual, right) => {
            check_term(left, None).and_then(|()| check_term(right, None))
        }
        GoalKind::Compare(..) => Err(QueryError::new(text, goal.span.clone(), NO_ORDER)),
        GoalKind::Not(inner) => check_names(text, inner, vocabulary),
        GoalKind::And(goals) | GoalKind::Or(goals) => {
            goals.iter().try_for_each(|goal| check_names(text, goal, vocabulary))
        }
    }
}

impl Vocabulary {
    /// Returns true if `clause` has an atom that only [`with_labels`](Self::with_labels) can match.
    pub(crate) fn needs_labels(&self, clause: &str) -> bool {
        self.get_separate_labels().is_some()
            && parse_query(clause).is_ok_and(|(_, body)| self.has_label_atom(&body))
    }

    fn has_label_atom(&self, goal: &Goal) -> bool {
        match &goal.kind {
            GoalKind::Atom(atom) => self.is_label_relation(&atom.predicate),
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                goals.iter().any(|goal| self.has_label_atom(goal))
            }
            GoalKind::Not(goal) => self.has_label_atom(goal),
            GoalKind::Compare(..) => false,
        }
    }
}
