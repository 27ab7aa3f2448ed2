//! Reading safetensors files.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use bytemuck::{Pod, cast_slice_mut};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::de::DeserializeOwned;

use super::error::{BoxedResult, Result, TensorFileError};
use crate::device::Device;
use crate::error::Error;
use crate::huge_page_buffer::HugePageBuffer;
use crate::matrix::Matrix;

/// The size of the prefix that stores the length of the JSON header.
const PREFIX_BYTES: u64 = 8;
/// The limit that the format's reference implementation sets on the JSON header.
const MAX_HEADER_BYTES: u64 = 100_000_000;

enum Source<'a> {
    File(File),
    Memory(&'a [u8]),
}

/// A safetensors file whose header has been validated. Tensors are read on demand.
///
/// Every method that fails returns [`TensorFileError::Read`], or [`TensorFileError::Compute`] if
/// memory is exhausted.
///
/// ```
/// use cob_compute::{Dtype, TensorReader, TensorWriter};
///
/// let mut writer = TensorWriter::default();
/// writer.add_tensor("ids", Dtype::U64, &[2], &[7_u64, 9]);
/// let bytes = writer.to_bytes()?;
///
/// let mut reader = TensorReader::from_bytes("example".as_ref(), &bytes)?;
/// assert_eq!(reader.read_values::<u64>("ids", Dtype::U64)?, [7, 9]);
/// assert!(reader.read_values::<f32>("ids", Dtype::F32).is_err());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TensorReader<'a> {
    path: &'a Path,
    source: Source<'a>,
    metadata: Metadata,
    /// The offset of the first tensor in `source`.
    data_offset: u64,
}

impl<'a> TensorReader<'a> {
    /// Opens the file at `path`.
    ///
    /// # Errors
    ///
    /// Fails on an I/O error, or if the header is invalid or does not match the file's length.
    pub fn from_path(path: &'a Path) -> Result<Self> {
        let open = || -> BoxedResult<Self> {
            let file = File::open(path)?;
            let (metadata, data_offset) = read_metadata(&file, file.metadata()?.len())?;
            Ok(Self { path, source: Source::File(file), metadata, data_offset })
        };
        open().map_err(|cause| create_read_error(path, cause))
    }

    /// Reads safetensors data that is already in memory. Errors name `path`.
    ///
    /// # Errors
    ///
    /// Fails if the header is invalid or does not match the length of `bytes`.
    pub fn from_bytes(path: &'a Path, bytes: &'a [u8]) -> Result<Self> {
        let (metadata, data_offset) = read_metadata(bytes, bytes.len() as u64)
            .map_err(|cause| create_read_error(path, cause))?;
        Ok(Self { path, source: Source::Memory(bytes), metadata, data_offset })
    }

    /// Opens the file at `path`, and parses the JSON under the metadata key `header_key`.
    ///
    /// # Errors
    ///
    /// Fails as [`from_path`](Self::from_path) does, or if that JSON is missing or invalid.
    pub fn open_with_header<H: DeserializeOwned>(
        path: &'a Path,
        header_key: &str,
    ) -> Result<(Self, H)> {
        let reader = Self::from_path(path)?;
        let entries = reader.metadata.metadata().as_ref();
        let json = entries.and_then(|entries| entries.get(header_key)).ok_or_else(|| {
            reader.invalid_file_error(format!("the file's metadata has no key `{header_key}`"))
        })?;
        let header =
            serde_json::from_str(json).map_err(|cause| reader.invalid_file_error(cause))?;
        Ok((reader, header))
    }

    /// Creates the error that reports invalid contents of this file.
    pub fn invalid_file_error(&self, cause: impl Display) -> TensorFileError {
        create_read_error(self.path, cause)
    }

    /// Returns the names of the tensors, in the order in which they are stored.
    pub fn list_tensors(&self) -> Vec<String> {
        self.metadata.offset_keys()
    }

    /// Returns the type and shape of the tensor `name`.
    ///
    /// # Errors
    ///
    /// Fails if the file has no such tensor.
    pub fn get_info(&self, name: &str) -> Result<&TensorInfo> {
        let info = self.metadata.info(name);
        info.ok_or_else(|| self.invalid_file_error(format!("the tensor `{name}` is missing")))
    }

    /// Returns the row and column counts of the tensor `name`.
    ///
    /// # Errors
    ///
    /// Fails if the tensor is missing, empty or not two-dimensional.
    pub fn get_shape(&self, name: &str) -> Result<(usize, usize)> {
        match &self.get_info(name)?.shape[..] {
            &[rows, cols] if rows > 0 && cols > 0 => Ok((rows, cols)),
            shape => Err(self.invalid_file_error(format!(
                "the tensor `{name}` has shape {shape:?}, but must be a non-empty matrix"
            ))),
        }
    }

    /// Reads the tensor `name` onto `device`.
    ///
    /// # Errors
    ///
    /// Fails unless the tensor is an `F32` matrix of the given `shape`.
    pub fn read_matrix(
        &mut self,
        name: &str,
        shape: (usize, usize),
        device: &Device,
    ) -> Result<Matrix> {
        self.check_tensor(name, Dtype::F32, Some(&[shape.0, shape.1]))?;
        device.fill_matrix(shape.0, shape.1, |values| self.read_into(name, cast_slice_mut(values)))
    }

    /// Reads a column of integers of any length.
    ///
    /// # Errors
    ///
    /// Fails unless the tensor `name` is a `U32` matrix with one column.
    pub fn read_integers(&mut self, name: &str) -> Result<Vec<u32>> {
        Ok(self.read_huge_page_buffer(name)?.to_vec())
    }

