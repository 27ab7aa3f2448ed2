//! Choosing an engine of a set, and loading it.

use std::sync::Arc;

use cob_kg::Engine;

use crate::adapter::EngineProfile;
use crate::error::Result;
use crate::kind::EngineKind;
use crate::set::{EngineSet, View};
use crate::summary::Summary;

impl EngineSet {
    /// Returns the engine with the best validation MRR among those that this build can run. Another
    /// engine must beat a [preferred](EngineProfile::is_preferred) one by more than the sampling error.
    pub fn select_best_engine(&self) -> EngineKind {
        let get_sort_key = |kind: EngineKind, summary: &Summary| {
            let profile = kind.adapter().get_profile(summary);
            let metrics = summary.validation.as_ref().and_then(|report| report.positive);
            let sampling_error = 0.5 / metrics.map_or(1.0, |metrics| metrics.queries as f64).sqrt();
            let margin = if profile.is_preferred { sampling_error } else { 0.0 };
            (summary.finished, summary.mrr().unwrap_or_default() + margin, !profile.is_slow)
        };
        let available = self.iter_summaries().filter(|(kind, _)| kind.is_available());
        let keyed = available.map(|(kind, summary)| (kind, get_sort_key(kind, summary)));
        let best = keyed.reduce(|best, next| if next.1 > best.1 { next } else { best });
        best.map_or(EngineKind::Exact, |(kind, _)| kind)
    }

    /// Returns the properties of the engine `kind`, given its saved settings if the set has it.
    pub fn get_profile(&self, kind: EngineKind) -> EngineProfile {
        let summary = self.trained.get(&kind).map(|engine| &engine.summary);
        kind.adapter().get_profile(summary.unwrap_or(&Summary::default()))
    }

    /// Returns the engine `kind` on the graph of `view`.
    ///
    /// # Errors
    /// Fails if the set lacks the engine, this build cannot run it, or its weights do not load.
    pub fn load_engine(&self, kind: EngineKind, view: View) -> Result<Arc<dyn Engine + '_>> {
        kind.adapter().load_engine(self, view)
    }
}
