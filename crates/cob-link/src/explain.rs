//! The most probable chain of edges for an answer.
//!
//! All answers are traced down the query tree together, so an entity on many chains is visited once.
//! Beliefs are recomputed from cached rows on the way, so that none have to be stored.

use cob_kg::{Engine, EntityId, Hop, Query, Triple, retain_top_k};
use foldhash::HashMap;

use crate::engine::LinkEngine;
use crate::error::Result;
use crate::evidence::{DirectedEdge, EdgeEvidence, SupportCache};
use crate::propagate::{Projection, Propagator};

/// One step of the explanation of an answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Support {
    /// An edge of the graph.
    Known(Triple),
    /// An edge that the model predicts.
    Predicted {
        /// The edge.
        triple: Triple,
        /// The probability that it is a missing edge.
        probability: f32,
        /// The evidence for the edge, strongest kind first. It is empty if `probability` is below 0.001.
        grounds: Vec<EdgeEvidence>,
    },
    /// A negated part of the query.
    Negation {
        /// The entity for which the part must not hold.
        entity: EntityId,
        /// The probability that the part holds.
        probability: f32,
        /// The most probable chain of the part. It is empty if `probability` is below 0.001.
        chain: Vec<Support>,
    },
}

/// A predicted edge or a negated part with a lower probability is not explained further.
const MIN_EXPLAINED_PROBABILITY: f32 = 0.001;
/// The total number of candidates in the reverse rows of one projection. The cost of a row is
/// proportional to its pool.
const MAX_REVERSE_CANDIDATES: usize = 1 << 20;
/// This many reverse rows are allowed even if they exceed [`MAX_REVERSE_CANDIDATES`].
const MIN_REVERSE_ROWS: usize = 128;

type Chain = Vec<Support>;

/// An edge into a given tail.
#[derive(Clone, Copy)]
struct InEdge {
    head: EntityId,
    probability: f32,
}

impl LinkEngine {
    /// Returns the most probable chain of edges from the anchors of `query` to each of `answers`.
    ///
    /// ```
    #[doc = include_str!("doctest_setup.txt")]
    /// # let engine = LinkEngine::new(Arc::new(train_model()?), Arc::new(dataset.observed()))?;
    /// let query = Query::parse("answer(X) :- married(p81, Y), married(Y, X).", vocabulary)?;
    /// let chains = engine.explain(&query, &[vocabulary.entity("p81")?])?;
    /// assert!(matches!(chains[0][..], [Support::Predicted { .. }, Support::Known(_)]));
    /// # Ok::<(), cob_link::kg::EngineError>(())
    /// ```
    ///
    /// # Errors
    /// Fails if `query` is malformed, or if it or `answers` has an id that the graph does not contain.
    pub fn explain(&self, query: &Query, answers: &[EntityId]) -> Result<Vec<Vec<Support>>> {
        self.accepts(query)?;
        answers.iter().try_for_each(|&answer| self.accepts(&Query::Entity(answer)))?;
        self.as_propagator().trace_chains(query, answers)
    }
}

