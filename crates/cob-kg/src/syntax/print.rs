//! Formatting of a query tree as a clause.

use super::lexer::quote_name;
use crate::graph::vocabulary::Vocabulary;
use crate::query::tree::Query;

impl Query {
    /// Formats the query as a clause, with entities by key. [`Query::parse`] of the result returns
    /// the tree's [normal form](Self::normalize).
    ///
    /// # Panics
    /// If `vocabulary` lacks one of the query's ids.
    pub fn to_text(&self, vocabulary: &Vocabulary) -> String {
        let mut printer = Printer { vocabulary, text: "answer(X) :- ".into(), variable_count: 0 };
        printer.write_goals(self, "X");
        printer.text + "."
    }
}

struct Printer<'a> {
    vocabulary: &'a Vocabulary,
    text: String,
    variable_count: usize,
}

impl Printer<'_> {
    /// Writes the goals that make `variable` range over the answers of `query`.
    fn write_goals(&mut self, query: &Query, variable: &str) {
        match query {
            Query::Entity(_) | Query::Any => {
                let value = self.write_argument(query);
                self.text.extend([variable, " = ", &value]);
            }
            Query::Project(hop, from) => {
                let from = self.write_argument(from);
                let [subject, object] =
                    if hop.is_backward() { [variable, &from] } else { [&from, variable] };
                let relation = quote_name(self.vocabulary.relation_name(hop.relation()));
                self.text.extend([&relation, "(", subject, ", ", object, ")"]);
            }
            Query::And(parts) => self.write_group(parts, ["", ", ", ""], variable),
            Query::Or(parts) => self.write_group(parts, ["(", " ; ", ")"], variable),
            Query::Not(inner) => {
                let is_single_goal = match &**inner {
                    Query::Project(_, from) => from.children().is_empty(),
                    other => matches!(other, Query::Or(_)),
                };
                let delimiters = if is_single_goal { ["not ", "", ""] } else { ["not (", "", ")"] };
                self.write_group(query.children(), delimiters, variable);
            }
        }
    }

    fn write_group(&mut self, parts: &[Query], [open, between, close]: [&str; 3], variable: &str) {
        self.text.push_str(open);
        for (index, part) in parts.iter().enumerate() {
            self.text.push_str(if index == 0 { "" } else { between });
            self.write_goals(part, variable);
        }
        self.text.push_str(close);
    }

    /// Returns the term that denotes `query`. If that is a new variable, its goals are written
    /// first.
    fn write_argument(&mut self, query: &Query) -> String {
        match query {
            Query::Entity(entity) => quote_name(self.vocabulary.entity_key(*entity)).into(),
            Query::Any => "_".into(),
            _ => {
                self.variable_count += 1;
                let variable = format!("V{}", self.variable_count);
                self.write_goals(query, &variable);
                self.text.push_str(", ");
                variable
            }
        }
    }
}
