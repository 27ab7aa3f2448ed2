//! Parses terms, which may be integer expressions.

use super::Parser;
use super::percent::find_percent_operator;
use crate::limits;
use crate::syntax::ast::{Expression, Operator, Term, TermKind};
use crate::syntax::error::QueryError;
use crate::syntax::lexer::Token;

/// The maximum number of operators and opening parentheses in one term. It bounds the recursion
/// depth of every pass over the term.
const MAX_OPERATORS: usize = limits::NESTING;

/// The operators of each precedence level, from the lowest. All are left-associative.
const PRECEDENCE: [&[Operator]; 2] = [
    &[Operator::Add, Operator::Subtract],
    &[Operator::Multiply, Operator::Divide, Operator::Modulo],
];

impl Parser<'_> {
    /// Parses a name, a variable, an integer or an expression. `expected` describes it in errors.
    #[inline]
    pub(super) fn parse_term(&mut self, expected: &str) -> Result<Term, QueryError> {
        self.operator_count = 0;
        let start = self.span.start;
        let first = self.parse_operand(expected)?;
        let term = if matches!(self.token, Token::Operator(_)) {
            self.parse_operations(first, start, 0)?
        } else {
            first
        };
        if self.allows_arithmetic
            && !matches!(term.kind, TermKind::Symbol(_))
            && let Some(offset) = find_percent_operator(self.lexer.text, self.end)
        {
            let message =
                "`%` starts a comment; write `mod` for a remainder, or `%%` for a comment";
            return Err(self.lexer.create_error(offset..offset + 1, message));
        }
        Ok(term)
    }

    /// Returns true if the current `(` starts an expression, as in `(X + 1) * 2 < Y`, rather than a
    /// group of goals.
    pub(super) fn is_at_expression(&self) -> bool {
        let mut lexer = self.lexer.clone();
        let mut depth = 1;
        for _ in 0..4 * MAX_OPERATORS {
            match lexer.next_token() {
                Ok((Token::Operator(_) | Token::Compare(_) | Token::Is, _)) if depth == 0 => {
                    return true;
                }
                _ if depth == 0 => break,
                Ok((Token::Open, _)) => depth += 1,
                Ok((Token::Close, _)) => depth -= 1,
                Ok((Token::Term(_) | Token::Operator(_), _)) => {}
                _ => break,
            }
        }
        false
    }

    /// Returns `term`, or an error if it is a name, which has no integer value.
    pub(super) fn require_integer(&self, term: Term) -> Result<Term, QueryError> {
        if !matches!(term.kind, TermKind::Symbol(_)) {
            return Ok(term);
        }
        let spelling = &self.lexer.text[term.span.clone()];
        let hint = if spelling.contains(['-', '/']) {
            "write spaces around `-` and `/` to make them operators"
        } else {
            "a name that contains an operator needs quotes"
        };
        let message = format!(
            "arithmetic takes 64-bit integers and variables, and `{spelling:.60}` is neither; {hint}"
        );
        Err(self.lexer.create_error(term.span, message))
    }

    /// Applies the operators of precedence `level` or higher to `first`, which begins at `start`.
    fn parse_operations(
        &mut self,
        first: Term,
        start: usize,
        level: usize,
    ) -> Result<Term, QueryError> {
        let Some(operators) = PRECEDENCE.get(level) else { return Ok(first) };
        let mut left = self.parse_operations(first, start, level + 1)?;
        while let Token::Operator(operator) = self.token
            && operators.contains(&operator)
        {
            self.skip_operator()?;
            left = self.require_integer(left)?;
            let right = self.parse_from_level(level + 1)?;
            let expression = Expression::Binary(left, operator, self.require_integer(right)?);
            left = Term { kind: TermKind::Arithmetic(Box::new(expression)), span: start..self.end };
        }
        Ok(left)
    }

    fn parse_from_level(&mut self, level: usize) -> Result<Term, QueryError> {
        let start = self.span.start;
        let first = self.parse_operand("an integer or a variable")?;
        self.parse_operations(first, start, level)
    }

    fn parse_operand(&mut self, expected: &str) -> Result<Term, QueryError> {
        let start = self.span.start;
        match &mut self.token {
            Token::Term(kind) => {
                let kind = std::mem::replace(kind, TermKind::Wildcard);
                self.advance()?;
                Ok(Term { kind, span: start..self.end })
            }
            Token::Open => {
                self.skip_operator()?;
                let inner = self.parse_from_level(0)?;
                self.expect_token(&Token::Close, "an operator or `)`")?;
                Ok(inner)
            }
            Token::Operator(Operator::Subtract) => {
                self.skip_operator()?;
                let operand = self.parse_operand("an integer or a variable")?;
                let expression = Expression::Negate(self.require_integer(operand)?);
                Ok(Term { kind: TermKind::Arithmetic(Box::new(expression)), span: start..self.end })
            }
            _ => Err(self.report_unexpected(expected)),
        }
    }

    /// Advances past an operator or an opening parenthesis, and counts it against the limit.
    fn skip_operator(&mut self) -> Result<(), QueryError> {
        if !self.allows_arithmetic && self.token != Token::Open {
            let message = "a graph query has no arithmetic; put a name in quotes, or use `cob prove --graph` to compute";
            return Err(self.lexer.create_error(self.span.clone(), message));
        }
        self.operator_count += 1;
        if self.operator_count > MAX_OPERATORS {
            let message =
                format!("an expression has at most {MAX_OPERATORS} operators and parentheses");
            return Err(self.lexer.create_error(self.span.clone(), message));
        }
        self.advance()
    }
}
