//! Kernels that project and intersect boxes.

use std::ops::Range;

use super::backend::{Cpu, vectorized};
use super::math::{fast_exp, fast_sigmoid, max, min, zip_map, zip_update};
use super::parallel::{get_row, get_row_mut, group_range, split_items, split_rows};
use crate::error::Result;
use crate::matrix::{Boxes, IntersectGradient, Matrix};

/// Returns the shift, stretch and growth of relation `index`.
#[inline(always)]
fn split_relation(relations: &[f32], dim: usize, index: u32) -> [&[f32]; 3] {
    [0, 1, 2].map(|part| get_row(relations, dim, 3 * index as usize + part))
}

impl Cpu {
    pub(crate) fn project_boxes(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
        out: &mut Boxes,
    ) -> Result<()> {
        let (box_count, dim) = boxes.shape();
        let [centres, offsets] = boxes.host_slices()?;
        let relations = relations.host_slice()?;
        split_rows(
            box_count,
            3 * box_count * dim,
            out.host_slices_mut()?,
            |range, [new_centres, new_offsets]| {
                vectorized!(self, {
                    for (local_row, index) in range.enumerate() {
                        let [shift, stretch, growth] = split_relation(relations, dim, rows[index]);
                        let centre = [get_row(centres, dim, index), stretch, shift];
                        zip_map(get_row_mut(new_centres, dim, local_row), centre, |[c, s, t]| {
                            c * (1.0 + gain * s) + t
                        });
                        let offset = [get_row(offsets, dim, index), growth];
                        zip_map(get_row_mut(new_offsets, dim, local_row), offset, |[o, g]| {
                            o + g.abs()
                        });
                    }
                });
            },
        );
        Ok(())
    }

    pub(crate) fn project_boxes_backward(
        &self,
        boxes: &Boxes,
        relations: &Matrix,
        rows: &[u32],
        gain: f32,
        gradient: &mut Boxes,
        d_relations: &mut Matrix,
    ) -> Result<()> {
        let (box_count, dim) = boxes.shape();
        let centres = boxes.centres.host_slice()?;
        let relations = relations.host_slice()?;
        let d_offsets = gradient.offsets.host_slice()?;
        let outputs = [gradient.centres.host_slice_mut()?, d_relations.host_slice_mut()?];
        split_rows(box_count, 3 * box_count * dim, outputs, |range, [d_centres, d_relations]| {
            vectorized!(self, {
                for (local_row, index) in range.enumerate() {
                    let [_, stretch, growth] = split_relation(relations, dim, rows[index]);
                    let centre = get_row(centres, dim, index);
                    let d_offset = get_row(d_offsets, dim, index);
                    let d_centre = get_row_mut(d_centres, dim, local_row);
                    get_row_mut(d_relations, dim, 3 * local_row).copy_from_slice(d_centre);
                    zip_map(
                        get_row_mut(d_relations, dim, 3 * local_row + 1),
                        [d_centre, centre],
                        |[d, c]| d * c * gain,
                    );
                    let apply_sign = |[d, growth]: [f32; 2]| if growth < 0.0 { -d } else { d };
                    zip_map(
                        get_row_mut(d_relations, dim, 3 * local_row + 2),
                        [d_offset, growth],
                        apply_sign,
                    );
                    zip_update(d_centre, stretch, |d, s| d * (1.0 + gain * s));
                }
            });
        });
        Ok(())
    }

    pub(crate) fn intersect_boxes(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
        out: &mut Boxes,
    ) -> Result<()> {
        let (box_count, dim) = gates.shape();
        let gates = gates.host_slice()?;
        let [branch_centres, branch_offsets] = branches.host_slices()?;
        let logits = logits.host_slice()?;
        split_rows(
            box_count,
            4 * logits.len(),
            out.host_slices_mut()?,
            |range, [centres, offsets]| {
                vectorized!(self, {
                    let mut statistics = GroupStatistics::new(dim);
                    for (local_row, index) in range.enumerate() {
                        statistics.compute_group(
                            branch_centres,
                            branch_offsets,
                            logits,
                            group_range(groups, index),
                        );
                        get_row_mut(centres, dim, local_row).copy_from_slice(&statistics.centre);
                        let offset = [&statistics.min_offset, get_row(gates, dim, index)];
                        zip_map(
                            get_row_mut(offsets, dim, local_row),
                            offset,
                            |[min_offset, gate]| min_offset * fast_sigmoid(gate),
                        );
                    }
                });
            },
        );
        Ok(())
    }

