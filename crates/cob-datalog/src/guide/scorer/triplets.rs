//! Triplets of an anchor, an atom that unifies with it, and one that does not.
//!
//! An atom here is a predicate's index in the [`Alphabet`], followed for each argument by a
//! constant's index, or by [`FREE`] plus a variable index below [`VARIABLE_COUNT`].

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::alphabet::{Alphabet, VARIABLE_COUNT};
use super::config::EmbeddingConfig;
use crate::goal::{self, FREE, is_free};
use crate::random::Random;

/// The probability that a random argument is a variable.
const VARIABLE_PROBABILITY: f64 = 0.4;
/// The maximum number of attempts to sample a positive or negative atom.
const MAX_ATTEMPTS: usize = 50;
/// The mean number of triplets for which one atom of the random pool is the anchor.
const TRIPLETS_PER_ANCHOR: usize = 10;

pub(super) type Triplet = [Vec<u32>; 3];

/// Returns true if two atoms unify after their variables have been renamed apart.
pub(super) fn are_unifiable(left: &[u32], right: &[u32]) -> bool {
    let mut arguments = right[1..].to_vec();
    goal::canonicalize_variables(&mut arguments);
    let mut slots: Vec<_> = (FREE..FREE + VARIABLE_COUNT).collect();
    left[0] == right[0] && goal::unify_atom(&goal::to_atom(left), &arguments, &mut slots)
}

struct TripletSampler<'left> {
    alphabet: &'left Alphabet,
    random: &'left mut Random,
}

/// Samples up to `config.triplets` triplets. A very small alphabet may allow none.
pub(super) fn sample_triplets(
    alphabet: &Alphabet,
    config: &EmbeddingConfig,
    random: &mut Random,
) -> Vec<Triplet> {
    if alphabet.arities.is_empty() {
        return Vec::new();
    }
    let mut sampler = TripletSampler { alphabet, random };
    let mut pool: Vec<_> = (0..config.triplets.div_ceil(TRIPLETS_PER_ANCHOR))
        .map(|_| sampler.sample_atom(config.repeated))
        .collect();
    pool.sort_unstable();
    let triplets = (0..2 * config.triplets).filter_map(|_| match config.mutation {
        true => sampler.sample_by_mutation(config.repeated),
        false => sampler.sample_from_pool(&pool),
    });
    triplets.take(config.triplets).collect()
}

