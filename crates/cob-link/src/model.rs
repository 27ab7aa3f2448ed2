//! The trained model: an embedding, mined rules, a similarity index and two calibration MLPs.

use std::fmt;
use std::sync::Arc;

use cob_compute::Device;
use cob_kg::Graph;
use serde::{Deserialize, Serialize};

use crate::complex::embedding::Embedding;
use crate::config::{Features, Propagation, Recipe};
use crate::error::Result;
use crate::network::mlp::CalibrationMlp;
use crate::rules::Rule;
use crate::similarity::SimilarityIndex;

/// The settings that are stored with a model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ModelSettings {
    pub recipe: Recipe,
    pub features: Features,
    pub propagation: Propagation,
}

/// A trained link predictor, which a [`LinkEngine`](crate::LinkEngine) queries.
///
/// It runs on the CPU, because inference is interleaved with graph traversals. Clones share their
/// weights.
///
/// ```
#[doc = include_str!("doctest_setup.txt")]
/// # let model = train_model()?;
/// model.check_graph(&graph)?;
/// assert_eq!(model.propagation(), Propagation::default());
/// assert!(model.rules().iter().any(|rule| rule.confidence() > 0.8));
/// # Ok::<(), LinkError>(())
/// ```
#[derive(Clone)]
pub struct LinkModel {
    pub(crate) cpu: Device,
    pub(crate) settings: ModelSettings,
    pub(crate) embedding: Arc<Embedding>,
    /// The mined rules, sorted.
    pub(crate) rules: Arc<[Rule]>,
    pub(crate) similarity: Arc<SimilarityIndex>,
    /// Predicts whether a head has any missing edge of a hop.
    pub(crate) missing_edge_mlp: Arc<CalibrationMlp>,
    /// Predicts whether a candidate is a missing tail.
    pub(crate) calibrator_mlp: Arc<CalibrationMlp>,
}

impl LinkModel {
    /// Returns the mined rules, sorted by head. Each direction of a relation has its own rules.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Returns the complex dimension of the embedding.
    pub fn rank(&self) -> usize {
        self.embedding.rank()
    }

    /// Returns the recipe that the embedding was trained with.
    pub fn recipe(&self) -> Recipe {
        self.settings.recipe
    }

    /// Returns the propagation settings that a new engine uses.
    pub fn propagation(&self) -> Propagation {
        self.settings.propagation
    }

    /// Checks that `graph` has as many entities and relations as the model.
    ///
    /// # Errors
    /// Returns [`LinkError::GraphMismatch`](crate::LinkError::GraphMismatch) if a count differs.
    pub fn check_graph(&self, graph: &Graph) -> Result<()> {
        self.embedding.check_graph(graph)
    }
}

impl fmt::Debug for LinkModel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LinkModel")
            .field("rank", &self.rank())
            .field("rule_count", &self.rules.len())
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
