//! The length and XXH3 digest of a file.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::error::{Result, StoreError};

/// The number of hexadecimal digits in a digest.
pub(crate) const DIGEST_LENGTH: usize = 16;
pub(crate) const MISMATCH_MESSAGE: &str = "its checksum is not the one that it was saved with";

/// Returns the XXH3 digest of `bytes` in hexadecimal.
pub(crate) fn compute_digest(bytes: &[u8]) -> String {
    to_hex(xxh3_64(bytes))
}

fn to_hex(digest: u64) -> String {
    format!("{digest:0DIGEST_LENGTH$x}")
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Checksum {
    pub bytes: u64,
    pub xxh3: String,
}

impl Checksum {
    pub fn from_file(file: &File) -> io::Result<Self> {
        let mut hasher = Xxh3Default::new();
        let bytes = io::copy(&mut BufReader::with_capacity(1 << 18, file), &mut hasher)?;
        Ok(Self { bytes, xxh3: to_hex(hasher.digest()) })
    }

    /// Fails unless `actual`, the checksum of the file at `path`, equals this one.
    pub fn check_match(&self, actual: &Self, path: &Path) -> Result<()> {
        if actual.bytes != self.bytes {
            let cause = format!("it has {} bytes, and was saved with {}", actual.bytes, self.bytes);
            Err(StoreError::from_damaged_file(path, cause))
        } else if actual.xxh3 != self.xxh3 {
            Err(StoreError::from_damaged_file(path, MISMATCH_MESSAGE))
        } else {
            Ok(())
        }
    }
}