    pub(crate) fn intersect_boxes_backward(
        &self,
        branches: &Boxes,
        logits: &Matrix,
        gates: &Matrix,
        groups: &[u32],
        d_boxes: &Boxes,
        out: &mut IntersectGradient,
    ) -> Result<()> {
        let (box_count, dim) = gates.shape();
        let gates = gates.host_slice()?;
        let [centres, offsets] = branches.host_slices()?;
        let logits = logits.host_slice()?;
        let [d_merged_centres, d_merged_offsets] = d_boxes.host_slices()?;
        let [d_centres, d_offsets] = out.branches.host_slices_mut()?;
        let outputs =
            [out.gates.host_slice_mut()?, d_centres, d_offsets, out.logits.host_slice_mut()?];
        let get_offset =
            |output, index| dim * if output == 0 { index } else { groups[index] as usize };
        split_items(box_count, 4 * logits.len(), outputs, get_offset, |range, outputs| {
            let [d_gates, d_centres, d_offsets, d_logits] = outputs;
            vectorized!(self, {
                let mut statistics = GroupStatistics::new(dim);
                let mut d_min_offset = vec![0.0; dim];
                let first_branch = groups[range.start] as usize;
                for (local_row, index) in range.enumerate() {
                    statistics.compute_group(centres, offsets, logits, group_range(groups, index));
                    let d_offset = get_row(d_merged_offsets, dim, index);
                    let d_gate = get_row_mut(d_gates, dim, local_row);
                    zip_map(d_gate, [get_row(gates, dim, index)], |[gate]| fast_sigmoid(gate));
                    zip_map(&mut d_min_offset, [d_offset, d_gate], |[d, activation]| {
                        d * activation
                    });
                    zip_update(d_gate, &d_min_offset, |activation, d| d * (1.0 - activation));
                    zip_update(d_gate, &statistics.min_offset, |d, min_offset| d * min_offset);

                    for (branch, weight) in
                        group_range(groups, index).zip(statistics.weights.chunks_exact(dim))
                    {
                        let d_centre = get_row_mut(d_centres, dim, branch - first_branch);
                        zip_map(
                            d_centre,
                            [get_row(d_merged_centres, dim, index), weight],
                            |[d, w]| d * w,
                        );
                        let logit_terms =
                            [&*d_centre, get_row(centres, dim, branch), &statistics.centre];
                        zip_map(
                            get_row_mut(d_logits, dim, branch - first_branch),
                            logit_terms,
                            |[d, c, mean]| d * (c - mean),
                        );
                        let d_offset = get_row_mut(d_offsets, dim, branch - first_branch);
                        let offset_terms =
                            [&d_min_offset, get_row(offsets, dim, branch), &statistics.min_offset];
                        zip_map(
                            d_offset,
                            offset_terms,
                            |[d, o, min_offset]| if o == min_offset { d } else { 0.0 },
                        );
                        zip_update(&mut d_min_offset, d_offset, |remaining, assigned| {
                            remaining - assigned
                        });
                    }
                }
            });
        });
        Ok(())
    }
}

/// The statistics of one group of branches that the forward and backward passes share.
struct GroupStatistics {
    /// The softmax weights, one row per branch.
    weights: Vec<f32>,
    centre: Vec<f32>,
    min_offset: Vec<f32>,
    scratch: Vec<f32>,
}

impl GroupStatistics {
    fn new(dim: usize) -> Self {
        let zeros = || vec![0.0; dim];
        Self { weights: Vec::new(), centre: zeros(), min_offset: zeros(), scratch: zeros() }
    }

    #[inline(always)]
    fn compute_group(
        &mut self,
        centres: &[f32],
        offsets: &[f32],
        logits: &[f32],
        branches: Range<usize>,
    ) {
        let dim = self.centre.len();
        self.weights.resize(branches.len() * dim, 0.0);
        self.min_offset.fill(f32::INFINITY);
        self.scratch.fill(f32::NEG_INFINITY);
        for branch in branches.clone() {
            zip_update(&mut self.min_offset, get_row(offsets, dim, branch), min);
            zip_update(&mut self.scratch, get_row(logits, dim, branch), max);
        }
        for (branch, weight) in branches.clone().zip(self.weights.chunks_exact_mut(dim)) {
            zip_map(weight, [get_row(logits, dim, branch), &self.scratch], |[logit, max_logit]| {
                fast_exp(logit - max_logit)
            });
        }
        self.scratch.fill(0.0);
        for weight in self.weights.chunks_exact(dim) {
            zip_update(&mut self.scratch, weight, |total, weight| total + weight);
        }
        self.centre.fill(0.0);
        for (branch, weight) in branches.zip(self.weights.chunks_exact_mut(dim)) {
            zip_update(weight, &self.scratch, |weight, total| weight / total);
            for ((mean, weight), centre) in
                self.centre.iter_mut().zip(weight).zip(get_row(centres, dim, branch))
            {
                *mean += *weight * centre;
            }
        }
    }
}
