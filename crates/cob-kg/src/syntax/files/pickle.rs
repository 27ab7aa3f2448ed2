//! Decoding of the query and answer pickles of the BetaE benchmark.

use std::path::Path;

use foldhash::HashMap;

use crate::graph::ids::{EntityId, Hop};
use crate::graph::vocabulary::Vocabulary;
use crate::io::betae::layout::{find_pickle, with_pickle};
use crate::io::betae::pickle::Pickle;
use crate::io::betae::pickle::value::Value;
use crate::io::error::ReadError;
use crate::io::source::Source;
use crate::limits;
use crate::query::tree::{Query, Unsupported};

const UNION: Value = Value::Int(-1);

const NEGATION: Value = Value::Int(-2);

/// Decodes a query: `(entity, path)`, `(query, path)`, or branches, which `(-1,)` after them makes
/// a union. A path is a tuple of relations, in which -2 negates.
fn decode_query(
    pickle: &Pickle,
    value: Value,
    vocabulary: &Vocabulary,
    depth: usize,
) -> Result<Query, String> {
    let too_deep = || Unsupported::TooDeep { limit: limits::QUERY_DEPTH }.to_string();
    if depth > limits::QUERY_DEPTH {
        return Err(too_deep());
    } else if let Value::Int(_) = value {
        return Ok(Query::Entity(EntityId(value.to_id("entity", vocabulary.entity_count())?)));
    }
    let parts = pickle.get_items(value)?;
    let (&last, others) = parts.split_last().ok_or("a query is an empty tuple")?;
    let branches = |parts: &[Value]| -> Result<Vec<_>, _> {
        parts.iter().map(|&part| decode_query(pickle, part, vocabulary, depth + 1)).collect()
    };
    match (others, pickle.get_items(last)?) {
        (_, [UNION]) => branches(others).map(Query::Or),
        (&[start], path) if path.iter().all(|step| matches!(step, Value::Int(_))) => {
            if depth + path.len() > limits::QUERY_DEPTH {
                return Err(too_deep());
            }
            let start = decode_query(pickle, start, vocabulary, depth + path.len().max(1))?;
            path.iter().try_fold(start, |query, &step| match step {
                NEGATION => Ok(Query::Not(Box::new(query))),
                _ => {
                    let hop = step.to_id("relation", 2 * vocabulary.relation_count())?;
                    Ok(query.project(Hop::from_index(hop as usize)))
                }
            })
        }
        _ => branches(parts).map(Query::And),
    }
}

/// Returns true if `query` expresses a union as the negation of an intersection of negations.
fn is_de_morgan(query: &Query) -> bool {
    let negated = |part: &Query| matches!(part, Query::Not(_));
    matches!(query.children(), [Query::And(parts)] if negated(query) && parts.iter().all(negated))
        || query.children().iter().any(is_de_morgan)
}

/// Reads a pickle that maps each structure to its queries. The De Morgan forms duplicate the
/// unions, and are skipped.
pub(crate) fn read_pickled_queries(
    source: Source,
    vocabulary: &Vocabulary,
) -> Result<Vec<Query>, ReadError> {
    with_pickle(source, |pickle| {
        if !vocabulary.numbered_hops {
            return Err("a pickle's ids mean something only for a graph in the BetaE layout".into());
        }
        let mut queries = Vec::new();
        for &[_, group] in pickle.get_entries(pickle.root)? {
            for &value in pickle.get_items(group)? {
                let locate = |cause: String| format!("query {}: {cause}", queries.len() + 1);
                if let Value::Int(_) = value {
                    return Err(locate("expected a tuple; is this a pickle of answers?".into()));
                }
                let query = decode_query(pickle, value, vocabulary, 1).map_err(locate)?;
                query.check_against(vocabulary).map_err(|error| locate(error.to_string()))?;
                queries.extend((!is_de_morgan(&query)).then_some(query));
            }
        }
        Ok(queries)
    })
}

/// Reads the answers to `queries` from the pickle `stem` in the directory of `path`. A missing
/// pickle or query gives `None`.
pub(crate) fn read_pickled_answers(
    path: &Path,
    stem: &str,
    queries: &[Query],
    vocabulary: &Vocabulary,
) -> Result<Vec<Option<Vec<EntityId>>>, ReadError> {
    let Some(path) = path.parent().and_then(|directory| find_pickle(directory, stem)) else {
        return Ok(vec![None; queries.len()]);
    };
    with_pickle(Source::open(&path)?, |pickle| {
        let mut found = HashMap::default();
        for &[query, answers] in pickle.get_entries(pickle.root)? {
            found.insert(decode_query(pickle, query, vocabulary, 1)?, answers);
        }
        let entities = |answers| {
            let id =
                |answer: &Value| answer.to_id("entity", vocabulary.entity_count()).map(EntityId);
            let mut answers =
                pickle.get_items(answers)?.iter().map(id).collect::<Result<Vec<_>, _>>()?;
            answers.sort_unstable();
            answers.dedup();
            Ok(answers)
        };
        queries.iter().map(|query| found.get(query).copied().map(entities).transpose()).collect()
    })
}
