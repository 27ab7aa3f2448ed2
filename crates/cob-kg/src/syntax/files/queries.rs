//! Parsing of query files.

use std::path::Path;

#[cfg(feature = "betae")]
pub(crate) use super::pickle::read_pickled_queries;
use rayon::prelude::*;

use super::texts::{QueryEntry, read_entries, split_query_texts};
use crate::graph::dataset::split::Split;
use crate::graph::vocabulary::Vocabulary;
use crate::io::error::ReadError;
use crate::io::source::Source;
use crate::query::tree::Query;
use crate::syntax::error::QueryError;
use crate::syntax::question::{ListedQuery, Question};

/// The minimum number of queries per thread.
const MIN_QUERIES_PER_THREAD: usize = 4096;

/// Reads a file of tree queries, in any format of [`read_query_texts`](crate::read_query_texts) or
/// as a BetaE pickle.
///
/// ```
/// let dataset = cob_kg::Dataset::from_triples([("chile", "capital", "santiago")]);
/// let file = tempfile::NamedTempFile::new()?;
/// std::fs::write(&file, "% A comment\ncapital(chile, X)\n")?;
/// let queries = cob_kg::read_queries(file.path(), dataset.vocabulary())?;
/// assert_eq!((&*queries[0].shape, queries[0].line), ("1p", Some(2)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// Fails if the file cannot be read, or at the first query that is invalid or not a tree.
pub fn read_queries(path: &Path, vocabulary: &Vocabulary) -> Result<Vec<ListedQuery>, ReadError> {
    let mut source = Source::open_or_stdin(path)?;
    match source.is_pickle()? {
        true => read_pickle(source, vocabulary),
        false => read_trees(source, vocabulary),
    }
}

/// A query of a file that cannot be parsed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct InvalidQuery {
    /// The query as it was written.
    pub text: String,
    /// The cause, with its line in the file.
    pub error: QueryError,
}

/// As [`read_queries`], but a query may also have cycles or several answer variables, and each
/// query has a result of its own.
///
/// # Errors
/// Fails if the file cannot be read, or cannot be split into queries.
pub fn read_questions(
    path: &Path,
    vocabulary: &Vocabulary,
) -> Result<Vec<Result<Question, InvalidQuery>>, ReadError> {
    let mut source = Source::open_or_stdin(path)?;
    if source.is_pickle()? {
        let trees = read_pickle(source, vocabulary)?.into_iter();
        return Ok(trees.map(|tree| Ok(Question::Tree(tree))).collect());
    }
    let parse = |QueryEntry { line, text, json_error }| {
        let result = match json_error {
            Some(cause) => Err(QueryError::new(&text, 0..text.len(), cause)),
            None => Question::parse_at(&text, Some(line), vocabulary),
        };
        result.map_err(|error| InvalidQuery { text, error: error.starting_at_line(line) })
    };
    Ok(read_entries(source)?.into_par_iter().map(parse).collect())
}

fn read_pickle(source: Source, vocabulary: &Vocabulary) -> Result<Vec<ListedQuery>, ReadError> {
    let queries = read_pickled_queries(source, vocabulary)?.into_par_iter();
    Ok(queries.map(|query| ListedQuery::new(query.to_text(vocabulary), query, None)).collect())
}

pub(crate) fn read_trees(
    source: Source,
    vocabulary: &Vocabulary,
) -> Result<Vec<ListedQuery>, ReadError> {
    let path = source.path.clone();
    let texts = split_query_texts(source)?;
    let parse = |&(line, ref text): &(usize, String)| {
        let error = |error: QueryError| error.starting_at_line(line);
        let query = Query::parse(text, vocabulary).map_err(error);
        let query = query.map_err(|error| ReadError::at_line(&path, error.line(), error))?;
        Ok(ListedQuery::new(text.clone(), query, Some(line)))
    };
    // An error costs a search for similar names, so each thread stops at its first.
    let chunk_size = texts.len().div_ceil(rayon::current_num_threads()).max(MIN_QUERIES_PER_THREAD);
    let parts: Vec<Result<Vec<_>, ReadError>> =
        texts.par_chunks(chunk_size).map(|part| part.iter().map(parse).collect()).collect();
    Ok(parts.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

impl Split {
    /// The split that a BetaE file named like `test-queries.pkl` belongs to.
    pub fn from_pickle_path(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        name.trim_end_matches(".gz").strip_suffix("-queries.pkl")?.parse().ok()
    }
}

#[cfg(not(feature = "betae"))]
pub(crate) fn read_pickled_queries(
    source: Source,
    _vocabulary: &Vocabulary,
) -> Result<Vec<Query>, ReadError> {
    Err(ReadError::missing_feature(&source.path, "betae"))
}
