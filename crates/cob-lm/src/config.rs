//! The settings of COB-LM.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::error::{LmError, Result};

/// The architecture and the fine-tuning settings of COB-LM.
///
/// ```
/// use cob_lm::LmConfig;
///
/// assert!(LmConfig::default().uses_holdout());
/// assert!(!LmConfig::paper().has_prior());
/// let error = LmConfig { batch: 0, ..LmConfig::default() }.validate().unwrap_err();
/// assert_eq!(error.to_string(), "the setting lm.batch must be from 1 to 4096, but is 0");
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LmConfig {
    /// The T5 checkpoint to fine-tune: a name on the Hugging Face Hub, or a directory.
    pub base: String,
    /// The representation of entities in the input and of answers in the output.
    pub form: Form,
    /// Whether the model corrects the scores of a prior. Otherwise its own logits are the scores.
    pub prior: bool,
    /// Whether the chain of boxes is fused into the model.
    pub fusion: bool,
    /// The seed for the initialisation of the added layers and for the training queries.
    pub seed: u64,
    /// The number of queries in an optimiser step.
    pub batch: usize,
    /// The peak learning rate for T5's weights. At 0 they are frozen, and steps are faster.
    pub rate: f64,
    /// The peak learning rate for the layers that COB-LM adds.
    pub new_rate: f64,
    /// The maximum number of tokens of retrieved triples in a prompt. For [`Form::Text`], it limits
    /// the whole prompt.
    pub context_tokens: usize,
    /// The fraction of the triples that a [`HoldoutTask`](crate::HoldoutTask) holds out. 0 disables
    /// holdout training.
    pub held_back: f64,
    /// With holdout training, the number of the prior's best candidates that the model reranks.
    pub shortlist: usize,
    /// With holdout training, the number of the prior's predictions in a prompt.
    pub guesses: usize,
    /// With holdout training, the weight of T5's correction. It is small by default, because T5
    /// overfits the held-out triples.
    pub weight: f32,
    /// Without holdout training, the maximum fraction of edges that a training prompt omits.
    pub hidden_edges: f64,
    /// The maximum number of entities whose names T5 encodes, in descending order of degree.
    pub names: usize,
    /// For [`Form::Text`], the maximum number of tokens in an output.
    pub answer_tokens: usize,
    /// The floating-point type of T5's matrix products.
    pub precision: Precision,
}

/// The representation of entities in the input and of answers in the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// An entity is one token, and one decoder step ranks the answers.
    Tokens,
    /// As in the paper, an entity is its id in decimal digits, and the decoder generates a list.
    Text,
}

/// The floating-point type of T5's matrix products. Weights are always stored and updated in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    /// bf16 on a GPU or CPU that has instructions for it, and f32 elsewhere.
    Auto,
    /// f32.
    F32,
    /// bf16, which is slow on a CPU that lacks it. A GPU that lacks it uses f32.
    Bf16,
}

impl Default for LmConfig {
    fn default() -> Self {
        Self {
            base: "google/flan-t5-small".into(),
            form: Form::Tokens,
            prior: true,
            fusion: true,
            seed: 0,
            batch: 16,
            rate: 3e-4,
            new_rate: 2e-3,
            context_tokens: 16,
            held_back: 0.1,
            shortlist: 128,
            guesses: 8,
            weight: 0.125,
            hidden_edges: 0.4,
            names: 100_000,
            answer_tokens: 128,
            precision: Precision::Auto,
        }
    }
}

impl LmConfig {
    /// The model and the settings of the COB-LM paper.
    pub fn paper() -> Self {
        Self {
            form: Form::Text,
            prior: false,
            rate: 5e-5,
            new_rate: 5e-5,
            context_tokens: 512,
            held_back: 0.0,
            hidden_edges: 0.0,
            names: 0,
            ..Self::default()
        }
    }

    /// Returns true if the model corrects a prior. [`Form::Text`] never does.
    pub fn has_prior(&self) -> bool {
        self.prior && self.form == Form::Tokens
    }

    /// Returns true if the model is trained on a [`HoldoutTask`](crate::HoldoutTask).
    pub fn uses_holdout(&self) -> bool {
        self.has_prior() && self.held_back > 0.0
    }

    /// Checks the range of every setting.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Setting`] for the first setting that is out of range.
    pub fn validate(&self) -> Result<()> {
        check_range("batch", self.batch, 1..=4096, "from 1 to 4096")?;
        check_range("rate", self.rate, 0.0..=1.0, "from 0 to 1")?;
        check_range("new_rate", self.new_rate, 0f64.next_up()..=1.0, "above 0 and at most 1")?;
        check_range("context_tokens", self.context_tokens, 0..=2048, "at most 2048")?;
        check_range("held_back", self.held_back, 0.0..=0.5, "from 0 to 0.5")?;
        check_range("shortlist", self.shortlist, 2..=4096, "from 2 to 4096")?;
        check_range("guesses", self.guesses, 0..=256, "at most 256")?;
        check_range("weight", self.weight, 0.0..=1.0, "from 0 to 1")?;
        check_range("hidden_edges", self.hidden_edges, 0.0..=1.0, "from 0 to 1")?;
        check_range("names", self.names, 0..=10_000_000, "at most 10,000,000")?;
        check_range("answer_tokens", self.answer_tokens, 16..=1024, "from 16 to 1024")
    }
}

fn check_range<T: PartialOrd + ToString>(
    name: &'static str,
    value: T,
    range: RangeInclusive<T>,
    expected: &'static str,
) -> Result<()> {
    match range.contains(&value) {
        true => Ok(()),
        false => Err(LmError::Setting { name, expected, value: value.to_string() }),
    }
}
