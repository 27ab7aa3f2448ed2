//! What every build knows about the language model, with or without the feature `lm`.

use serde::Deserialize;

use crate::adapter::EngineProfile;
use crate::kind::EngineKind;
use crate::summary::Summary;
use crate::weights::WeightsFormat;

pub(super) const LM_WEIGHTS: WeightsFormat = WeightsFormat::new("lm", "");
pub(super) const DEPENDENCIES: &[EngineKind] = &[EngineKind::Box, EngineKind::Link];

/// The maximum number of validation queries of each shape, for each form of the model.
const MAX_TOKEN_FORM_ROUNDS: usize = 150;
const MAX_TEXT_FORM_ROUNDS: usize = 9;

/// The saved settings that the profile depends on. Older models lack `form` and `held_back`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedSettings {
    prior: bool,
    form: Form,
    held_back: f64,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Form {
    #[default]
    Tokens,
    Text,
}

/// Returns true if the model was trained on a holdout split to rerank the link engine's answers.
pub(super) fn uses_holdout_prior(summary: &Summary) -> bool {
    let settings: SavedSettings = summary.parse_settings().unwrap_or_default();
    settings.prior && settings.form == Form::Tokens && settings.held_back > 0.0
}

pub(super) fn get_profile(summary: &Summary) -> EngineProfile {
    let max_rounds = match summary.parse_settings::<SavedSettings>().unwrap_or_default().form {
        Form::Tokens => MAX_TOKEN_FORM_ROUNDS,
        Form::Text => MAX_TEXT_FORM_ROUNDS,
    };
    EngineProfile {
        is_preferred: uses_holdout_prior(summary),
        is_slow: true,
        max_validation_rounds: Some(max_rounds),
        ..EngineProfile::default()
    }
}
