//! Opening of files, with gzip decompression and text decoding.

use std::fs::File;
use std::io::{self, Cursor, Read, Take};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::blocks::BlockReader;
use super::error::{ReadError, describe_size_limit};
use crate::limits;

/// The byte stream of a file, decompressed if it is gzipped.
pub(crate) struct Source {
    pub path: PathBuf,
    bytes: Box<dyn Read + Send>,
}

/// Reads a whole text, such as a program, and ends each of its lines with LF. The file may be
/// gzipped or UTF-16, its lines may have any length, and `-` is standard input.
///
/// # Errors
/// Fails if the file cannot be read, is not UTF-8 or UTF-16 text, or exceeds
/// [`limits::FILE_BYTES`].
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    Source::open_or_stdin(path)?.into_blocks(usize::MAX)?.read_to_string()
}

impl Source {
    pub fn open_or_stdin(path: &Path) -> Result<Self, ReadError> {
        if path == Path::new("-") {
            Self::new(Path::new("<stdin>"), io::stdin())
        } else {
            Self::open(path)
        }
    }

    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::new(path, File::open(path).map_err(|error| ReadError::new(path, error))?)
    }

    pub fn new(path: &Path, bytes: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let mut source = Self { path: path.into(), bytes: Box::new(bytes) };
        if source.starts_with(&[0x1f, 0x8b])? {
            source.bytes = Box::new(LimitedGzipReader {
                decoder: MultiGzDecoder::new(source.bytes.take(u64::MAX)),
                output_bytes: 0,
            });
        }
        Ok(source)
    }

    /// Returns true if the content starts with `magic`. It consumes nothing.
    pub fn starts_with(&mut self, magic: &[u8]) -> Result<bool, ReadError> {
        let mut start = Vec::new();
        let read = self.bytes.by_ref().take(magic.len() as u64).read_to_end(&mut start);
        read.map_err(|error| ReadError::new(&self.path, error))?;
        let matches = start == magic;
        let rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = Box::new(Cursor::new(start).chain(rest));
        Ok(matches)
    }

    /// Returns true if the content starts like a pickle of protocol 2 to 5, as no UTF-8 text does.
    pub fn is_pickle(&mut self) -> Result<bool, ReadError> {
        self.starts_with(&[0x80])
    }

    #[cfg(feature = "betae")]
    pub fn into_bytes(self, limit: u64) -> Result<Vec<u8>, ReadError> {
        self.check_file_size(limit)?;
        let mut bytes = Vec::new();
        let read = self.bytes.take(limit + 1).read_to_end(&mut bytes);
        let count = read.map_err(|error| ReadError::new(&self.path, error))?;
        if count as u64 > limit {
            Err(ReadError::new(&self.path, describe_size_limit(limit)))
        } else {
            Ok(bytes)
        }
    }

    /// Decodes the content as text with lines of at most `max_line_bytes` bytes.
    pub fn into_blocks(self, max_line_bytes: usize) -> Result<BlockReader, ReadError> {
        self.check_file_size(limits::FILE_BYTES)?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        let text = decoder.utf8_passthru(true).strip_bom(true).build(self.bytes);
        Ok(BlockReader::new(self.path, Box::new(text), max_line_bytes))
    }

    fn check_file_size(&self, limit: u64) -> Result<(), ReadError> {
        match self.path.metadata() {
            Ok(file) if file.len() > limit => {
                Err(ReadError::new(&self.path, describe_size_limit(limit)))
            }
            _ => Ok(()),
        }
    }
}

/// A decompressor that limits the expansion ratio. It holds the decoder, whose `Take` counts the
/// input bytes, and the number of output bytes.
struct LimitedGzipReader {
    decoder: MultiGzDecoder<Take<Box<dyn Read + Send>>>,
    output_bytes: u64,
}

impl Read for LimitedGzipReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer).map_err(|error| {
            io::Error::other(format!("the gzip data is cut short or damaged ({error})"))
        })?;
        self.output_bytes += count as u64;
        let consumed = u64::MAX - self.decoder.get_ref().limit();
        if self.output_bytes > limits::GZIP_ALLOWANCE + limits::GZIP_RATIO * consumed {
            let ratio = limits::GZIP_RATIO;
            return Err(io::Error::other(format!(
                "the gzip data expands more than {ratio} times; unpack it first if that is intended"
            )));
        }
        Ok(count)
    }
}
