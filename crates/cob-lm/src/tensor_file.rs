//! Reading and writing safetensors files.

use std::path::Path;

use cob_compute::{Dtype, TensorFileError, TensorReader};
use tch::{Device, Kind, TchError, Tensor};

use crate::error::{LmError, Result};

/// Reads every tensor of a file into CPU memory.
pub(crate) fn read_tensors(path: &Path) -> Result<Vec<(String, Tensor)>> {
    let convert_error = |error| match error {
        TensorFileError::Read { cause, .. } => LmError::from_file_error(path, cause),
        TensorFileError::Compute(_) => LmError::OutOfMemory(format!("reading {}", path.display())),
        error => LmError::from_file_error(path, error),
    };
    let mut reader = TensorReader::from_path(path).map_err(convert_error)?;
    let mut tensors = Vec::new();
    for name in reader.list_tensors() {
        let info = reader.get_info(&name).map_err(convert_error)?;
        let dtype = info.dtype;
        let shape: Vec<i64> = info.shape.iter().map(|&size| size as i64).collect();
        let kind = convert_dtype(dtype).ok_or_else(|| {
            LmError::from_file_error(
                path,
                format!("the tensor {name} has unsupported type {dtype}"),
            )
        })?;
        let bytes = reader.read_values::<u8>(&name, dtype).map_err(convert_error)?;
        tensors.push((name, Tensor::f_from_data_size(&bytes, &shape, kind)?));
    }
    Ok(tensors)
}

fn convert_dtype(dtype: Dtype) -> Option<Kind> {
    Some(match dtype {
        Dtype::BOOL => Kind::Bool,
        Dtype::U8 => Kind::Uint8,
        Dtype::I8 => Kind::Int8,
        Dtype::I16 => Kind::Int16,
        Dtype::I32 => Kind::Int,
        Dtype::I64 => Kind::Int64,
        Dtype::BF16 => Kind::BFloat16,
        Dtype::F16 => Kind::Half,
        Dtype::F32 => Kind::Float,
        Dtype::F64 => Kind::Double,
        _ => return None,
    })
}

pub(crate) fn write_tensors(path: &Path, tensors: &[(String, impl AsRef<Tensor>)]) -> Result<()> {
    // `write_safetensors` panics if it cannot allocate the CPU copy of a GPU tensor.
    let cpu_tensors = tensors
        .iter()
        .map(|(name, tensor)| Ok((name, tensor.as_ref().f_to_device(Device::Cpu)?)))
        .collect::<Result<Vec<_>>>()?;
    Tensor::write_safetensors(&cpu_tensors, path).map_err(|error| match error {
        TchError::SafeTensorError { err, .. } => {
            LmError::from_write_error(path, format!("safetensors reports {err}"))
        }
        error => error.into(),
    })
}
