//! The CUDA back end's operations, each of which launches kernels from `cuda/kernels/`.
#![allow(unsafe_code)]

mod boxes;
mod complex;
mod dense;
mod distance;
mod launch;
mod rank;
mod rows;
mod training;
