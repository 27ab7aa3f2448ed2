//! Creation of choice points, and backtracking to them.

use super::clauses::Clause;
use super::{ChoicePoint, DepthFirstSearch, PendingLiteral};
use crate::goal;
use crate::limits::StopReason;
use crate::rule::{Atom, Literal};
use crate::term::Term;

impl DepthFirstSearch<'_> {
    /// Selects a subgoal from the pending list at `start`, and pushes a choice point for it.
    pub(super) fn push_choice_point(&mut self, start: usize) -> Result<(), StopReason> {
        let has_facts = |atom: &Atom| {
            let definition = self.query.program.definitions.get(atom.predicate as usize);
            u32::from(definition.is_some_and(|definition| !definition.facts.is_empty()))
        };
        let mut best = None::<(f32, usize, &Atom, u32)>;
        let mut lookup_count = 0;
        for position in start..self.pending.len() {
            let PendingLiteral { literal: Literal::Atom(atom), base, .. } = self.pending[position]
            else {
                continue;
            };
            self.goal.clear();
            self.goal.push(atom.predicate);
            self.goal.extend(atom.terms.iter().map(|&term| self.bindings.resolve_term(term, base)));
            goal::canonicalize_variables(&mut self.goal[1..]);
            let goal = self.clauses.intern_goal(self.query, &self.goal, self.budget)?;
            let score = self.clauses.get_best_score(goal);
            lookup_count += has_facts(atom);
            if best.is_none_or(|(min_score, ..)| score < min_score) {
                best = Some((score, position, atom, goal));
            }
            if self.clauses.scorer.is_none() || score == 0.0 {
                break;
            }
        }
        let Some((_, position, atom, goal)) = best else { return Ok(()) };
        // Each fact lookup for a subgoal that was not selected counts as a node.
        (has_facts(atom)..lookup_count).try_for_each(|_| self.count_node(0))?;
        let PendingLiteral { base, depth, .. } = self.pending.remove(position);
        let untried_clauses = self.clauses.ranges[goal as usize].clone();
        let other_literals = start..self.pending.len();
        self.path.push(ChoicePoint {
            atom,
            base,
            depth,
            goal,
            untried_clauses,
            other_literals,
            mark: self.bindings.get_mark(),
        });
        Ok(())
    }

    /// Backtracks to the latest choice point above `path_start` that has an untried clause, and
    /// applies that clause. Returns the offset of the resulting pending list.
    pub(super) fn try_next_clause(
        &mut self,
        path_start: usize,
    ) -> Result<Option<usize>, StopReason> {
        let program = self.query.program;
        while let Some(choice) = self.path[path_start..].last_mut() {
            let Some(next) = choice.untried_clauses.next() else {
                self.path.pop();
                continue;
            };
            let ChoicePoint { atom, base, depth, goal, mark, .. } = *choice;
            let other_literals = choice.other_literals.clone();
            let clause = self.clauses.scored[next].1;
            if depth >= self.max_depth && matches!(clause, Clause::Rule(_)) {
                self.cutoff_count += 1;
                continue;
            }
            self.count_node(other_literals.len())?;
            if let Some(trace) = &mut self.trace {
                trace.entry((goal, clause)).or_insert(false);
            }
            self.bindings.backtrack_to(mark);
            self.pending.truncate(other_literals.end);
            let rule = match clause {
                Clause::Rule(rule) => Some(&program.rules[rule as usize]),
                Clause::Fact(_) => None,
            };
            let clause_base =
                rule.map_or(mark.cell_count, |rule| self.bindings.allocate_variables(rule));
            for (position, &term) in atom.terms.iter().enumerate() {
                let other = match clause {
                    Clause::Rule(rule) => program.rules[rule as usize].head.terms[position],
                    Clause::Fact(row) => {
                        let facts = &program.definitions[atom.predicate as usize].facts;
                        Term::Constant(facts.get(row as usize)[position])
                    }
                };
                self.bindings.unify_values(
                    self.bindings.resolve_term(term, base),
                    self.bindings.resolve_term(other, clause_base),
                );
            }
            if let Some(rule) = rule {
                let make_pending = |literal| PendingLiteral {
                    literal,
                    base: clause_base,
                    depth: depth + 1,
                    rule_id: rule.id,
                };
                self.pending.extend(rule.body.iter().map(make_pending));
            }
            self.pending.extend_from_within(other_literals.clone());
            return Ok(Some(other_literals.end));
        }
        Ok(None)
    }
}
