//! Derivation of the triples that a program adds to a graph.

use std::sync::Arc;

use cob_kg::{EntityId, Triple, Vocabulary};
use foldhash::HashSet;

use crate::error::Result;
use crate::forward::ForwardEngine;
use crate::limits::{Budget, Limits};
use crate::program::{Program, Query};
use crate::verify::verify_rules;

impl Program {
    /// Returns the binary facts that the program states or derives [over](Self::over) a graph and
    /// that are not in `triples`. Each is the head's id, the relation and the tail's id, and they
    /// are sorted. They may contain entities and relations that `vocabulary` lacks.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`](crate::Error::Clause) for a rule that has the
    /// [`MINED_MARK`](Self::MINED_MARK) or whose arithmetic fails, and
    /// [`Error::Limit`](crate::Error::Limit) if one of `limits` is reached.
    pub fn derive_triples(
        &self,
        vocabulary: &Arc<Vocabulary>,
        triples: &[Triple],
        limits: &Limits,
    ) -> Result<Vec<(String, String, String)>> {
        self.reject_mined_rules()?;
        let program = self.over(vocabulary, triples)?;
        program.check_names()?;
        program.undefined_predicates().for_each(|name| tracing::warn!("nothing defines {name}"));
        let predicates = &program.symbols.predicates;
        let binary_predicates =
            (0..predicates.len() as u32).filter(|&index| predicates[index as usize].arity == 2);
        let mut forward = ForwardEngine::new(&program, false);
        let mut budget = Budget::new(limits);
        forward.materialize_predicates(binary_predicates.clone(), &mut budget)?;
        let query = Query::empty(&program);
        verify_rules(&query, &budget.take_failed_rules(), &mut budget)?;

        let graph_triples: HashSet<_> = triples
            .iter()
            .map(|triple| (triple.relation.0, [triple.head.0, triple.tail.0]))
            .collect();
        let name = |value: u32| match (value as usize) < vocabulary.entity_count() {
            true => vocabulary.entity_key(EntityId(value)).into(),
            false => query.get_constant(value).text(),
        };
        let mut facts = Vec::new();
        let mut bytes = 0;
        for predicate in binary_predicates {
            let relation = &predicates[predicate as usize].name;
            for row in forward.get_rows(predicate).iter() {
                if !graph_triples.contains(&(predicate, [row[0], row[1]])) {
                    let fact = (name(row[0]), relation.to_string(), name(row[1]));
                    bytes += 2 * size_of_val(&fact) + fact.0.len() + fact.1.len() + fact.2.len();
                    budget.check_limits(bytes)?;
                    facts.push(fact);
                }
            }
        }
        facts.sort_unstable();
        // The integer 12 and the symbol "12" have the same text.
        facts.dedup();
        Ok(facts)
    }
}
