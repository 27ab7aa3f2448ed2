//! Streaming an RDF document through `oxrdfio`, with errors that give the line.

use std::cell::RefCell;
use std::io::{self, Read};

use memchr::{memchr, memchr_iter};
use oxrdf::Quad;
use oxrdfio::{RdfFormat, RdfParseError};

use super::guard::Guard;
use super::json_ld::validate_quad;
use super::parser::{create_parser, format_parser_message};
use crate::io::blocks::BlockReader;
use crate::io::error::ReadError;
use crate::limits;

/// Calls `visit` with each quad, and returns the declared prefixes with their namespaces.
pub(super) fn read_document(
    blocks: BlockReader,
    format: RdfFormat,
    mut visit: impl FnMut(Quad),
) -> Result<Vec<(String, String)>, ReadError> {
    let input = RefCell::new(Input::new(blocks, format));
    let is_json_ld = matches!(format, RdfFormat::JsonLd { .. });
    let parser = if is_json_ld { create_parser(format).lenient() } else { create_parser(format) };
    let mut parser = parser.for_reader(SharedInput(&input)).with_document_loader(|_| {
        Err("a remote @context is never fetched; replace its URL with its content".into())
    });
    for quad in parser.by_ref() {
        let mut input = input.borrow_mut();
        let mut quad = quad.map_err(|error| input.convert_error(error))?;
        if is_json_ld {
            quad =
                validate_quad(quad).map_err(|cause| ReadError::new(&input.blocks.path, cause))?;
        }
        if format == RdfFormat::N3 && !quad.graph_name.is_default_graph() {
            let cause = "an N3 formula in braces does not assert its triples; remove the formulas";
            return Err(ReadError::new(&input.blocks.path, cause));
        }
        input.pending_bytes = 0;
        visit(quad);
    }
    Ok(parser.prefixes().map(|(prefix, namespace)| (prefix.into(), namespace.into())).collect())
}

/// The text of a file as the parser consumes it.
struct Input {
    blocks: BlockReader,
    format: RdfFormat,
    guard: Guard,
    text: String,
    /// The number of bytes of `text` that the parser has received.
    offset: usize,
    /// The line number of the start of `text`.
    text_line: usize,
    /// The line number of the parser's first line.
    first_line: Option<usize>,
    /// The number of bytes loaded since the last quad, and the line number where they start.
    pending_bytes: usize,
    pending_line: usize,
}

impl Input {
    fn new(blocks: BlockReader, format: RdfFormat) -> Self {
        Self {
            blocks,
            format,
            guard: Guard::new(format),
            text: String::new(),
            offset: 0,
            text_line: 1,
            first_line: None,
            pending_bytes: 0,
            pending_line: 1,
        }
    }

    fn load_block(&mut self) -> Result<(), ReadError> {
        let Some(block) = self.blocks.next_block()? else { return Ok(()) };
        let is_first_block = self.first_line.is_none();
        self.first_line.get_or_insert(block.line);
        if self.pending_bytes == 0 {
            self.pending_line = block.line;
        }
        self.pending_bytes += block.text.len();
        self.text_line = block.line;
        self.text = block.text;
        self.offset = 0;
        // The text is UTF-8 by now, whichever encoding its XML declaration names.
        if is_first_block && self.format == RdfFormat::RdfXml && self.text.starts_with("<?xml ") {
            self.offset = self.text.find("?>").map_or(0, |end| end + "?>".len());
        }
        // A JSON-LD parser must buffer an object until it has seen all of its keys.
        let is_streamed = !matches!(self.format, RdfFormat::JsonLd { .. } | RdfFormat::RdfXml);
        if is_streamed && self.pending_bytes > limits::STATEMENT_BYTES {
            return Err(self.report_long_statement());
        }
        let checked = self.guard.check_text(&self.text);
        checked.map_err(|(offset, cause)| {
            ReadError::at_line(&self.blocks.path, self.get_line(offset), cause)
        })
    }

    fn report_long_statement(&self) -> ReadError {
        let mebibytes = limits::STATEMENT_BYTES >> 20;
        let cause = format!("no triple ends in the {mebibytes} MiB from about here");
        ReadError::at_line(&self.blocks.path, self.pending_line, cause)
    }

    fn get_line(&self, offset: usize) -> usize {
        self.text_line + memchr_iter(b'\n', &self.text.as_bytes()[..offset]).count()
    }

    fn convert_error(&self, error: RdfParseError) -> ReadError {
        let path = &self.blocks.path;
        let error = match error {
            RdfParseError::Syntax(error) => error,
            // The lexer's buffer for one token has the same limit.
            RdfParseError::Io(error) if error.kind() == io::ErrorKind::OutOfMemory => {
                return self.report_long_statement();
            }
            RdfParseError::Io(error) => {
                return error.downcast().unwrap_or_else(|error| ReadError::new(path, error));
            }
        };
        let name = match self.format {
            RdfFormat::TriG => "Turtle, TriG or N-Triples",
            other => other.name(),
        };
        let message = format_parser_message(&error);
        match error.location() {
            Some(location) => {
                let line = self.first_line.unwrap_or(1) + location.start.line as usize;
                let column = location.start.column + 1;
                ReadError::at_line(path, line, format!("not {name} at column {column}: {message}"))
            }
            None if self.format == RdfFormat::RdfXml => {
                let line = self.get_line(self.offset.saturating_sub(1));
                ReadError::at_line(path, line, format!("not {name}: {message}"))
            }
            None => ReadError::new(path, format!("cannot read this {name}: {message}")),
        }
    }
}

struct SharedInput<'a>(&'a RefCell<Input>);

impl Read for SharedInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut input = self.0.borrow_mut();
        if input.offset == input.text.len() {
            input.load_block().map_err(io::Error::other)?;
        }
        let rest = &input.text.as_bytes()[input.offset..];
        let mut count = rest.len().min(buffer.len());
        // The XML parser reports no position. Given one line at a time, it fails on the last one.
        if input.format == RdfFormat::RdfXml {
            count = memchr(b'\n', &rest[..count]).map_or(count, |end| end + 1);
        }
        buffer[..count].copy_from_slice(&rest[..count]);
        input.offset += count;
        Ok(count)
    }
}
