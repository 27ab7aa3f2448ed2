//! The error type of the numeric operations, and the argument checks that produce it.

/// The reason that an operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The shapes or indices of the arguments are inconsistent.
    #[error("invalid argument to a numeric operation: {0}")]
    Arguments(String),
    /// A matrix was passed to a device other than the one that stores it.
    #[error("a matrix is stored on a different device from the one that runs the operation")]
    WrongDevice,
    /// A matrix could not be allocated.
    #[error("not enough memory for a matrix of {rows} by {cols} numbers")]
    OutOfMemory {
        /// The requested row count.
        rows: usize,
        /// The requested column count.
        cols: usize,
    },
    /// This machine has no NVIDIA GPU.
    #[error("CUDA is not available: {0}")]
    CudaUnavailable(String),
    /// A GPU is present, but its driver or a CUDA library is missing or incompatible.
    #[error("CUDA is not set up: {0}")]
    CudaUnusable(String),
    /// A CUDA call failed.
    #[error("CUDA failed: {0}")]
    Cuda(String),
}

/// The result of an operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Returns [`Error::Arguments`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let is_satisfied: bool = $condition;
        if !is_satisfied {
            std::hint::cold_path();
            return Err($crate::error::Error::Arguments(format!($($message)+)));
        }
    };
}

/// Returns [`Error::Arguments`], naming the expression and both values, unless they are equal.
macro_rules! require_eq {
    ($actual:expr, $expected:expr) => {
        let actual = $actual;
        let expected = $expected;
        $crate::error::require!(
            actual == expected,
            "`{}` is {actual:?}, but must be {expected:?}",
            stringify!($actual)
        );
    };
}
pub(crate) use {require, require_eq};

/// Checks that every element of `indices`, the parameter called `name`, is less than `bound`.
pub(crate) fn check_indices(name: &str, indices: &[u32], bound: usize) -> Result<()> {
    if let Some(index) = indices.iter().copied().max() {
        require!((index as usize) < bound, "`{name}` has index {index}, but the bound is {bound}");
    }
    Ok(())
}

/// Checks that `value`, the parameter called `name`, is a multiple of `divisor`.
pub(crate) fn check_multiple(name: &str, value: usize, divisor: usize) -> Result<()> {
    require!(value.is_multiple_of(divisor), "`{name}` is {value}, not a multiple of {divisor}");
    Ok(())
}
