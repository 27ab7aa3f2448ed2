//! Lowers parsed clauses to rules: `;` is multiplied out, each expression becomes a literal of its
//! own, and unsafe rules are rejected.

use cob_kg::syntax::{self, Comparison, Goal, GoalKind, Span, TermKind};
use cob_kg::{QueryError, limits};
use foldhash::{HashMap, HashSet};

use super::names::{MAX_WIDTH, NameResolver, Result};
use super::{numeral, safety};
use crate::expression::{Computation, Expression};
use crate::rule::{Atom, Literal, Negation, PredicateId, Rule, RuleId};
use crate::term::Term;

impl NameResolver<'_> {
    /// Returns the rules of a clause, one for each branch of its body, numbered from `first_id`.
    pub fn lower_clause(
        &mut self,
        predicate: PredicateId,
        arguments: &[syntax::Term],
        body: &Goal,
        first_id: RuleId,
    ) -> Result<Vec<Rule>> {
        let mut clause = ClauseLowering {
            resolver: self,
            variable_ids: HashMap::default(),
            variable_spans: Vec::new(),
            visible: HashSet::default(),
        };
        let mut head_computations = Vec::new();
        let head =
            Atom { predicate, terms: clause.lower_terms(arguments, &mut head_computations)? };
        clause.visible.extend(0..clause.variable_spans.len() as u32);
        let branches = clause.lower_scope(body)?;
        let variables = clause.variable_spans.len() as u32;
        let make_rule = |(branch, mut body): (usize, Vec<Literal>)| {
            body.extend_from_slice(&head_computations);
            let id = first_id.saturating_add(branch as RuleId);
            let rule = Rule { id, head: head.clone(), body, variable_count: variables };
            match safety::find_unbound_variable(&rule) {
                Some(variable) => {
                    Err(clause.make_unsafe_variable_error(&clause.variable_spans[variable]))
                }
                None => Ok(rule),
            }
        };
        branches.into_iter().enumerate().map(make_rule).collect()
    }
}

/// The variables of the clause that is being lowered.
struct ClauseLowering<'a, 'b> {
    resolver: &'a mut NameResolver<'b>,
    variable_ids: HashMap<&'b str, u32>,
    /// The first occurrence of each variable.
    variable_spans: Vec<Span>,
    /// The variables of the scopes that are open. Any other is local to a negation.
    visible: HashSet<u32>,
}

impl ClauseLowering<'_, '_> {
    fn make_unsafe_variable_error(&self, span: &Span) -> QueryError {
        let name = &self.resolver.text[span.clone()];
        let message = format!(
            "unsafe rule: nothing binds the variable {name}; in every branch it must occur as an argument of an atom that is not negated, or be computed with `=`"
        );
        self.resolver.make_error(span, message)
    }

    /// Returns the index of a named variable, or a new index for `_` and for an expression.
    fn intern_variable(&mut self, term: &syntax::Term) -> u32 {
        let next_index = self.variable_spans.len() as u32;
        let index = match term.kind {
            TermKind::Wildcard | TermKind::Arithmetic(_) => next_index,
            _ => *self
                .variable_ids
                .entry(&self.resolver.text[term.span.clone()])
                .or_insert(next_index),
        };
        if index == next_index {
            self.variable_spans.push(term.span.clone());
        }
        index
    }

    /// Lowers an argument. An expression becomes a new variable, and the literal that computes it is
    /// appended to `literals`.
    fn lower_term(&mut self, term: &syntax::Term, literals: &mut Vec<Literal>) -> Result<Term> {
        Ok(match term.kind {
            TermKind::Variable(_) | TermKind::Wildcard => {
                Term::Variable(self.intern_variable(term))
            }
            TermKind::Arithmetic(_) => {
                let result = Term::Variable(self.intern_variable(term));
                literals.push(self.lower_computation(result, term));
                result
            }
            _ => Term::Constant(self.resolver.intern_constant(term.clone())?),
        })
    }

    fn lower_terms(
        &mut self,
        terms: &[syntax::Term],
        literals: &mut Vec<Literal>,
    ) -> Result<Box<[Term]>> {
        terms.iter().map(|term| self.lower_term(term, literals)).collect()
    }

    fn lower_computation(&mut self, result: Term, term: &syntax::Term) -> Literal {
        self.resolver.symbols.has_arithmetic = true;
        let expression =
            Expression::from_syntax(term, &mut |operand| self.intern_variable(operand));
        Literal::Compute(Box::new(Computation { result, expression }))
    }

    fn lower_comparison(
        &mut self,
        left: &syntax::Term,
        comparison: Comparison,
        right: &syntax::Term,
        literals: &mut Vec<Literal>,
    ) -> Result<Literal> {
        for (result, expression) in [(left, right), (right, left)] {
            if comparison == Comparison::Equal && matches!(expression.kind, TermKind::Arithmetic(_))
            {
                let result = self.lower_term(result, literals)?;
                return Ok(self.lower_computation(result, expression));
            }
        }
        let terms = [self.lower_term(left, literals)?, self.lower_term(right, literals)?];
        for (term, written) in terms.into_iter().zip([left, right]) {
            if let Term::Constant(value) = term
                && numeral::resembles_arithmetic(&self.resolver.text[written.span.clone()])
            {
                self.resolver.symbols.arithmetic_like_names.insert(value);
            }
        }
        Ok(Literal::Compare(terms[0], comparison, terms[1]))
    }

