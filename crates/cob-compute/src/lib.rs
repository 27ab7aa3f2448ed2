//! The numeric operations that `cob`'s small models need, on the CPU and on CUDA.
//!
//! A [`Device`] creates [`Matrix`] values and runs fused operations on them. Each differentiable
//! operation has a `_backward` counterpart, so a model and its gradient are written once and run on
//! every device. Indices are slices on the host, and are validated before a kernel runs. Results
//! are deterministic for a given device and thread count.
//!
//! The crate also provides a multilayer perceptron ([`Mlp`]) and safetensors files
//! ([`TensorReader`], [`TensorWriter`]).
//!
//! ```
//! use cob_compute::{Boxes, Candidates, Device};
//!
//! let device = Device::cpu();
//! let boxes = Boxes {
//!     centres: device.matrix(1, 2, &[0.0, 0.0])?,
//!     offsets: device.matrix(1, 2, &[1.0, 1.0])?,
//! };
//! let points = device.matrix(2, 2, &[0.5, 0.5, 3.0, 0.0])?;
//! let distances = device.box_distances(&boxes, &points, Candidates::all(2), 0.5)?;
//! assert_eq!(*distances.values()?, [0.5, 2.5]);
//! # Ok::<(), cob_compute::Error>(())
//! ```

mod agreement;
mod cpu;
mod cuda;
mod cuda_ops;
mod device;
mod error;
mod host_buffer;
mod huge_page_buffer;
mod hyperparameters;
mod linear;
mod matrix;
mod mlp;
mod operands;
mod ops;
mod optimiser;
mod ranker;
mod row_index_map;
mod tensor_file;

pub use agreement::{KernelCheck, agreement};
pub use cpu::simd::SimdLevel;
pub use cuda::open::get_cuda_architecture;
pub use device::Device;
pub use error::{Error, Result};
pub use huge_page_buffer::HugePageBuffer;
pub use hyperparameters::{Activation, AdamStep, MarginLoss, RmspropStep, SampledSoftmax};
pub use linear::{Linear, LinearGradient};
pub use matrix::{Boxes, IntersectGradient, Matrix};
pub use mlp::host::{HostLayer, HostMlp, MlpScratch};
pub use mlp::network::{Mlp, MlpInput, MlpLayer};
pub use mlp::trainer::{InputKind, MlpTrainer};
pub use operands::{Candidates, IndexLists, Operand, SelectedRows};
pub use optimiser::{Optimiser, OptimiserKind};
pub use ranker::BoxRanker;
pub use row_index_map::RowIndexMap;
pub use safetensors::Dtype;
pub use safetensors::tensor::TensorInfo;
pub use tensor_file::error::TensorFileError;
pub use tensor_file::reader::TensorReader;
pub use tensor_file::writer::TensorWriter;
