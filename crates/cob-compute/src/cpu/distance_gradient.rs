//! The gradient of the distance kernel.
//!
//! The (box, point) pairs with a non-zero gradient are visited twice: grouped by box, and then by
//! point. This repeats some arithmetic, but the kernel is memory-bound, and each output row is
//! written once by one thread.

use pulp::{Simd, WithSimd};

use super::backend::{Cpu, vectorized};
use super::distance::DistanceInputs;
use super::math::find_matches;
use super::parallel::{get_row, get_row_mut, group_range, split_rows};
use crate::error::Result;
use crate::matrix::{Boxes, Matrix};
use crate::operands::Candidates;

/// The number of pairs that are accumulated in one pass over an output row.
const TILE_PAIRS: usize = 2;

/// A box, a point, and the gradient of their distance.
#[derive(Clone, Copy, Default)]
struct Pair {
    index: u32,
    point: u32,
    weight: f32,
}

/// Pairs grouped by output row, in compressed sparse row form.
struct PairGroups {
    starts: Vec<u32>,
    pairs: Vec<Pair>,
}

impl PairGroups {
    #[inline(always)]
    fn group_by_box(candidates: Candidates, d_distances: &[f32], width: usize) -> Self {
        let mut starts = vec![0];
        let mut pairs = Vec::new();
        let own_count = width - candidates.shared_count;
        for (index, weights) in (0..).zip(d_distances.chunks_exact(width)) {
            for (first, block) in (0_usize..).step_by(32).zip(weights.chunks(32)) {
                for col in find_matches(block, |weight| weight != 0.0).map(|i| first + i) {
                    let point = match col.checked_sub(own_count) {
                        Some(shared) => shared as u32,
                        None => candidates.per_box[index as usize * own_count + col],
                    };
                    pairs.push(Pair { index, point, weight: weights[col] });
                }
            }
            starts.push(pairs.len() as u32);
        }
        Self { starts, pairs }
    }

    /// Regroups the pairs by point with a stable counting sort.
    fn group_by_point(&self, points: usize) -> Self {
        let mut starts = vec![0; points + 2];
        self.pairs.iter().for_each(|pair| starts[pair.point as usize + 2] += 1);
        (2..starts.len()).for_each(|point| starts[point] += starts[point - 1]);
        let mut pairs = vec![Pair::default(); self.pairs.len()];
        for &pair in &self.pairs {
            let next = &mut starts[pair.point as usize + 1];
            pairs[*next as usize] = pair;
            *next += 1;
        }
        Self { starts, pairs }
    }
}

impl Cpu {
    #[expect(clippy::too_many_arguments, reason = "a kernel takes its outputs as arguments")]
    pub(crate) fn box_distances_backward(
        &self,
        boxes: &Boxes,
        points: &Matrix,
        candidates: Candidates,
        alpha: f32,
        d_distances: &Matrix,
        d_boxes: &mut Boxes,
        d_points: &mut Matrix,
    ) -> Result<()> {
        let inputs = DistanceInputs::new(boxes, points, candidates, alpha)?;
        let width = d_distances.cols;
        let d_distances = d_distances.host_slice()?;
        let by_box =
            vectorized!(self, { PairGroups::group_by_box(candidates, d_distances, width) });
        let by_point = by_box.group_by_point(d_points.rows);
        self.accumulate_groups(inputs, &by_box, -1.0, d_boxes.host_slices_mut()?);
        self.accumulate_groups(inputs, &by_point, 1.0, [d_points.host_slice_mut()?]);
        Ok(())
    }

    /// Sets each output row to `sign` times the sum of [`compute_gradients`] over its group.
    fn accumulate_groups<const N: usize>(
        &self,
        inputs: DistanceInputs,
        groups: &PairGroups,
        sign: f32,
        outputs: [&mut [f32]; N],
    ) {
        let rows = outputs[0].len() / inputs.dim;
        split_rows(rows, groups.pairs.len() * inputs.dim, outputs, |range, mut outputs| {
            for (i, index) in range.enumerate() {
                let sums = outputs.each_mut().map(|output| get_row_mut(output, inputs.dim, i));
                let pairs = &groups.pairs[group_range(&groups.starts, index)];
                self.simd_level.0.dispatch(RowGradientKernel { inputs, pairs, sign, sums });
            }
        });
    }
}

/// Accumulates the pairs of one output row.
struct RowGradientKernel<'a, const N: usize> {
    inputs: DistanceInputs<'a>,
    pairs: &'a [Pair],
    sign: f32,
    sums: [&'a mut [f32]; N],
}

