//! One test suite for every device: each SIMD level, and CUDA if it is available.
//!
//! `COB_REQUIRE_CUDA=1` runs the suite on CUDA alone, and fails if CUDA is unavailable.
#![allow(clippy::print_stdout, clippy::unwrap_used)]

mod arguments;
mod boxes;
mod complex;
mod dense;
mod devices;
mod distance;
mod mlp;
#[cfg(target_os = "linux")]
mod mock;
mod rank;
mod rows;
mod support;
mod tensor_file;
mod training;