    /// Lowers a body or a negated group to its branches, without duplicate literals.
    fn lower_scope(&mut self, goal: &Goal) -> Result<Vec<Vec<Literal>>> {
        let mut new_variables = Vec::new();
        goal.for_each_term(&mut |term, negated| {
            if !negated && term.variable().is_some() {
                let variable = self.intern_variable(term);
                new_variables.extend(self.visible.insert(variable).then_some(variable));
            }
        });
        let mut branches = self.expand_to_dnf(goal)?;
        new_variables.iter().for_each(|variable| _ = self.visible.remove(variable));
        for branch in &mut branches {
            let literal_count = count_literals(branch);
            if literal_count > MAX_WIDTH {
                let message = format!(
                    "a conjunction has at most {MAX_WIDTH} literals, and this one has {literal_count}"
                );
                return Err(self.resolver.make_error(&goal.span, message));
            }
            for position in (1..branch.len()).rev() {
                if branch[..position].contains(&branch[position]) {
                    branch.remove(position);
                }
            }
        }
        Ok(branches)
    }

    /// Returns the disjunctive normal form of `goal`.
    fn expand_to_dnf(&mut self, goal: &Goal) -> Result<Vec<Vec<Literal>>> {
        let mut literals = Vec::new();
        let literal = match &goal.kind {
            GoalKind::Atom(syntax::Atom { predicate, arguments, span, .. }) => {
                let predicate =
                    self.resolver.intern_predicate(predicate.clone(), arguments.len(), span)?;
                let terms = match self.resolver.find_literal_object(predicate, arguments)? {
                    Some(object) => {
                        [self.lower_term(&arguments[0], &mut literals)?, Term::Constant(object)]
                            .into()
                    }
                    None => self.lower_terms(arguments, &mut literals)?,
                };
                Literal::Atom(Atom { predicate, terms })
            }
            GoalKind::Compare(left, comparison, right) => {
                self.lower_comparison(left, *comparison, right, &mut literals)?
            }
            GoalKind::Not(inner) => return Ok(vec![self.lower_negation(inner, &goal.span)?]),
            GoalKind::Or(parts) => {
                let mut disjuncts = Vec::new();
                let mut literal_count = 0;
                for part in parts {
                    let branches = self.expand_to_dnf(part)?;
                    literal_count += count_dnf_literals(&branches);
                    self.check_dnf_size(literal_count, &goal.span)?;
                    disjuncts.extend(branches);
                }
                return Ok(disjuncts);
            }
            GoalKind::And(parts) => {
                return parts.iter().try_fold(vec![Vec::new()], |left, part| {
                    let right = self.expand_to_dnf(part)?;
                    self.distribute_conjunction(left, &right, &goal.span)
                });
            }
        };
        literals.push(literal);
        Ok(vec![literals])
    }

    /// Returns an error if `literal_count` exceeds the size limit of a normal form.
    fn check_dnf_size(&self, literal_count: usize, span: &Span) -> Result<()> {
        if literal_count <= limits::DNF_NODES {
            return Ok(());
        }
        let message =
            format!("with `;` multiplied out this has more than {} literals", limits::DNF_NODES);
        let advice = "give some of the groups a predicate of their own";
        Err(self.resolver.make_error(span, message).with_advice(advice))
    }

    fn distribute_conjunction(
        &self,
        mut left: Vec<Vec<Literal>>,
        right: &[Vec<Literal>],
        span: &Span,
    ) -> Result<Vec<Vec<Literal>>> {
        if let ([left], [right]) = (&mut left[..], right) {
            left.extend_from_slice(right);
        } else {
            self.check_dnf_size(
                count_dnf_literals(&left) * right.len() + count_dnf_literals(right) * left.len(),
                span,
            )?;
            let pairs = left.iter().flat_map(|a| right.iter().map(move |b| [&a[..], b].concat()));
            left = pairs.collect();
        }
        Ok(left)
    }

    /// Lowers a negation to a conjunction: `not (a ; b)` becomes `not a, not b`.
    fn lower_negation(&mut self, inner: &Goal, span: &Span) -> Result<Vec<Literal>> {
        let mut outer_variables = Vec::new();
        let mut local = None;
        inner.for_each_term(&mut |term, negated| {
            if term.variable().is_some() {
                let variable = self.intern_variable(term);
                if self.visible.contains(&variable) {
                    outer_variables.push(variable);
                } else if !negated {
                    local.get_or_insert(term);
                }
            }
        });
        let is_group = self.resolver.text[inner.span.clone()].starts_with('(');
        if !is_group && let Some(term) = local {
            let name = &self.resolver.text[term.span.clone()];
            let message = format!(
                "unsafe rule: the variable {name} occurs only under `not`; write `_` for any value, or put parentheses around what is negated"
            );
            return Err(self.resolver.make_error(&term.span, message));
        }
        outer_variables.sort_unstable();
        outer_variables.dedup();
        let negate = |body| {
            Literal::Not(Box::new(Negation {
                outer_variables: outer_variables.clone(),
                body,
                span: span.clone(),
            }))
        };
        Ok(self.lower_scope(inner)?.into_iter().map(negate).collect())
    }
}

/// Counts the literals of `body`, including those within negations.
fn count_literals(body: &[Literal]) -> usize {
    let count_literal = |literal: &Literal| match literal {
        Literal::Not(negation) => 1 + count_literals(&negation.body),
        _ => 1,
    };
    body.iter().map(count_literal).sum()
}

fn count_dnf_literals(branches: &[Vec<Literal>]) -> usize {
    branches.iter().map(|body| count_literals(body)).sum()
}
