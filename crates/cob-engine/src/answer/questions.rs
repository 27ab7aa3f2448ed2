//! Answering many questions of any kind, in order and in bounded memory.

use cob_kg::{InvalidQuery, Join, QueryError, Question};

use super::join::JoinProgram;
use super::options::{AskOptions, FailedQuery};
use crate::error::{Error, Result};
use crate::kind::EngineKind;
use crate::reply::Reply;
use crate::set::EngineSet;

/// The maximum number of trees that are answered together, and of the predictions for them.
const MAX_BATCH_TREES: usize = 1024;
const MAX_BATCH_PREDICTIONS: usize = 1 << 20;

impl EngineSet {
    /// Answers a Datalog clause or a SPARQL `SELECT`.
    ///
    /// # Errors
    /// Fails if the query is invalid or unsupported, or if the engine cannot be loaded.
    pub fn ask(&self, text: &str, options: &AskOptions) -> Result<Reply> {
        let question = Question::parse(text, self.dataset().vocabulary())?;
        let mut replies = Vec::new();
        self.ask_each::<Error>(vec![Ok(question)], options, |result| {
            replies.push(result.map_err(|failed| failed.error)?);
            Ok(())
        })?;
        Ok(replies.remove(0))
    }

    /// Calls `visit` once for each of `questions`, in order, with its reply or its own error.
    ///
    /// # Errors
    /// Stops at an error of `visit`, or at one that no single query causes, such as a damaged model.
    pub fn ask_each<E: From<Error>>(
        &self,
        questions: Vec<Result<Question, InvalidQuery>>,
        options: &AskOptions,
        mut visit: impl FnMut(Result<Reply, FailedQuery>) -> Result<(), E>,
    ) -> Result<(), E> {
        let joins = questions.iter().filter_map(|question| match question {
            Ok(Question::Join(join)) if check_join(join, options).is_ok() => Some(join),
            _ => None,
        });
        let joins: Vec<&Join> = joins.collect();
        if let Some(join) = joins.first()
            && options.engine.is_none()
            && self.select_best_engine() != EngineKind::Exact
        {
            tracing::info!("{}, so nothing is predicted", join.reason.message());
        }
        let program = (!joins.is_empty())
            .then(|| JoinProgram::from_joins(&joins, self.dataset()))
            .transpose()?;
        let mut prover =
            program.as_ref().map(|program| (program, program.create_prover(options.explain)));

        let batch_size = (MAX_BATCH_PREDICTIONS / options.top.max(1)).clamp(1, MAX_BATCH_TREES);
        for batch in questions.chunks(batch_size) {
            let trees = batch.iter().filter_map(|question| match question {
                Ok(Question::Tree(tree)) => Some(tree),
                _ => None,
            });
            let mut tree_results =
                self.answer_each_tree(&trees.collect::<Vec<_>>(), options)?.into_iter();
            for question in batch {
                let result = match question {
                    Err(invalid) => {
                        Some(Err(FailedQuery::new(&invalid.text, invalid.error.clone())))
                    }
                    Ok(Question::Tree(_)) => tree_results.next(),
                    Ok(Question::Join(join)) => {
                        let result = match check_join(join, options) {
                            Err(error) => Some(Err(error.into())),
                            Ok(()) => prover
                                .as_mut()
                                .map(|(program, prover)| self.answer_join(join, program, prover)),
                        };
                        result.map(|result| {
                            result.map_err(|error| FailedQuery::new(&join.text, error))
                        })
                    }
                };
                result.into_iter().try_for_each(&mut visit)?;
            }
        }
        Ok(())
    }
}

/// Rejects a join if `options` name an engine that predicts.
fn check_join(
    Join { text, line, reason: why, .. }: &Join,
    options: &AskOptions,
) -> Result<(), QueryError> {
    let Some(kind) = options.engine.filter(|&kind| kind != EngineKind::Exact) else {
        return Ok(());
    };
    let message = format!(
        "the {kind} engine cannot take this query: {}; the exact engine gives its known answers",
        why.message()
    );
    Err(QueryError::new(text, why.span(), message).starting_at_line(line.unwrap_or(1)))
}
