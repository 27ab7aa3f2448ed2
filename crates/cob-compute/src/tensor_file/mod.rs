//! Reading and writing safetensors files.
//!
//! Elements move directly between the file and their matrices, so no table is in memory twice.

pub(crate) mod error;
pub(crate) mod reader;
pub(crate) mod writer;
