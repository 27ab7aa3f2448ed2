//! SIMD operations on slices, which run on the calling thread because callers interleave them with
//! graph traversal. Each result depends only on its own inputs, not on the rest of the batch.

use pulp::{Simd, WithSimd};

use super::complex::exponentiate_shifted;
use super::parallel::get_row;
use super::simd::SimdLevel;
use crate::error::{Result, check_indices, require, require_eq};

impl SimdLevel {
    /// Sets `out[q][j]` to the dot product of row `q` of `queries` and row `rows[j]` of `table`.
    /// Both have `width` columns.
    ///
    /// # Errors
    ///
    /// Fails if `width` is zero, a row is out of bounds, or `out` does not have one slice per query
    /// with one element per row.
    pub fn compute_dot_products(
        self,
        queries: &[f32],
        table: &[f32],
        width: usize,
        rows: &[u32],
        out: &mut [&mut [f32]],
    ) -> Result<()> {
        require!(width > 0, "`width` is 0, but must be at least 1");
        require_eq!(queries.len(), out.len() * width);
        check_indices("rows", rows, table.len() / width)?;
        for query_out in &*out {
            require_eq!(query_out.len(), rows.len());
        }
        self.0.dispatch(DotProducts { queries, table, width, rows, out });
        Ok(())
    }

    /// Replaces `logits` with their softmax, and returns their maximum and their log-sum-exp. Each
    /// probability is at least `e⁻³⁰` times the largest.
    pub fn apply_softmax(self, logits: &mut [f32]) -> (f32, f32) {
        self.run_vectorized(
            #[inline(always)]
            || {
                let (max_logit, total) = exponentiate_shifted(logits);
                logits.iter_mut().for_each(|probability| *probability *= total.recip());
                (max_logit, max_logit + total.ln())
            },
        )
    }
}

struct DotProducts<'a, 'out> {
    queries: &'a [f32],
    table: &'a [f32],
    width: usize,
    rows: &'a [u32],
    out: &'a mut [&'out mut [f32]],
}

impl WithSimd for DotProducts<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // With one or two queries the loop is memory-bound, so a tile reads more rows.
        match self.out.len() {
            0 => {}
            1 => self.compute_tiles::<S, 1, 8>(simd),
            2 => self.compute_tiles::<S, 2, 4>(simd),
            _ => self.compute_tiles::<S, 4, 3>(simd),
        }
    }
}

impl DotProducts<'_, '_> {
    /// Computes tiles of `Q` queries by `R` rows. A partial tile repeats the last query or row.
    #[inline(always)]
    fn compute_tiles<S: Simd, const Q: usize, const R: usize>(&mut self, simd: S) {
        let query_count = self.out.len();
        let width = self.width;
        for first_row in (0..self.rows.len()).step_by(R) {
            let column = |j: usize| (first_row + j).min(self.rows.len() - 1);
            let rows =
                std::array::from_fn(|j| get_row(self.table, width, self.rows[column(j)] as usize));
            for first_query in (0..query_count).step_by(Q) {
                let query = |i: usize| (first_query + i).min(query_count - 1);
                let queries = std::array::from_fn(|i| get_row(self.queries, width, query(i)));
                let dots = compute_tile::<S, Q, R>(simd, queries, rows);
                for (i, dots) in dots.into_iter().enumerate() {
                    for (j, dot) in dots.into_iter().enumerate() {
                        self.out[query(i)][column(j)] = dot;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn compute_tile<S: Simd, const Q: usize, const R: usize>(
    simd: S,
    queries: [&[f32]; Q],
    rows: [&[f32]; R],
) -> [[f32; R]; Q] {
    let vector_count = S::as_simd_f32s(rows[0]).0.len();
    let left: [_; Q] = std::array::from_fn(|i| &S::as_simd_f32s(queries[i]).0[..vector_count]);
    let right: [_; R] = std::array::from_fn(|j| &S::as_simd_f32s(rows[j]).0[..vector_count]);
    let mut sums = [[simd.splat_f32s(0.0); R]; Q];
    for vector in 0..vector_count {
        for i in 0..Q {
            for j in 0..R {
                sums[i][j] = simd.mul_add_e_f32s(left[i][vector], right[j][vector], sums[i][j]);
            }
        }
    }
    let mut dots = [[0.0; R]; Q];
    for i in 0..Q {
        for j in 0..R {
            let rest = queries[i][vector_count * S::F32_LANES..]
                .iter()
                .zip(&rows[j][vector_count * S::F32_LANES..]);
            dots[i][j] = rest.fold(simd.reduce_sum_f32s(sums[i][j]), |sum, (a, b)| sum + a * b);
        }
    }
    dots
}
