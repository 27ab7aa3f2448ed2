//! Standard output: JSON for scripts, and tables for people.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;

use crate::error::Result;

pub struct Output(BufWriter<StdoutLock<'static>>);

impl Output {
    pub fn new() -> Self {
        Self(BufWriter::new(io::stdout().lock()))
    }

    /// Writes `value` as one line of JSON.
    pub fn write_json(&mut self, value: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.0, value).map_err(io::Error::from)?;
        Ok(writeln!(self.0)?)
    }

    /// Writes one line. Control characters are escaped, so a name cannot control the terminal.
    pub fn write_line(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.0, "{}", escape_control_characters(&text.to_string()).trim_end())?)
    }

    /// Writes the lines that [`format_table`] returns.
    pub fn write_table(
        &mut self,
        layout: &str,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<()> {
        format_table(layout, rows).into_iter().try_for_each(|line| self.write_line(line))
    }

    /// Writes `bytes` without escaping.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write_all(bytes)?)
    }

    /// Writes the number of dropped validation and test triples, unless `dropped_count` is 0.
    pub fn write_dropped_count(&mut self, dropped_count: usize) -> Result<()> {
        if dropped_count == 0 {
            return Ok(());
        }
        let noun = if dropped_count == 1 { "triple" } else { "triples" };
        self.write_line(format_args!(
            "Dropped {dropped_count} validation or test {noun} with an entity or relation that is \
             not in the train split."
        ))
    }

    pub fn flush(&mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Aligns `rows` in columns. `layout` has `<` (left) or `>` (right) for each column.
pub fn format_table(layout: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let escape_row =
        |row: Vec<String>| row.iter().map(|cell| escape_control_characters(cell)).collect();
    let rows: Vec<Vec<String>> = rows.into_iter().map(escape_row).collect();
    let columns = layout.chars().enumerate().map(|(index, symbol)| {
        let cells = rows.iter().filter_map(|row| row.get(index));
        let width = cells.map(|cell| measure_text_width(cell)).max().unwrap_or(0);
        (width, if symbol == '>' { Alignment::Right } else { Alignment::Left })
    });
    let columns: Vec<_> = columns.collect();
    let format_row = |row: &Vec<String>| {
        let cells = row.iter().zip(&columns);
        let cells = cells.map(|(cell, &(width, alignment))| pad_str(cell, width, alignment, None));
        format!("  {}", cells.collect::<Vec<_>>().join("  "))
    };
    rows.iter().map(format_row).collect()
}

pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped
}

/// Builds a table row from values that implement `Display`.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(crate) use row;
