//! The one-hot encoding of an atom: its predicate, and the term at each argument position.

use crate::goal::{FREE, is_free};
use crate::guide::keys::{KeySet, NameHasher};
use crate::program::Program;

/// The number of distinct variable names in the encoding.
pub(super) const VARIABLE_COUNT: u32 = 10;
/// Arguments beyond this position are not encoded.
const MAX_ARITY: usize = 6;
/// Predicates beyond this count share one input, and so do the further constants at each position.
const MAX_NAMES: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq)]
pub(in crate::guide) struct Alphabet {
    pub predicates: KeySet,
    /// The arity of each predicate, capped at [`MAX_ARITY`].
    pub arities: Vec<u64>,
    pub constants: KeySet,
}

impl Alphabet {
    pub fn from_programs(programs: &[&Program]) -> Self {
        let mut alphabet = Self::default();
        for program in programs {
            let mut hasher = NameHasher::new(program);
            for (id, predicate) in (0..).zip(&program.symbols.predicates) {
                if alphabet.arities.len() < MAX_NAMES
                    && alphabet.predicates.insert(hasher.hash_predicate(id))
                {
                    alphabet.arities.push(predicate.arity.min(MAX_ARITY) as u64);
                }
            }
            let constants = (0..program.symbols.constants.len() as u32).take(MAX_NAMES);
            alphabet.constants.extend(constants.map(|value| hasher.hash_constant(value)));
            alphabet.constants.truncate(MAX_NAMES);
        }
        alphabet
    }

    fn max_arity(&self) -> usize {
        self.arities.iter().max().map_or(0, |&arity| MAX_ARITY.min(arity as usize))
    }

    fn term_count(&self) -> usize {
        VARIABLE_COUNT as usize + self.constants.len() + 1
    }

    /// Returns the length of the encoding.
    pub fn input_count(&self) -> usize {
        self.predicates.len() + 1 + self.max_arity() * self.term_count()
    }

    /// Converts an atom from the ids of a program to the indices of this alphabet.
    pub fn translate_atom(&self, hasher: &mut NameHasher, atom: &[u32]) -> Vec<u32> {
        let get_index =
            |names: &KeySet, key| names.get_index_of(&key).unwrap_or(names.len()) as u32;
        let predicate = get_index(&self.predicates, hasher.hash_predicate(atom[0]));
        let terms = atom[1..].iter().take(self.max_arity()).map(|&value| match is_free(value) {
            true => FREE + (value - FREE) % VARIABLE_COUNT,
            false => get_index(&self.constants, hasher.hash_constant(value)),
        });
        [predicate].into_iter().chain(terms).collect()
    }

    /// Yields the indices of the nonzero inputs for a translated `atom`.
    pub fn list_features(&self, atom: &[u32]) -> impl Iterator<Item = u32> {
        let starts = (self.predicates.len() as u32 + 1..).step_by(self.term_count());
        let term = |value| if is_free(value) { value - FREE } else { VARIABLE_COUNT + value };
        [atom[0]]
            .into_iter()
            .chain(atom[1..].iter().zip(starts).map(move |(&value, start)| start + term(value)))
    }
}
