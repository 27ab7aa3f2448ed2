//! The comment that marks a rule as mined: true of many cases in a graph, but not of all.

use cob_kg::QueryError;

use super::compile::Program;
use crate::error::Result;

impl Program {
    /// The comment that marks a rule as mined, when it follows the rule on the same line. A colon
    /// and any text may follow it. Deriving triples rejects such a rule.
    pub const MINED_MARK: &str = "% mined";

    /// Returns an error at the first rule that is marked as mined.
    pub(crate) fn reject_mined_rules(&self) -> Result<()> {
        let mut marks = self.rule_locations.iter().filter_map(|origin| {
            let comment = self.text[origin.span.end..].trim_start_matches([' ', '\t', '.']);
            let following = comment.strip_prefix(Self::MINED_MARK)?.trim_start_matches(' ');
            let start = self.text.len() - comment.len();
            let is_mark = following.is_empty() || following.starts_with([':', '\n', '\r']);
            is_mark.then(|| start..start + Self::MINED_MARK.len())
        });
        let Some(span) = marks.next() else { return Ok(()) };
        let message = format!(
            "this rule is marked as mined, so it may have exceptions, but everything that it derives would become a known fact; remove `{}` from each rule that always holds, and delete the others (marked rules: {})",
            Self::MINED_MARK,
            1 + marks.count()
        );
        Err(self.make_clause_error(QueryError::new(&self.text, span, message)))
    }
}
