//! The recursive-descent parser of clauses.

pub(crate) mod percent;
pub(crate) mod term;

use super::ast::{Atom, Clause, Comparison, Goal, GoalKind, Span, TermKind};
use super::error::QueryError;
use super::lexer::{Lexer, Token};
use crate::limits;

/// Parses facts, rules and `?-` queries, each ended by a full stop.
///
/// # Errors
/// Returns the first syntax error.
pub fn parse_program(text: &str) -> Result<Vec<Clause>, QueryError> {
    let mut clauses = Vec::new();
    for_each_clause(text, |clause| {
        clauses.push(clause);
        Ok(())
    })?;
    Ok(clauses)
}

/// As [`parse_program`], but calls `visit` with each clause as soon as it is parsed.
///
/// # Errors
/// Returns the first syntax error or error of `visit`.
pub fn for_each_clause(
    text: &str,
    mut visit: impl FnMut(Clause) -> Result<(), QueryError>,
) -> Result<(), QueryError> {
    let mut parser = Parser::new(text)?;
    while parser.token != Token::End {
        let clause = parser.parse_clause(false)?;
        parser.expect_token(&Token::Stop, "`,`, `;` or a full stop")?;
        visit(clause)?;
    }
    Ok(())
}

/// Parses one rule or one body, and returns the head, if any, and the body. `?-` and the full stop
/// are optional.
///
/// # Errors
///
/// Returns an error for invalid syntax and for arithmetic, which graph queries do not have.
pub fn parse_query(text: &str) -> Result<(Option<Atom>, Goal), QueryError> {
    parse_head_and_body(text, false)
}

/// Parses a query as [`parse_query`] does, but accepts arithmetic.
///
/// # Errors
///
/// Returns an error for invalid syntax.
pub fn parse_datalog_query(text: &str) -> Result<(Option<Atom>, Goal), QueryError> {
    parse_head_and_body(text, true)
}

