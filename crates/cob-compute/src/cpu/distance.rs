//! The distance kernel, tiled for registers and caches.

use ndarray::{ArrayViewMut2, Axis};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::backend::Cpu;
use super::parallel::{get_row, split_rows};
use crate::error::{Error, Result};
use crate::matrix::{Boxes, Matrix};
use crate::operands::Candidates;

/// The box count of a task. The boxes stay in the L2 cache while its points are streamed.
const BLOCK_BOXES: usize = 32;
const BLOCK_POINTS: usize = 2048;
/// The point count of a register tile, for shared candidates.
const SHARED_TILE_POINTS: usize = 8;
/// The point count of a register tile, for a box's own candidates.
const OWN_TILE_POINTS: usize = 5;

#[derive(Clone, Copy)]
pub(crate) struct DistanceInputs<'a> {
    pub centres: &'a [f32],
    pub offsets: &'a [f32],
    table: &'a [f32],
    rows: Option<&'a [u32]>,
    pub dim: usize,
    pub alpha: f32,
}

impl<'a> DistanceInputs<'a> {
    pub fn new(
        boxes: &'a Boxes,
        table: &'a Matrix,
        candidates: Candidates<'a>,
        alpha: f32,
    ) -> Result<Self> {
        let [centres, offsets] = boxes.host_slices()?;
        let rows = candidates.rows;
        Ok(Self { centres, offsets, table: table.host_slice()?, rows, dim: table.cols, alpha })
    }

    #[inline(always)]
    pub fn get_point(&self, index: usize) -> &'a [f32] {
        get_row(self.table, self.dim, self.rows.map_or(index, |rows| rows[index] as usize))
    }
}

impl Cpu {
    pub(crate) fn box_distances(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
        out: &mut Matrix,
    ) -> Result<()> {
        let (box_count, dim) = boxes.shape();
        let inputs = DistanceInputs::new(boxes, points, candidates, alpha)?;
        let width = out.cols;
        let out = out.host_slice_mut()?;
        let own_count = width - candidates.shared_count;
        if own_count > 0 {
            split_rows(box_count, box_count * own_count * dim / 4, [&mut *out], |range, [out]| {
                for (out, index) in out.chunks_exact_mut(width).zip(range) {
                    self.compute_listed_distances(
                        inputs,
                        index,
                        get_row(candidates.per_box, own_count, index),
                        out,
                    );
                }
            });
        }
        for_each_block(out, (box_count, width), own_count, |block| {
            self.simd_level.0.dispatch(SharedPointsKernel { inputs, block });
        })
    }

    /// Writes the distances from `points` to box `index`.
    pub(super) fn compute_listed_distances(
        &self,
        inputs: DistanceInputs,
        index: usize,
        points: &[u32],
        out: &mut [f32],
    ) {
        self.simd_level.0.dispatch(ListedPointsKernel { inputs, index, points, out });
    }
}

/// The part of a distance matrix that one task computes.
pub(super) struct DistanceBlock<'a> {
    pub first_box: usize,
    pub first_point: usize,
    pub out: ArrayViewMut2<'a, f32>,
}

/// Calls `run_task` in parallel on each block of the distance matrix, from `first_col` on.
pub(super) fn for_each_block(
    out: &mut [f32],
    shape: (usize, usize),
    first_col: usize,
    run_task: impl Fn(DistanceBlock) + Sync,
) -> Result<()> {
    let out = ArrayViewMut2::from_shape(shape, out)
        .map_err(|error| Error::Arguments(error.to_string()))?;
    let mut blocks = Vec::new();
    for (first_box, rows) in split_axis(out.split_at(Axis(1), first_col).1, Axis(0), BLOCK_BOXES) {
        for (first_point, out) in split_axis(rows, Axis(1), BLOCK_POINTS) {
            blocks.push(DistanceBlock { first_box, first_point, out });
        }
    }
    blocks.into_par_iter().with_max_len(1).for_each(&run_task);
    Ok(())
}

/// Splits `view` along `axis` into chunks of `size`, each with its start index.
fn split_axis(
    view: ArrayViewMut2<'_, f32>,
    axis: Axis,
    size: usize,
) -> impl Iterator<Item = (usize, ArrayViewMut2<'_, f32>)> {
    let mut rest = Some(view);
    (0..).step_by(size).map_while(move |start| {
        let view = rest.take().filter(|view| view.len_of(axis) > 0)?;
        let end = size.min(view.len_of(axis));
        let (chunk, after) = view.split_at(axis, end);
        rest = Some(after);
        Some((start, chunk))
    })
}

/// Computes the distances from listed points to one box.
struct ListedPointsKernel<'a> {
    inputs: DistanceInputs<'a>,
    index: usize,
    points: &'a [u32],
    out: &'a mut [f32],
}

