//! The content of `lm.json`: the state of a model other than its weights.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::config::{Form, LmConfig, Precision};
use crate::error::{LmError, Result};
use crate::files::read_json;
use crate::rank::Calibration;

const FORMAT_VERSION: u32 = 2;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Metadata {
    /// Absent in the first format, which had no name embeddings, holdout training or negation.
    #[serde(default, rename = "layout")]
    format_version: u32,
    #[serde(rename = "settings")]
    pub config: LmConfig,
    #[serde(rename = "updates")]
    pub step_count: u64,
    pub calibration: Calibration,
    /// The fingerprint of the box model that the model was trained with.
    #[serde(rename = "boxes")]
    pub box_fingerprint: u64,
    /// Whether the model was trained to correct an engine other than its box model.
    #[serde(default, rename = "other_prior")]
    pub has_external_prior: bool,
}

impl Metadata {
    pub fn new(config: LmConfig, box_fingerprint: u64) -> Self {
        let weight = if config.uses_holdout() { config.weight } else { 1.0 };
        Self {
            format_version: FORMAT_VERSION,
            step_count: 0,
            calibration: Calibration { weight, ..Calibration::default() },
            box_fingerprint,
            has_external_prior: config.uses_holdout(),
            config,
        }
    }

    pub fn read_file(path: &Path) -> Result<Self> {
        let mut metadata: Self = read_json(path)?;
        let version = metadata.format_version;
        if version > FORMAT_VERSION {
            let reason = format!(
                "the file was written by a newer release: its layout is {version}, and the \
                 latest supported layout is {FORMAT_VERSION}"
            );
            return Err(LmError::from_file_error(path, reason));
        }
        if version < FORMAT_VERSION {
            let precision = Precision::F32;
            metadata.config = LmConfig { held_back: 0.0, names: 0, precision, ..metadata.config };
        }
        metadata.config.validate().map_err(|error| LmError::from_file_error(path, error))?;
        Ok(metadata)
    }

    /// Returns true if the model's training queries include negation.
    pub fn supports_negation(&self) -> bool {
        self.format_version == FORMAT_VERSION
            && self.config.form == Form::Tokens
            && (self.has_external_prior || !self.config.prior)
    }
}
