//! Fitting the two calibration MLPs on held-out edges, which the features have not seen.
//!
//! Examples are importance-sampled and weighted by their inverse inclusion probabilities, so that a
//! prediction is the probability of a held-out edge among all heads, hops and tails.

pub(crate) mod edges;
mod labels;
mod refit;
mod rows;
