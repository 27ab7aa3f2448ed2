//! Selection of the split and the queries for an evaluation.

use std::path::PathBuf;

use cob::kg::{Case, Protocol, Shape, read_cases};
use cob::{Model, Split};

use crate::error::{Error, Result};

/// The source of an evaluation's queries. By default, they are sampled from the last split.
#[derive(Clone, Debug, Default)]
pub struct QueryOptions {
    /// A file with a query on each line, JSON Lines or a BetaE pickle. `None` samples the queries.
    pub path: Option<PathBuf>,
    /// The split that adds the hard answers. `None` selects the split in the name of a BetaE
    /// pickle, or else the last split that has triples.
    pub split: Option<Split>,
    /// The maximum number of queries of each shape. `None` keeps a whole file, or samples the
    /// protocol's default number.
    pub per_shape: Option<usize>,
    /// The seed of the sampler.
    pub seed: u64,
}

/// Queries with their easy and hard answers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct QuerySet {
    /// The queries.
    pub cases: Vec<Case>,
    /// The split that adds the hard answers.
    pub split: Split,
    /// The name of the protocol: `standard`, or `light` for queries sampled from a large graph.
    pub protocol: &'static str,
}

impl QuerySet {
    /// Reads the file `options.path`, or samples queries of `shapes` if there is none.
    ///
    /// ```
    /// # use cob::{Model, kg::Shape};
    /// # use cob_eval::{QueryOptions, QuerySet};
    /// # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/countries");
    /// let model = Model::open_any(path)?;
    /// let options = QueryOptions { per_shape: Some(3), ..QueryOptions::default() };
    /// let queries = QuerySet::load_or_sample(&model, &options, &[Shape::P2])?;
    /// assert_eq!(queries.cases.len(), 3);
    /// assert!(queries.cases.iter().all(|case| !case.hard.is_empty()));
    /// # Ok::<(), cob_eval::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the split is empty or is the train split, or if the file cannot be read.
    pub fn load_or_sample(model: &Model, options: &QueryOptions, shapes: &[Shape]) -> Result<Self> {
        let pickle_split = options.path.as_deref().and_then(Split::from_pickle_path);
        let split = select_split(model, options.split.or(pickle_split))?;
        if split == Split::Train {
            return Err(Error::TrainSplit);
        }
        if let Some(path) = &options.path {
            let cases = read_cases(path, model.dataset(), split, options.per_shape);
            return Ok(Self {
                cases: cases.map_err(cob::Error::from)?,
                split,
                protocol: "standard",
            });
        }
        let sampler = Protocol::new(model.dataset(), split);
        let cases = sampler.sample(shapes, options.per_shape, options.seed);
        Ok(Self { cases, split, protocol: sampler.name() })
    }

    pub(crate) fn count_without_hard_answers(&self) -> usize {
        self.cases.iter().filter(|case| case.hard.is_empty()).count()
    }
}

/// Returns the `requested` split, or else the last split that has triples.
///
/// ```
/// # use cob::{Dataset, Model, Split};
/// # use cob_eval::{Error, select_split};
/// let model = Model::from(Dataset::from_triples([("france", "borders", "spain")]));
/// assert_eq!(select_split(&model, None)?, Split::Train);
/// assert!(matches!(select_split(&model, Some(Split::Test)), Err(Error::EmptySplit(_))));
/// # Ok::<(), Error>(())
/// ```
///
/// # Errors
/// Returns [`Error::EmptySplit`] if the split has no triples.
pub fn select_split(model: &Model, requested: Option<Split>) -> Result<Split> {
    let split = requested.unwrap_or_else(|| model.last_split());
    if model.dataset().triples(split).is_empty() {
        return Err(Error::EmptySplit(split));
    }
    Ok(split)
}
