//! The state of the CPU back end. The sibling modules add its kernels.

use super::simd::SimdLevel;
use crate::host_buffer::HostPool;

#[derive(Clone)]
pub(crate) struct Cpu {
    pub(crate) simd_level: SimdLevel,
    pub(crate) pool: HostPool,
}

impl Cpu {
    pub(crate) fn new(simd_level: SimdLevel) -> Self {
        Self { simd_level, pool: HostPool::default() }
    }
}

/// Runs a block that is compiled for the back end's SIMD level, so that its loops are vectorised.
/// Only `#[inline(always)]` functions that it calls are compiled in the same way.
macro_rules! vectorized {
    ($cpu:expr, $body:block) => {
        $cpu.simd_level.run_vectorized(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorized;
