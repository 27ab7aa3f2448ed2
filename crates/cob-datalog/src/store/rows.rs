//! A list of tuples of one arity, stored contiguously.

use super::hash::hash_values;
use crate::term::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Rows {
    arity: usize,
    len: usize,
    values: Vec<Value>,
}

impl Rows {
    pub const fn new(arity: usize) -> Self {
        Self { arity, len: 0, values: Vec::new() }
    }

    pub fn arity(&self) -> usize {
        self.arity
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn byte_count(&self) -> usize {
        size_of_val(&self.values[..])
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[Value] {
        &self.values[row * self.arity..][..self.arity]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[Value]> {
        (0..self.len).map(|row| self.get(row))
    }

    #[inline(always)]
    pub fn push(&mut self, row: impl IntoIterator<Item = Value>) {
        self.values.extend(row);
        self.len += 1;
    }

    pub fn append(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
        } else {
            self.values.extend_from_slice(&other.values);
            self.len += other.len;
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        self.values.truncate(self.len * self.arity);
    }

    pub fn values_mut(&mut self) -> &mut [Value] {
        &mut self.values
    }

    /// Estimates the probability that two random rows have the same value in `column`. The sample
    /// size is proportional to the square root of the row count, so a few collisions are expected.
    pub fn estimate_selectivity(&self, column: usize) -> f32 {
        let sample_size = 8 * self.len.isqrt() + 1;
        let row = |sample_index| {
            (hash_values([sample_index as u32, 1].into_iter()) % self.len as u64) as usize
        };
        let mut sample: Vec<_> =
            (0..sample_size).map(|sample_index| self.get(row(sample_index))[column]).collect();
        sample.sort_unstable();
        let count_pairs = |count: usize| (count * (count - 1)) as f32;
        let equal_pairs: f32 =
            sample.chunk_by(|a, b| a == b).map(|run| count_pairs(run.len())).sum();
        (equal_pairs / count_pairs(sample_size)).max(1.0 / self.len as f32)
    }

    /// Sorts rows whose values are all below `bound`, by a counting sort on each column.
    pub fn radix_sort(&mut self, bound: usize) {
        let arity = self.arity;
        let mut sorted = vec![0; self.values.len()];
        for column in (0..arity).rev() {
            let mut starts = vec![0; bound + 1];
            for row in self.values.chunks_exact(arity) {
                starts[row[column] as usize + 1] += arity;
            }
            (0..bound).for_each(|value| starts[value + 1] += starts[value]);
            for row in self.values.chunks_exact(arity) {
                let start = &mut starts[row[column] as usize];
                match *row {
                    [a, b] => sorted[*start..*start + 2].copy_from_slice(&[a, b]),
                    _ => sorted[*start..*start + arity].copy_from_slice(row),
                }
                *start += arity;
            }
            std::mem::swap(&mut self.values, &mut sorted);
        }
    }
}
