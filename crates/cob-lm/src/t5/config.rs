//! The fields of a checkpoint's `config.json` that define the model.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{LmError, Result};
use crate::files::read_json;

/// The upper bound of every size in a config.
const MAX_SIZE: i64 = 1 << 24;

/// The feed-forward activation: of the original T5, of T5 1.1 and FLAN-T5, or of UL2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activation {
    Relu,
    GatedGelu,
    GatedSilu,
}

/// The names and the defaults are those of Hugging Face transformers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct T5Config {
    model_type: String,
    pub vocab_size: i64,
    pub d_model: i64,
    pub d_kv: i64,
    pub d_ff: i64,
    pub num_heads: i64,
    pub num_layers: i64,
    num_decoder_layers: Option<i64>,
    pub relative_attention_num_buckets: i64,
    pub relative_attention_max_distance: i64,
    pub layer_norm_epsilon: f64,
    pub feed_forward_proj: Activation,
    pub tie_word_embeddings: bool,
    scale_decoder_outputs: Option<bool>,
    pub decoder_start_token_id: u32,
    pub eos_token_id: u32,
}

impl Default for T5Config {
    fn default() -> Self {
        Self {
            model_type: "t5".into(),
            vocab_size: 32128,
            d_model: 512,
            d_kv: 64,
            d_ff: 2048,
            num_heads: 8,
            num_layers: 6,
            num_decoder_layers: None,
            relative_attention_num_buckets: 32,
            relative_attention_max_distance: 128,
            layer_norm_epsilon: 1e-6,
            feed_forward_proj: Activation::Relu,
            tie_word_embeddings: true,
            scale_decoder_outputs: None,
            decoder_start_token_id: 0,
            eos_token_id: 1,
        }
    }
}

impl T5Config {
    pub fn read_file(path: &Path) -> Result<Self> {
        let create_error = |reason: String| Err(LmError::from_file_error(path, reason));
        let mut json: Value = read_json(path)?;
        let model_type = &json["model_type"];
        if model_type != "t5" && model_type != "mt5" {
            return create_error(format!(
                "the model_type is {model_type}, and only \"t5\" and \"mt5\" are supported, as in google/flan-t5-small"
            ));
        }
        if model_type == "mt5" {
            apply_mt5_defaults(&mut json);
        }
        let config =
            Self::deserialize(json).map_err(|error| LmError::from_file_error(path, error))?;
        let bucket_count = config.relative_attention_num_buckets;
        let max_special_token = config.eos_token_id.max(config.decoder_start_token_id);
        let sizes = [
            ("vocab_size", config.vocab_size, i64::from(max_special_token) + 1),
            ("d_model", config.d_model, 1),
            ("d_kv", config.d_kv, 1),
            ("d_ff", config.d_ff, 1),
            ("num_heads", config.num_heads, 1),
            ("num_layers", config.num_layers, 1),
            ("num_decoder_layers", config.decoder_layer_count(), 1),
            ("relative_attention_num_buckets", bucket_count, 4),
            (
                "relative_attention_max_distance",
                config.relative_attention_max_distance,
                bucket_count / 2 + 1,
            ),
        ];
        match sizes.into_iter().find(|&(_, size, min)| !(min..=MAX_SIZE).contains(&size)) {
            Some((name, size, min)) => {
                create_error(format!("{name} is {size}, and must be from {min} to {MAX_SIZE}"))
            }
            None => Ok(config),
        }
    }

    pub fn decoder_layer_count(&self) -> i64 {
        self.num_decoder_layers.unwrap_or(self.num_layers)
    }

    /// Returns the factor by which the original T5 scales the decoder's output before the head.
    pub fn output_scale(&self) -> f64 {
        let is_scaled = self.scale_decoder_outputs.unwrap_or(self.tie_word_embeddings);
        if is_scaled { (self.d_model as f64).powf(-0.5) } else { 1.0 }
    }
}

/// Fills in the absent fields for which `MT5Config` and `T5Config` of transformers differ.
fn apply_mt5_defaults(config: &mut Value) {
    // transformers 4 scales mT5's output if `tie_word_embeddings` is true, and its default is
    // false. transformers 5 never scales it, and always writes true.
    let major_version = config["transformers_version"]
        .as_str()
        .and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    let is_scaled =
        config["tie_word_embeddings"] == true && major_version.is_none_or(|major| major < 5);
    for (field, default) in [
        ("scale_decoder_outputs", json!(is_scaled)),
        ("feed_forward_proj", json!(Activation::GatedGelu)),
        ("vocab_size", json!(250_112)),
        ("d_ff", json!(1024)),
        ("num_layers", json!(8)),
        ("num_heads", json!(6)),
    ] {
        if config[field].is_null() {
            config[field] = default;
        }
    }
}
