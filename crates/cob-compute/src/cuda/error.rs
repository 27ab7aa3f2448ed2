//! Conversion of driver errors. A `From` implementation would expose cudarc in the public API.

use cudarc::driver::result::DriverError;

use crate::error::Error;

pub(crate) fn convert_driver_error(error: DriverError) -> Error {
    Error::Cuda(format_driver_error(error))
}

pub(crate) fn convert_kernel_error(kernel_name: &str, error: DriverError) -> Error {
    Error::Cuda(format!("{}, in the kernel {kernel_name}", format_driver_error(error)))
}

pub(super) fn format_driver_error(error: DriverError) -> String {
    match error.error_string() {
        Ok(text) => format!("{} ({:?})", text.to_string_lossy(), error.0),
        Err(_) => format!("{:?}", error.0),
    }
}
