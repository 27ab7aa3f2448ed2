//! The `stats.txt` that identifies a directory in the BetaE layout.

use std::path::{Path, PathBuf};

use super::error::ReadError;
use super::source::Source;
use crate::limits;

/// The counts in `stats.txt`.
#[cfg_attr(not(feature = "betae"), expect(dead_code, reason = "only detects the layout"))]
pub(super) struct Stats {
    pub path: PathBuf,
    pub entity_count: usize,
    pub hop_count: usize,
}

impl Stats {
    /// Returns `None` unless `directory` has a `stats.txt` with a `numentity` line.
    pub fn read(directory: &Path) -> Result<Option<Self>, ReadError> {
        let path = directory.join("stats.txt");
        if !path.is_file() {
            return Ok(None);
        }
        let mut entity_count = None;
        let mut hop_count = None;
        for (line_number, line) in (1..)
            .zip(Source::open(&path)?.into_blocks(limits::LINE_BYTES)?.read_to_string()?.lines())
        {
            let (name, count) = line.split_once(':').unwrap_or_default();
            let slot = match name.trim() {
                "numentity" => &mut entity_count,
                "numrelations" => &mut hop_count,
                _ => continue,
            };
            let count: u32 = count.trim().parse().map_err(|_| {
                ReadError::at_line(&path, line_number, format!("{name} is not a count"))
            })?;
            *slot = Some(count as usize);
        }
        match (entity_count, hop_count) {
            (None, _) => Ok(None),
            (Some(entity_count), Some(hop_count)) if hop_count % 2 == 0 => {
                Ok(Some(Self { path, entity_count, hop_count }))
            }
            _ => Err(ReadError::new(
                &path,
                "numrelations must be given and even: it counts the inverses too",
            )),
        }
    }

    #[cfg(not(feature = "betae"))]
    pub fn read_dataset(
        &self,
        _directory: &Path,
        _train: &Path,
        _held_out: &[Option<PathBuf>; 2],
        _options: &super::options::ReadOptions,
    ) -> Result<crate::graph::dataset::Dataset, ReadError> {
        Err(ReadError::missing_feature(&self.path, "betae"))
    }
}
