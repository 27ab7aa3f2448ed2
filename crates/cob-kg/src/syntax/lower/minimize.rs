//! Minimizing a clause's body before it is lowered.
//!
//! A redundant goal can make a tree look like a cycle, as in `r(a, Y), s(Y, X), s(Y, X)`. The prime
//! implicants of the body, as a function of its atoms, have no such goal.

use foldhash::HashSet;

use crate::query::normal::implicants::{
    ALLOCATION_STEPS, Budget, Formula, MAX_VARIABLES, make_literal,
};
use crate::syntax::ast::{Comparison, Goal, GoalKind, Term, TermKind};

type Variables<'a> = HashSet<&'a str>;

/// Returns an equivalent union of conjunctions, or `None` if `body` is constant or too large.
pub(crate) fn minimize_body(body: &Goal, answer: &Term) -> Option<Goal> {
    minimize_scope(body, &answer.variable().into_iter().collect(), &mut Budget::for_query())
}

/// Minimizes a body or a negated goal. The `outer` variables are bound outside it.
fn minimize_scope<'a>(goal: &'a Goal, outer: &Variables<'a>, budget: &mut Budget) -> Option<Goal> {
    let visible = outer | &collect_bound_variables(goal);
    let mut scope = Scope { visible, atoms: Vec::new(), budget };
    let formula = scope.build_formula(goal, false)?;
    let implicants =
        scope.budget.run_attempt(|budget| formula.find_prime_implicants(&[], budget))?;
    if implicants.is_empty() || implicants == [0] {
        return None;
    }

    let make_goal = |kind| Goal { kind, span: goal.span.clone() };
    let convert_literal = |variable: usize, is_negated| {
        let atom = scope.atoms[variable].clone();
        if is_negated { make_goal(GoalKind::Not(Box::new(atom))) } else { atom }
    };
    let convert_group = |mut goals: Vec<Goal>, is_union| match goals.len() {
        1 => goals.remove(0),
        _ if is_union => make_goal(GoalKind::Or(goals)),
        _ => make_goal(GoalKind::And(goals)),
    };
    let mut branches = Vec::new();
    for cube in implicants {
        let branch = Formula::from_cube(cube).convert(&convert_literal, &convert_group);
        // A variable of this scope that is left only under negations would become local to them.
        let bound = outer | &collect_bound_variables(&branch);
        let mut changes_scope = false;
        let mut term_count = 0;
        branch.for_each_term(&mut |term, _| {
            let is_unbound = |name| scope.visible.contains(name) && !bound.contains(name);
            changes_scope |= term.variable().is_some_and(is_unbound);
            term_count += 1;
        });
        scope.budget.count_steps(ALLOCATION_STEPS * term_count)?;
        if changes_scope {
            return None;
        }
        branches.push(branch);
    }
    Some(convert_group(branches, true))
}

/// Returns the variables that occur in `goal` outside every negation.
fn collect_bound_variables(goal: &Goal) -> Variables<'_> {
    let mut variables = Variables::default();
    goal.for_each_term(&mut |term, is_negated| {
        variables.extend(term.variable().filter(|_| !is_negated));
    });
    variables
}

struct Scope<'a, 'b> {
    visible: Variables<'a>,
    /// The variables of the formula: atoms, comparisons, and negations that have local variables.
    atoms: Vec<Goal>,
    budget: &'b mut Budget,
}

impl<'a> Scope<'a, '_> {
    fn build_formula(&mut self, goal: &'a Goal, is_negated: bool) -> Option<Formula> {
        self.budget.count_steps(self.visible.len() + self.atoms.len())?;
        match &goal.kind {
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                let parts = goals.iter().map(|goal| self.build_formula(goal, is_negated));
                let parts = parts.collect::<Option<_>>()?;
                let is_union = matches!(goal.kind, GoalKind::Or(_)) != is_negated;
                Some(if is_union { Formula::Or(parts) } else { Formula::And(parts) })
            }
            GoalKind::Not(inner) if collect_bound_variables(inner).is_subset(&self.visible) => {
                self.build_formula(inner, !is_negated)
            }
            GoalKind::Not(inner) => {
                let minimized = minimize_scope(inner, &self.visible, self.budget);
                let kind = GoalKind::Not(Box::new(minimized.unwrap_or_else(|| (**inner).clone())));
                self.intern_atom(Goal { kind, span: goal.span.clone() }, is_negated)
            }
            GoalKind::Compare(left, Comparison::NotEqual, right)
                if left.kind != TermKind::Wildcard && right.kind != TermKind::Wildcard =>
            {
                let kind = GoalKind::Compare(left.clone(), Comparison::Equal, right.clone());
                self.intern_atom(Goal { kind, span: goal.span.clone() }, !is_negated)
            }
            _ => self.intern_atom(goal.clone(), is_negated),
        }
    }

    fn intern_atom(&mut self, atom: Goal, is_negated: bool) -> Option<Formula> {
        let known = self.atoms.iter().position(|other| is_same_goal(other, &atom));
        let variable = known.unwrap_or(self.atoms.len());
        self.atoms.extend(known.is_none().then_some(atom));
        (variable < MAX_VARIABLES).then(|| Formula::Literal(make_literal(variable, is_negated)))
    }
}

/// Compares two goals without their spans.
fn is_same_goal(left: &Goal, right: &Goal) -> bool {
    match (&left.kind, &right.kind) {
        (GoalKind::Atom(left), GoalKind::Atom(right)) => {
            let [left_terms, right_terms] =
                [left, right].map(|atom| atom.arguments.iter().map(|term| &term.kind));
            left.predicate == right.predicate && left_terms.eq(right_terms)
        }
        (GoalKind::Compare(a, comparison, b), GoalKind::Compare(c, other_comparison, d)) => {
            comparison == other_comparison && a.kind == c.kind && b.kind == d.kind
        }
        (GoalKind::Not(left), GoalKind::Not(right)) => is_same_goal(left, right),
        (GoalKind::And(left), GoalKind::And(right)) | (GoalKind::Or(left), GoalKind::Or(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_same_goal(a, b))
        }
        _ => false,
    }
}
