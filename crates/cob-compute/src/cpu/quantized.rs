//! Distance estimates in 16-bit integers, which are twice as fast as floats, with error bounds.
//!
//! All values are quantized with one step size, chosen so that no lane's sum can overflow: a lane's
//! sum of `|point − centre|` is at most its sum of `|point|` plus its sum of `|centre|`.

use std::slice::ChunksExact;

use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use super::backend::{Cpu, vectorized};
use super::distance::{DistanceBlock, for_each_block};
use super::math::{max, reduce_lanes};
use crate::error::{Error, Result};
use crate::host_buffer::HostBuffer;
use crate::matrix::{Boxes, Matrix};

/// The integer range as a multiple of the range that the points need. The centres use the rest.
const RANGE_FACTOR: f32 = 2.2;
const TILE_POINTS: usize = 4;

/// A table of points, quantized to multiples of `step`.
pub(crate) struct QuantizedPoints {
    rows: QuantizedRows,
    step: f32,
    /// The maximum of [`Cpu::compute_extents`] over the points.
    extent: f32,
    /// The maximum quantization error of a point, in steps.
    error: f32,
}

/// Rows of `i16`, padded with zeros to a whole number of SIMD vectors.
struct QuantizedRows {
    buffer: HostBuffer,
    width: usize,
    /// The L1 quantization error of each row, in steps.
    errors: Vec<f32>,
}

impl QuantizedRows {
    /// Iterates over the rows from `first` on, as SIMD vectors.
    #[inline(always)]
    fn iter_rows<S: Simd>(&self, first: usize) -> ChunksExact<'_, S::i16s> {
        let values: &[i16] = bytemuck::cast_slice(self.buffer.as_slice());
        let rows = &values[first * self.width..self.errors.len() * self.width];
        bytemuck::cast_slice(rows).chunks_exact(self.width / S::I16_LANES)
    }
}

impl Cpu {
    fn lane_count(&self) -> usize {
        struct LaneCount;
        impl WithSimd for LaneCount {
            type Output = usize;
            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::I16_LANES
            }
        }
        self.simd_level.0.dispatch(LaneCount)
    }

    /// Returns the extent of each row: the smallest step at which the row alone does not overflow.
    /// It is infinite if the row has a non-finite element.
    fn compute_extents(&self, matrix: &Matrix) -> Result<Vec<f32>> {
        let lanes = self.lane_count();
        let extent = |sums: &mut Vec<f32>, values: &[f32]| {
            vectorized!(self, {
                sums.fill(0.0);
                for values in values.chunks(lanes) {
                    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.abs());
                }
                // The margins allow for rounding up.
                let lane = reduce_lanes(
                    sums,
                    0.0,
                    |sum| if sum.is_nan() { f32::INFINITY } else { sum },
                    max,
                );
                let limit = f32::from(u16::MAX) - values.len().div_ceil(lanes) as f32 - 8.0;
                max(lane / max(limit, 0.0), reduce_lanes(values, 0.0, f32::abs, max) / 32_760.0)
            })
        };
        let rows = matrix.host_slice()?.par_chunks(matrix.cols);
        let extents = rows.map_init(|| vec![0.0; lanes], extent);
        Ok(extents.map(|extent| if extent.is_nan() { f32::INFINITY } else { extent }).collect())
    }

    fn quantize_rows(&self, matrix: &Matrix, step: f32) -> Result<QuantizedRows> {
        let (rows, cols) = matrix.shape();
        let scale = step.recip();
        let width = cols.next_multiple_of(self.lane_count());
        let mut buffer = HostBuffer::new_zeroed((rows * width).div_ceil(2))
            .ok_or(Error::OutOfMemory { rows, cols })?;
        let quantize_row = |(out, values): (&mut [i16], &[f32])| {
            vectorized!(self, {
                let quantize = |value: f32| (value * scale).round_ties_even();
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = quantize(value) as i16);
                reduce_lanes(
                    values,
                    0.0,
                    |value| (value * scale - quantize(value)).abs(),
                    |a, b| a + b,
                )
            })
        };
        let out = bytemuck::cast_slice_mut(buffer.as_mut_slice()).par_chunks_mut(width);
        let errors = out.zip(matrix.host_slice()?.par_chunks(cols)).map(quantize_row).collect();
        Ok(QuantizedRows { buffer, width, errors })
    }

    /// Quantizes `points`, or returns `None` if integers would not be faster or cannot represent
    /// them.
    pub(crate) fn quantize_points(&self, points: &Matrix) -> Result<Option<QuantizedPoints>> {
        let extent = self.compute_extents(points)?.into_iter().fold(0.0, max);
        let step = RANGE_FACTOR * extent;
        if self.lane_count() == 1 || !(1e-20..1e20).contains(&step) {
            return Ok(None);
        }
        let rows = self.quantize_rows(points, step)?;
        let error = rows.errors.iter().copied().fold(0.0, max);
        Ok(Some(QuantizedPoints { rows, step, extent, error }))
    }

    /// Estimates the distance from each box to each point. Returns, for each box, a bound on the
    /// difference from `box_distances`, which is infinite if the box could overflow.
    pub(crate) fn estimate_distances(
        &self,
        boxes: &Boxes,
        points: &QuantizedPoints,
        alpha: f32,
        out: &mut Matrix,
    ) -> Result<Vec<f32>> {
        let step = points.step;
        let dim = boxes.centres.cols;
        let centres = self.quantize_rows(&boxes.centres, step)?;
        let offsets = self.quantize_rows(&boxes.offsets, step)?;
        let shape = out.shape();
        for_each_block(out.host_slice_mut()?, shape, 0, |block| {
            self.simd_level.0.dispatch(EstimateKernel {
                centres: &centres,
                offsets: &offsets,
                points: &points.rows,
                step,
                alpha,
                block,
            });
        })?;

        // The distance is 1-Lipschitz in the point, the centre and the offset. `slack` covers
        // floating-point rounding: each float lane adds `2 · dim / lanes` terms, and the total is
        // at most 65,536 steps per integer lane.
        let slack = (2 * dim + 32 * self.lane_count()) as f32 * f32::EPSILON * 65_536.0;
        let rows = self
            .compute_extents(&boxes.centres)?
            .into_iter()
            .zip(boxes.offsets.host_slice()?.chunks(dim));
        let compute_bound = |(index, (extent, offset)): (usize, (f32, &[f32]))| {
            let is_in_range = extent + points.extent <= step
                && offset.iter().all(|value| (0.0..1e15).contains(value))
                && (0.0..=1.0).contains(&alpha);
            let error =
                points.error + centres.errors[index] + (1.0 - alpha) * offsets.errors[index];
            if is_in_range { step * (error + slack) } else { f32::INFINITY }
        };
        Ok(rows.enumerate().map(compute_bound).collect())
    }
}

