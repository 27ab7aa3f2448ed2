//! The experiments of the COB-LM paper. Each variant is a separate model.

mod results;
mod variant;

use std::path::{Path, PathBuf};

use cob::kg::Shape;
use cob::{Dataset, EngineKind, Model, Outcome, Split, TrainConfig, Training};
use serde::Serialize;
use serde_json::json;

pub use self::results::VariantResult;
use self::results::{ReportedSettings, load_or_evaluate, read_json, write_json};
pub use self::variant::{PAPER_TABLES, PaperTable, Variant};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::queries::{QueryOptions, QuerySet};

/// The second base model of Table 3.
const DEFAULT_OTHER_BASE: &str = "allenai/unifiedqa-t5-small";
/// A model with the same architecture, for when [`DEFAULT_OTHER_BASE`] cannot be fetched.
const FALLBACK_OTHER_BASE: &str = "google-t5/t5-small";

/// The settings of [`run_paper_experiments`].
#[derive(Clone, Debug)]
pub struct PaperConfig {
    /// The settings that the variants share. `length` applies to each training.
    pub training: TrainConfig,
    /// The test queries, of the last split by default. Those with negation are left out.
    pub queries: QueryOptions,
    /// The second base model of Table 3, as a Hugging Face name or a directory. `None` selects
    /// `allenai/unifiedqa-t5-small`, or `google-t5/t5-small` if that cannot be fetched.
    pub other_base: Option<String>,
}

impl Default for PaperConfig {
    fn default() -> Self {
        Self {
            training: TrainConfig { engines: vec![EngineKind::Lm], ..TrainConfig::paper() },
            queries: QueryOptions::default(),
            other_base: None,
        }
    }
}

/// The result of [`run_paper_experiments`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PaperResults {
    /// The name of the protocol that the queries follow.
    pub protocol: &'static str,
    /// The split that adds the hard answers.
    pub split: Split,
    /// The number of test queries.
    #[serde(skip)]
    pub query_count: usize,
    /// The result of each variant. [`PAPER_TABLES`] groups them as the paper does.
    pub rows: Vec<VariantResult>,
}

/// Trains and evaluates every [`Variant`] on `dataset`. This needs the feature `lm`.
///
/// `output_directory` receives a model and a result file for each variant, and a repeated call
/// resumes from them. `run_training` runs each training, so it can set the device and observe or
/// stop the training.
///
/// ```no_run
/// # use std::path::Path;
/// # use cob::Dataset;
/// # use cob_eval::{PaperConfig, run_paper_experiments};
/// let dataset = Dataset::open("fixtures/countries")?;
/// let config = PaperConfig::default();
/// let directory = Path::new("tables");
/// let results = run_paper_experiments(&dataset, &config, directory, |t| t.run(), &mut |_| {})?;
/// assert_eq!(results.rows.len(), 6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// Returns [`Error::SettingsMismatch`] if `output_directory` holds experiments with other settings,
/// and [`Error::Interrupted`] if a training is stopped. Also fails if a base model cannot be
/// fetched, or if a training or an evaluation fails.
pub fn run_paper_experiments(
    dataset: &Dataset,
    config: &PaperConfig,
    output_directory: &Path,
    mut run_training: impl FnMut(Training) -> cob::Result<Outcome>,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<PaperResults> {
    let get_model_path = |variant: Variant| output_directory.join(variant.name());
    let other_base = config
        .other_base
        .clone()
        .unwrap_or_else(|| select_other_base(&get_model_path(Variant::OtherBase)));
    Variant::CobLm.derive_config(&config.training, &other_base)?.validate()?;
    #[cfg(feature = "lm")]
    fetch_base_model(&config.training.lm.base)?;
    fetch_base_model(&other_base)?;
    record_settings(output_directory.join("settings.json"), &config.training, &other_base)?;

    let mut train_variant = |variant: Variant| -> Result<Model> {
        tracing::info!("{}: training", variant.name());
        let variant_config = variant.derive_config(&config.training, &other_base)?;
        let training = Training::new(dataset.clone(), variant_config);
        let outcome = run_training(training.into_folder(get_model_path(variant)).resume(true))?;
        outcome.finished.then_some(outcome.model).ok_or(Error::Interrupted)
    };
    let box_model = train_variant(Variant::Boxes)?;
    let split = config.queries.split.or(Some(box_model.last_split()));
    let options = QueryOptions { split, ..config.queries.clone() };
    let QuerySet { mut cases, split, protocol } =
        QuerySet::load_or_sample(&box_model, &options, &Shape::POSITIVE)?;
    cases.retain(|case| !case.query.has_negation());

    let mut rows = Vec::new();
    for variant in [Variant::Exact, Variant::Boxes] {
        rows.push(load_or_evaluate(variant, &box_model, &cases, output_directory, on_progress)?);
    }
    for variant in [Variant::Lm, Variant::LmFt, Variant::CobLm, Variant::OtherBase] {
        // Every language model starts from the same boxes.
        let model_path = get_model_path(variant);
        if !model_path.join("manifest.json").exists() {
            box_model.save(&model_path)?;
        }
        let model = train_variant(variant)?;
        rows.push(load_or_evaluate(variant, &model, &cases, output_directory, on_progress)?);
    }
    Ok(PaperResults { protocol, split, query_count: cases.len(), rows })
}

/// Writes the settings to `path`, or fails if that file already holds different ones.
fn record_settings(path: PathBuf, training: &TrainConfig, other_base: &str) -> Result<()> {
    let settings = json!({ "training": training, "other_base": other_base });
    match read_json::<serde_json::Value>(&path) {
        Some(saved) if saved != settings => Err(Error::SettingsMismatch { path }),
        Some(_) => Ok(()),
        None => write_json(&path, &settings),
    }
}

/// Returns the base of the model in `model_path`, or else the first default that can be fetched.
fn select_other_base(model_path: &Path) -> String {
    let model = Model::open(model_path).ok();
    let saved = model.and_then(|model| ReportedSettings::from_model(&model, EngineKind::Lm)?.base);
    saved.unwrap_or_else(|| match fetch_base_model(DEFAULT_OTHER_BASE) {
        Ok(()) => DEFAULT_OTHER_BASE.into(),
        Err(error) => {
            tracing::info!("{error}; Table 3 uses {FALLBACK_OTHER_BASE} instead");
            FALLBACK_OTHER_BASE.into()
        }
    })
}

/// Downloads a base model if necessary, so that a missing one fails before any training.
#[cfg_attr(not(feature = "lm"), expect(unused_variables))]
fn fetch_base_model(name: &str) -> cob::Result<()> {
    #[cfg(feature = "lm")]
    cob::lm::BaseModel::fetch(name)?;
    Ok(())
}
