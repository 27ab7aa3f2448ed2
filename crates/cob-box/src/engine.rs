//! The [`Engine`] implementation. The distance of an entity to a query is its minimum distance to
//! the boxes of the query's disjunctive normal form.

use std::ops::Range;

use cob_compute::{BoxRanker, Boxes, Candidates, IndexLists, Matrix};
use cob_kg::{Case, Engine, EngineError, EntityId, Query, Unsupported};
use ndarray::{Array2, s};

use crate::config::min_boxes_per_chunk;
use crate::error::{Result, check_size};
use crate::geometry::Region;
use crate::model::{BoxModel, to_array};

/// The maximum number of boxes in a chunk, even in a graph with few entities.
const MAX_BOXES_PER_CHUNK: usize = 4096;

/// A run of consecutive queries that are scored together.
enum Chunk<'a> {
    /// The boxes of the queries' branches, and the index of each query's first box.
    Boxes(&'a Boxes, &'a [u32]),
    /// The distances of a single query that has more branches than fit in a chunk.
    Distances(Matrix),
}

impl BoxModel {
    /// Validates `query` and returns the union-free branches of its disjunctive normal form.
    pub(crate) fn to_branches(
        &self,
        query: &Query,
    ) -> std::result::Result<Vec<Query>, Unsupported> {
        query.check_ids(self.entity_count(), self.hop_count())?;
        query.require_positive()?;
        query.to_dnf()
    }

    /// Returns the `k` entities nearest to each of `regions`, with their distances.
    ///
    /// # Errors
    ///
    /// Returns [`Size`](crate::BoxError::Size) if a region's dimension differs from the model's,
    /// and [`Compute`](crate::BoxError::Compute) if the device fails.
    ///
    /// ```
    /// use cob_box::{BoxConfig, BoxModel, compute::Device, kg::EntityId};
    ///
    /// let model = BoxModel::random(10, 2, &BoxConfig::default(), &Device::cpu())?;
    /// let anchor = model.anchor(EntityId(3))?;
    /// assert_eq!(model.nearest(&[anchor], 1)?, [[(EntityId(3), 0.0)]]);
    /// # Ok::<(), cob_box::BoxError>(())
    /// ```
    pub fn nearest(&self, regions: &[Region], k: usize) -> Result<Vec<Vec<(EntityId, f32)>>> {
        let mut neighbours = Vec::new();
        for regions in regions.chunks(self.boxes_per_chunk()) {
            let excluded: IndexLists = regions.iter().map(|_| []).collect();
            neighbours.extend(self.device.find_nearest(
                self.compute_distances(&self.to_device_boxes(regions)?)?,
                &excluded,
                k,
            )?);
        }
        Ok(neighbours.into_iter().map(|row| to_scored_entities(row, |distance| distance)).collect())
    }

    fn boxes_per_chunk(&self) -> usize {
        (self.device.chunk_size() / self.entity_count().max(1))
            .clamp(min_boxes_per_chunk(self.dim()), MAX_BOXES_PER_CHUNK)
    }

    fn compute_distances(&self, boxes: &Boxes) -> Result<Matrix> {
        let all = Candidates::all(self.entity_count());
        Ok(self.device.box_distances(boxes, &self.entity_table, all, self.scoring.alpha)?)
    }

    fn embed_branches(&self, branches: &[Query]) -> Result<Boxes> {
        Ok(self.embed_queries(&branches.iter().collect::<Vec<_>>())?.0)
    }

    /// Splits `queries` into chunks, and calls `consume` with each chunk and its index range.
    fn for_each_chunk(
        &self,
        queries: &[&Query],
        mut consume: impl FnMut(Range<usize>, Chunk) -> Result<()>,
    ) -> Result<()> {
        let chunk_size = self.boxes_per_chunk();
        let mut start = 0;
        let mut remaining = queries.iter().map(|query| self.to_branches(query)).peekable();
        while let Some(mut branches) = remaining.next().transpose()? {
            let mut groups = vec![0, branches.len() as u32];
            while let Some(next_branches) = remaining.next_if(|next_branches| {
                next_branches
                    .as_ref()
                    .is_ok_and(|next_branches| branches.len() + next_branches.len() <= chunk_size)
            }) {
                branches.extend(next_branches?);
                groups.push(branches.len() as u32);
            }
            let range = start..start + groups.len() - 1;
            start = range.end;
            if branches.len() <= chunk_size {
                consume(range, Chunk::Boxes(&self.embed_branches(&branches)?, &groups))?;
            } else {
                consume(range, Chunk::Distances(self.min_distances_chunked(&branches)?))?;
            }
        }
        Ok(())
    }

