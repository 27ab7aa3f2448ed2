//! Recording of a depth-first search: derivations for proofs, or training examples for a scorer.

use foldhash::HashMap;

use super::{ChoicePoint, Clause, DepthFirstSearch, MAX_DEPTH};
use crate::limits::StopReason;

impl<'a> DepthFirstSearch<'a> {
    /// Runs iterative deepening over all paths until the budget is exhausted. Returns each goal and
    /// clause that was tried, and whether it was on a path to an answer.
    pub fn collect_training_examples(mut self) -> Vec<(Vec<u32>, Clause, bool)> {
        self.trace = Some(HashMap::default());
        for depth in 1..=MAX_DEPTH {
            self.max_depth = depth;
            if self.solve_query(false) != Err(StopReason::Depth) {
                break;
            }
        }
        let mut trace = self.trace.take().unwrap_or_default();
        // Clauses that were still active have neither failed nor succeeded.
        let active: Vec<_> =
            self.iter_active_clauses().map(|(choice, clause)| (choice.goal, clause)).collect();
        trace.retain(|key, success| *success || !active.contains(key));
        let example =
            |((goal, clause), success)| (self.clauses.goals.get(goal).into(), clause, success);
        trace.into_iter().map(example).collect()
    }

    /// Yields the choice points of the path with their active clauses, the latest first.
    fn iter_active_clauses(&self) -> impl Iterator<Item = (&ChoicePoint<'a>, Clause)> {
        self.path
            .iter()
            .rev()
            .map(|choice| (choice, self.clauses.scored[choice.untried_clauses.start - 1].1))
    }

    /// Records a path that led to an answer. A goal precedes its subgoals on the path, so recording
    /// the latest first keeps the derivations acyclic.
    pub(super) fn record_path(&mut self) {
        let mut trace = self.trace.take();
        let mut derived = std::mem::take(&mut self.derived);
        for (choice, clause) in self.iter_active_clauses() {
            if let Some(trace) = &mut trace {
                trace.insert((choice.goal, clause), true);
                continue;
            }
            let values =
                choice.atom.terms.iter().map(|&term| self.bindings.resolve_term(term, choice.base));
            let atom: Vec<_> = [choice.atom.predicate].into_iter().chain(values).collect();
            let derivation = match clause {
                Clause::Fact(_) => None,
                Clause::Rule(rule) => {
                    let applied = &self.query.program.rules[rule as usize];
                    Some((
                        rule as usize,
                        self.bindings.resolve_slots(applied, choice.mark.cell_count),
                    ))
                }
            };
            derived
                .record_atom(&atom, derivation.as_ref().map(|(rule, slots)| (*rule, &slots[..])));
        }
        self.trace = trace;
        self.derived = derived;
    }
}
