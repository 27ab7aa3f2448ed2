//! The metrics of one variant, and the files that cache them.

use std::fs;
use std::path::Path;

use cob::kg::{Case, OpenBookReport};
use cob::{EngineKind, Model, Report, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::variant::Variant;
use crate::error::Result;
use crate::progress::{Progress, track_progress};

/// The metrics of one variant under both protocols.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VariantResult {
    /// The variant.
    pub variant: Variant,
    /// The name of the base model, if the variant is a language model.
    pub base: Option<String>,
    /// The number of training queries.
    #[serde(rename = "examples")]
    pub example_count: u64,
    /// The ranking metrics.
    pub standard: Report,
    /// The metrics under the open-book protocol.
    pub open_book: OpenBookReport,
}

#[derive(Serialize, Deserialize)]
struct CachedResult {
    #[serde(flatten)]
    result: VariantResult,
    #[serde(rename = "conditions")]
    key: CacheKey,
}

/// The inputs that a result depends on. The variant is evaluated again if they change.
#[derive(PartialEq, Serialize, Deserialize)]
struct CacheKey {
    model: Option<Summary>,
    queries: Vec<String>,
}

/// The settings of the boxes or the language model that the tables report.
#[derive(Default, Deserialize)]
pub(super) struct ReportedSettings {
    pub base: Option<String>,
    #[serde(rename = "rate")]
    learning_rate: f64,
    #[serde(rename = "batch")]
    batch_size: u64,
}

impl ReportedSettings {
    pub fn from_model(model: &Model, engine: EngineKind) -> Option<Self> {
        find_summary(model, engine)?.parse_settings()
    }
}

fn find_summary(model: &Model, engine: EngineKind) -> Option<&Summary> {
    model.engines().find_map(|(kind, summary)| (kind == engine).then_some(summary))
}

/// Returns the result that `directory` has cached for `model` and `cases`, or computes and caches it.
pub(super) fn load_or_evaluate(
    variant: Variant,
    model: &Model,
    cases: &[Case],
    directory: &Path,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<VariantResult> {
    let name = variant.name();
    let engine = variant.engine();
    let path = directory.join(format!("{name}.json"));
    let summary = find_summary(model, engine);
    let queries = cases.iter().map(|case| case.query.to_text(model.dataset().vocabulary()));
    let key = CacheKey { model: summary.cloned(), queries: queries.collect() };
    if let Some(cached) = read_json::<CachedResult>(&path).filter(|cached| cached.key == key) {
        return Ok(cached.result);
    }

    tracing::info!("{name}: evaluating");
    let settings = ReportedSettings::from_model(model, engine).unwrap_or_default();
    let step_count = summary.filter(|_| settings.learning_rate != 0.0).map_or(0, |s| s.updates);
    let result = VariantResult {
        variant,
        base: settings.base,
        example_count: step_count * settings.batch_size,
        standard: track_progress(name, cases.len(), on_progress, |progress| {
            model.evaluate(engine, cases, progress)
        })?,
        open_book: track_progress(name, cases.len(), on_progress, |progress| {
            model.evaluate_open_book(engine, cases, progress)
        })?,
    };
    let cached = CachedResult { result, key };
    write_json(&path, &cached)?;
    Ok(cached.result)
}

/// Returns `None` if the file is missing or malformed, as it is after a kill during a write.
pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub(super) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let result = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, serde_json::to_vec(value)?));
    Ok(result.map_err(|cause| cob::Error::Write { path: path.into(), cause })?)
}
