//! Partitioning a kernel's outputs among threads, and indexing rows and groups.

use std::ops::Range;

use rayon::prelude::*;

/// The smallest amount of work, in elements, that justifies waking a thread.
const MIN_TASK_SIZE: usize = 1 << 15;

/// Returns the number of tasks for `work_size` elements of work.
fn count_tasks(work_size: usize) -> usize {
    (work_size / MIN_TASK_SIZE).clamp(1, rayon::current_num_threads())
}

/// Splits `0..item_count` into one range per thread, and calls `run_task` with each range and its
/// part of every output. `get_offset(output, item)` is the offset of an item in an output.
pub(super) fn split_items<const N: usize>(
    item_count: usize,
    work_size: usize,
    mut outputs: [&mut [f32]; N],
    get_offset: impl Fn(usize, usize) -> usize,
    run_task: impl Fn(Range<usize>, [&mut [f32]; N]) + Sync,
) {
    let task_count = count_tasks(work_size).min(item_count);
    if task_count <= 1 {
        return run_task(0..item_count, outputs);
    }
    let split_task = |task: usize| {
        let range = item_count * task / task_count..item_count * (task + 1) / task_count;
        let parts = std::array::from_fn(|output| {
            let length = get_offset(output, range.end) - get_offset(output, range.start);
            let (part, rest) = std::mem::take(&mut outputs[output]).split_at_mut(length);
            outputs[output] = rest;
            part
        });
        (range, parts)
    };
    let parts: Vec<_> = (0..task_count).map(split_task).collect();
    parts.into_par_iter().for_each(|(range, parts)| run_task(range, parts));
}

/// Runs [`split_items`] for outputs that all have `row_count` rows.
pub(super) fn split_rows<const N: usize>(
    row_count: usize,
    work_size: usize,
    outputs: [&mut [f32]; N],
    run_task: impl Fn(Range<usize>, [&mut [f32]; N]) + Sync,
) {
    let widths: [usize; N] = std::array::from_fn(|output| outputs[output].len() / row_count.max(1));
    split_items(row_count, work_size, outputs, |output, row| row * widths[output], run_task);
}

/// Returns row `index` of a row-major matrix with `cols` columns.
#[inline(always)]
pub(super) fn get_row<T>(values: &[T], cols: usize, index: usize) -> &[T] {
    &values[index * cols..][..cols]
}

#[inline(always)]
pub(super) fn get_row_mut(values: &mut [f32], cols: usize, index: usize) -> &mut [f32] {
    &mut values[index * cols..][..cols]
}

/// Returns the row range of group `index`.
#[inline(always)]
pub(super) fn group_range(groups: &[u32], index: usize) -> Range<usize> {
    groups[index] as usize..groups[index + 1] as usize
}
