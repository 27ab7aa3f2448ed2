//! The answers of `cob prove`. There may be millions, so each constant is formatted only once.

use cob::datalog::{Constant, Outcome, Program, Query};
use serde::Serialize;

use crate::csv;
use crate::error::Result;
use crate::output::{Output, escape_control_characters};

/// The number of buffered bytes at which the buffer is written.
const BUFFER_SIZE: usize = 1 << 16;

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value).map_err(std::io::Error::from)?)
}

/// The format of an answer, which is `labels[0] value labels[1] value … terminator`.
struct RowFormat {
    labels: Vec<String>,
    constants: Vec<String>,
    terminator: &'static str,
    separator: &'static str,
}

impl RowFormat {
    fn write_rows<'a>(
        &self,
        rows: impl Iterator<Item = &'a [u32]>,
        output: &mut Output,
    ) -> Result<()> {
        let mut buffer = Vec::new();
        let mut separator = "";
        for row in rows {
            buffer.extend(std::mem::replace(&mut separator, self.separator).bytes());
            for (label, &constant) in self.labels.iter().zip(row) {
                buffer.extend_from_slice(label.as_bytes());
                buffer.extend_from_slice(self.constants[constant as usize].as_bytes());
            }
            buffer.extend(self.terminator.bytes());
            if buffer.len() >= BUFFER_SIZE {
                output.write_bytes(&buffer)?;
                buffer.clear();
            }
        }
        output.write_bytes(&buffer)
    }
}

pub fn write_json(
    query: &Query,
    outcome: &Outcome,
    explain: bool,
    output: &mut Output,
) -> Result<()> {
    let format_label =
        |(index, name)| Ok(format!("{}{}:", if index == 0 { '{' } else { ',' }, to_json(name)?));
    let format_constant = |constant| match query.get_literal_value(constant) {
        Some(value) => to_json(&value),
        None => to_json(constant),
    };
    let row_format = RowFormat {
        labels: query.variables().iter().enumerate().map(format_label).collect::<Result<_>>()?,
        constants: outcome.constants().map(format_constant).collect::<Result<_>>()?,
        terminator: if query.variables().is_empty() { "{}" } else { "}" },
        separator: ",",
    };
    output
        .write_bytes(format!(r#"{{"query":{},"answers":["#, to_json(&query.text())?).as_bytes())?;
    row_format.write_rows(outcome.rows(), output)?;
    if explain {
        output.write_bytes(br#"],"proofs":["#)?;
        for answer in 0..outcome.len() {
            output.write_bytes(if answer == 0 { b"" } else { b"," })?;
            output.write_bytes(to_json(&outcome.proof(answer))?.as_bytes())?;
        }
    }
    let nodes = outcome.nodes;
    let complete = outcome.is_complete();
    output.write_bytes(format!(r#"],"nodes":{nodes},"complete":{complete}"#).as_bytes())?;
    if let Some(stop) = outcome.stop_reason {
        output.write_bytes(format!(r#","reason":{}"#, to_json(&stop)?).as_bytes())?;
    }
    output.write_bytes(b"}\n")
}

pub fn write_csv(query: &Query, outcome: &Outcome, output: &mut Output) -> Result<()> {
    let format_cell = |constant: &Constant| match constant {
        Constant::Integer(integer) => integer.to_string(),
        Constant::Symbol(name) => {
            csv::format_text(query.get_literal_value(constant).unwrap_or(name))
        }
    };
    if query.variables().is_empty() {
        return output.write_bytes(
            &[csv::format_row(["holds"]), csv::format_row([!outcome.is_empty()])].concat(),
        );
    }
    let format_label = |index| if index == 0 { String::new() } else { ",".into() };
    let row_format = RowFormat {
        labels: (0..query.variables().len()).map(format_label).collect(),
        constants: outcome.constants().map(format_cell).collect(),
        terminator: "\n",
        separator: "",
    };
    output.write_bytes(&csv::format_row(query.variables()))?;
    row_format.write_rows(outcome.rows(), output)
}

pub fn write_text(
    program: &Program,
    query: &Query,
    outcome: &Outcome,
    output: &mut Output,
) -> Result<()> {
    let format_label = |(index, name)| format!("{}{name} = ", if index == 0 { "" } else { ", " });
    let format_constant = |constant: &Constant| match program.display_name(constant) {
        Some(name) => escape_control_characters(&format!("{constant} ({name})")),
        None if query.get_literal_value(constant).is_some() => {
            escape_control_characters(&constant.text())
        }
        None => escape_control_characters(&constant.to_string()),
    };
    let row_format = RowFormat {
        labels: query.variables().iter().enumerate().map(format_label).collect(),
        constants: outcome.constants().map(format_constant).collect(),
        terminator: if query.variables().is_empty() { "true\n" } else { "\n" },
        separator: "",
    };
    let mut rows = outcome.rows();
    for proof in (0..outcome.len()).map_while(|answer| outcome.proof(answer)) {
        row_format.write_rows(rows.by_ref().take(1), output)?;
        proof.lines().try_for_each(|line| output.write_line(format_args!("  {line}")))?;
    }
    row_format.write_rows(rows, output)?;
    match outcome.stop_reason {
        Some(stop) => output.write_line(format_args!("incomplete: {stop}")),
        None if outcome.is_empty() => output.write_line("false"),
        None => Ok(()),
    }
}
