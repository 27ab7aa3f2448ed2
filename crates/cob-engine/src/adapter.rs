//! The trait through which an engine loads, scores and explains.

use std::fmt;
use std::sync::Arc;

use cob_kg::{Case, Engine, Query};

use crate::deadline::Deadline;
use crate::error::Result;
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::{EngineSet, View};
use crate::summary::Summary;
use crate::weights::WeightsFormat;

/// Connects an engine to [`EngineSet`]. A trainable engine also has an
/// [`EngineConfig`](crate::EngineConfig).
pub trait Adapter: Sync {
    /// Returns the engine that scores queries on `view`, loading its weights if necessary.
    ///
    /// # Errors
    /// Fails if `engines` lacks the engine or one of its dependencies, or if loading fails.
    fn load_engine<'a>(&self, engines: &'a EngineSet, view: View) -> Result<Arc<dyn Engine + 'a>>;

    /// Returns the format of the engine's own weights. A trainable engine must have one.
    fn weights_format(&self) -> Option<WeightsFormat> {
        None
    }

    /// Returns the engines that this one may use, which are trained before it.
    fn list_dependencies(&self) -> &'static [EngineKind] {
        &[]
    }

    /// Returns the properties of the engine when it has the settings in `summary`.
    fn get_profile(&self, _summary: &Summary) -> EngineProfile {
        EngineProfile::default()
    }

    /// Checks that this build can run the engine.
    ///
    /// # Errors
    /// Fails if the engine needs a Cargo feature that is disabled.
    fn check_available(&self) -> Result<()> {
        Ok(())
    }

    /// Loads weights ahead of [`load_engine`](Self::load_engine), while another thread reads or
    /// indexes the graph. The data set of `engines` may still be empty.
    ///
    /// # Errors
    /// Fails if loading fails.
    fn preload_weights(&self, _engines: &EngineSet) -> Result<()> {
        Ok(())
    }

    /// Adds the engine's explanation to `reply`, whose known answers already have their proofs.
    ///
    /// # Errors
    /// Fails if the engine fails.
    fn explain_reply(
        &self,
        _engines: &EngineSet,
        _query: &Query,
        _reply: &mut Reply,
    ) -> Result<()> {
        Ok(())
    }

    /// Fits a [derived](EngineKind::is_derived) engine to its trained and validated dependencies.
    /// Returns `None` if it does not improve on them or the deadline passes.
    ///
    /// # Errors
    /// Fails if a dependency fails.
    fn fit_derived(&self, _context: &DerivationContext) -> Result<Option<Summary>> {
        Ok(None)
    }
}

/// The properties of an engine that affect its validation and selection.
#[derive(Clone, Copy, Debug, Default)]
pub struct EngineProfile {
    /// Whether it supports every query tree, with negation and free variables too.
    pub supports_all_trees: bool,
    /// Whether another engine must beat its validation MRR by more than the sampling error.
    pub is_preferred: bool,
    /// Whether it is so slow that it loses ties, is validated one round at a time, and is not
    /// preloaded on the CPU.
    pub is_slow: bool,
    /// The maximum number of validation queries of each shape, if no time limit decides.
    pub max_validation_rounds: Option<usize>,
    /// Whether it is fitted to edges of the validation split.
    pub is_fitted_on_validation: bool,
    /// Whether it scores by calibrated probabilities of missing edges. An evaluation then measures
    /// its calibration, and a report draws its predicted edges.
    pub is_calibrated: bool,
    /// Whether the CPU answers a few queries in less time than a GPU takes to start.
    pub prefers_cpu_for_few_queries: bool,
}

/// The inputs of [`Adapter::fit_derived`].
pub struct DerivationContext<'a> {
    /// The trained engines, with their validation scores.
    pub engines: &'a EngineSet,
    /// The validation cases for fitting constants.
    pub calibration_cases: &'a [Case],
    /// The validation cases that gave the other engines their scores.
    pub comparison_cases: &'a [Case],
    /// Samples cases that need not have a hard answer, for fitting probabilities.
    pub sample_unfiltered_cases: &'a dyn Fn() -> Vec<Case>,
    /// The deadline of the fit.
    pub deadline: Deadline<'a>,
}

impl fmt::Debug for DerivationContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DerivationContext").field("engines", self.engines).finish_non_exhaustive()
    }
}
