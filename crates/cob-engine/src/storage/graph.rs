//! The graph's file, in bincode.
//!
//! It holds the data set and then, if there are any, its aliases and the hashes of its removed
//! training triples. From
//! format 4 on, the metadata of an RDF graph follows.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use cob_kg::{Aliases, Dataset, HugePageBuffer};
use cob_store::{Artifact, StoreError};

use super::decode::{ENCODING, decode_dataset};
use crate::error::Result;

pub(super) fn write_graph(dataset: &Dataset, path: &Path) -> Result<()> {
    let write = || {
        let mut file = BufWriter::new(File::create(path)?);
        bincode::serde::encode_into_std_write(dataset, &mut file, ENCODING)
            .map_err(io::Error::other)?;
        let aliases = dataset.vocabulary().aliases();
        let removed_hashes = dataset.removed_triple_hashes();
        if *aliases != Aliases::default() || !removed_hashes.is_empty() {
            bincode::serde::encode_into_std_write((aliases, removed_hashes), &mut file, ENCODING)
                .map_err(io::Error::other)?;
        }
        if let Some(metadata) = dataset.vocabulary().rdf_metadata() {
            bincode::serde::encode_into_std_write(metadata, &mut file, ENCODING)
                .map_err(io::Error::other)?;
        }
        file.flush()
    };
    Ok(write().map_err(StoreError::from_write_error(path))?)
}

/// Verifies the file's checksum, and then decodes it.
pub(super) fn read_graph(artifact: &Artifact, directory: &Path) -> Result<Dataset> {
    let bytes = artifact.read_bytes(directory, HugePageBuffer::<u8>::zeros)?;
    decode_dataset(&mut &bytes[..])
        .map_err(|cause| StoreError::from_damaged_file(&artifact.path_in(directory), cause).into())
}
