//! Fast monotonic approximations for features and priorities, which need little precision.

const ONE_BITS: i32 = 1.0_f32.to_bits() as i32;
/// The difference between the bits of an `f32` and those of twice its value.
const EXPONENT_UNIT: f32 = (1 << 23) as f32;

/// Approximates `log₂ x` for `x > 0`. It is exact at powers of two and linear between them.
#[inline(always)]
pub(crate) fn fast_log2(x: f32) -> f32 {
    (x.to_bits() as i32 - ONE_BITS) as f32 / EXPONENT_UNIT
}

/// Approximates `base` to the power `exponent`, both from 0 to 1, to within 10%.
#[inline(always)]
pub(crate) fn fast_pow(base: f32, exponent: f32) -> f32 {
    f32::from_bits(((fast_log2(base) * exponent * EXPONENT_UNIT) as i32 + ONE_BITS) as u32)
}

/// Transforms `count` into a feature on a logarithmic scale.
#[inline(always)]
pub(crate) fn log_count(count: usize) -> f32 {
    fast_log2(1.0 + count as f32)
}

/// Transforms a confidence or a fraction into a feature on a logarithmic scale.
#[inline(always)]
pub(crate) fn log_confidence(confidence: f32) -> f32 {
    fast_log2(1.0 + 300.0 * confidence)
}
