//! Translation of a query that is not a tree to a Datalog rule.
//!
//! In a graph query a variable ranges over all entities, whereas Datalog requires an atom to bind
//! it. Each variable that may be unbound therefore gets the atom [`Join::ENTITY`].

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::ast::{Comparison, Goal, GoalKind, Term, TermKind};
use super::error::QueryError;
use super::lexer::quote_name;
use super::lower::names::{NO_ORDER, resolve_atom, resolve_term};
use crate::graph::ids::RelationId;
use crate::graph::vocabulary::Vocabulary;
use crate::limits;
use crate::query::tree::Unsupported;

/// A query with a cycle or with several answer variables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Join {
    /// The query as it was written.
    pub text: String,
    /// Its line in a file, from 1.
    pub line: Option<usize>,
    /// The names of the answer variables.
    pub variables: Vec<String>,
    /// The query as a safe Datalog rule, with entities and relations by key.
    pub rule: String,
    /// The relations that it uses.
    pub relations: BTreeSet<RelationId>,
    /// Whether it uses [`Join::ENTITY`].
    pub uses_entities: bool,
    /// The reason why it is not a tree, with a location in `text`.
    pub reason: QueryError,
}

type Variables<'a> = HashSet<&'a str>;

impl Join {
    /// The unary predicate that the caller must define to hold for every entity.
    pub const ENTITY: &str = "entity";

    pub(super) fn new(
        text: &str,
        line: Option<usize>,
        answers: &[&Term],
        body: &Goal,
        vocabulary: &Vocabulary,
        reason: QueryError,
    ) -> Result<Self, QueryError> {
        let variables: Vec<_> = answers.iter().filter_map(|term| term.variable()).collect();
        let rule = format!("answer({}) :- ", variables.join(", "));
        let join = Self {
            text: text.into(),
            line,
            variables: variables.iter().map(|&name| name.into()).collect(),
            rule,
            relations: BTreeSet::new(),
            uses_entities: false,
            reason,
        };
        let mut term_count = 0;
        body.for_each_term(&mut |_, _| term_count += 1);
        if term_count > 2 * limits::JOIN_ATOMS {
            let reason = Unsupported::TooLarge { limit: limits::JOIN_ATOMS };
            return Err(QueryError::new(text, body.span.clone(), reason));
        }
        let mut writer = RuleWriter { text, vocabulary, join };
        let bound = collect_bound_variables(body);
        variables
            .iter()
            .filter(|name| !bound.contains(*name))
            .for_each(|name| writer.write_domain_atom(name));
        let shared: Variables = variables.into_iter().collect();
        writer.write_scope(body, &shared)?;
        Ok(writer.join)
    }
}

/// Returns the variables that every branch of `goal` binds.
fn collect_bound_variables(goal: &Goal) -> Variables<'_> {
    match &goal.kind {
        GoalKind::Atom(atom) => atom.arguments.iter().filter_map(Term::variable).collect(),
        GoalKind::And(goals) => goals.iter().flat_map(collect_bound_variables).collect(),
        GoalKind::Or(goals) => {
            goals.iter().map(collect_bound_variables).reduce(|a, b| &a & &b).unwrap_or_default()
        }
        GoalKind::Compare(left, Comparison::Equal, right) => match (&left.kind, &right.kind) {
            (TermKind::Variable(name), TermKind::Symbol(_) | TermKind::Integer(_))
            | (TermKind::Symbol(_) | TermKind::Integer(_), TermKind::Variable(name)) => {
                [&**name].into_iter().collect()
            }
            _ => Variables::default(),
        },
        GoalKind::Compare(..) | GoalKind::Not(_) => Variables::default(),
    }
}

struct RuleWriter<'a> {
    text: &'a str,
    vocabulary: &'a Vocabulary,
    join: Join,
}

impl RuleWriter<'_> {
    /// Writes the atom that binds `variable` to any entity.
    fn write_domain_atom(&mut self, variable: &str) {
        self.join.uses_entities = true;
        self.join.rule.extend([Join::ENTITY, "(", variable, "), "]);
    }

    /// Writes the body or a negated goal. The `outer` variables are already bound.
    fn write_scope<'g>(&mut self, goal: &'g Goal, outer: &Variables<'g>) -> Result<(), QueryError> {
        let mut visible = outer.clone();
        goal.for_each_term(&mut |term, negated| {
            visible.extend(term.variable().filter(|_| !negated));
        });
        self.write_goal(goal, &visible, outer)
    }

    /// Writes `goal`. Variables that are not `visible` are local to a negation, and those in
    /// `bound` have values.
    fn write_goal<'g>(
        &mut self,
        goal: &'g Goal,
        visible: &Variables<'g>,
        bound: &Variables<'g>,
    ) -> Result<(), QueryError> {
        let bound = bound | &collect_bound_variables(goal);
        let mut mentioned = BTreeSet::new();
        if matches!(goal.kind, GoalKind::Compare(..) | GoalKind::Not(_)) {
            goal.for_each_term(&mut |term, _| mentioned.extend(term.variable()));
            mentioned.retain(|name| visible.contains(name));
            mentioned
                .iter()
                .filter(|name| !bound.contains(*name))
                .for_each(|name| self.write_domain_atom(name));
        }
        match &goal.kind {
            GoalKind::Atom(atom) => {
                let (hop, [subject, object]) =
                    resolve_atom(self.text, atom, Some(self.vocabulary))?;
                let subject = self.format_term(subject, None)?;
                let object = self.format_term(object, Some(hop.relation()))?;
                let [from, to] =
                    if hop.is_backward() { [object, subject] } else { [subject, object] };
                let relation = quote_name(self.vocabulary.relation_name(hop.relation()));
                self.join.rule.extend([&relation, "(", &from, ", ", &to, ")"]);
                self.join.relations.insert(hop.relation());
            }
            GoalKind::Compare(left, comparison, right) => {
                let reject = |message| Err(QueryError::new(self.text, goal.span.clone(), message));
                let sign = match comparison {
                    _ if [left, right].iter().any(|term| term.kind == TermKind::Wildcard) => {
                        return reject("in a query that is not a tree, `_` cannot be compared");
                    }
                    Comparison::Equal => " = ",
                    Comparison::NotEqual => " != ",
                    _ => return reject(NO_ORDER),
                };
                let left = self.format_term(left, None)?;
                let right = self.format_term(right, None)?;
                self.join.rule.extend([&left, sign, &right]);
            }
            GoalKind::Not(inner) => {
                self.join.rule.push_str("not (");
                self.write_scope(inner, &mentioned.into_iter().collect())?;
                self.join.rule.push(')');
            }
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                let is_union = matches!(goal.kind, GoalKind::Or(_));
                let [open, between, close] =
                    if is_union { ["(", " ; ", ")"] } else { ["", ", ", ""] };
                for (index, goal) in goals.iter().enumerate() {
                    self.join.rule.push_str(if index == 0 { open } else { between });
                    self.write_goal(goal, visible, &bound)?;
                }
                self.join.rule.push_str(close);
            }
        }
        Ok(())
    }

    fn format_term(
        &self,
        term: &Term,
        object_of: Option<RelationId>,
    ) -> Result<String, QueryError> {
        Ok(match resolve_term(self.text, term, object_of, Some(self.vocabulary))? {
            Some(entity) => quote_name(&self.vocabulary.format_unambiguous_name(entity)).into(),
            None => self.text[term.span.clone()].into(),
        })
    }
}
