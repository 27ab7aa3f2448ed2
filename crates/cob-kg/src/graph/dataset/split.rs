//! The names of the three splits.

use serde::{Deserialize, Serialize};

/// A split of a [`Dataset`](crate::Dataset).
///
/// ```
/// use cob_kg::Split;
///
/// assert_eq!("valid".parse(), Ok(Split::Valid));
/// assert_eq!(Split::Test.to_string(), "test");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", parse_err_ty = UnknownSplit, parse_err_fn = UnknownSplit::new)]
pub enum Split {
    /// The triples that models are trained on.
    Train,
    /// Held out for tuning.
    Valid,
    /// Held out for the final evaluation.
    Test,
}

/// The error for a string that is not the name of a [`Split`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown split {0:?}; the splits are train, valid and test")]
pub struct UnknownSplit(String);

impl Split {
    /// All splits, in the order in which [`Dataset::graph`](crate::Dataset::graph) accumulates
    /// them.
    pub const ALL: [Self; 3] = [Self::Train, Self::Valid, Self::Test];
}

impl UnknownSplit {
    fn new(name: &str) -> Self {
        Self(name.into())
    }
}
