//! Arithmetic without branches or library calls, so that the compiler vectorises loops over it.

const LANES: usize = 16;

/// Approximates `eˣ` for `x ≤ 0`, with a relative error of about 2e-7. The result is clamped to at
/// least `e⁻³⁰`, so that products never become subnormal, which is slow.
#[inline(always)]
pub(super) fn fast_exp(x: f32) -> f32 {
    // Adding this constant rounds to an integer, which the low bits of the sum then hold.
    const ROUND: f32 = 12_582_912.0;
    // ln 2 is split into two terms. The first is exact when multiplied by a small integer.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let x = if x < -30.0 { -30.0 } else { x };
    let rounded = x * std::f32::consts::LOG2_E + ROUND;
    let n = rounded - ROUND;
    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * tail));
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

/// Approximates the logistic function.
#[inline(always)]
pub(super) fn fast_sigmoid(x: f32) -> f32 {
    let t = fast_exp(-x.abs());
    (if x > 0.0 { 1.0 } else { t }) / (1.0 + t)
}

/// Approximates `ln(1 + eˣ)` with the series of `2 artanh`.
#[inline(always)]
pub(super) fn fast_softplus(x: f32) -> f32 {
    let t = fast_exp(-x.abs());
    let s = t / (2.0 + t);
    let q = s * s;
    let series = 1.0 + q * (1.0 / 3.0 + q * (0.2 + q * (1.0 / 7.0 + q * (1.0 / 9.0 + q / 11.0))));
    max(x, 0.0) + 2.0 * s * series
}

/// Hashes `seed` and `index` to a uniform number in `[0, 1)`, with MurmurHash3's finaliser.
#[inline(always)]
pub(super) fn hash_to_uniform(seed: u32, index: u32) -> f32 {
    let hash = seed.wrapping_add(index.wrapping_mul(0x9e37_79b9));
    let hash = (hash ^ (hash >> 16)).wrapping_mul(0x85eb_ca6b);
    let hash = (hash ^ (hash >> 13)).wrapping_mul(0xc2b2_ae35);
    (hash >> 8) as i32 as f32 / 16_777_216.0
}

/// Avoids an explicit comparison: where the result replaces an operand in memory, the compiler
/// would emit a masked store, which is many times slower on AMD processors.
#[inline(always)]
pub(super) fn max(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[inline(always)]
pub(super) fn min(a: f32, b: f32) -> f32 {
    a.min(b)
}

/// Folds `term(value)` over `values` with `combine`, in independent SIMD lanes.
#[inline(always)]
pub(super) fn reduce_lanes(
    values: &[f32],
    identity: f32,
    term: impl Fn(f32) -> f32,
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = combine(lanes[lane], term(chunk[lane]));
        }
    }
    let rest = rest.iter().map(|&value| term(value));
    lanes.into_iter().chain(rest).fold(identity, &combine)
}

#[inline(always)]
pub(super) fn sum_lanes(values: &[f32]) -> f32 {
    reduce_lanes(values, 0.0, |x| x, |a, b| a + b)
}

/// Returns the indices at which `predicate` holds, among at most 32 `values`. When matches are
/// rare, this is faster than a branch per value.
#[inline(always)]
pub(super) fn find_matches(
    values: &[f32],
    predicate: impl Fn(f32) -> bool,
) -> impl Iterator<Item = usize> {
    let mut bits = 0_u32;
    for (i, &value) in values.iter().enumerate() {
        bits |= u32::from(predicate(value)) << i;
    }
    std::iter::from_fn(move || {
        let i = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(i)
    })
}

/// Sets `out[i]` to `f(out[i], operands[i])`.
#[inline(always)]
pub(super) fn zip_update(out: &mut [f32], operands: &[f32], f: impl Fn(f32, f32) -> f32) {
    for (out, &operand) in out.iter_mut().zip(operands) {
        *out = f(*out, operand);
    }
}

/// Sets `out[i]` to `f` of element `i` of each of `inputs`.
#[inline(always)]
pub(super) fn zip_map<const N: usize>(
    out: &mut [f32],
    inputs: [&[f32]; N],
    f: impl Fn([f32; N]) -> f32,
) {
    let length = out.len();
    let inputs: [&[f32]; N] = std::array::from_fn(|input| &inputs[input][..length]);
    for (i, out) in out.iter_mut().enumerate() {
        *out = f(std::array::from_fn(|input| inputs[input][i]));
    }
}
