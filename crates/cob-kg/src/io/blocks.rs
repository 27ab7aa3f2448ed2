//! Splitting of text into blocks of whole lines, which can be parsed in parallel.

use std::io::Read;
use std::mem;
use std::path::PathBuf;

use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use super::error::{ReadError, describe_size_limit};
use crate::limits;

/// The size of one read. A line within one read cannot exceed the line limit.
const READ_BYTES: usize = limits::LINE_BYTES / 4;

/// Consecutive lines, each terminated by LF.
pub(crate) struct Block {
    /// The line number of the first line, from 1.
    pub line: usize,
    pub text: String,
}

impl Block {
    /// Drops the lines before line number `line`.
    pub fn start_at(&mut self, line: usize) {
        let ends = memchr_iter(b'\n', self.text.as_bytes()).take(line.saturating_sub(self.line));
        let (count, bytes) = ends.fold((0, 0), |(count, _), end| (count + 1, end + 1));
        self.text.drain(..bytes);
        self.line += count;
    }
}

/// A reader of the blocks of a file whose lines end with LF, CRLF or CR.
pub(crate) struct BlockReader {
    pub path: PathBuf,
    text: Box<dyn Read + Send>,
    max_line_bytes: usize,
    /// A block that was peeked at and not yet consumed.
    pub peeked: Option<Block>,
    /// The bytes of the incomplete next line, whose number is `line`.
    rest: Vec<u8>,
    line: usize,
    total_bytes: u64,
}

impl BlockReader {
    pub fn new(path: PathBuf, text: Box<dyn Read + Send>, max_line_bytes: usize) -> Self {
        Self { path, text, max_line_bytes, peeked: None, rest: Vec::new(), line: 1, total_bytes: 0 }
    }

    /// Reads the remaining text.
    pub fn read_to_string(mut self) -> Result<String, ReadError> {
        let mut text = String::new();
        while let Some(block) = self.next_block()? {
            text.push_str(&block.text);
        }
        Ok(text)
    }

    /// Drops the first `skipped` lines and any blank blocks, and returns the next block without
    /// consuming it.
    pub fn peek_after(&mut self, skipped: usize) -> Result<Option<&mut Block>, ReadError> {
        while let Some(mut block) = self.next_block()? {
            block.start_at(skipped.saturating_add(1));
            if !block.text.trim_start().is_empty() {
                return Ok(Some(self.peeked.insert(block)));
            }
        }
        Ok(None)
    }

    pub fn next_block(&mut self) -> Result<Option<Block>, ReadError> {
        if self.peeked.is_some() {
            return Ok(self.peeked.take());
        }
        let mut bytes = mem::take(&mut self.rest);
        let end = loop {
            let old = bytes.len();
            bytes.reserve(READ_BYTES + 1);
            let read = self.text.by_ref().take(READ_BYTES as u64).read_to_end(&mut bytes);
            let count = read.map_err(|error| self.locate_error(&bytes, error))?;
            self.total_bytes += count as u64;
            // A CR that ended the last read was left for this one, which may start with its LF.
            let from = old.saturating_sub(1);
            self.check_bytes(&bytes, from)?;
            let complete = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            match memrchr2(b'\n', b'\r', &complete[from..]) {
                _ if count == 0 => break bytes.len(),
                Some(end) => break from + end + 1,
                None => {}
            }
        };
        self.rest = bytes.split_off(end);
        if bytes.is_empty() {
            return Ok(None);
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let byte = valid.len() + 1 - memrchr2(b'\n', b'\r', valid).map_or(0, |end| end + 1);
            self.locate_error(
                valid,
                format!("byte {byte} of the line is not UTF-8; save the file as UTF-8"),
            )
        })?;
        let block = Block { line: self.line, text: normalize_newlines(text) };
        self.line += memchr_iter(b'\n', block.text.as_bytes()).count();
        Ok(Some(block))
    }

    /// Checks the limits and rejects zero bytes. The first line of `bytes` does not end before
    /// `from`.
    fn check_bytes(&self, bytes: &[u8], from: usize) -> Result<(), ReadError> {
        let first_line =
            memchr2(b'\n', b'\r', &bytes[from..]).map_or(bytes.len(), |end| from + end);
        if let Some(zero) = memchr(0, &bytes[from..]) {
            let cause = "a zero byte: this is a binary file such as a workbook, or UTF-16 without \
                         a byte order mark; save it as UTF-8 text";
            Err(self.locate_error(&bytes[..from + zero], cause))
        } else if first_line > self.max_line_bytes {
            Err(self.locate_error(
                b"",
                format!("the line is longer than {} MiB", self.max_line_bytes >> 20),
            ))
        } else if self.total_bytes > limits::FILE_BYTES {
            Err(self.locate_error(b"", describe_size_limit(limits::FILE_BYTES)))
        } else {
            Ok(())
        }
    }

    /// Returns an error on the line that is reached after the unconsumed bytes `before`.
    fn locate_error(&self, before: &[u8], cause: impl ToString) -> ReadError {
        let pairs = before.windows(2).filter(|pair| pair == b"\r\n").count();
        let ends = memchr::memchr2_iter(b'\n', b'\r', before).count() - pairs;
        ReadError::at_line(&self.path, self.line + ends, cause)
    }
}

/// Terminates each line with LF, and removes the byte order marks of concatenated files.
fn normalize_newlines(mut text: String) -> String {
    const BYTE_ORDER_MARK: &str = "\u{feff}";
    if memchr(b'\r', text.as_bytes()).is_some() {
        let mut normalized = String::with_capacity(text.len());
        let mut start = 0;
        for end in memchr_iter(b'\r', text.as_bytes()) {
            normalized.push_str(&text[start..end]);
            normalized.extend((text.as_bytes().get(end + 1) != Some(&b'\n')).then_some('\n'));
            start = end + 1;
        }
        text = normalized + &text[start..];
    }
    if memchr::memmem::find(text.as_bytes(), BYTE_ORDER_MARK.as_bytes()).is_some() {
        text = text
            .split_inclusive('\n')
            .map(|line| line.trim_start_matches(BYTE_ORDER_MARK))
            .collect();
    }
    if !text.ends_with('\n') {
        text.push('\n');
    }
    text
}
