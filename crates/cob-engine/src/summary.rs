//! The metadata of a trained engine.

use cob_kg::Report;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::curve::Curve;

/// The settings, length and validation scores of an engine's training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The engine's settings, including the seed. They stay JSON so that a build without the engine
    /// preserves them. [`parse_settings`](Self::parse_settings) gives the typed form.
    pub settings: serde_json::Value,
    /// The number of optimiser steps.
    pub updates: u64,
    /// False if the training was interrupted.
    pub finished: bool,
    /// The scores on validation queries, if the graph has any.
    pub validation: Option<Report>,
    /// The loss history.
    #[serde(default, skip_serializing_if = "Curve::is_empty")]
    pub curve: Curve,
}

impl Summary {
    /// Returns the mean reciprocal rank over the positive validation queries.
    pub fn mrr(&self) -> Option<f64> {
        Some(self.validation.as_ref()?.positive?.mrr)
    }

    /// Deserializes the settings, or returns `None` if they are not a `T`.
    ///
    /// ```
    /// let mut summary = cob_engine::Summary::default();
    /// summary.settings = serde_json::json!({ "dim": 32 });
    /// assert_eq!(summary.parse_settings::<cob_box::BoxConfig>().map(|config| config.dim), Some(32));
    /// ```
    pub fn parse_settings<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.settings).ok()
    }
}
