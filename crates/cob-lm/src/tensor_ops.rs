//! Transfers between host and device, and the tensor functions that several layers use.

use tch::{Device, Kind, Tensor};

use crate::error::Result;

/// Copies `values` to `device`, as a tensor of the given `shape`.
pub(crate) fn upload_values<T: tch::kind::Element>(
    values: &[T],
    shape: &[i64],
    device: Device,
) -> Result<Tensor> {
    Ok(Tensor::f_from_slice(values)?.f_view(shape)?.f_to_device(device)?)
}

/// Copies a matrix to the device.
pub(crate) fn upload_matrix(matrix: ndarray::ArrayView2<f32>, device: Device) -> Result<Tensor> {
    let values: Vec<f32> = matrix.iter().copied().collect();
    upload_values(&values, &[matrix.nrows() as i64, matrix.ncols() as i64], device)
}

/// Copies a matrix from the device.
pub(crate) fn download_matrix(tensor: &Tensor) -> Result<ndarray::Array2<f32>> {
    let (rows, columns) = tensor.size2()?;
    let values = Vec::<f32>::try_from(&tensor.f_reshape([-1])?)?;
    ndarray::Array2::from_shape_vec((rows as usize, columns as usize), values)
        .map_err(|error| tch::TchError::Shape(error.to_string()).into())
}

/// Returns `input · weightᵀ`, in the precision of `weight`. No layer of T5 has a bias.
pub(crate) fn linear(input: &Tensor, weight: &Tensor) -> Result<Tensor> {
    Ok(input.f_to_kind(weight.kind())?.f_linear(weight, None::<Tensor>)?)
}

/// Returns the root mean square of all elements of `tensor`.
pub(crate) fn compute_rms(tensor: &Tensor) -> Result<Tensor> {
    Ok(tensor.f_square()?.f_mean(Kind::Float)?.f_sqrt()?)
}

/// Scales each row to a root mean square of 1.
pub(crate) fn rms_norm(rows: &Tensor) -> Result<Tensor> {
    let width = rows.size().last().copied().unwrap_or_default();
    Ok(rows.f_rms_norm([width], None::<Tensor>, 1e-12)?)
}
