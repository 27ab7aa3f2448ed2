//! The [`Engine`] implementation, which scores queries.

use std::fmt;

use cob_kg::{Case, Engine, EngineError, Graph, Query, Unsupported};
use ndarray::{Array2, aview1};

use crate::error::{LmError, Result};
use crate::limits::bound_chain_length;
use crate::model::{LmModel, Network};
use crate::prior::Prior;
use crate::rank::{Calibration, InputBuilder, fit_calibration};

/// An [`LmModel`] with the graph from which it retrieves context and the prior that it corrects.
///
/// ```
/// # use std::sync::Arc;
/// # use cob_lm::boxes::{BoxConfig, BoxTrainer, compute::Device};
/// # use cob_lm::kg::{Dataset, Engine, Query};
/// # use cob_lm::{BaseModel, LmConfig, LmDevice, LmTrainer};
/// # let triples = [("Peru", "borders", "Chile"), ("Chile", "capital", "Santiago")];
/// # let graph = Arc::new(Dataset::from_triples(triples).observed());
/// # let boxes = BoxTrainer::new(graph.clone(), BoxConfig::default(), &Device::cpu())?;
/// # let boxes = Arc::new(boxes.into_model());
/// # let base = BaseModel::fetch("../../fixtures/tiny-t5")?;
/// # let config = LmConfig::default();
/// let trainer = LmTrainer::new(graph.clone(), boxes.clone(), &base, config, LmDevice::Cpu)?;
/// let engine = trainer.model().engine(&graph);
/// let query = Query::parse(r#"answer(X) :- capital("Chile", X)."#, graph.vocabulary())?;
/// assert!(engine.render_prompt(&query)?.contains(r#""Chile" [capital] "Santiago""#));
/// // An untrained model returns the scores of its prior, which is the box model here.
/// assert_eq!(engine.score(&[&query])?, boxes.score(&[&query])?);
/// # Ok::<(), cob_lm::kg::EngineError>(())
/// ```
pub struct LmEngine<'a> {
    model: &'a LmModel,
    graph: &'a Graph,
    prior: Option<Prior>,
    calibration: Calibration,
}

impl fmt::Debug for LmEngine<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LmEngine")
            .field("model", self.model)
            .field("calibration", &self.calibration)
            .finish_non_exhaustive()
    }
}

impl LmModel {
    /// Returns an engine that retrieves its context from `graph`, the observed graph.
    pub fn engine<'a>(&'a self, graph: &'a Graph) -> LmEngine<'a> {
        LmEngine { model: self, graph, prior: self.prior.clone(), calibration: self.calibration() }
    }

    /// Returns the prompt for `query`, with its context retrieved from `graph`.
    ///
    /// # Errors
    ///
    /// Fails in the same cases as [`LmEngine::render_prompt`].
    pub fn render_prompt(&self, graph: &Graph, query: &Query) -> Result<String> {
        self.engine(graph).render_prompt(query)
    }
}

impl LmEngine<'_> {
    /// Sets the engine to correct, which must observe the same graph. `prior` is ignored unless
    /// [`LmConfig::has_prior`](crate::LmConfig::has_prior) is true.
    pub fn with_prior(self, prior: Prior) -> Self {
        Self { prior: self.model.config().has_prior().then_some(prior), ..self }
    }

    /// Overrides the weights of the score components, for example in an ablation. For a model with
    /// holdout training, a `weight` of 0 skips T5's forward pass.
    pub fn with_calibration(self, calibration: Calibration) -> Self {
        Self { calibration, ..self }
    }

    /// Fits a calibration to the validation `cases`, for example after the prior has changed.
    ///
    /// Cases that are unsupported or have no hard answer are skipped. If none remains, or the form
    /// is [`Text`](crate::Form::Text), the current calibration is returned.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Input`] if the graph does not match the box model or a required prior is
    /// missing. Also fails if the prior or the network cannot score a query.
    pub fn calibrate(&self, cases: &[Case]) -> Result<Calibration> {
        let is_usable = |case: &&Case| !case.hard.is_empty() && self.accepts(&case.query).is_ok();
        let cases: Vec<_> = cases.iter().filter(is_usable).collect();
        match &self.model.network {
            Network::Tokens(ranker) if !cases.is_empty() => {
                fit_calibration(ranker, &self.model.features, self.create_input_builder()?, &cases)
            }
            _ => Ok(self.calibration),
        }
    }

    /// Returns the prompt for `query`. Entities appear by display name, or by id in the
    /// [`Text`](crate::Form::Text) form. The prompt is empty if `query` exceeds the size limits, so
    /// that the prior alone scores it.
    ///
    /// # Errors
    ///
    /// Returns [`LmError::Unsupported`] if the engine does not accept `query`, and
    /// [`LmError::Input`] if the graph does not match the box model or a required prior is missing.
    pub fn render_prompt(&self, query: &Query) -> Result<String> {
        self.accepts(query)?;
        match &self.model.network {
            _ if bound_chain_length(query).is_err() => Ok(String::new()),
            Network::Tokens(_) => {
                let (input, _) = self.create_input_builder()?.build_input_and_logits(query)?;
                Ok(input.prompt.render(self.graph.vocabulary()))
            }
            Network::Text(seq2seq) => Ok(seq2seq.tokenizer.encode_prompt(self.graph, query)?.text),
        }
    }

    fn create_input_builder(&self) -> Result<InputBuilder<'_>> {
        self.model.features.validate_graph(self.graph)?;
        let config = self.model.config();
        let prior = self.prior.as_deref();
        if config.has_prior() && prior.is_none() {
            let reason = "the language model needs the prior that it corrects; call `with_prior`";
            return Err(LmError::Input(reason.into()));
        }
        Ok(InputBuilder { config, graph: self.graph, boxes: &self.model.features.boxes, prior })
    }
}

impl Engine for LmEngine<'_> {
    /// With holdout training, a query that exceeds the size limits is accepted, and the prior alone
    /// scores it.
    fn accepts(&self, query: &Query) -> std::result::Result<(), Unsupported> {
        query.check_against(self.graph.vocabulary())?;
        if !self.model.metadata.supports_negation() {
            query.require_positive()?;
        }
        self.prior.iter().try_for_each(|prior| prior.accepts(query))?;
        if self.model.config().uses_holdout() {
            Ok(())
        } else {
            bound_chain_length(query).map(drop)
        }
    }

    fn score(&self, queries: &[&Query]) -> std::result::Result<Array2<f32>, EngineError> {
        let builder = self.create_input_builder()?;
        let features = &self.model.features;
        queries.iter().try_for_each(|query| self.accepts(query))?;
        let _no_gradients = tch::no_grad_guard();
        Ok(match &self.model.network {
            Network::Text(seq2seq) => seq2seq.score_queries(features, self.graph, queries)?,
            Network::Tokens(ranker) => {
                let mut scores = Array2::zeros((queries.len(), self.graph.entity_count()));
                let runs_t5 = self.calibration.weight != 0.0;
                ranker.score_queries(features, builder, queries, runs_t5, |row, components| {
                    scores
                        .row_mut(row)
                        .assign(&aview1(&self.calibration.compute_scores(components)));
                })?;
                scores
            }
        })
    }
}
