//! The chain of boxes: one box for each step of a query, in evaluation order.

use cob_kg::Query;
use ndarray::{Array2, s};

use crate::error::Result;
use crate::geometry::Region;
use crate::model::{BoxModel, to_regions};

/// The number of branches that are embedded in one batch.
const BRANCHES_PER_BATCH: usize = 1024;

/// The boxes of a query's steps, as returned by [`BoxModel::chains`].
///
/// ```
/// use cob_box::compute::Device;
/// use cob_box::kg::{Dataset, Query};
/// use cob_box::{BoxConfig, BoxModel};
///
/// let dataset = Dataset::from_triples([("a", "r", "b"), ("b", "r", "c")]);
/// let query = Query::parse("answer(X) :- r(a, Y), r(Y, X).", dataset.vocabulary())?;
/// let model = BoxModel::random(3, 2, &BoxConfig::default(), &Device::cpu())?;
/// let chain = &model.chains(&[&query])?[0];
/// assert_eq!(chain.links.iter().map(|link| link.step).collect::<Vec<_>>(), [0, 1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Chain {
    /// The boxes in step order. A step at or after a union has one link for each branch.
    pub links: Vec<Link>,
}

/// One box of a [`Chain`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// The index of the step in [`Query::steps`].
    pub step: usize,
    /// The box that embeds the step's answers.
    pub region: Region,
}

impl Chain {
    /// Returns `H_C` of equation 14: one row for each link, holding its centre and then its offset.
    pub fn to_matrix(&self) -> Array2<f32> {
        let dim = self.links.first().map_or(0, |link| link.region.dim());
        let mut matrix = Array2::zeros((self.links.len(), 2 * dim));
        for (mut row, link) in matrix.outer_iter_mut().zip(&self.links) {
            row.slice_mut(s![..dim]).assign(&link.region.centre());
            row.slice_mut(s![dim..]).assign(&link.region.offset());
        }
        matrix
    }
}

impl BoxModel {
    /// Computes the chain of each of `queries`.
    ///
    /// # Errors
    ///
    /// Returns [`Unsupported`](crate::BoxError::Unsupported) if a query has a negation, a free
    /// variable or an unknown id, and [`Compute`](crate::BoxError::Compute) if the device fails.
    pub fn chains(&self, queries: &[&Query]) -> Result<Vec<Chain>> {
        let mut branches = Vec::new();
        let mut origins = Vec::new();
        for (query_index, query) in queries.iter().enumerate() {
            self.to_branches(query)?;
            for (step, sub_query) in query.sub_queries().into_iter().enumerate() {
                branches.extend(sub_query.to_dnf()?);
                origins.resize(branches.len(), (query_index, step));
            }
        }
        let mut chains = vec![Chain { links: Vec::new() }; queries.len()];
        for (branches, origins) in
            branches.chunks(BRANCHES_PER_BATCH).zip(origins.chunks(BRANCHES_PER_BATCH))
        {
            let (boxes, _) = self.embed_queries(&branches.iter().collect::<Vec<_>>())?;
            for (&(query_index, step), region) in origins.iter().zip(to_regions(&boxes)?) {
                chains[query_index].links.push(Link { step, region });
            }
        }
        Ok(chains)
    }
}
