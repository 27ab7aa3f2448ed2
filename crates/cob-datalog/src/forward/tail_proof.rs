//! Reconstruction of proofs for answers that used the [tail-recursion optimization](super::tail).
//!
//! The evaluation records, for each goal that a call reached, the rule that led to it, and for each
//! answer the rule that derived it at one of those goals. Following these records back to the call
//! proves each intermediate atom, in time linear in the size of the proof.

use super::magic::{AdornedPredicate, MagicProgram};
use crate::limits::{Budget, StopReason};
use crate::outcome::AnswerSet;
use crate::program::{Program, Query};
use crate::proof::Provenance;
use crate::rule::Literal;

pub(super) struct ProofReconstructor<'a> {
    pub tail_steps: &'a Provenance,
    pub derived: &'a mut Provenance,
    pub budget: &'a mut Budget,
    /// The memory in use, apart from that of `derived`.
    pub other_bytes: usize,
}

impl ProofReconstructor<'_> {
    /// Completes the proof of each answer. If a limit is reached, the answers without a proof are
    /// dropped.
    pub fn complete_proofs(
        &mut self,
        query: &Query,
        rewritten: &MagicProgram,
        answers: &mut AnswerSet,
    ) -> Result<(), StopReason> {
        for answer in 0..if self.tail_steps.atoms.len() > 0 { answers.rows.len() } else { 0 } {
            let Some((branch, slots)) =
                answers.provenance.find_derivation(answers.rows.get(answer))
            else {
                continue;
            };
            for call in query.rules[branch].body.iter().filter_map(Literal::as_atom) {
                for adorned in rewritten.adornments.get(&call.predicate).into_iter().flatten() {
                    self.reconstruct_atom(
                        query.program,
                        adorned,
                        call.instantiate(slots).collect(),
                    )
                    .inspect_err(|_| answers.rows.truncate(answer))?;
                }
            }
        }
        Ok(())
    }

    /// Records the derivations of `atom`, if it is an answer of the tail-recursive predicate
    /// `adorned`.
    fn reconstruct_atom(
        &mut self,
        program: &Program,
        adorned: &AdornedPredicate,
        mut atom: Vec<u32>,
    ) -> Result<(), StopReason> {
        let is_proved = self.derived.atoms.find_id(&atom).is_some();
        let Some(magic_relation) = adorned.magic_relation.filter(|_| !is_proved) else {
            return Ok(());
        };
        let mut key = [&[adorned.relation], &atom[1..]].concat();
        let mut slots = Vec::new();
        while let Some((rule_index, recorded_slots)) = self.tail_steps.find_derivation(&key) {
            if let Some(rule) = program.rules.get(rule_index) {
                recorded_slots[..rule.variable_count as usize].clone_into(&mut slots);
                // The free arguments pass through untouched.
                for (column, term) in rule.head.terms.iter().enumerate() {
                    if !adorned.bound[column]
                        && let Some(variable) = term.as_variable()
                    {
                        slots[variable] = atom[1 + column];
                    }
                }
                atom.clear();
                atom.extend(rule.head.instantiate(&slots));
                self.derived.record_atom(&atom, Some((rule_index, &slots)));
            } else {
                atom[1..].copy_from_slice(&recorded_slots[..adorned.bound.len()]);
            }
            let goal = atom[1..].iter().zip(&adorned.bound).filter(|(_, bound)| **bound);
            key.clear();
            key.extend([magic_relation].into_iter().chain(goal.map(|(&value, _)| value)));
            self.budget.count_work(atom.len(), || self.other_bytes + self.derived.byte_count())?;
        }
        Ok(())
    }
}
