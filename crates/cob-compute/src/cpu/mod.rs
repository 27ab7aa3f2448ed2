//! The CPU back end, which selects SIMD instructions at run time and runs on `rayon`'s threads.
//!
//! Except for the matrix product, no kernel's result depends on the thread count: one thread
//! computes each output element, and sums run in a fixed order.

pub(crate) mod backend;
mod boxes;
mod complex;
mod dense;
pub(crate) mod distance;
mod distance_gradient;
mod math;
mod parallel;
pub(crate) mod quantized;
mod rank;
mod rows;
pub(crate) mod simd;
mod slice_ops;
mod training;
