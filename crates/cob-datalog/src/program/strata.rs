//! Stratification, which rejects negation within a dependency cycle.

use std::collections::VecDeque;

use cob_kg::QueryError;
use foldhash::HashMap;

use super::compile::Program;
use crate::components::find_components;
use crate::rule::{PredicateId, for_each_atom};

/// The maximum number of predicates of a cycle that an error message lists.
const MAX_REPORTED_PREDICATES: usize = 12;

impl Program {
    /// Assigns each predicate its stratum, and marks the recursive ones.
    pub(super) fn stratify(&mut self) -> Result<(), QueryError> {
        let mut edges = Vec::new();
        for rule in &self.rules {
            let head = rule.head.predicate;
            for_each_atom(&rule.body, &mut |atom, _| edges.push((head, atom.predicate)));
        }
        let strata = find_components(self.definitions.len(), edges);
        let mut violation = None;
        for rule in &self.rules {
            let head = rule.head.predicate;
            for_each_atom(&rule.body, &mut |atom, negation| {
                if strata[head as usize] == strata[atom.predicate as usize] {
                    self.definitions[head as usize].is_recursive = true;
                    violation =
                        violation.or(negation.map(|negation| (head, atom.predicate, negation)));
                }
            });
        }
        self.definitions
            .iter_mut()
            .zip(strata)
            .for_each(|(definition, stratum)| definition.stratum = stratum);
        let Some((head, negated, negation)) = violation else { return Ok(()) };
        let name =
            |&predicate: &PredicateId| self.symbols.predicates[predicate as usize].to_string();
        let path = self.find_dependency_path(negated, head);
        let mut names: Vec<_> = path.iter().take(MAX_REPORTED_PREDICATES).map(name).collect();
        if path.len() > MAX_REPORTED_PREDICATES {
            names.extend(["...".into(), name(&head)]);
        }
        let message = format!("negation in a cycle: {} -> not {}", name(&head), names.join(" -> "));
        Err(QueryError::new(&self.text, negation.span.clone(), message))
    }

    /// Returns a shortest dependency path from `source` to `target`, including both. One must
    /// exist.
    fn find_dependency_path(&self, source: PredicateId, target: PredicateId) -> Vec<PredicateId> {
        let mut predecessors = HashMap::from_iter([(source, source)]);
        let mut queue = VecDeque::from([source]);
        while let Some(predicate) = queue.pop_front() {
            self.for_each_dependency(predicate, |next| {
                predecessors.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    predicate
                });
            });
        }
        let reversed_path = std::iter::successors(Some(target), |current| {
            (*current != source).then(|| predecessors[current])
        });
        let mut path: Vec<_> = reversed_path.collect();
        path.reverse();
        path
    }

    /// Calls `visit` with the predicate of each atom in the bodies of a predicate's rules.
    pub(crate) fn for_each_dependency(
        &self,
        predicate: PredicateId,
        mut visit: impl FnMut(PredicateId),
    ) {
        for rule in self.head_index.find_by_predicate(predicate) {
            for_each_atom(&self.rules[rule].body, &mut |atom, _| visit(atom.predicate));
        }
    }
}
