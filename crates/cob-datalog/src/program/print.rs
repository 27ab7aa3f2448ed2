//! Formatting of literals and queries.

use cob_kg::syntax::{Comparison, quote_name};

use super::query::Query;
use crate::expression::Expression;
use crate::goal::{FREE, is_free};
use crate::rule::{Literal, Rule};
use crate::term::Value;

impl Query<'_> {
    fn format_value(&self, value: Value) -> String {
        match is_free(value) {
            true => format!("X{}", value - FREE),
            false => self.get_constant(value).to_string(),
        }
    }

    /// Formats a predicate and its arguments. A free variable is written as `X` and its index.
    pub(crate) fn format_atom(&self, atom: &[u32]) -> String {
        let name = quote_name(&self.get_predicate(atom[0]).name);
        let arguments: Vec<_> = atom[1..].iter().map(|&value| self.format_value(value)).collect();
        if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) }
    }

    /// Formats an expression with the values that `slots` gives its variables.
    pub(crate) fn format_expression(&self, expression: &Expression, slots: &[Value]) -> String {
        let format_operand = |operand: &Expression| match operand {
            Expression::Binary(..) => format!("({})", self.format_expression(operand, slots)),
            _ => self.format_expression(operand, slots),
        };
        match expression {
            Expression::Variable(variable) => self.format_value(slots[*variable as usize]),
            Expression::Integer(integer) => integer.to_string(),
            Expression::Negate(operand) => format!("-({})", self.format_expression(operand, slots)),
            Expression::Binary(left, operator, right) => {
                format!("{} {} {}", format_operand(left), operator.as_str(), format_operand(right))
            }
        }
    }

    /// Formats a literal with the values that `slots` gives its variables.
    pub(crate) fn format_literal(&self, literal: &Literal, slots: &[Value]) -> String {
        match literal {
            Literal::Atom(atom) => self.format_atom(&atom.instantiate(slots).collect::<Vec<_>>()),
            Literal::Compare(left, comparison, right) => {
                let operator = match comparison {
                    Comparison::Equal => "=",
                    Comparison::NotEqual => "!=",
                    Comparison::Less => "<",
                    Comparison::LessOrEqual => "<=",
                    Comparison::Greater => ">",
                    Comparison::GreaterOrEqual => ">=",
                };
                let [left, right] =
                    [left, right].map(|term| self.format_value(term.resolve_value(slots)));
                format!("{left} {operator} {right}")
            }
            Literal::Compute(computation) => {
                let result = self.format_value(computation.result.resolve_value(slots));
                format!("{result} = {}", self.format_expression(&computation.expression, slots))
            }
            Literal::Not(negation) => {
                let mut shared: Vec<_> = (FREE..).take(slots.len()).collect();
                literal.for_each_variable(|variable| shared[variable] = slots[variable]);
                let parts: Vec<_> =
                    negation.body.iter().map(|part| self.format_literal(part, &shared)).collect();
                format!("not ({})", parts.join(", "))
            }
        }
    }

    /// Returns a string that is equal for two queries to one program if they differ only in
    /// variable names.
    ///
    /// ```
    /// let program = cob_datalog::Program::parse("edge(a, b).")?;
    /// let query = program.query("edge(From, To), edge(To, a)")?;
    /// assert_eq!(query.to_canonical_string(), "edge(X0, X1), edge(X1, a)");
    /// # Ok::<(), cob_datalog::Error>(())
    /// ```
    pub fn to_canonical_string(&self) -> String {
        let format_branch = |rule: &Rule| {
            let mut slots = vec![0; rule.variable_count as usize];
            let mut fresh_variables = FREE..;
            for literal in &rule.body {
                literal.for_each_variable(|variable| {
                    if !is_free(slots[variable]) {
                        slots[variable] = fresh_variables.next().unwrap_or(FREE);
                    }
                });
            }
            let parts: Vec<_> =
                rule.body.iter().map(|part| self.format_literal(part, &slots)).collect();
            parts.join(", ")
        };
        self.rules.iter().map(format_branch).collect::<Vec<_>>().join(" ; ")
    }
}
