//! The settings of a model and of its training.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::error::{LinkError, Result};

/// The settings for training a link model.
///
/// ```
/// use cob_link::LinkConfig;
///
/// assert!(LinkConfig { rank: Some(128), ..LinkConfig::default() }.validate().is_ok());
/// let error = LinkConfig { batch: 0, ..LinkConfig::default() }.validate().unwrap_err();
/// assert_eq!(error.to_string(), "the link setting `batch` must be from 1 to 4096, but is 0");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LinkConfig {
    /// The complex dimension of an embedding. With `None`, it is selected from the size of the
    /// graph and the number of updates.
    pub rank: Option<usize>,
    /// The maximum rank that is selected when `rank` is `None`.
    pub most_rank: usize,
    /// The maximum number of examples in an update. An example is a head, a hop and up to 16 tails.
    pub batch: usize,
    /// The initial learning rate, which is scaled down above rank 64 and decays linearly to zero.
    pub rate: f32,
    /// The recipes to compare at a low rank. The one that best predicts the held-out edges is used.
    pub recipes: Vec<Recipe>,
    /// The feature groups that the calibrator uses.
    #[serde(flatten)]
    pub features: Features,
    /// The model's default settings for query evaluation.
    #[serde(flatten)]
    pub propagation: Propagation,
    /// The seed of the initial weights, the batches and the calibrator.
    pub seed: u64,
}

/// The ComplEx hyperparameters whose best values depend on the graph.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    /// The weight of the N3 penalty.
    pub penalty: f32,
    /// The weight of the relation-prediction loss, relative to the tail-prediction loss.
    pub relation_weight: f32,
}

/// The feature groups of a candidate edge. Each can be disabled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Features {
    /// The ComplEx scores.
    pub embeddings: bool,
    /// Mined rules of two atoms, and their paths.
    pub rules: bool,
    /// Whether another relation links the pair, and mined rules of one atom.
    pub direct_links: bool,
    /// The edges of similar entities.
    pub neighbours: bool,
    /// Rules with constants.
    pub constants: bool,
}

/// The settings for propagating probabilities through a query.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Propagation {
    /// The maximum number of entities whose rows a projection computes. 0 disables predictions.
    pub beam: usize,
    /// The number of candidates that the calibrator scores in the row of an anchor.
    pub detail: usize,
    /// The number of candidates that the calibrator scores in the row of a beam entity.
    pub beam_detail: usize,
    /// The exponent for combining paths. At 1 they are treated as independent, and higher values
    /// favour the best path.
    pub power: f32,
    /// The exponent of a negation, whose probability is `(1 − p)^doubt`. A value above 1 accounts
    /// for a graph that is missing more edges than were held out.
    pub doubt: f32,
}

impl Default for LinkConfig {
    fn default() -> Self {
        Self {
            rank: None,
            most_rank: 512,
            batch: 256,
            rate: 0.25,
            recipes: vec![
                Recipe { penalty: 0.05, relation_weight: 0.0 },
                Recipe { penalty: 0.015, relation_weight: 0.0 },
                Recipe { penalty: 0.004, relation_weight: 0.0 },
                Recipe { penalty: 0.05, relation_weight: 1.0 },
            ],
            features: Features::default(),
            propagation: Propagation::default(),
            seed: 0,
        }
    }
}

impl Default for Features {
    fn default() -> Self {
        Self {
            embeddings: true,
            rules: true,
            direct_links: true,
            neighbours: true,
            constants: true,
        }
    }
}

impl Default for Propagation {
    fn default() -> Self {
        Self { beam: 32, detail: 2048, beam_detail: 128, power: 1.5, doubt: 8.0 }
    }
}

fn check_setting(
    name: &'static str,
    value: impl Debug,
    is_valid: bool,
    rule: &'static str,
) -> Result<()> {
    if is_valid {
        Ok(())
    } else {
        Err(LinkError::Setting { name, rule, value: format!("{value:?}") })
    }
}

impl LinkConfig {
    /// Validates the settings.
    ///
    /// # Errors
    /// Returns [`LinkError::Setting`] for the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let Self { rank, most_rank, batch, rate, ref recipes, .. } = *self;
        for (name, size) in
            [("rank", rank.unwrap_or(1)), ("most_rank", most_rank), ("batch", batch)]
        {
            check_setting(name, size, (1..=4096).contains(&size), "from 1 to 4096")?;
        }
        check_setting("rate", rate, rate > 0.0 && rate <= 10.0, "above 0 and at most 10")?;
        let is_valid = |recipe: &Recipe| {
            (0.0..=1.0).contains(&recipe.penalty) && (0.0..=100.0).contains(&recipe.relation_weight)
        };
        check_setting(
            "recipes",
            recipes,
            (1..=16).contains(&recipes.len()) && recipes.iter().all(is_valid),
            "1 to 16 recipes, each with `penalty` from 0 to 1 and `relation_weight` from 0 to 100",
        )?;
        self.propagation.validate()
    }
}

impl Propagation {
    /// Validates the settings.
    ///
    /// # Errors
    /// Returns [`LinkError::Setting`] for the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        let Self { beam, detail, beam_detail, power, doubt } = *self;
        check_setting("beam", beam, beam <= 4096, "at most 4096")?;
        check_setting("detail", detail, detail >= 2, "at least 2")?;
        check_setting("beam_detail", beam_detail, beam_detail >= 2, "at least 2")?;
        check_setting("power", power, (1.0..=3.0).contains(&power), "from 1 to 3")?;
        check_setting("doubt", doubt, (1.0..=100.0).contains(&doubt), "from 1 to 100")
    }

    /// Converts a probability `p` to the belief `p^power`.
    #[inline(always)]
    pub(crate) fn compute_belief(&self, probability: f32) -> f32 {
        match self.power {
            1.0 => probability,
            1.5 => probability * probability.sqrt(),
            2.0 => probability * probability,
            power => probability.powf(power),
        }
    }

    /// Converts a belief `p^power` back to the probability `p`.
    pub(crate) fn compute_probability(&self, belief: f32) -> f32 {
        belief.powf(self.power.recip())
    }
}
