//! Writing safetensors files.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::{fmt, io};

use bytemuck::{Pod, cast_slice};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError};
use serde::Serialize;

use super::error::{BoxedResult, Result, TensorFileError};
use crate::matrix::Matrix;

enum TensorData<'a> {
    Borrowed(&'a [u8]),
    /// The elements of a matrix, which are a copy if it is on a GPU.
    Matrix(Cow<'a, [f32]>),
}

struct Tensor<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    data: TensorData<'a>,
}

/// Collects named tensors, and writes them in the safetensors format.
///
/// ```
/// use cob_compute::{Device, TensorReader, TensorWriter};
///
/// let device = Device::cpu();
/// let matrix = device.matrix(1, 2, &[0.5, 2.0])?;
/// let directory = tempfile::tempdir()?;
/// let path = directory.path().join("model.safetensors");
/// let mut writer = TensorWriter::default();
/// writer.add_matrix("weights", &matrix)?;
/// writer.write_file(&path, "version", &3)?;
///
/// let (mut reader, version) = TensorReader::open_with_header::<u32>(&path, "version")?;
/// assert_eq!(version, 3);
/// assert_eq!(*reader.read_matrix("weights", (1, 2), &device)?.values()?, [0.5, 2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
pub struct TensorWriter<'a>(Vec<Tensor<'a>>);

impl<'a> TensorWriter<'a> {
    /// Adds `matrix` as a two-dimensional `F32` tensor.
    ///
    /// # Errors
    ///
    /// Fails if the download from a GPU fails.
    pub fn add_matrix(&mut self, name: impl Into<String>, matrix: &'a Matrix) -> Result<()> {
        let shape = vec![matrix.rows, matrix.cols];
        let data = TensorData::Matrix(matrix.values()?);
        self.0.push(Tensor { name: name.into(), dtype: Dtype::F32, shape, data });
        Ok(())
    }

    /// Adds `values` as a `U32` tensor with one column.
    pub fn add_integers(&mut self, name: impl Into<String>, values: &'a [u32]) {
        self.add_tensor(name, Dtype::U32, &[values.len(), 1], values);
    }

    /// Adds the bytes of `values` as a tensor of the given `dtype` and `shape`.
    pub fn add_tensor<T: Pod>(
        &mut self,
        name: impl Into<String>,
        dtype: Dtype,
        shape: &[usize],
        values: &'a [T],
    ) {
        let data = TensorData::Borrowed(cast_slice(values));
        self.0.push(Tensor { name: name.into(), dtype, shape: shape.into(), data });
    }

    /// Writes the tensors to `path`, with `header` as JSON under the metadata key `header_key`.
    ///
    /// # Errors
    ///
    /// Returns [`TensorFileError::Write`] on an I/O error, or if a tensor's size does not match its
    /// type and shape.
    pub fn write_file(&self, path: &Path, header_key: &str, header: &impl Serialize) -> Result<()> {
        let write = || -> BoxedResult<()> {
            let views = self.create_views()?;
            let metadata = HashMap::from([(header_key.into(), serde_json::to_string(header)?)]);
            // `serialize_to_file` renames an owner-only temporary file to `path`, so the default
            // permissions are recorded first and restored afterwards.
            let file = File::options().create(true).append(true).open(path)?;
            let permissions = file.metadata()?.permissions();
            safetensors::serialize_to_file(views, Some(metadata), path)?;
            Ok(std::fs::set_permissions(path, permissions)?)
        };
        write()
            .map_err(|cause| TensorFileError::Write { path: path.into(), cause: cause.to_string() })
    }

    /// Serializes the tensors in memory, without metadata.
    ///
    /// # Errors
    ///
    /// Fails if a tensor's size does not match its type and shape.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let views = self.create_views();
        views.and_then(|views| safetensors::serialize(views, None)).map_err(io::Error::other)
    }

    fn create_views(&self) -> std::result::Result<Vec<(&str, TensorView<'_>)>, SafeTensorError> {
        let views = self.0.iter().map(|Tensor { name, dtype, shape, data }| {
            let bytes = match data {
                TensorData::Borrowed(bytes) => bytes,
                TensorData::Matrix(values) => cast_slice(values),
            };
            Ok((name.as_str(), TensorView::new(*dtype, shape.clone(), bytes)?))
        });
        views.collect()
    }
}

impl fmt::Debug for TensorWriter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|tensor| (&tensor.name, &tensor.shape))).finish()
    }
}
