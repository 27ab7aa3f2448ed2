//! Kernel launches, including the upload of their host lists.

use std::ptr::null_mut;

use cudarc::driver::result as driver;

use crate::cuda::backend::Cuda;
use crate::cuda::buffer::GpuBuffer;
use crate::cuda::compile::THREADS;
use crate::cuda::error::convert_kernel_error;
use crate::error::{Result, require};
use crate::matrix::{Boxes, Matrix};

const MAX_PARAMETERS: usize = 16;
const MAX_LISTS: usize = 5;
/// CUDA's limit on a grid's second dimension.
const MAX_GRID_Y: usize = 65_535;

/// The block counts of a launch.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    x: usize,
    y: usize,
}

impl Grid {
    pub(super) fn from_block_count(count: usize) -> Self {
        Self { x: count, y: 1 }
    }

    /// Returns a grid with one thread per element of a matrix of the given `shape`.
    pub(super) fn from_shape(shape: (usize, usize)) -> Self {
        Self::from_rows(shape.0, shape.1, THREADS)
    }

    /// Returns a grid for `rows` rows of `items_per_row` items. Where that would exceed
    /// [`MAX_GRID_Y`], the kernels loop with a grid stride.
    pub(super) fn from_rows(rows: usize, items_per_row: usize, items_per_block: usize) -> Self {
        Self { x: rows, y: items_per_row.div_ceil(items_per_block).min(MAX_GRID_Y) }
    }
}

/// A kernel's parameters, each in the low bytes of a 64-bit slot.
#[derive(Default)]
pub(super) struct Parameters<'a> {
    slots: [u64; MAX_PARAMETERS],
    count: usize,
    /// Host lists to upload. `list_slots` has the slots that receive their GPU addresses.
    lists: [&'a [u32]; MAX_LISTS],
    list_slots: [usize; MAX_LISTS],
    list_count: usize,
}

impl Parameters<'_> {
    fn push_slot(&mut self, bits: u64) -> Result<()> {
        self.slots[self.count] = bits;
        self.count += 1;
        Ok(())
    }
}

/// A value that can be passed to a kernel. An empty list or `None` becomes a null pointer.
pub(super) trait Argument {
    fn add_to<'a>(&'a self, parameters: &mut Parameters<'a>) -> Result<()>;
}

macro_rules! arguments {
    ($($type:ty => |$value:ident, $parameters:ident| $body:expr;)*) => {$(
        impl Argument for $type {
            fn add_to<'a>(&'a self, $parameters: &mut Parameters<'a>) -> Result<()> {
                let $value = self;
                $body
            }
        }
    )*};
}

arguments! {
    usize => |size, out| out.push_slot(*size as u64);
    f32 => |number, out| out.push_slot(number.to_bits().into());
    bool => |flag, out| out.push_slot((*flag).into());
    GpuBuffer => |buffer, out| out.push_slot(buffer.gpu_address());
    Matrix => |matrix, out| out.push_slot(matrix.gpu_address()?);
    Option<&Matrix> => |matrix, out| out.push_slot(matrix.map_or(Ok(0), Matrix::gpu_address)?);
    Boxes => |boxes, out| boxes.centres.add_to(out).and_then(|()| boxes.offsets.add_to(out));
    [f32] => |numbers, out| bytemuck::cast_slice::<f32, u32>(numbers).add_to(out);
    [u32] => |list, out| {
        if !list.is_empty() {
            out.lists[out.list_count] = list;
            out.list_slots[out.list_count] = out.count;
            out.list_count += 1;
        }
        out.push_slot(0)
    };
}

/// Queues a kernel of `cuda/kernels/`: `launch!(gpu, grid, name(arguments))`.
macro_rules! launch {
    ($gpu:expr, $grid:expr, $kernel:ident($($argument:expr),* $(,)?)) => {{
        use $crate::cuda_ops::launch::{Argument, Parameters};
        let gpu = &$gpu;
        let grid = $grid;
        let mut parameters = Parameters::default();
        $($argument.add_to(&mut parameters)?;)*
        // SAFETY: each call site passes the parameters that its kernel declares, and the `Device`
        // operation has validated every size and index.
        unsafe { gpu.launch_kernel(stringify!($kernel), grid, parameters) }
    }};
}
pub(super) use launch;

impl Cuda {
    /// # Safety
    ///
    /// `parameters` must match the kernel's signature, and keep its accesses in bounds on `grid`.
    pub(super) unsafe fn launch_kernel(
        &self,
        name: &'static str,
        grid: Grid,
        mut parameters: Parameters,
    ) -> Result<()> {
        let Grid { x, y } = grid;
        if x == 0 || y == 0 {
            return Ok(());
        }
        require!(
            x <= i32::MAX as usize,
            "the kernel {name} needs {x} blocks; the limit is 2^31 - 1"
        );
        let lists = &parameters.lists[..parameters.list_count];
        let copies = self.upload_cached(lists)?;
        let mut address = copies.gpu_address();
        for (list, slot) in lists.iter().zip(parameters.list_slots) {
            parameters.slots[slot] = address;
            address += size_of_val(*list) as u64;
        }
        let mut pointers = [null_mut(); MAX_PARAMETERS + 1];
        for (pointer, slot) in pointers.iter_mut().zip(&mut parameters.slots[..parameters.count]) {
            *pointer = std::ptr::from_mut(slot).cast();
        }
        // The guard is declared after `copies`, so it is released before `copies` drops.
        let mut stream = self.lock_stream()?;
        let function = stream.get_function(name)?;
        let grid = (x as u32, y as u32, 1);
        let block = (THREADS as u32, 1, 1);
        // SAFETY: the caller guarantees the parameters, which the driver copies before it returns.
        unsafe { driver::launch_kernel(function, grid, block, 0, stream.handle, &mut pointers) }
            .map_err(|error| convert_kernel_error(name, error))
    }
}
