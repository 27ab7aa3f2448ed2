//! The CUDA runtime: the GPU, its memory and the compiled kernels. The driver, NVRTC and cuBLAS are
//! loaded at run time, and the sources in `kernels/` are compiled then.
//!
//! A process opens the GPU once and never closes it. All work goes to one stream, whose order is
//! the only synchronisation that the kernels need, and the host waits only to read a result.
#![allow(unsafe_code)]

pub(crate) mod backend;
pub(crate) mod buffer;
pub(crate) mod compile;
pub(crate) mod error;
mod index_cache;
pub(crate) mod open;
mod pool;
mod staging;
mod stream;
