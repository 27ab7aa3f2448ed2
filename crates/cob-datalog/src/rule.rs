//! Compiled rules, in which predicates, constants and variables are integer ids.

use cob_kg::syntax::{Comparison, Span};

use crate::expression::Computation;
use crate::term::{Term, Value};

/// The index of a predicate in the symbol table.
pub(crate) type PredicateId = u32;
/// The index of a rule in its program, or [`QUERY_RULE`].
pub(crate) type RuleId = u32;
/// The id of every branch of a query.
pub(crate) const QUERY_RULE: RuleId = RuleId::MAX;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Atom {
    pub predicate: PredicateId,
    pub terms: Box<[Term]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Literal {
    Atom(Atom),
    Compare(Term, Comparison, Term),
    Compute(Box<Computation>),
    Not(Box<Negation>),
}

/// A conjunction that must have no solution.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Negation {
    /// The variables shared with the enclosing conjunction. All others are local.
    pub outer_variables: Vec<u32>,
    pub body: Vec<Literal>,
    pub span: Span,
}

/// A head and a conjunctive body. A clause with `;` compiles to several rules.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// A rewritten rule keeps the id of its original.
    pub id: RuleId,
    pub head: Atom,
    pub body: Vec<Literal>,
    pub variable_count: u32,
}

impl Atom {
    pub fn variables(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().filter_map(|term| term.as_variable())
    }

    /// Yields the predicate, followed by the value of each argument under `slots`.
    pub fn instantiate(&self, slots: &[Value]) -> impl Iterator<Item = u32> {
        std::iter::once(self.predicate)
            .chain(self.terms.iter().map(|term| term.resolve_value(slots)))
    }
}

impl Literal {
    pub fn as_atom(&self) -> Option<&Atom> {
        match self {
            Self::Atom(atom) => Some(atom),
            _ => None,
        }
    }

    /// Calls `visit` with each variable that the literal shares with its conjunction.
    pub fn for_each_variable(&self, mut visit: impl FnMut(usize)) {
        match self {
            Self::Atom(atom) => atom.variables().for_each(visit),
            Self::Compare(left, _, right) => {
                left.as_variable().into_iter().chain(right.as_variable()).for_each(visit);
            }
            Self::Compute(computation) => {
                computation.expression.for_each_variable(&mut visit);
                computation.result.as_variable().into_iter().for_each(visit);
            }
            Self::Not(negation) => {
                negation.outer_variables.iter().for_each(|&outer| visit(outer as usize));
            }
        }
    }

    /// Returns true if the literal can be evaluated when the terms accepted by `is_bound` have
    /// values. An atom always can, and `=` needs one bound side.
    pub fn is_ready(&self, is_bound: impl Fn(Term) -> bool) -> bool {
        match self {
            Self::Atom(_) => true,
            Self::Compare(left, Comparison::Equal, right) => is_bound(*left) || is_bound(*right),
            Self::Compare(left, _, right) => is_bound(*left) && is_bound(*right),
            Self::Compute(computation) => computation.expression.is_evaluable(is_bound),
            Self::Not(negation) => {
                negation.outer_variables.iter().all(|&outer| is_bound(Term::Variable(outer)))
            }
        }
    }
}

impl Rule {
    /// Returns true if the computation `literal` takes its operands from the literals of the body
    /// for which `is_proved` holds, and not just from the caller's arguments.
    ///
    /// Goal-directed evaluation must wait for that. Otherwise `p(X) :- q(X, _), p(X - 1)` would ask
    /// for ever smaller goals, although `q` bounds them.
    pub fn has_proved_operands(
        &self,
        literal: &Literal,
        is_proved: impl Fn(usize) -> bool,
    ) -> bool {
        let mut is_restricted = vec![false; self.variable_count as usize];
        loop {
            let mut has_changed = false;
            for (_, proved) in self.body.iter().enumerate().filter(|&(index, _)| is_proved(index)) {
                if proved.is_ready(|term| term.is_bound(&is_restricted)) {
                    proved.for_each_variable(|variable| {
                        has_changed |= !std::mem::replace(&mut is_restricted[variable], true);
                    });
                }
            }
            let is_ready = literal.is_ready(|term| term.is_bound(&is_restricted));
            if is_ready || !has_changed {
                return is_ready;
            }
        }
    }
}

/// Calls `visit` with each atom of `body`, and the outermost negation around it.
pub(crate) fn for_each_atom<'a>(
    body: &'a [Literal],
    visit: &mut dyn FnMut(&'a Atom, Option<&'a Negation>),
) {
    for literal in body {
        match literal {
            Literal::Atom(atom) => visit(atom, None),
            Literal::Compare(..) | Literal::Compute(_) => {}
            Literal::Not(negation) => {
                for_each_atom(&negation.body, &mut |atom, _| visit(atom, Some(negation)));
            }
        }
    }
}
