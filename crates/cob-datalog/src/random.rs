//! The random number generator of program generation and guide training.

/// A fixed algorithm, so that a seed gives the same result on every platform.
pub(crate) type Random = rand_xoshiro::Xoshiro256PlusPlus;