impl TripletSampler<'_> {
    fn sample_variable(&mut self) -> u32 {
        FREE + self.random.random_range(0..VARIABLE_COUNT)
    }

    /// The highest index represents every constant that the alphabet lacks.
    fn sample_constant(&mut self) -> u32 {
        self.random.random_range(0..=self.alphabet.constants.len() as u32)
    }

    fn sample_term(&mut self) -> u32 {
        if self.random.random_bool(VARIABLE_PROBABILITY) {
            self.sample_variable()
        } else {
            self.sample_constant()
        }
    }

    /// Returns an atom with a random predicate and `arguments`, truncated or padded with random
    /// terms to its arity.
    fn sample_with_arguments(&mut self, arguments: &[u32]) -> Vec<u32> {
        let predicate = self.random.random_range(0..self.alphabet.arities.len());
        let arity = self.alphabet.arities[predicate] as usize;
        let terms = (0..arity)
            .map(|index| arguments.get(index).copied().unwrap_or_else(|| self.sample_term()));
        [predicate as u32].into_iter().chain(terms).collect()
    }

    /// Returns a random atom, which repeats a term with probability `repeat_probability`.
    fn sample_atom(&mut self, repeat_probability: f64) -> Vec<u32> {
        let mut atom = self.sample_with_arguments(&[]);
        if atom.len() > 2 && self.random.random_bool(repeat_probability) {
            atom[2] = atom[1];
            atom[1..].shuffle(self.random);
        }
        atom
    }

    /// The baseline method, which samples all three atoms from the sorted `pool`.
    fn sample_from_pool(&mut self, pool: &[Vec<u32>]) -> Option<Triplet> {
        let anchor = pool.choose(self.random)?;
        let suffix = &pool[pool.partition_point(|atom| atom[0] < anchor[0])..];
        let same_predicate = &suffix[..suffix.partition_point(|atom| atom[0] == anchor[0])];
        let mut sample_candidate = |candidates: &[Vec<u32>], should_unify| {
            let mut samples = (0..MAX_ATTEMPTS).filter_map(|_| candidates.choose(self.random));
            samples
                .find(|&other| other != anchor && are_unifiable(anchor, other) == should_unify)
                .cloned()
        };
        Some([
            anchor.clone(),
            sample_candidate(same_predicate, true)?,
            sample_candidate(pool, false)?,
        ])
    }

    /// Mutates the anchor to obtain the other two atoms. Each mutation is checked by unification,
    /// because it can have the opposite effect, as when one `X` of `p(X, X)` becomes a constant.
    fn sample_by_mutation(&mut self, repeat_probability: f64) -> Option<Triplet> {
        let anchor = self.sample_atom(repeat_probability);
        let mut sample_mutation = |should_unify| {
            let mut mutations = (0..MAX_ATTEMPTS).map(|_| self.mutate_atom(&anchor, should_unify));
            mutations
                .find(|other| *other != anchor && are_unifiable(&anchor, other) == should_unify)
        };
        let positive = sample_mutation(true)?;
        let negative = sample_mutation(false)?;
        Some([anchor, positive, negative])
    }

    /// If `should_unify` is set, variables become arbitrary terms and constants become variables.
    /// Otherwise the predicate changes, or terms become random constants.
    fn mutate_atom(&mut self, anchor: &[u32], should_unify: bool) -> Vec<u32> {
        if !should_unify && self.random.random_bool(0.3) {
            return self.sample_with_arguments(&anchor[1..]);
        }
        let mut atom = anchor.to_vec();
        for term in &mut atom[1..] {
            if self.random.random_bool(0.5) {
                *term = match (should_unify, is_free(*term)) {
                    (true, true) => self.sample_term(),
                    (true, false) => self.sample_variable(),
                    (false, _) => self.sample_constant(),
                };
            }
        }
        atom
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::Program;

    #[test]
    fn a_repeated_variable_takes_one_value() {
        let x = FREE;
        let y = FREE + 1;
        assert!(are_unifiable(&[0, x, x], &[0, 1, 1]) && are_unifiable(&[0, x, 1], &[0, 2, x]));
        assert!(!are_unifiable(&[0, x, x], &[0, 1, 2]) && !are_unifiable(&[0, 1, 2], &[0, y, y]));
        assert!(!are_unifiable(&[0, x, y], &[1, x, y]));
    }

    #[test]
    fn anchors_repeat_a_term_at_the_configured_rate() {
        let facts: String =
            (0..100).map(|index| format!("p{}(a{index}, b{index}). ", index % 5)).collect();
        let alphabet = Alphabet::from_programs(&[&Program::parse(&facts).unwrap()]);
        for (config, range) in
            [(EmbeddingConfig::default(), 0.55..0.67), (EmbeddingConfig::previous(), 0.0..0.06)]
        {
            let config = EmbeddingConfig { triplets: 2000, ..config };
            let triplets = sample_triplets(&alphabet, &config, &mut Random::seed_from_u64(0));
            assert_eq!(triplets.len(), 2000);
            assert!(triplets.iter().all(|[anchor, positive, negative]| are_unifiable(
                positive, anchor
            ) && !are_unifiable(
                negative, anchor
            )));
            let repeated = triplets.iter().filter(|[anchor, ..]| anchor[1] == anchor[2]).count();
            assert!(range.contains(&(repeated as f64 / 2000.0)), "{repeated}");
        }
    }
}
