//! The files of a model directory.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{LmError, Result};

/// T5's architecture, in Hugging Face's format.
pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// Lists the shards of a checkpoint that has no single file of weights.
pub(crate) const SHARD_INDEX: &str = "model.safetensors.index.json";
/// A fine-tuned model's settings and calibration.
pub(crate) const METADATA: &str = "lm.json";
/// Adam's state. Only a checkpoint has this file.
pub(crate) const OPTIMISER: &str = "optimiser.safetensors";

/// Returns true if `name` is one path component of ASCII letters, digits, `-`, `_` and `.`.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Reads a text file, without the byte order mark that some editors add.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(path).map_err(|error| LmError::from_file_error(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn write_text(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).map_err(|error| LmError::from_write_error(path, error))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| LmError::from_file_error(path, error))
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value)
        .map_err(|error| LmError::from_write_error(path, error))?;
    write_text(path, &text)
}
