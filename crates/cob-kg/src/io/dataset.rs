//! Reading of a dataset from a file or a directory.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::error::ReadError;
use super::format::open_text;
use super::options::{RDF_EXTENSIONS, ReadOptions};
use super::rdf::reader::RdfReader;
use super::stats::Stats;
use super::table::plausibility::{check_triples, read_table};
use super::table::reader::Table;
use crate::graph::dataset::Dataset;
use crate::graph::vocabulary::Vocabulary;

/// Returns the file in `directory` with this `stem` and the extension of a table or of RDF.
fn find_file(directory: &Path, stem: &str) -> Option<PathBuf> {
    let extensions = ["txt", "tsv", "csv"].into_iter().chain(RDF_EXTENSIONS);
    let names = extensions
        .flat_map(|extension| [format!("{stem}.{extension}"), format!("{stem}.{extension}.gz")]);
    names.map(|name| directory.join(name)).find(|path| path.exists())
}

impl Dataset {
    /// Reads a file of triples in CSV, TSV or any RDF syntax; a directory with `train.txt` and
    /// optionally `valid.txt`, `test.txt` and `entity2text.txt`; or a directory in the BetaE
    /// layout. Any file may be gzipped.
    ///
    /// ```
    /// use cob_kg::{Dataset, Split};
    ///
    /// let directory = tempfile::tempdir()?;
    /// std::fs::write(directory.path().join("train.txt"), "a\tr\tb\nb\tr\tc\n")?;
    /// std::fs::write(directory.path().join("test.txt"), "a\tr\tc\n")?;
    /// let dataset = Dataset::open(directory.path())?;
    /// assert_eq!(Split::ALL.map(|split| dataset.triples(split).len()), [2, 0, 1]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Fails if a file cannot be read, is malformed or ambiguous, exceeds the
    /// [`limits`](crate::limits), or needs a disabled Cargo feature.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::open_with(path, &ReadOptions::default())
    }

    /// As [`open`](Self::open), with explicit `options`. In a directory, they apply to every split.
    ///
    /// # Errors
    /// Fails as [`open`](Self::open) does, and if `options` contradict each other or the file.
    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self, ReadError> {
        let path = path.as_ref();
        if !path.is_dir() {
            return read_splits(path, &[None, None], options);
        }
        let stems: [&[&str]; 3] = [&["train"], &["valid", "dev", "val", "validation"], &["test"]];
        let [train, held_out @ ..] =
            stems.map(|stems| stems.iter().find_map(|s| find_file(path, s)));
        let train = train.ok_or_else(|| ReadError::new(path, "the directory has no train.txt"))?;
        let mut dataset = match Stats::read(path)? {
            Some(stats) => stats.read_dataset(path, &train, &held_out, options)?,
            None => read_splits(&train, &held_out, options)?,
        };
        if let Some(names) = find_file(path, "entity2text") {
            dataset.read_names(names)?;
        }
        Ok(dataset)
    }
}

/// Reads splits whose triples consist of keys. Only the training file defines the vocabulary.
fn read_splits(
    train: &Path,
    held_out: &[Option<PathBuf>; 2],
    options: &ReadOptions,
) -> Result<Dataset, ReadError> {
    let mut vocabulary = Vocabulary::default();
    let mut rdf = RdfReader::new(options);
    let mut splits = [const { Vec::new() }; 3];
    let (blocks, train_syntax) = open_text(train, options)?;
    match train_syntax {
        Some(syntax) => {
            let layout = rdf.read_triples(blocks, syntax, |keys| {
                splits[0].push(vocabulary.intern_triple(keys));
            })?;
            if let Some(layout) = layout {
                check_triples(train, &layout, options, &splits[0], &vocabulary)?;
            }
        }
        None => {
            splits[0] = read_table(Table::open(blocks, options)?, options, &mut vocabulary)?;
        }
    }
    if splits[0].is_empty() && !rdf.has_labels() {
        return Err(ReadError::new(train, "the file has no triples"));
    }
    let mut dropped = HashSet::default();
    for (path, split) in held_out.iter().zip(&mut splits[1..]) {
        let Some(path) = path else { continue };
        let mut add = |names: [&str; 3]| match vocabulary.find_triple(names) {
            Some(triple) => split.push(triple),
            None => drop(dropped.insert(names.join("\t"))),
        };
        match open_text(path, options)? {
            (blocks, Some(syntax)) => drop(rdf.read_triples(blocks, syntax, add)?),
            (blocks, None) => Table::open(blocks, options)?.for_each_triple(|names| {
                add(names);
                Ok(())
            })?,
        }
    }
    if train_syntax.is_some() {
        rdf.finish(&mut vocabulary, &splits[0]);
    }
    Ok(Dataset::new(vocabulary, splits, dropped.len()))
}
