//! Ranking kernels. A column is excluded by setting it to NaN, which fails every comparison.

use rayon::prelude::*;

use super::backend::{Cpu, vectorized};
use super::distance::DistanceInputs;
use super::math::{find_matches, max, min, zip_update};
use super::parallel::group_range;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operands::IndexLists;

/// With more targets than this in a row, sorting the row is faster than one pass per target.
const MAX_LINEAR_TARGETS: usize = 128;

/// Returns the columns within `bound` of a target, and all columns after the last full chunk.
#[inline(always)]
fn find_close_columns(row: &[f32], targets: &[f32], bound: f32) -> Vec<u32> {
    let (chunks, rest) = row.as_chunks::<32>();
    let mut columns = Vec::new();
    for (first, estimates) in (0..).step_by(32).zip(chunks) {
        let mut gaps = [f32::INFINITY; 32];
        for target in targets {
            // Gaps are non-negative, so their bits have the same order and compare faster.
            let min_gap_bits =
                |gap: f32, estimate: f32| gap.to_bits().min((estimate - target).abs().to_bits());
            zip_update(&mut gaps, estimates, |gap, estimate| {
                f32::from_bits(min_gap_bits(gap, estimate))
            });
        }
        for i in find_matches(&gaps, |gap| gap <= bound) {
            columns.push(first + i as u32);
        }
    }
    columns.extend((row.len() - rest.len()) as u32..row.len() as u32);
    columns
}

fn exclude_columns(row: &mut [f32], columns: &[u32]) {
    for &column in columns {
        row[column as usize] = f32::NAN;
    }
}

impl Cpu {
    /// Replaces estimates with exact distances wherever the error could change a target's rank: at
    /// the targets, and within the row's error bound of them. Row `i` is the minimum over group `i`
    /// of the boxes, and `bounds` has the error bound of each box.
    pub(crate) fn refine_distances(
        &self,
        estimates: &mut Matrix,
        inputs: DistanceInputs,
        groups: &[u32],
        bounds: &[f32],
        targets: &IndexLists,
    ) -> Result<()> {
        let cols = estimates.cols;
        let refine_row = |(index, row): (usize, &mut [f32])| {
            let compute_exact = |row: &mut [f32], columns: &[u32]| {
                let mut distances = vec![0.0; columns.len()];
                columns.iter().for_each(|&column| row[column as usize] = f32::INFINITY);
                for branch in group_range(groups, index) {
                    self.compute_listed_distances(inputs, branch, columns, &mut distances);
                    for (&column, &distance) in columns.iter().zip(&distances) {
                        row[column as usize] = min(distance, row[column as usize]);
                    }
                }
            };
            let bound = bounds[group_range(groups, index)].iter().copied().fold(0.0, max);
            let targets = targets.row(index);
            if bound == f32::INFINITY || targets.len() > MAX_LINEAR_TARGETS {
                return compute_exact(row, &(0..cols as u32).collect::<Vec<_>>());
            }
            compute_exact(row, targets);
            let targets: Vec<f32> = targets.iter().map(|&column| row[column as usize]).collect();
            let ambiguous_columns = vectorized!(self, { find_close_columns(row, &targets, bound) });
            compute_exact(row, &ambiguous_columns);
        };
        estimates.host_slice_mut()?.par_chunks_exact_mut(cols).enumerate().for_each(refine_row);
        Ok(())
    }

    pub(crate) fn rank_targets(
        &self,
        mut distances: Matrix,
        targets: &IndexLists,
        excluded: &IndexLists,
    ) -> Result<Vec<Vec<f32>>> {
        let cols = distances.cols;
        let rank_row = |(index, row): (usize, &mut [f32])| {
            vectorized!(self, {
                for distance in row.iter_mut() {
                    // `min` ignores NaN, so this maps NaN to infinity.
                    *distance = min(*distance, f32::INFINITY);
                }
            });
            let targets = targets.row(index);
            let mut ranks: Vec<f32> = targets.iter().map(|&column| row[column as usize]).collect();
            exclude_columns(row, targets);
            exclude_columns(row, excluded.row(index));
            self.rank_among(row, &mut ranks);
            ranks
        };
        Ok(distances
            .host_slice_mut()?
            .par_chunks_exact_mut(cols)
            .enumerate()
            .map(rank_row)
            .collect())
    }

    /// Replaces each distance in `targets` with its rank among the non-NaN elements of `row`.
    fn rank_among(&self, row: &[f32], targets: &mut [f32]) {
        // `half_ranks` counts 2 for each nearer column and 1 for each tie.
        let to_rank = |half_ranks: usize| 1.0 + half_ranks as f32 / 2.0;
        if targets.len() > MAX_LINEAR_TARGETS {
            let mut sorted: Vec<f32> = row.iter().copied().filter(|d| !d.is_nan()).collect();
            sorted.sort_unstable_by(f32::total_cmp);
            for target in targets {
                *target = to_rank(
                    sorted.partition_point(|d| d < target)
                        + sorted.partition_point(|d| d <= target),
                );
            }
            return;
        }
        vectorized!(self, {
            for target in targets {
                let mut half_ranks = 0;
                for &distance in row {
                    half_ranks += u32::from(distance < *target) + u32::from(distance <= *target);
                }
                *target = to_rank(half_ranks as usize);
            }
        });
    }

    pub(crate) fn find_nearest(
        &self,
        mut distances: Matrix,
        excluded: &IndexLists,
        k: usize,
    ) -> Result<Vec<Vec<(u32, f32)>>> {
        let cols = distances.cols;
        let order = |a: &(u32, f32), b: &(u32, f32)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
        let select_in_row = |(index, row): (usize, &mut [f32])| {
            exclude_columns(row, excluded.row(index));
            let mut best = Vec::new();
            let mut threshold = f32::INFINITY;
            for (column, &distance) in (0..).zip(&*row) {
                if distance <= threshold {
                    best.push((column, distance));
                    if best.len() > 2 * k {
                        threshold = best.select_nth_unstable_by(k, order).1.1;
                        best.truncate(k);
                    }
                }
            }
            best.sort_unstable_by(order);
            best.truncate(k);
            best
        };
        Ok(distances
            .host_slice_mut()?
            .par_chunks_exact_mut(cols)
            .enumerate()
            .map(select_in_row)
            .collect())
    }
}