impl Propagator<'_> {
    /// Returns the chain of each of `entities`, which may contain duplicates.
    fn trace_chains(&self, query: &Query, entities: &[EntityId]) -> Result<Vec<Chain>> {
        if entities.is_empty() {
            return Ok(Vec::new());
        }
        let mut distinct = entities.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        let chains = self.trace_distinct(query, &distinct)?;
        let get_chain = |entity| chains[distinct.partition_point(|other| other < entity)].clone();
        Ok(entities.iter().map(get_chain).collect())
    }

    /// Returns the chain of each of `entities`, and an empty chain for each `None`.
    fn trace_optional(
        &self,
        query: &Query,
        entities: impl Iterator<Item = Option<EntityId>> + Clone,
    ) -> Result<Vec<Chain>> {
        let present: Vec<_> = entities.clone().flatten().collect();
        let mut chains = self.trace_chains(query, &present)?.into_iter();
        Ok(entities.map(|entity| entity.and_then(|_| chains.next()).unwrap_or_default()).collect())
    }

    fn trace_distinct(&self, query: &Query, entities: &[EntityId]) -> Result<Vec<Chain>> {
        let mut chains = vec![Vec::new(); entities.len()];
        let mut append = |suffixes: Vec<Chain>| {
            chains.iter_mut().zip(suffixes).for_each(|(chain, suffix)| chain.extend(suffix));
        };
        let gather_beliefs = |subquery| {
            let beliefs = self.compute_beliefs(subquery)?;
            Result::Ok(entities.iter().map(|entity| beliefs[entity.index()]).collect::<Vec<_>>())
        };
        match query {
            Query::Entity(_) | Query::Any => {}
            Query::And(branches) => {
                for branch in branches {
                    append(self.trace_chains(branch, entities)?);
                }
            }
            Query::Or(branches) => {
                // The highest belief of each entity, and the index of the branch that gives it.
                let mut best = vec![(0.0, 0); entities.len()];
                for (index, branch) in branches.iter().enumerate() {
                    for (best, belief) in best.iter_mut().zip(gather_beliefs(branch)?) {
                        if belief > best.0 {
                            *best = (belief, index);
                        }
                    }
                }
                for (index, branch) in branches.iter().enumerate() {
                    let selected = entities
                        .iter()
                        .zip(&best)
                        .map(|(&entity, &(_, best_index))| (best_index == index).then_some(entity));
                    append(self.trace_optional(branch, selected)?);
                }
            }
            Query::Not(inner) => {
                let mut probabilities = gather_beliefs(inner)?;
                probabilities
                    .iter_mut()
                    .for_each(|value| *value = self.settings.compute_probability(*value));
                let pairs = entities.iter().copied().zip(probabilities);
                let selected = pairs.clone().map(|(entity, probability)| {
                    (probability >= MIN_EXPLAINED_PROBABILITY).then_some(entity)
                });
                let steps = pairs.zip(self.trace_optional(inner, selected)?).map(
                    |((entity, probability), chain)| {
                        vec![Support::Negation { entity, probability, chain }]
                    },
                );
                append(steps.collect());
            }
            Query::Project(hop, source) => {
                let edges = self.find_best_edges(*hop, source, entities)?;
                let heads = edges.iter().map(|edge| edge.map(|edge| edge.head));
                append(self.trace_optional(source, heads)?);
                let mut cache = SupportCache::default();
                for ((chain, edge), &tail) in chains.iter_mut().zip(edges).zip(entities) {
                    if let Some(InEdge { head, probability }) = edge {
                        let edge = DirectedEdge { head, hop: *hop, tail };
                        chain.push(self.explain_edge(edge, probability, &mut cache)?);
                    }
                }
            }
        }
        Ok(chains)
    }

    fn explain_edge(
        &self,
        edge: DirectedEdge,
        probability: f32,
        cache: &mut SupportCache,
    ) -> Result<Support> {
        let triple = edge.hop.triple(edge.head, edge.tail);
        if self.predictor.graph.contains(triple) {
            return Ok(Support::Known(triple));
        }
        let is_explained = probability >= MIN_EXPLAINED_PROBABILITY;
        let evidence =
            if is_explained { self.predictor.find_evidence(edge, cache)? } else { Vec::new() };
        Ok(Support::Predicted { triple, probability, grounds: evidence })
    }

    /// Returns the last edge of the most probable path into each of `tails`.
    fn find_best_edges(
        &self,
        hop: Hop,
        source: &Query,
        tails: &[EntityId],
    ) -> Result<Vec<Option<InEdge>>> {
        let Self { predictor, settings } = *self;
        let source_beliefs = self.compute_beliefs(source)?;
        let Projection { beliefs, beam, implied_edges } =
            self.project_hop(hop, source, &source_beliefs)?;
        let head_domain = predictor.get_domain(hop);
        let tail_domain = predictor.get_domain(hop.inverse());
        let implied: HashMap<EntityId, InEdge> = implied_edges
            .iter()
            .map(|edge| (edge.tail, InEdge { head: edge.head, probability: edge.probability }))
            .collect();
        let get_path_belief = |edge: InEdge| {
            source_beliefs[edge.head.index()] * settings.compute_belief(edge.probability)
        };
        let update_best = |best: &mut Option<InEdge>, edge: InEdge| {
            let is_better = best.is_none_or(|best| get_path_belief(edge) > get_path_belief(best));
            if is_better && source_beliefs[edge.head.index()] > 0.0 {
                *best = Some(edge);
            }
        };

        let mut best_edges = vec![None; tails.len()];
        // The tails that have most of their belief from outside the beam.
        let mut unexplained = Vec::new();
        for (index, &tail) in tails.iter().enumerate() {
            let known = predictor.graph.neighbours(tail, hop.inverse()).iter();
            let known = known.map(|&head| InEdge { head, probability: 1.0 });
            let predicted = beam.iter().map(|(head, row)| InEdge {
                head: *head,
                probability: row.get_probability(&tail_domain, tail),
            });
            let mut explained_belief = 0.0;
            for edge in known.chain(predicted).chain(implied.get(&tail).copied()) {
                explained_belief += get_path_belief(edge);
                update_best(&mut best_edges[index], edge);
            }
            let belief = beliefs[tail.index()];
            if explained_belief < 0.5 * belief && tail_domain.pool_contains(tail.0) {
                unexplained.push((belief, index));
            }
        }
        if settings.beam == 0 {
            return Ok(best_edges);
        }

        // For the most probable of those tails, a reverse row searches all heads.
        retain_top_k(&mut unexplained, usize::MAX);
        let max_rows =
            (MAX_REVERSE_CANDIDATES / head_domain.pool.len().max(1)).max(MIN_REVERSE_ROWS);
        let (most_probable, others) = unexplained.split_at(unexplained.len().min(max_rows));
        for &(_, index) in most_probable {
            let row = predictor
                .compute_rows(&[tails[index]], hop.inverse(), settings.beam_detail)?
                .remove(0);
            let heads = head_domain.pool.iter().chain(&row.extra_candidates);
            for (&head, &probability) in heads.zip(&row.probabilities) {
                update_best(&mut best_edges[index], InEdge { head: EntityId(head), probability });
            }
        }
        // The other tails share the rows of a beam. A free variable has no beam yet.
        if beam.is_empty() && !others.is_empty() {
            let heads = self.select_beam(hop, &source_beliefs)?.heads;
            let rows = predictor.compute_rows(&heads, hop, settings.beam_detail)?;
            for (&head, row) in heads.iter().zip(rows) {
                for &(_, index) in others {
                    let probability = row.get_probability(&tail_domain, tails[index]);
                    update_best(&mut best_edges[index], InEdge { head, probability });
                }
            }
        }
        Ok(best_edges)
    }
}
