//! Run-time selection of the SIMD instruction set.

use std::fmt;

use pulp::Arch;

/// A SIMD instruction set that this processor supports.
///
/// ```
/// use cob_compute::SimdLevel;
///
/// let mut logits = [2.0, 2.0];
/// SimdLevel::select_best().apply_softmax(&mut logits);
/// assert_eq!(logits, [0.5, 0.5]);
/// assert_eq!(SimdLevel::list_available()[0].name(), "scalar");
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel(pub(super) Arch);

impl SimdLevel {
    /// Returns the supported instruction sets, from scalar to the widest.
    pub fn list_available() -> Vec<Self> {
        let mut levels = vec![Self(Arch::Scalar)];
        #[cfg(target_arch = "x86_64")]
        levels.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        levels.push(Self(Arch::new()));
        levels.dedup_by_key(|level| level.name());
        levels
    }

    /// Returns the instruction set named by the environment variable `COB_SIMD` if it is supported,
    /// and otherwise the widest.
    pub fn select_best() -> Self {
        let requested_name = std::env::var("COB_SIMD").unwrap_or_default();
        let requested =
            Self::list_available().into_iter().find(|level| level.name() == requested_name);
        requested.unwrap_or(Self(Arch::new()))
    }

    /// Runs an inlined closure with this instruction set. The bound must be `FnOnce`: an `Fn`
    /// closure is called through a shim that is not inlined, and so is compiled without the target
    /// features.
    #[inline(always)]
    pub(super) fn run_vectorized<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.dispatch(body)
    }

    /// Returns `scalar`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Arch::V3(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(_) => "neon",
            _ => "scalar",
        }
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