impl WithSimd for ListedPointsKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // The points are scattered in memory, so reading several at once hides latency.
        let tiles = self.points.chunks(OWN_TILE_POINTS).zip(self.out.chunks_mut(OWN_TILE_POINTS));
        for (indices, out) in tiles {
            let mut points = [self.inputs.get_point(indices[0] as usize); OWN_TILE_POINTS];
            for (point, &index) in points.iter_mut().zip(indices) {
                *point = self.inputs.get_point(index as usize);
            }
            let distances = compute_tile(simd, self.inputs, self.index, points);
            out[..indices.len()].copy_from_slice(&distances[..indices.len()]);
        }
    }
}

/// Computes the distances from a block of shared points to a block of boxes.
struct SharedPointsKernel<'a, 'out> {
    inputs: DistanceInputs<'a>,
    block: DistanceBlock<'out>,
}

impl SharedPointsKernel<'_, '_> {
    /// Computes `P` columns, starting at `col`.
    #[inline(always)]
    fn compute_columns<S: Simd, const P: usize>(&mut self, simd: S, col: usize) {
        let mut points = [&[][..]; P];
        for (point, index) in points.iter_mut().zip(self.block.first_point + col..) {
            *point = self.inputs.get_point(index);
        }
        for (index, out) in (self.block.first_box..).zip(self.block.out.outer_iter_mut()) {
            let out = out.into_slice().expect("rows are contiguous");
            out[col..][..P].copy_from_slice(&compute_tile(simd, self.inputs, index, points));
        }
    }
}

impl WithSimd for SharedPointsKernel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let cols = self.block.out.ncols();
        let tiled = cols - cols % SHARED_TILE_POINTS;
        for col in (0..tiled).step_by(SHARED_TILE_POINTS) {
            self.compute_columns::<S, SHARED_TILE_POINTS>(simd, col);
        }
        for col in tiled..cols {
            self.compute_columns::<S, 1>(simd, col);
        }
    }
}

/// Returns the distances from `P` points to box `index`. The summation order is independent of the
/// tile, so equal points have exactly equal distances.
#[inline(always)]
fn compute_tile<S: Simd, const P: usize>(
    simd: S,
    inputs: DistanceInputs,
    index: usize,
    points: [&[f32]; P],
) -> [f32; P] {
    let (centre, centre_rest) =
        split_vectors::<S>(get_row(inputs.centres, inputs.dim, index), inputs.dim);
    let (offset, offset_rest) =
        split_vectors::<S>(get_row(inputs.offsets, inputs.dim, index), inputs.dim);
    let mut rows = [(centre, centre_rest); P];
    for p in 0..P {
        rows[p] = split_vectors::<S>(points[p], inputs.dim);
    }
    let inside_factor = simd.splat_f32s(inputs.alpha - 1.0);
    let mut sums = [simd.splat_f32s(0.0); P];
    for i in 0..centre.len() {
        for p in 0..P {
            sums[p] =
                add_coordinates(simd, sums[p], inside_factor, centre[i], offset[i], rows[p].0[i]);
        }
    }
    if !centre_rest.is_empty() {
        let centre = simd.partial_load_f32s(centre_rest);
        let offset = simd.partial_load_f32s(offset_rest);
        for p in 0..P {
            let point = simd.partial_load_f32s(rows[p].1);
            sums[p] = add_coordinates(simd, sums[p], inside_factor, centre, offset, point);
        }
    }
    let mut distances = [0.0; P];
    for p in 0..P {
        distances[p] = simd.reduce_sum_f32s(sums[p]);
    }
    distances
}

/// Adds `δ − (1 − α) · min(δ, offset)` to `sum`, in five instructions. `inside_factor` is `α − 1`.
#[inline(always)]
fn add_coordinates<S: Simd>(
    simd: S,
    sum: S::f32s,
    inside_factor: S::f32s,
    centre: S::f32s,
    offset: S::f32s,
    point: S::f32s,
) -> S::f32s {
    let delta = simd.abs_f32s(simd.sub_f32s(centre, point));
    // δ is non-negative, so its bits have the same order, and more execution ports compare
    // integers.
    let bits = simd.min_i32s(simd.transmute_i32s_f32s(delta), simd.transmute_i32s_f32s(offset));
    simd.add_f32s(sum, simd.mul_add_e_f32s(simd.transmute_f32s_i32s(bits), inside_factor, delta))
}

/// Splits `row` into whole SIMD vectors and the remainder.
#[inline(always)]
fn split_vectors<S: Simd>(row: &[f32], dim: usize) -> (&[S::f32s], &[f32]) {
    let (whole, rest) = S::as_simd_f32s(row);
    (&whole[..dim / S::F32_LANES], rest)
}
