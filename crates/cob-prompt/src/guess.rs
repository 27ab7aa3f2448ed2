//! An engine's predictions for each step of a query.

use cob_kg::{Engine, EngineError, EntityId, Graph, Query};

/// The number of quantization levels in one unit of a [`Guess`]'s logit.
const LEVELS_PER_LOGIT: f32 = 8.0;

/// An entity that an engine predicts for a step and that the graph does not prove. For a projection
/// from an anchor, it is the target of a predicted triple.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guess {
    /// The predicted entity.
    pub entity: EntityId,
    quantized_logit: i8,
}

impl Guess {
    /// Returns the log-odds that the entity answers the step, rounded to 1/8 and clamped to ±16.
    pub fn logit(self) -> f32 {
        f32::from(self.quantized_logit) / LEVELS_PER_LOGIT
    }
}

/// Returns the top predictions of `engine` for each step of `query`, at most `max_count` in total.
///
/// Half of `max_count` is divided evenly among the intermediate steps, and the last step gets the
/// remainder. A negation gets none.
///
/// # Errors
///
/// Returns the error of `engine` if it cannot score a sub-query.
pub fn predict_step_answers(
    engine: &dyn Engine,
    graph: &Graph,
    query: &Query,
    max_count: usize,
) -> Result<Vec<Vec<Guess>>, EngineError> {
    let sub_queries = query.sub_queries();
    let count_per_step = max_count / 2 / (sub_queries.len() - 1).max(1);
    let mut remaining = max_count;
    let mut guesses = Vec::with_capacity(sub_queries.len());
    for (index, &sub_query) in sub_queries.iter().enumerate() {
        let step_limit = if index + 1 == sub_queries.len() { remaining } else { count_per_step };
        let predictions = match sub_query {
            Query::Not(_) => Vec::new(),
            _ if step_limit == 0 => Vec::new(),
            _ => engine.top(&[sub_query], &[&graph.answers(sub_query)], step_limit)?.concat(),
        };
        let possible = predictions.into_iter().filter(|&(_, logit)| logit > f32::NEG_INFINITY);
        let quantize = |(entity, logit): (_, f32)| Guess {
            entity,
            quantized_logit: (logit * LEVELS_PER_LOGIT).round() as i8,
        };
        guesses.push(possible.take(step_limit).map(quantize).collect::<Vec<_>>());
        remaining -= guesses[index].len();
    }
    Ok(guesses)
}
