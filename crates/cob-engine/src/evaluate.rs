//! Measuring an engine's accuracy.

use cob_kg::{
    Calibration, Case, OpenBookReport, Protocol, Report, Split, collect_predictions,
    evaluate_open_book,
};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::set::{EngineSet, View};

impl EngineSet {
    /// Ranks the hard answers of `cases` with an engine that sees only the training split.
    /// `on_progress` receives the number of finished cases.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn evaluate_engine(
        &self,
        kind: EngineKind,
        cases: &[Case],
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<Report> {
        let engine = self.load_engine(kind, View::Train)?;
        cob_kg::evaluate(&*engine, cases, on_progress).map_err(Error::Engine)
    }

    /// Evaluates an engine that sees every split, as the COB-LM paper does.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn evaluate_open_book(
        &self,
        kind: EngineKind,
        cases: &[Case],
        on_progress: &mut dyn FnMut(usize),
    ) -> Result<OpenBookReport> {
        let engine = self.load_engine(kind, View::OpenBook)?;
        let graph = self.get_graph(View::OpenBook);
        evaluate_open_book(&*engine, graph, cases, on_progress).map_err(Error::Engine)
    }

    /// Returns true if some engine was fitted to edges of the validation split.
    pub fn is_fitted_on_validation(&self) -> bool {
        self.trained.keys().any(|&kind| self.get_profile(kind).is_fitted_on_validation)
    }

    /// Restricts validation cases to the hard answers that no engine was fitted to, and drops the
    /// cases that have none left.
    pub fn filter_leaked_answers(&self, cases: &[Case]) -> Vec<Case> {
        let comparison = Protocol::new(&self.dataset().split_validation().1, Split::Valid);
        cases.par_iter().filter_map(|case| comparison.restrict_hard_answers(case)).collect()
    }

    /// Compares the scores of an engine's best predictions with how often they are hard answers.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded or fails.
    pub fn compute_calibration(
        &self,
        kind: EngineKind,
        cases: &[Case],
    ) -> Result<Option<Calibration>> {
        let engine = self.load_engine(kind, View::Train)?;
        Ok(Calibration::from_predictions(
            &collect_predictions(&*engine, cases).map_err(Error::Engine)?,
        ))
    }
}
