//! The language model's adapter in a build without the feature `lm`.

use std::sync::Arc;

use cob_kg::Engine;
use serde::{Deserialize, Serialize};

use super::profile::{DEPENDENCIES, LM_WEIGHTS, get_profile};
use crate::adapter::{Adapter, EngineProfile};
use crate::engine_config::{EngineConfig, MemoryEstimate, ProblemSize, Resources};
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::set::{EngineSet, View};
use crate::summary::Summary;
use crate::trainer::{StartError, StartingPoint, Trainer, TrainingContext};
use crate::weights::WeightsFormat;

fn create_unavailable_error() -> Error {
    let advice = "run it as `cargo xtask cob …`, or build it with the feature `lm`";
    Error::Request(format!("this build of cob has no language model; {advice}"))
}

/// The adapter of the language model, which this build cannot run.
#[derive(Debug)]
pub struct LmAdapter;

impl Adapter for LmAdapter {
    fn load_engine<'a>(&self, engines: &'a EngineSet, _: View) -> Result<Arc<dyn Engine + 'a>> {
        engines.get_trained(EngineKind::Lm)?;
        Err(create_unavailable_error())
    }

    fn weights_format(&self) -> Option<WeightsFormat> {
        Some(LM_WEIGHTS)
    }

    fn list_dependencies(&self) -> &'static [EngineKind] {
        DEPENDENCIES
    }

    fn get_profile(&self, summary: &Summary) -> EngineProfile {
        get_profile(summary)
    }

    fn check_available(&self) -> Result<()> {
        Err(create_unavailable_error())
    }
}

/// The language model's settings, which this build preserves without reading them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LmConfig(serde_json::Value);

impl EngineConfig for LmConfig {
    fn create_trainer(
        &self,
        _: &mut dyn TrainingContext,
        _: StartingPoint,
        _: &Resources,
    ) -> Result<Box<dyn Trainer>, StartError> {
        Err(create_unavailable_error().into())
    }

    fn estimate_memory(&self, _: ProblemSize, _: &Resources) -> MemoryEstimate {
        MemoryEstimate::default()
    }
}
