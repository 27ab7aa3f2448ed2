//! Hashes of names. A guide identifies predicates, constants and rules by these keys, so it remains
//! valid when a program is reordered or extended. Saved guides depend on the exact hash values.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::constant::Constant;
use crate::program::Program;
use crate::rule::{PredicateId, for_each_atom};
use crate::term::{Term, Value};

/// Combines two hashes into one.
#[inline]
pub(super) fn combine_hashes(left: u64, right: u64) -> u64 {
    let product =
        u128::from(left ^ 0x243f_6a88_85a3_08d3) * u128::from(right ^ 0x1319_8a2e_0370_7344);
    product as u64 ^ (product >> 64) as u64
}

/// Computes and caches the keys of one program's predicates, constants and rules.
pub(super) struct NameHasher<'p> {
    pub program: &'p Program,
    /// In each cache, zero marks a key that has not been computed.
    predicates: Vec<u64>,
    constants: Vec<u64>,
    rules: Vec<u64>,
}

#[inline]
fn get_or_compute(cache: &mut [u64], index: u32, compute: impl FnOnce() -> u64) -> u64 {
    let Some(key) = cache.get_mut(index as usize) else { return 0 };
    if *key == 0 {
        *key = compute();
    }
    *key
}

impl<'p> NameHasher<'p> {
    pub fn new(program: &'p Program) -> Self {
        let predicates = vec![0; program.symbols.predicates.len()];
        let constants = vec![0; program.symbols.constants.len()];
        Self { program, predicates, constants, rules: vec![0; program.rules.len()] }
    }

    /// Returns zero for a predicate that occurs only in a query.
    #[inline]
    pub fn hash_predicate(&mut self, predicate: PredicateId) -> u64 {
        get_or_compute(&mut self.predicates, predicate, || {
            let predicate = &self.program.symbols.predicates[predicate as usize];
            xxh3_64_with_seed(predicate.name.as_bytes(), 1 + predicate.arity as u64)
        })
    }

    /// Returns zero for a constant that occurs only in a query.
    #[inline]
    pub fn hash_constant(&mut self, value: Value) -> u64 {
        get_or_compute(&mut self.constants, value, || {
            match &self.program.symbols.constants[value as usize] {
                Constant::Integer(integer) => combine_hashes(1, *integer as u64),
                Constant::Symbol(name) => xxh3_64(name.as_bytes()),
            }
        })
    }

    /// Hashes the atoms of a rule, independently of its variable names.
    pub fn hash_rule(&mut self, rule_index: usize) -> u64 {
        if self.rules[rule_index] == 0 {
            let rule = &self.program.rules[rule_index];
            let mut atoms = vec![(&rule.head, false)];
            for_each_atom(&rule.body, &mut |atom, negation| atoms.push((atom, negation.is_some())));
            self.rules[rule_index] = atoms.into_iter().fold(0, |key, (atom, is_negated)| {
                let key = combine_hashes(
                    combine_hashes(key, is_negated.into()),
                    self.hash_predicate(atom.predicate),
                );
                atom.terms.iter().fold(key, |key, &term| match term {
                    Term::Variable(variable) => combine_hashes(key, variable.into()),
                    Term::Constant(value) => combine_hashes(key, self.hash_constant(value)),
                })
            });
        }
        self.rules[rule_index]
    }
}

/// Distinct keys, indexed in insertion order.
pub(super) type KeySet = indexmap::IndexSet<u64, foldhash::fast::FixedState>;
