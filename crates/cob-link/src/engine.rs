//! The query engine, which combines a model with a graph.

use std::fmt;
use std::sync::Arc;

use cob_kg::{
    Case, Engine, EngineError, EntityId, Graph, Hop, Query, Triple, Unsupported,
    compute_filtered_ranks, select_top_entities,
};
use ndarray::Array2;
use rayon::prelude::*;

use crate::config::Propagation;
use crate::edge::predictor::Predictor;
use crate::error::Result;
use crate::model::LinkModel;
use crate::propagate::Propagator;

/// Answers any query tree, with a probability for each answer.
///
/// Its scores as an [`Engine`] are logits. Computed rows are kept in a bounded cache, which does
/// not affect the results.
///
/// ```
#[doc = include_str!("doctest_setup.txt")]
/// # let model = train_model()?;
/// let engine = LinkEngine::new(Arc::new(model), Arc::new(dataset.observed()))?;
/// let query = Query::parse("answer(X) :- married(p81, X).", vocabulary)?;
/// assert_eq!(engine.top(&[&query], &[&[]], 1)?[0].len(), 1);
///
/// // Without predictions, the query has no answer.
/// let engine = engine.with_propagation(Propagation { beam: 0, ..Propagation::default() })?;
/// assert!(engine.top(&[&query], &[&[]], 1)?[0].is_empty());
/// # Ok::<(), cob_link::kg::EngineError>(())
/// ```
pub struct LinkEngine {
    predictor: Predictor,
    propagation: Propagation,
}

impl LinkEngine {
    /// Creates an engine for which the edges of `graph` are known, and are the evidence for missing
    /// edges. `graph` may have more edges than the graph that `model` was trained on.
    ///
    /// # Errors
    /// Fails if the entity or relation count of `graph` differs from the model's.
    pub fn new(model: Arc<LinkModel>, graph: Arc<Graph>) -> Result<Self> {
        model.check_graph(&graph)?;
        let propagation = model.propagation();
        Ok(Self { predictor: Predictor::new(model, graph), propagation })
    }

    /// Replaces the propagation settings.
    ///
    /// # Errors
    /// Fails if a setting is out of range.
    pub fn with_propagation(self, propagation: Propagation) -> Result<Self> {
        propagation.validate()?;
        Ok(Self { propagation, ..self })
    }

    /// Returns the model.
    pub fn model(&self) -> &Arc<LinkModel> {
        &self.predictor.model
    }

    /// Returns the probability of the tail of `triple`, given its head and relation. A known triple
    /// has probability 1.
    ///
    /// # Errors
    /// Fails if `triple` has an id that the graph does not contain.
    pub fn predict_probability(&self, triple: Triple) -> Result<f32> {
        self.accepts(&Query::Entity(triple.tail))?;
        let query = Query::Entity(triple.head).project(Hop::forward(triple.relation));
        Ok(self.propagation.compute_probability(self.compute_beliefs(&query)?[triple.tail.index()]))
    }

    pub(crate) fn as_propagator(&self) -> Propagator<'_> {
        Propagator { predictor: &self.predictor, settings: self.propagation }
    }

    fn compute_beliefs(&self, query: &Query) -> Result<Vec<f32>> {
        self.accepts(query)?;
        if self.propagation.beam > 0 {
            self.predictor.prefetch_domains(query);
        }
        Ok(self.as_propagator().compute_beliefs(query)?)
    }

    fn compute_logit(&self, belief: f32) -> f32 {
        let probability = f64::from(belief).powf(f64::from(self.propagation.power).recip());
        (probability / (1.0 - probability)).ln() as f32
    }
}

impl fmt::Debug for LinkEngine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("LinkEngine")
            .field("model", self.model())
            .field("propagation", &self.propagation)
            .finish_non_exhaustive()
    }
}

impl Engine for LinkEngine {
    fn accepts(&self, query: &Query) -> std::result::Result<(), Unsupported> {
        query.check_against(self.predictor.graph.vocabulary())
    }

    fn score(&self, queries: &[&Query]) -> std::result::Result<Array2<f32>, EngineError> {
        let entity_count = self.predictor.graph.entity_count();
        let mut scores = vec![0.0; queries.len() * entity_count];
        scores.par_chunks_mut(entity_count).zip(queries).try_for_each(|(scores, query)| {
            // Most entities have the same belief, so the last logit is memoised.
            let mut last_belief = 0.0;
            let mut last_logit = f32::NEG_INFINITY;
            for (score, belief) in scores.iter_mut().zip(self.compute_beliefs(query)?) {
                if belief != last_belief {
                    last_belief = belief;
                    last_logit = self.compute_logit(belief);
                }
                *score = last_logit;
            }
            Result::Ok(())
        })?;
        Ok(Array2::from_shape_vec((queries.len(), entity_count), scores)?)
    }

    fn rank(&self, cases: &[&Case]) -> std::result::Result<Vec<Vec<f32>>, EngineError> {
        let rank_case =
            |case: &&Case| Ok(compute_filtered_ranks(&self.compute_beliefs(&case.query)?, case));
        cases.par_iter().map(rank_case).collect()
    }

    /// Omits the entities with probability 0, such as those that a known edge excludes.
    fn top(
        &self,
        queries: &[&Query],
        known: &[&[EntityId]],
        k: usize,
    ) -> std::result::Result<Vec<Vec<(EntityId, f32)>>, EngineError> {
        if known.len() != queries.len() {
            let message = format!(
                "`known` must have one list for each of the {} queries, but has {}",
                queries.len(),
                known.len()
            );
            return Err(message.into());
        }
        let select_best = |(query, known): (&&Query, &&[EntityId])| {
            let best = select_top_entities(&self.compute_beliefs(query)?, known, k).into_iter();
            let possible = best.take_while(|&(_, belief)| belief > 0.0);
            Ok(possible.map(|(entity, belief)| (entity, self.compute_logit(belief))).collect())
        };
        queries.par_iter().zip(known).map(select_best).collect()
    }
}