    /// Returns one row for each query of `chunk`, with each entity's minimum distance to its boxes.
    fn min_distances(&self, chunk: Chunk) -> Result<Matrix> {
        match chunk {
            Chunk::Boxes(boxes, groups) => {
                Ok(self.device.into_group_min(self.compute_distances(boxes)?, groups)?)
            }
            Chunk::Distances(distances) => Ok(distances),
        }
    }

    /// Computes the minimum distances to `branches` chunk by chunk, so that memory use does not
    /// depend on their number.
    fn min_distances_chunked(&self, branches: &[Query]) -> Result<Matrix> {
        let mut minima = vec![f32::INFINITY; self.entity_count()];
        for chunk in branches.chunks(self.boxes_per_chunk()) {
            let boxes = self.embed_branches(chunk)?;
            let groups = [0, chunk.len() as u32];
            let distances = self.min_distances(Chunk::Boxes(&boxes, &groups))?;
            minima.iter_mut().zip(&*distances.values()?).for_each(|(a, &b)| *a = a.min(b));
        }
        Ok(self.device.matrix(1, minima.len(), &minima)?)
    }
}

fn raw_ids(entities: &[EntityId]) -> impl Iterator<Item = u32> {
    entities.iter().map(|entity| entity.0)
}

fn to_scored_entities(row: Vec<(u32, f32)>, value: impl Fn(f32) -> f32) -> Vec<(EntityId, f32)> {
    row.into_iter().map(|(entity, distance)| (EntityId(entity), value(distance))).collect()
}

impl Engine for BoxModel {
    fn accepts(&self, query: &Query) -> std::result::Result<(), Unsupported> {
        self.to_branches(query).map(drop)
    }

    fn score(&self, queries: &[&Query]) -> std::result::Result<Array2<f32>, EngineError> {
        let mut scores = Array2::zeros((queries.len(), self.entity_count()));
        self.for_each_chunk(queries, |range, chunk| {
            let distances = self.min_distances(chunk)?;
            let mut rows = scores.slice_mut(s![range, ..]);
            rows.zip_mut_with(&to_array(&distances)?, |score, &distance| {
                *score = self.logit(distance);
            });
            Ok(())
        })?;
        Ok(scores)
    }

    fn rank(&self, cases: &[&Case]) -> std::result::Result<Vec<Vec<f32>>, EngineError> {
        let queries: Vec<_> = cases.iter().map(|case| &case.query).collect();
        let mut ranks = Vec::with_capacity(cases.len());
        let ranker =
            BoxRanker::new(&self.device, &self.entity_table, self.scoring.alpha, cases.len())?;
        self.for_each_chunk(&queries, |range, chunk| {
            let hard = cases[range.clone()].iter().map(|case| raw_ids(&case.hard)).collect();
            let easy = cases[range].iter().map(|case| raw_ids(&case.easy)).collect();
            ranks.extend(match chunk {
                Chunk::Boxes(boxes, groups) => ranker.rank_targets(boxes, groups, &hard, &easy)?,
                Chunk::Distances(distances) => self.device.rank_targets(distances, &hard, &easy)?,
            });
            Ok(())
        })?;
        Ok(ranks)
    }

    fn top(
        &self,
        queries: &[&Query],
        known: &[&[EntityId]],
        k: usize,
    ) -> std::result::Result<Vec<Vec<(EntityId, f32)>>, EngineError> {
        check_size("lists of known answers", queries.len(), known.len())?;
        let mut best = Vec::with_capacity(queries.len());
        self.for_each_chunk(queries, |range, chunk| {
            let distances = self.min_distances(chunk)?;
            let known = known[range].iter().map(|known| raw_ids(known)).collect();
            let nearest = self.device.find_nearest(distances, &known, k)?;
            best.extend(
                nearest
                    .into_iter()
                    .map(|row| to_scored_entities(row, |distance| self.logit(distance))),
            );
            Ok(())
        })?;
        Ok(best)
    }
}
