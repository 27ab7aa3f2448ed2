//! Answers as CSV, with one row for each answer.

use cob::kg::LiteralType;
use cob::{Answer, Reason, Reply};

use super::text::format_inline_reason;
use crate::batch::ErrorRecord;
use crate::csv;
use crate::error::Result;
use crate::output::Output;

/// Writes the answers of all the queries of a command with the same columns.
pub struct CsvWriter {
    /// The maximum number of answer variables of any query.
    pub variable_count: usize,
    pub explain: bool,
    /// Whether the last columns give the type, datatype and language of each RDF literal.
    pub has_term_types: bool,
}

impl CsvWriter {
    pub fn write_header(&self, output: &mut Output) -> Result<()> {
        output.write_bytes(&csv::format_row(self.list_columns()))
    }

    fn list_columns(&self) -> Vec<String> {
        let fixed = ["query", "status", "score", "entity", "name"].map(String::from);
        let additional =
            (2..=self.variable_count).flat_map(|n| [format!("entity{n}"), format!("name{n}")]);
        let mut columns: Vec<_> = fixed.into_iter().chain(additional).collect();
        columns.extend(self.explain.then(|| "because".into()));
        for position in (1..=self.variable_count).filter(|_| self.has_term_types) {
            let suffix = if position == 1 { String::new() } else { position.to_string() };
            columns.extend(["type", "datatype", "language"].map(|name| format!("{name}{suffix}")));
        }
        columns
    }

    /// Writes one row with the status `error`, and the message in the `name` column.
    pub fn write_error(&self, record: &ErrorRecord, output: &mut Output) -> Result<()> {
        let mut cells = vec![String::new(); self.list_columns().len()];
        cells[0] = csv::format_text(&record.query);
        cells[1] = "error".into();
        cells[4] = csv::format_text(&record.error);
        output.write_bytes(&csv::format_row(cells))
    }

    pub fn write_reply(&self, reply: &Reply, output: &mut Output) -> Result<()> {
        let query = csv::format_text(&reply.query);
        for (status, answers) in [("known", &reply.known), ("predicted", &reply.predicted)] {
            for Answer { entity, name, literal, score, bindings, because, .. } in answers {
                let mut cells = vec![query.clone(), status.into(), format!("{score:.6}")];
                let additional =
                    bindings.iter().skip(1).flat_map(|other| [&other.entity, &other.name]);
                cells.extend(
                    [entity, name].into_iter().chain(additional).map(|name| csv::format_text(name)),
                );
                cells.resize(3 + 2 * self.variable_count, String::new());
                if self.explain {
                    let reasons: Vec<_> =
                        because.iter().flatten().filter_map(format_reason).collect();
                    cells.push(csv::format_text(&reasons.join(", ")));
                }
                for index in (0..self.variable_count).filter(|_| self.has_term_types) {
                    let literal = match index {
                        0 => literal.as_ref(),
                        _ => bindings.get(index).and_then(|binding| binding.literal.as_ref()),
                    };
                    cells.extend(literal.map(format_type_cells).unwrap_or_default());
                }
                output.write_bytes(&csv::format_row(cells))?;
            }
        }
        Ok(())
    }
}

fn format_type_cells(literal: &LiteralType) -> [String; 3] {
    let format_cell =
        |text: &Option<String>| text.as_deref().map(csv::format_text).unwrap_or_default();
    ["literal".into(), format_cell(&literal.datatype), format_cell(&literal.language)]
}

fn format_reason(reason: &Reason) -> Option<String> {
    match reason {
        Reason::Predicted { text, probability, .. } => {
            Some(format!("{text} [predicted {probability:.3}]"))
        }
        Reason::Negation { text, .. } => Some(text.clone()),
        _ => format_inline_reason(reason),
    }
}