impl<const N: usize> WithSimd for RowGradientKernel<'_, N> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        self.sums.iter_mut().for_each(|sum| sum.fill(0.0));
        let (tiles, rest) = self.pairs.as_chunks::<TILE_PAIRS>();
        for tile in tiles {
            self.accumulate_pairs(simd, tile);
        }
        for pair in rest {
            self.accumulate_pairs(simd, std::array::from_ref(pair));
        }
    }
}

impl<const N: usize> RowGradientKernel<'_, N> {
    #[inline(always)]
    fn accumulate_pairs<S: Simd, const P: usize>(&mut self, simd: S, pairs: &[Pair; P]) {
        let DistanceInputs { centres, offsets, dim, alpha, .. } = self.inputs;
        let zero = simd.splat_f32s(0.0);
        let mut tile =
            [PairOperands { centre: &[], offset: &[], point: &[], inside: zero, extra: zero }; P];
        for (operands, pair) in tile.iter_mut().zip(pairs) {
            let weight = self.sign * pair.weight;
            *operands = PairOperands {
                centre: get_row(centres, dim, pair.index as usize),
                offset: get_row(offsets, dim, pair.index as usize),
                point: self.inputs.get_point(pair.point as usize),
                inside: simd.splat_f32s(alpha * weight),
                extra: simd.splat_f32s((1.0 - alpha) * weight),
            };
        }
        let mut sums: [&mut [f32]; N] = std::array::from_fn(|_| Default::default());
        for (sum, output) in sums.iter_mut().zip(&mut self.sums) {
            *sum = &mut output[..dim];
        }
        for i in 0..dim / S::F32_LANES {
            accumulate_vector(simd, VectorPosition::Whole(i), &tile, &mut sums);
        }
        if dim % S::F32_LANES > 0 {
            accumulate_vector(
                simd,
                VectorPosition::Tail(dim - dim % S::F32_LANES),
                &tile,
                &mut sums,
            );
        }
    }
}

/// The operands of one pair.
#[derive(Clone, Copy)]
struct PairOperands<'a, S: Simd> {
    centre: &'a [f32],
    offset: &'a [f32],
    point: &'a [f32],
    /// The gradient's magnitude inside the box.
    inside: S::f32s,
    /// The increase in that magnitude outside the box.
    extra: S::f32s,
}

#[inline(always)]
fn accumulate_vector<S: Simd>(
    simd: S,
    position: VectorPosition,
    tile: &[PairOperands<S>],
    sums: &mut [&mut [f32]],
) {
    let mut totals = compute_gradients(simd, position, &tile[0]);
    for operands in &tile[1..] {
        let gradients = compute_gradients(simd, position, operands);
        totals = [simd.add_f32s(totals[0], gradients[0]), simd.add_f32s(totals[1], gradients[1])];
    }
    for (sum, total) in sums.iter_mut().zip(totals) {
        position.store_vector(simd, sum, simd.add_f32s(position.load_vector(simd, sum), total));
    }
}

/// Returns the negated gradients of the centre and of the offset. The first is also the gradient of
/// the point.
#[inline(always)]
fn compute_gradients<S: Simd>(
    simd: S,
    position: VectorPosition,
    operands: &PairOperands<S>,
) -> [S::f32s; 2] {
    let PairOperands { centre, offset, point, inside, extra } = *operands;
    let difference =
        simd.sub_f32s(position.load_vector(simd, point), position.load_vector(simd, centre));
    let delta = simd.abs_f32s(difference);
    let is_outside = simd.greater_than_f32s(delta, position.load_vector(simd, offset));
    let outside = simd.select_f32s(is_outside, extra, simd.splat_f32s(0.0));
    let sign = simd.xor_f32s(difference, delta);
    [simd.xor_f32s(simd.add_f32s(inside, outside), sign), outside]
}

/// The position of one SIMD vector in a row.
#[derive(Clone, Copy)]
enum VectorPosition {
    /// The whole vector with this index.
    Whole(usize),
    /// The partial vector from this element to the end of the row.
    Tail(usize),
}

impl VectorPosition {
    #[inline(always)]
    fn load_vector<S: Simd>(self, simd: S, row: &[f32]) -> S::f32s {
        match self {
            Self::Whole(i) => S::as_simd_f32s(row).0[i],
            Self::Tail(start) => simd.partial_load_f32s(&row[start..]),
        }
    }

    #[inline(always)]
    fn store_vector<S: Simd>(self, simd: S, row: &mut [f32], vector: S::f32s) {
        match self {
            Self::Whole(i) => S::as_mut_simd_f32s(row).0[i] = vector,
            Self::Tail(start) => simd.partial_store_f32s(&mut row[start..], vector),
        }
    }
}