struct EstimateKernel<'a, 'out> {
    centres: &'a QuantizedRows,
    offsets: &'a QuantizedRows,
    points: &'a QuantizedRows,
    step: f32,
    alpha: f32,
    block: DistanceBlock<'out>,
}

impl WithSimd for EstimateKernel<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let DistanceBlock { first_box, first_point, mut out } = self.block;
        let cols = out.ncols();
        let zero = simd.splat_i16s(0);
        let inside_factor = simd.splat_f32s(self.alpha - 1.0);
        let boxes =
            self.centres.iter_rows::<S>(first_box).zip(self.offsets.iter_rows::<S>(first_box));
        let outs = out.outer_iter_mut().filter_map(|row| row.into_slice());
        let mut rows: Vec<_> = boxes.zip(outs).collect();
        let all_points: Vec<_> = self.points.iter_rows::<S>(first_point).take(cols).collect();
        let vector_count = all_points[0].len();
        for (col, tile) in (0..).step_by(TILE_POINTS).zip(all_points.chunks(TILE_POINTS)) {
            let mut points = [&[][..]; TILE_POINTS];
            for (p, point) in points.iter_mut().enumerate() {
                *point = &tile[p.min(tile.len() - 1)][..vector_count];
            }
            for ((centre, offset), out) in &mut rows {
                let mut sums = [[zero; 2]; TILE_POINTS];
                let centre = &centre[..vector_count];
                let offset = &offset[..vector_count];
                for i in 0..vector_count {
                    for ([delta_sum, inside_sum], point) in sums.iter_mut().zip(points) {
                        let difference = simd.sub_i16s(centre[i], point[i]);
                        let delta = simd.max_i16s(difference, simd.sub_i16s(zero, difference));
                        *delta_sum = simd.add_i16s(*delta_sum, delta);
                        *inside_sum = simd.add_i16s(*inside_sum, simd.min_i16s(delta, offset[i]));
                    }
                }
                let mut distances = [0.0; TILE_POINTS];
                for (distance, [delta_sum, inside_sum]) in distances.iter_mut().zip(sums) {
                    let steps = simd.mul_add_e_f32s(
                        sum_pairs_to_f32(simd, inside_sum),
                        inside_factor,
                        sum_pairs_to_f32(simd, delta_sum),
                    );
                    *distance = self.step * simd.reduce_sum_f32s(steps);
                }
                match out[col..].first_chunk_mut() {
                    Some(out) => *out = distances,
                    None => out[col..].iter_mut().zip(distances).for_each(|(out, d)| *out = d),
                }
            }
        }
    }
}

/// Adds adjacent pairs of lanes as unsigned integers, and converts the sums to floats.
#[inline(always)]
fn sum_pairs_to_f32<S: Simd>(simd: S, lanes: S::i16s) -> S::f32s {
    // Setting the low bits of 2²³ to a smaller integer adds that integer to it.
    const BASE: f32 = 8_388_608.0;
    let pairs: S::u32s = bytemuck::cast(lanes);
    let low = simd.and_u32s(pairs, simd.splat_u32s(0xffff));
    let sums = simd.add_u32s(low, simd.wrapping_dyn_shr_u32s(pairs, simd.splat_u32s(16)));
    let biased = simd.or_u32s(sums, simd.splat_u32s(BASE.to_bits()));
    simd.sub_f32s(simd.transmute_f32s_u32s(biased), simd.splat_f32s(BASE))
}
