//! The reader of the BetaE layout and its pickles.

pub(crate) mod layout;
pub(crate) mod pickle;