    /// Reads a column of integers of any length into huge pages.
    ///
    /// # Errors
    ///
    /// Fails unless the tensor `name` is a `U32` matrix with one column.
    pub fn read_huge_page_buffer(&mut self, name: &str) -> Result<HugePageBuffer> {
        let length = self.get_info(name)?.shape.first().copied().unwrap_or_default();
        self.check_tensor(name, Dtype::U32, Some(&[length, 1]))?;
        let mut values = HugePageBuffer::zeros(length)?;
        self.read_into(name, cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Reads the tensor `name`, of any shape, and reinterprets its bytes as elements of type `T`.
    ///
    /// # Errors
    ///
    /// Fails unless the tensor has type `dtype` and its size is a multiple of the size of `T`.
    pub fn read_values<T: Pod>(&mut self, name: &str, dtype: Dtype) -> Result<Vec<T>> {
        let (start, end) = self.check_tensor(name, dtype, None)?.data_offsets;
        let byte_count = end - start;
        let length = byte_count.checked_div(size_of::<T>());
        let length = length.filter(|length| length * size_of::<T>() == byte_count);
        let length = length.ok_or_else(|| {
            let element = std::any::type_name::<T>();
            self.invalid_file_error(format!(
                "the {byte_count} bytes of `{name}` are not an array of {element}"
            ))
        })?;
        let mut values = bytemuck::try_zeroed_vec(length)
            .map_err(|()| Error::OutOfMemory { rows: length, cols: 1 })?;
        self.read_into(name, cast_slice_mut(&mut values))?;
        Ok(values)
    }

    /// Checks that the tensor `name` has type `dtype`, and `shape` if one is given.
    fn check_tensor(
        &self,
        name: &str,
        dtype: Dtype,
        shape: Option<&[usize]>,
    ) -> Result<&TensorInfo> {
        let info = self.get_info(name)?;
        let shape = shape.unwrap_or(&info.shape);
        if info.dtype != dtype || info.shape != shape {
            return Err(self.invalid_file_error(format!(
                "the tensor `{name}` is {} {:?}, but must be {dtype} {shape:?}",
                info.dtype, info.shape
            )));
        }
        Ok(info)
    }

    /// Reads the tensor `name` into `bytes`, which must have exactly its size.
    fn read_into(&mut self, name: &str, bytes: &mut [u8]) -> Result<()> {
        let offset = self.data_offset + self.get_info(name)?.data_offsets.0 as u64;
        let result = match &mut self.source {
            Source::File(file) => read_at(file, offset, bytes),
            Source::Memory(data) => (&data[offset as usize..]).read_exact(bytes),
        };
        result.map_err(|cause| self.invalid_file_error(cause))
    }
}

impl fmt::Debug for TensorReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorReader").field("path", &self.path).finish_non_exhaustive()
    }
}

fn create_read_error(path: &Path, cause: impl Display) -> TensorFileError {
    TensorFileError::Read { path: path.into(), cause: cause.to_string() }
}

/// Parses the header of a file of `file_length` bytes. Returns it and the offset of the tensors.
fn read_metadata(mut source: impl Read, file_length: u64) -> BoxedResult<(Metadata, u64)> {
    let describe_damage = |cause: String| format!("the file is damaged ({cause})");
    let mut prefix = [0; PREFIX_BYTES as usize];
    let available = file_length.checked_sub(PREFIX_BYTES);
    let available =
        available.ok_or_else(|| describe_damage(format!("it has only {file_length} bytes")))?;
    source.read_exact(&mut prefix)?;
    let header_length = u64::from_le_bytes(prefix);
    let limit = available.min(MAX_HEADER_BYTES);
    if header_length > limit {
        let cause = format!("its header length is {header_length}, but the limit is {limit}");
        return Err(describe_damage(cause).into());
    }
    let mut json = vec![0; header_length as usize];
    source.read_exact(&mut json)?;
    let metadata: Metadata =
        serde_json::from_slice(&json).map_err(|cause| describe_damage(cause.to_string()))?;
    let actual = available - header_length;
    let expected = metadata.data_len() as u64;
    if actual != expected {
        let cause = format!("it has {actual} bytes of tensors, but its header lists {expected}");
        return Err(describe_damage(cause).into());
    }
    Ok((metadata, PREFIX_BYTES + header_length))
}

/// Fills `bytes` from `offset` on, with several threads. They are not `rayon`'s threads: a caller
/// may hold a lock on the value that it loads, and must not steal a task that waits for that lock.
#[cfg(unix)]
fn read_at(file: &mut File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    const MIN_BYTES_PER_THREAD: usize = 32 << 20;
    let chunk_size = bytes.len().div_ceil(rayon::current_num_threads()).max(MIN_BYTES_PER_THREAD);
    let file = &*file;
    std::thread::scope(|scope| {
        let mut chunks = bytes.chunks_mut(chunk_size).zip((offset..).step_by(chunk_size));
        let first_chunk = chunks.next();
        let threads = chunks.map(|(chunk, start)| {
            std::thread::Builder::new()
                .spawn_scoped(scope, move || file.read_exact_at(chunk, start))
        });
        let threads = threads.collect::<io::Result<Vec<_>>>()?;
        first_chunk.map_or(Ok(()), |(chunk, start)| file.read_exact_at(chunk, start))?;
        threads.into_iter().try_for_each(|thread| thread.join().expect("reading does not panic"))
    })
}

#[cfg(not(unix))]
fn read_at(file: &mut File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    use std::io::Seek;
    file.seek(io::SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}
