//! Answering query trees: the answers that the graph proves, and the probable ones that it lacks.

use cob_kg::{
    Engine, EngineError, EntityId, ListedQuery, Query, QueryError, logit_to_probability,
    select_top_entities,
};
use rayon::prelude::*;

use super::options::{AskOptions, FailedQuery};
use crate::error::{Error, Result};
use crate::explain::triples::describe_edge;
use crate::kind::EngineKind;
use crate::reply::{Answer, Reply};
use crate::set::{EngineSet, View};

/// The entities that answer one query, each with its logit, best first.
struct ScoredAnswers {
    known: Vec<(EntityId, f32)>,
    predicted: Vec<(EntityId, f32)>,
}

impl ScoredAnswers {
    fn from_known(known: &[EntityId]) -> Self {
        let known = known.iter().map(|&entity| (entity, f32::INFINITY)).collect();
        Self { known, predicted: Vec::new() }
    }
}

impl EngineSet {
    /// Checks that the engine supports each of `queries`.
    ///
    /// # Errors
    /// Returns the first query's error, with its location, or the error of loading the engine.
    pub fn check_queries(&self, queries: &[ListedQuery], options: &AskOptions) -> Result<()> {
        let kind = self.resolve_engine(options);
        let engine = self.load_engine(kind, View::Observed)?;
        Ok(queries.iter().try_for_each(|listed| self.check_tree(&*engine, kind, listed))?)
    }

    /// Answers a batch of query trees.
    ///
    /// # Errors
    /// Fails if the engine cannot be loaded, or does not support one of `queries`.
    pub fn ask_all(&self, queries: &[ListedQuery], options: &AskOptions) -> Result<Vec<Reply>> {
        self.prepare_engine(options)?;
        self.check_queries(queries, options)?;
        self.answer_supported_trees(&queries.iter().collect::<Vec<_>>(), options)
    }

    /// Returns a result for each of `queries`: its reply, or why the engine does not support it.
    pub(super) fn answer_each_tree(
        &self,
        queries: &[&ListedQuery],
        options: &AskOptions,
    ) -> Result<Vec<Result<Reply, FailedQuery>>> {
        if queries.is_empty() {
            return Ok(Vec::new());
        }
        let kind = self.prepare_engine(options)?;
        let engine = self.load_engine(kind, View::Observed)?;
        let checks: Vec<_> =
            queries.iter().map(|listed| self.check_tree(&*engine, kind, listed)).collect();
        let supported = queries.iter().zip(&checks).filter(|(_, check)| check.is_ok());
        let supported: Vec<_> = supported.map(|(&listed, _)| listed).collect();
        let mut replies = self.answer_supported_trees(&supported, options)?.into_iter();
        let results = queries.iter().zip(checks).filter_map(|(listed, check)| match check {
            Ok(()) => replies.next().map(Ok),
            Err(error) => Some(Err(FailedQuery::new(&listed.text, error))),
        });
        Ok(results.collect())
    }

    fn resolve_engine(&self, options: &AskOptions) -> EngineKind {
        options.engine.unwrap_or_else(|| self.select_best_engine())
    }

    /// Indexes the graph while it loads the weights of the engine that `options` select.
    fn prepare_engine(&self, options: &AskOptions) -> Result<EngineKind> {
        let kind = self.resolve_engine(options);
        let preload = || kind.adapter().preload_weights(self);
        rayon::join(|| self.get_graph(View::Observed), preload).1.map(|()| kind)
    }

    /// Checks that `engine` supports `listed`. A constant query needs no engine.
    fn check_tree(
        &self,
        engine: &dyn Engine,
        kind: EngineKind,
        listed: &ListedQuery,
    ) -> Result<(), QueryError> {
        if listed.query.is_constant() {
            return Ok(());
        }
        engine.accepts(&listed.query).map_err(|cause| {
            let mut error = QueryError::from_unsupported(&listed.text, kind.name(), &cause);
            if !self.get_profile(kind).supports_all_trees {
                error = error.with_advice(
                    "the link engine takes any query, and the exact engine gives its known answers",
                );
            }
            error.starting_at_line(listed.line.unwrap_or(1))
        })
    }

