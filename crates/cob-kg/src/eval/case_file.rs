//! Reading of evaluation cases from a query file.

use std::path::Path;

use foldhash::HashMap;
use rayon::prelude::*;

use super::case::Case;
use super::protocol::Protocol;
use crate::graph::dataset::Dataset;
use crate::graph::dataset::split::Split;
use crate::io::error::ReadError;
use crate::io::source::Source;
use crate::query::shape::Shape;
use crate::syntax::files::queries::read_trees;

/// Reads the first `per_shape` queries of each shape from a query file, and labels them with their
/// answers on `split`. For a BetaE pickle, the answer pickles in its directory take priority.
///
/// # Errors
/// Fails as [`read_queries`](crate::read_queries) does, and if the name of a pickle belongs to
/// another split.
pub fn read_cases(
    path: &Path,
    dataset: &Dataset,
    split: Split,
    per_shape: Option<usize>,
) -> Result<Vec<Case>, ReadError> {
    let vocabulary = dataset.vocabulary();
    let mut source = Source::open_or_stdin(path)?;
    let is_pickle = source.is_pickle()?;
    let mut queries = match is_pickle {
        true => crate::syntax::files::queries::read_pickled_queries(source, vocabulary)?,
        false => read_trees(source, vocabulary)?.into_iter().map(|listed| listed.query).collect(),
    };
    if let Some(max_count) = per_shape {
        let mut counts = HashMap::<_, usize>::default();
        queries.retain(|query| {
            let count = counts.entry(Shape::of(query)).or_default();
            *count += 1;
            *count <= max_count
        });
    }

    let file_split = Split::from_pickle_path(path).filter(|_| is_pickle);
    if let Some(file_split) = file_split
        && file_split != split
    {
        let cause =
            format!("these queries belong to the {file_split} split, not to the {split} split");
        return Err(ReadError::new(path, cause));
    }
    #[cfg_attr(
        not(feature = "betae"),
        expect(unused_variables, reason = "only pickles have answers")
    )]
    let read_answers = |kind: &str| match file_split {
        #[cfg(feature = "betae")]
        Some(_) => {
            let stem = format!("{split}-{kind}-answers");
            crate::syntax::files::pickle::read_pickled_answers(path, &stem, &queries, vocabulary)
        }
        _ => Ok::<_, ReadError>(vec![None; queries.len()]),
    };
    let easy = read_answers("easy")?;
    let hard = read_answers("hard")?;
    let protocol = Protocol::new(dataset, split);
    let label_query = |(query, easy, hard)| match (easy, hard) {
        (Some(easy), Some(hard)) => Case::new(query, easy, hard),
        _ => protocol.label_query(query),
    };
    Ok((queries, easy, hard).into_par_iter().map(label_query).collect())
}
