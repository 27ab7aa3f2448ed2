//! Reproducible random number generators.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(crate) type Rng = Xoshiro256PlusPlus;

/// Returns a generator that depends only on `seed`, `purpose` and `index`. Changing a caller's
/// `purpose` changes the model that a seed produces.
pub(crate) fn create_rng(seed: u64, purpose: &str, index: u64) -> Rng {
    let mix = |state, word: u64| Rng::seed_from_u64(state).random::<u64>() ^ word;
    Rng::seed_from_u64(purpose.bytes().map(u64::from).chain([index]).fold(seed, mix))
}
