//! Lowering of a clause's body to the tree around its answer variable.
//!
//! The goals that constrain a variable form groups that share no other variable, and the variable's
//! set is the intersection over the groups. In a tree, exactly one goal of a group mentions the
//! variable, and the other goals constrain the other argument of that goal.

use std::cell::Cell;

use indexmap::IndexMap;

use super::names::{NO_ORDER, resolve_atom, resolve_term};
use super::scope::{
    find_binders, find_negated_only, flatten_conjunction, label_components, mentions_variable,
};
use crate::graph::ids::RelationId;
use crate::graph::vocabulary::Vocabulary;
use crate::limits;
use crate::query::tree::{Query, Unsupported};
use crate::syntax::ast::{Comparison, Goal, GoalKind, Span, Term, TermKind};
use crate::syntax::error::QueryError;

/// The kinds of error that lowering gives.
#[derive(Clone, Copy)]
pub(crate) enum LoweringErrorKind {
    /// The query is valid, but not a tree.
    Cycle,
    /// The query is not a tree, for a reason that is rarely intended.
    LikelyMistake,
    Other,
}

pub(super) struct Lowering<'a> {
    text: &'a str,
    /// Without a vocabulary every id is zero, and only the spans below are meaningful.
    vocabulary: Option<&'a Vocabulary>,
    pub negations: Vec<Span>,
    pub free_leaves: Vec<Span>,
    /// The kind of the error that was returned.
    pub error_kind: Cell<LoweringErrorKind>,
    /// The number of goals lowered so far, which is at most the number of nodes of the tree.
    goal_count: usize,
}

/// The goal of a group that mentions the variable, and the group's other goals.
type Group<'g> = (&'g Goal, Vec<&'g Goal>);

impl<'a> Lowering<'a> {
    pub fn new(text: &'a str, vocabulary: Option<&'a Vocabulary>) -> Self {
        Self {
            text,
            vocabulary,
            negations: Vec::new(),
            free_leaves: Vec::new(),
            error_kind: Cell::new(LoweringErrorKind::Other),
            goal_count: 0,
        }
    }

    pub fn lower_body(&mut self, body: &Goal, answer: &Term) -> Result<Query, QueryError> {
        self.lower_variable(answer, &[body], 0)
    }

    /// Returns the query for the values of `variable` that satisfy all `goals`.
    fn lower_variable(
        &mut self,
        variable: &Term,
        goals: &[&Goal],
        depth: usize,
    ) -> Result<Query, QueryError> {
        if goals.is_empty() {
            self.free_leaves.push(variable.span.clone());
            return Ok(Query::Any);
        }
        let mut parts = Vec::new();
        for (goal, rest) in self.partition_goals(variable, goals)? {
            parts.push(self.lower_group(variable, goal, rest, depth + 1)?);
        }
        Ok(Query::and(parts))
    }