    fn answer_supported_trees(
        &self,
        queries: &[&ListedQuery],
        options: &AskOptions,
    ) -> Result<Vec<Reply>> {
        let kind = self.resolve_engine(options);
        let graph = self.get_graph(View::Observed);
        let trees: Vec<&Query> = queries.iter().map(|listed| &listed.query).collect();
        let known: Vec<_> = trees.par_iter().map(|query| graph.answers(query)).collect();
        let mut scored: Vec<_> =
            known.iter().map(|known| ScoredAnswers::from_known(known)).collect();
        // The exact engine predicts nothing.
        if kind != EngineKind::Exact {
            let engine = self.load_engine(kind, View::Observed)?;
            add_scores(&*engine, &trees, &known, options.top, &mut scored)
                .map_err(Error::Engine)?;
        }

        let create_answer =
            |(id, logit)| Answer::new(id, logit_to_probability(logit), self.dataset().vocabulary());
        let create_reply = |(listed, scored): (&ListedQuery, ScoredAnswers)| {
            let possible =
                scored.predicted.into_iter().filter(|&(_, logit)| logit > f32::NEG_INFINITY);
            let mut reply = Reply {
                query: listed.text.clone(),
                engine: kind,
                variables: Vec::new(),
                known: scored.known.into_iter().map(create_answer).collect(),
                predicted: possible.map(create_answer).collect(),
                steps: None,
                prompt: None,
            };
            if options.explain {
                self.explain_reply(&listed.query, &mut reply)?;
            }
            Ok(reply)
        };
        queries.iter().copied().zip(scored).map(create_reply).collect()
    }

    /// Adds the proofs of the known answers, and then the engine's own explanation.
    fn explain_reply(&self, query: &Query, reply: &mut Reply) -> Result<()> {
        let proofs = self.get_graph(View::Observed).prepare_proofs(query);
        let describe = |&triple: &_| describe_edge(triple, self.dataset().vocabulary());
        for answer in &mut reply.known {
            answer.because =
                proofs.get_proof(answer.id).map(|proof| proof.iter().map(describe).collect());
        }
        if query.is_constant() {
            return Ok(());
        }
        reply.engine.adapter().explain_reply(self, query, reply)
    }
}

/// Adds each query's `top_k` predictions to `scored`, and rescores known answers under a negation.
fn add_scores(
    engine: &dyn Engine,
    queries: &[&Query],
    known: &[Vec<EntityId>],
    top_k: usize,
    scored: &mut [ScoredAnswers],
) -> Result<(), EngineError> {
    let (negated, positive): (Vec<usize>, Vec<usize>) = (0..queries.len())
        .filter(|&index| !queries[index].is_constant())
        .partition(|&index| queries[index].has_negation());
    if top_k > 0 && !positive.is_empty() {
        let (batch, known): (Vec<_>, Vec<_>) =
            positive.iter().map(|&index| (queries[index], &known[index][..])).unzip();
        for (index, best) in positive.into_iter().zip(engine.top(&batch, &known, top_k)?) {
            scored[index].predicted = best;
        }
    }
    // A missing edge could falsify a known answer of a negated query, so those are scored too.
    for indices in negated.chunks(4 * rayon::current_num_threads()) {
        let batch: Vec<_> = indices.iter().map(|&index| queries[index]).collect();
        for (&index, row) in indices.iter().zip(engine.score(&batch)?.rows()) {
            let answers = &mut scored[index];
            answers.known.iter_mut().for_each(|(entity, logit)| *logit = row[entity.index()]);
            answers.known.sort_by(|a, b| b.1.total_cmp(&a.1));
            answers.predicted = select_top_entities(&row.to_vec(), &known[index], top_k);
        }
    }
    Ok(())
}