fn parse_head_and_body(
    text: &str,
    allows_arithmetic: bool,
) -> Result<(Option<Atom>, Goal), QueryError> {
    if text.len() > limits::LINE_BYTES {
        let message = format!("the query is longer than {} MiB", limits::LINE_BYTES >> 20);
        return Err(QueryError::new(text, 0..0, message));
    }
    let mut parser = Parser { allows_arithmetic, ..Parser::new(text)? };
    let Clause { head, body, span } = parser.parse_clause(true)?;
    let has_full_stop = parser.consume_token(&Token::Stop)?;
    let expected =
        if has_full_stop { "nothing after the full stop" } else { "`,`, `;` or a full stop" };
    parser.expect_token(&Token::End, expected)?;
    Ok((head, body.ok_or_else(|| QueryError::new(text, span, "the query has no body"))?))
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The lookahead token, whose byte range is `span`.
    token: Token,
    span: Span,
    /// The end offset of the previous token.
    end: usize,
    nesting: usize,
    /// The operators and opening parentheses of the current term.
    operator_count: usize,
    allows_arithmetic: bool,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Result<Self, QueryError> {
        let mut lexer = Lexer::new(text);
        let (token, span) = lexer.next_token()?;
        Ok(Self {
            lexer,
            token,
            span,
            end: 0,
            nesting: 0,
            operator_count: 0,
            allows_arithmetic: true,
        })
    }

    fn advance(&mut self) -> Result<(), QueryError> {
        self.end = self.span.end;
        (self.token, self.span) = self.lexer.next_token()?;
        Ok(())
    }

    #[inline(always)]
    fn consume_token(&mut self, token: &Token) -> Result<bool, QueryError> {
        let found = self.token == *token;
        if found {
            self.advance()?;
        }
        Ok(found)
    }

    fn expect_token(&mut self, token: &Token, expected: &str) -> Result<(), QueryError> {
        if self.consume_token(token)? { Ok(()) } else { Err(self.report_unexpected(expected)) }
    }

    fn report_unexpected(&self, expected: &str) -> QueryError {
        let found = match self.token {
            Token::End => "the text ends".into(),
            _ => format!("found `{:.60}`", &self.lexer.text[self.span.clone()]),
        };
        self.lexer.create_error(self.span.clone(), format!("expected {expected}, but {found}"))
    }

    /// Parses one clause. Without `:-`, it is a body if `is_query` is true or it starts with `?-`,
    /// and otherwise a fact.
    fn parse_clause(&mut self, is_query: bool) -> Result<Clause, QueryError> {
        let start = self.span.start;
        let is_query = self.consume_token(&Token::Ask)? || is_query;
        let first = self.parse_disjunction()?;
        if is_query && self.token != Token::If {
            return Ok(Clause { head: None, body: Some(first), span: start..self.end });
        }
        let GoalKind::Atom(head) = first.kind else {
            return Err(self
                .lexer
                .create_error(first.span, "a fact or the head of a rule is one atom"));
        };
        let body =
            if self.consume_token(&Token::If)? { Some(self.parse_disjunction()?) } else { None };
        Ok(Clause { head: Some(head), body, span: start..self.end })
    }

    fn parse_disjunction(&mut self) -> Result<Goal, QueryError> {
        self.parse_separated(&Token::Semicolon, GoalKind::Or, |parser| {
            parser.parse_separated(&Token::Comma, GoalKind::And, Self::parse_literal)
        })
    }

    fn parse_separated(
        &mut self,
        separator: &Token,
        group: fn(Vec<Goal>) -> GoalKind,
        part: fn(&mut Self) -> Result<Goal, QueryError>,
    ) -> Result<Goal, QueryError> {
        let start = self.span.start;
        let first = part(self)?;
        if self.token != *separator {
            return Ok(first);
        }
        let mut goals = vec![first];
        while self.consume_token(separator)? {
            goals.push(part(self)?);
        }
        Ok(Goal { kind: group(goals), span: start..self.end })
    }

    fn parse_literal(&mut self) -> Result<Goal, QueryError> {
        let is_group = self.token == Token::Open && !self.is_at_expression();
        if !is_group && self.token != Token::Not {
            return self.parse_atom_or_comparison();
        }
        if self.nesting == limits::NESTING {
            let message = format!("groups are nested more than {} deep", limits::NESTING);
            return Err(self.lexer.create_error(self.span.clone(), message));
        }
        let start = self.span.start;
        let is_negated = self.token == Token::Not;
        self.advance()?;
        self.nesting += 1;
        let kind = if is_negated {
            GoalKind::Not(Box::new(self.parse_literal()?))
        } else {
            let inner = self.parse_disjunction()?;
            self.expect_token(&Token::Close, "`,`, `;` or `)`")?;
            inner.kind
        };
        self.nesting -= 1;
        Ok(Goal { kind, span: start..self.end })
    }

    fn parse_atom_or_comparison(&mut self) -> Result<Goal, QueryError> {
        let start = self.span.start;
        let first = self.parse_term("an atom such as `relation(Subject, Object)`")?;
        if self.consume_token(&Token::Is)? {
            let value = self.parse_term("an integer expression")?;
            let kind = GoalKind::Compare(first, Comparison::Equal, self.require_integer(value)?);
            return Ok(Goal { kind, span: start..self.end });
        }
        if let Token::Compare(comparison) = self.token {
            self.advance()?;
            let second = self.parse_term("a name or a variable")?;
            return Ok(Goal {
                kind: GoalKind::Compare(first, comparison, second),
                span: start..self.end,
            });
        }
        // Only a predicate can stand before `(`, so there a capital or a digit needs no quotes.
        let predicate = match first.kind {
            TermKind::Symbol(name) => name,
            TermKind::Variable(_) | TermKind::Integer(_) if self.token == Token::Open => {
                self.lexer.text[first.span.clone()].into()
            }
            _ => return Err(self.report_unexpected("arguments in parentheses, or a comparison")),
        };
        let mut arguments = Vec::new();
        if self.consume_token(&Token::Open)? && !self.consume_token(&Token::Close)? {
            loop {
                arguments.push(self.parse_term("a name or a variable")?);
                if matches!(self.token, Token::Term(_) | Token::Is) {
                    return Err(
                        self.report_unexpected("`,` or `)` (a name with spaces needs quotes)")
                    );
                } else if !self.consume_token(&Token::Comma)? {
                    break;
                }
            }
            self.expect_token(&Token::Close, "`,` or `)`")?;
        }
        let span = start..self.end;
        let atom = Atom { predicate, predicate_span: first.span, arguments, span: span.clone() };
        Ok(Goal { kind: GoalKind::Atom(atom), span })
    }
}