    fn partition_goals<'g>(
        &self,
        variable: &Term,
        goals: &[&'g Goal],
    ) -> Result<Vec<Group<'g>>, QueryError> {
        let mut flat = Vec::new();
        goals.iter().for_each(|goal| flatten_conjunction(goal, &mut flat));
        let labels = label_components(&flat, variable);
        let mut groups = IndexMap::<usize, Group<'g>, foldhash::fast::RandomState>::default();
        let (incident, remote): (Vec<_>, Vec<_>) =
            flat.into_iter().zip(labels).partition(|(goal, _)| mentions_variable(goal, variable));
        for (goal, label) in incident {
            if let Some((other, _)) = groups.insert(label, (goal, Vec::new())) {
                let negation =
                    [goal, other].into_iter().find(|g| matches!(g.kind, GoalKind::Not(_)));
                return Err(negation.map_or_else(
                    || self.report_cycle(variable, goal),
                    |g| self.report_shared_negation(g),
                ));
            }
        }
        for (goal, label) in remote {
            let Some((_, rest)) = groups.get_mut(&label) else {
                let mut is_ground = true;
                goal.for_each_term(&mut |term, _| is_ground &= term.variable().is_none());
                let name = self.get_source_text(variable);
                let message = match is_ground {
                    true => format!("this has no named variable, so it says nothing about {name}"),
                    false => format!("no chain of shared variables connects this to {name}"),
                };
                return Err(self.report_error(
                    LoweringErrorKind::LikelyMistake,
                    &goal.span,
                    message,
                ));
            };
            rest.push(goal);
        }
        Ok(groups.into_values().collect())
    }

    fn lower_group(
        &mut self,
        variable: &Term,
        goal: &Goal,
        rest: Vec<&Goal>,
        depth: usize,
    ) -> Result<Query, QueryError> {
        self.goal_count += 1;
        if depth > limits::QUERY_DEPTH {
            return Err(
                self.create_error(&goal.span, Unsupported::TooDeep { limit: limits::QUERY_DEPTH })
            );
        } else if self.goal_count > limits::QUERY_NODES {
            return Err(
                self.create_error(&goal.span, Unsupported::TooLarge { limit: limits::QUERY_NODES })
            );
        }
        match &goal.kind {
            GoalKind::Atom(atom) => {
                let (hop, ends) = resolve_atom(self.text, atom, self.vocabulary)?;
                let is_object = ends[1].kind == variable.kind;
                let object_of = (!is_object).then(|| hop.relation());
                let from =
                    self.lower_other_argument(variable, goal, ends, object_of, &rest, depth)?;
                Ok(from.project(if is_object { hop } else { hop.inverse() }))
            }
            GoalKind::Compare(left, Comparison::Equal, right) => {
                self.lower_other_argument(variable, goal, [left, right], None, &rest, depth)
            }
            GoalKind::Compare(left, Comparison::NotEqual, right) => {
                if [left, right]
                    .iter()
                    .all(|term| term.variable().is_some() || term.kind == TermKind::Wildcard)
                {
                    return Err(self.report_error(
                        LoweringErrorKind::Cycle,
                        &goal.span,
                        "this `!=` has no entity on one side",
                    ));
                }
                self.negations.push(goal.span.clone());
                Ok(Query::Not(Box::new(self.lower_other_argument(
                    variable,
                    goal,
                    [left, right],
                    None,
                    &rest,
                    depth,
                )?)))
            }
            GoalKind::Compare(..) => Err(self.create_error(&goal.span, NO_ORDER)),
            GoalKind::Not(_) if !rest.is_empty() => Err(self.report_shared_negation(goal)),
            GoalKind::Not(inner) => {
                self.negations.push(goal.span.clone());
                Ok(Query::Not(Box::new(self.lower_variable(variable, &[inner], depth)?)))
            }
            // `(a ; b), rest` is `a, rest ; b, rest`.
            GoalKind::Or(branches) => {
                let mut parts = Vec::new();
                let bound = find_binders(&[goal], variable);
                for branch in branches {
                    let goals = [&[branch], &rest[..]].concat();
                    if let Some(term) = find_negated_only(&goals, variable, &bound) {
                        let message = "this variable is bound in one branch of a union, and in \
                                       another branch occurs only under `not`; rename one of them";
                        return Err(self.report_error(
                            LoweringErrorKind::LikelyMistake,
                            &term.span,
                            message,
                        ));
                    }
                    parts.push(self.lower_variable(variable, &goals, depth)?);
                }
                Ok(Query::Or(parts))
            }
            GoalKind::And(_) => {
                self.lower_variable(variable, &[&[goal], &rest[..]].concat(), depth)
            }
        }
    }

    /// Returns the query for the argument in `ends` that is not `variable`. `object_of` is the
    /// relation of which that argument is the object, if any.
    fn lower_other_argument(
        &mut self,
        variable: &Term,
        goal: &Goal,
        ends: [&Term; 2],
        object_of: Option<RelationId>,
        rest: &[&Goal],
        depth: usize,
    ) -> Result<Query, QueryError> {
        let other = ends.into_iter().find(|end| end.kind != variable.kind);
        let other = other.ok_or_else(|| self.report_cycle(variable, goal))?;
        match resolve_term(self.text, other, object_of, self.vocabulary)? {
            Some(entity) => Ok(Query::Entity(entity)),
            None => self.lower_variable(other, rest, depth),
        }
    }

    fn get_source_text(&self, term: &Term) -> &'a str {
        &self.text[term.span.clone()]
    }

    fn report_cycle(&self, variable: &Term, goal: &Goal) -> QueryError {
        let message = format!("this closes a cycle through {}", self.get_source_text(variable));
        self.report_error(LoweringErrorKind::Cycle, &goal.span, message)
    }

    fn report_shared_negation(&self, negation: &Goal) -> QueryError {
        let message = "this negation shares more than one variable with the rest of the query";
        self.report_error(LoweringErrorKind::Cycle, &negation.span, message)
    }

    fn report_error(
        &self,
        error_kind: LoweringErrorKind,
        span: &Span,
        message: impl ToString,
    ) -> QueryError {
        self.error_kind.set(error_kind);
        self.create_error(span, message)
    }

    fn create_error(&self, span: &Span, message: impl ToString) -> QueryError {
        QueryError::new(self.text, span.clone(), message)
    }
}
