//! The lexer, and the quoting of names.

use std::borrow::Cow;

use super::ast::{Comparison, Operator, Span, TermKind};
use super::error::QueryError;
use super::expression::{OPERATOR_CHARACTERS, is_expression, is_variable};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Term(TermKind),
    Compare(Comparison),
    Operator(Operator),
    Is,
    Not,
    Open,
    Close,
    Comma,
    Semicolon,
    If,
    Ask,
    Stop,
    End,
}

/// The punctuation tokens. Each precedes any that is a prefix of it.
static PUNCTUATION: [(&str, Token); 16] = [
    ("(", Token::Open),
    (")", Token::Close),
    (",", Token::Comma),
    (";", Token::Semicolon),
    (":-", Token::If),
    ("?-", Token::Ask),
    (".", Token::Stop),
    ("\\+", Token::Not),
    ("!=", Token::Compare(Comparison::NotEqual)),
    ("\\=", Token::Compare(Comparison::NotEqual)),
    ("<=", Token::Compare(Comparison::LessOrEqual)),
    ("=<", Token::Compare(Comparison::LessOrEqual)),
    (">=", Token::Compare(Comparison::GreaterOrEqual)),
    ("=", Token::Compare(Comparison::Equal)),
    ("<", Token::Compare(Comparison::Less)),
    (">", Token::Compare(Comparison::Greater)),
];

const CURLY_QUOTES: [char; 8] = ['“', '”', '„', '‘', '’', '‚', '«', '»'];
const CURLY_HINT: &str = "curly quotes do not quote a name; use straight ones, \" or '";
/// Operators of other languages and of typeset text. `X^2` must not be read as one variable.
const UNSUPPORTED_OPERATORS: [char; 9] = ['^', '&', '|', '~', '×', '÷', '·', '−', '–'];

fn is_whitespace(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_word_character(c: char) -> bool {
    match c {
        '(' | ')' | ',' | ';' | '%' | '"' | '\'' | '=' | '<' | '>' | '!' | '?' | '\\' | '.' => {
            false
        }
        '[' | ']' | '{' | '}' | '`' => false,
        _ => !is_whitespace(c) && !c.is_control() && !CURLY_QUOTES.contains(&c),
    }
}

/// Returns the bare word that starts `text`. A full stop is part of it only before another word
/// character.
fn scan_word(text: &str) -> &str {
    let ends = |&(offset, c): &(usize, char)| match c {
        '.' => !text[offset + 1..].starts_with(is_word_character),
        ':' => text[offset + 1..].starts_with('-'),
        _ => !is_word_character(c),
    };
    let plain =
        text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    let mut rest = text[plain..].char_indices().map(|(offset, c)| (plain + offset, c));
    &text[..rest.find(ends).map_or(text.len(), |(offset, _)| offset)]
}

/// Formats `name` for a clause: bare if it is a plain lower-case word, and otherwise in quotes.
///
/// ```
/// use cob_kg::syntax::quote_name;
///
/// assert_eq!(quote_name("paris"), "paris");
/// assert_eq!(quote_name("New York"), "\"New York\"");
/// ```
pub fn quote_name(name: &str) -> Cow<'_, str> {
    let plain = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if plain && name != "not" {
        Cow::Borrowed(name)
    } else {
        Cow::Owned(serde_json::Value::from(name).to_string())
    }
}

/// Returns true if `name` lexes as itself without quotes.
pub(crate) fn is_bare_name(name: &str) -> bool {
    let first = Lexer::new(name).next_token();
    first.is_ok_and(|first| first == (Token::Term(TermKind::Symbol(name.into())), 0..name.len()))
}

/// Returns the IRI in angle brackets that starts `text`. Its `://` or `urn:` distinguishes it from
/// a comparison.
fn scan_iri(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('<')?;
    let after_scheme = rest.trim_start_matches(|c: char| c.is_ascii_lowercase());
    if !after_scheme.starts_with("://") && !rest.starts_with("urn:") {
        return None;
    }
    let end = rest.find(|c: char| c == '>' || c == '<' || c.is_whitespace())?;
    rest[end..].starts_with('>').then(|| &rest[..end])
}

#[derive(Clone)]
pub(super) struct Lexer<'a> {
    pub text: &'a str,
    offset: usize,
    /// Whether the last token ends an operand, so that only an operator can continue the term.
    is_after_operand: bool,
    /// The end offset of the last word that was found to be an expression, such as `X-1`.
    expression_end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, is_after_operand: false, expression_end: 0 }
    }

    pub fn next_token(&mut self) -> Result<(Token, Span), QueryError> {
        let mut rest = self.text[self.offset..].trim_start_matches(is_whitespace);
        while rest.starts_with('%') {
            rest = rest
                .trim_start_matches(|c| c != '\n' && c != '\r')
                .trim_start_matches(is_whitespace);
        }
        let start = self.text.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            return Ok((Token::End, self.offset..self.offset));
        };
        let (token, length) = if first == '"' || first == '\'' {
            self.lex_quoted_name(start, first)?
        } else if let Some(iri) = scan_iri(rest) {
            (Token::Term(TermKind::Symbol(iri.into())), iri.len() + 2)
        } else if first.is_ascii_punctuation()
            && let Some((symbol, token)) =
                PUNCTUATION.iter().find(|(symbol, _)| rest.starts_with(symbol))
        {
            (token.clone(), symbol.len())
        } else {
            let span = start..start + first.len_utf8();
            let word = self.split_word(start);
            let token = match word {
                "" if CURLY_QUOTES.contains(&first) => {
                    return Err(self.create_error(span, CURLY_HINT));
                }
                "" => {
                    let message = format!("unexpected {first:?}; a name that has it needs quotes");
                    return Err(self.create_error(span, message));
                }
                "not" => Token::Not,
                "mod" if self.is_after_operand => Token::Operator(Operator::Modulo),
                "is" if self.is_after_operand => Token::Is,
                _ if word.len() == 1
                    && start < self.expression_end
                    && let Some(operator) = Operator::from_char(first) =>
                {
                    Token::Operator(operator)
                }
                "_" => Token::Term(TermKind::Wildcard),
                _ if is_variable(word)
                    && let Some(operator) = word.matches(UNSUPPORTED_OPERATORS).next()
                    && !rest[word.len()..].starts_with('(') =>
                {
                    let message = format!(
                        "a variable cannot contain `{operator}`; the operators are + - * / mod, and a name needs quotes"
                    );
                    return Err(self.create_error(start..start + word.len(), message));
                }
                _ if is_variable(word) => Token::Term(TermKind::Variable(word.into())),
                _ => match word.parse() {
                    Ok(integer) if first != '+' => Token::Term(TermKind::Integer(integer)),
                    _ => Token::Term(TermKind::Symbol(word.into())),
                },
            };
            (token, word.len())
        };
        self.offset = start + length;
        self.is_after_operand = matches!(token, Token::Term(_) | Token::Close);
        Ok((token, start..self.offset))
    }

    /// Returns the word at `start`, or only its next operand or operator if it is an expression.
    fn split_word(&mut self, start: usize) -> &'a str {
        let text = self.text;
        if start >= self.expression_end {
            let word = scan_word(&text[start..]);
            let end = start + word.len();
            let starts_with_operator =
                self.is_after_operand && word.starts_with(OPERATOR_CHARACTERS);
            if !starts_with_operator && !is_expression(word, &text[end..]) {
                return word;
            }
            self.expression_end = end;
        }
        let rest = &text[start..self.expression_end];
        let is_signed = !self.is_after_operand
            && matches!(rest.as_bytes(), [b'-', digit, ..] if digit.is_ascii_digit());
        let sign_length = usize::from(is_signed);
        let length = rest[sign_length..].find(OPERATOR_CHARACTERS);
        &rest[..length.map_or(rest.len(), |length| (sign_length + length).max(1))]
    }

    /// Lexes the name whose opening quote is at `start`, and returns it with its length including
    /// the quotes.
    fn lex_quoted_name(&self, start: usize, quote: char) -> Result<(Token, usize), QueryError> {
        let mut name = String::new();
        let mut rest = &self.text[start + 1..];
        loop {
            let plain = rest.find([quote, '\\', '\n', '\r']).unwrap_or(rest.len());
            name.push_str(&rest[..plain]);
            rest = &rest[plain..];
            let offset = self.text.len() - rest.len();
            if rest.starts_with(quote) {
                return Ok((Token::Term(TermKind::Symbol(name)), offset + 1 - start));
            } else if !rest.starts_with('\\') {
                let mut message = format!("this name has no closing {quote} on its line");
                if name.contains(CURLY_QUOTES) {
                    message = format!("{message}: {CURLY_HINT}");
                }
                return Err(self.create_error(start..offset, message));
            }
            let (character, length) = decode_escape(rest).ok_or_else(|| {
                self.create_error(
                    offset..offset + 2,
                    "not one of JSON's escapes; write \\\\ for a backslash",
                )
            })?;
            name.push(character);
            rest = &rest[length..];
        }
    }

    pub fn create_error(&self, span: Span, message: impl ToString) -> QueryError {
        QueryError::new(self.text, span, message)
    }
}

/// The character and length of the escape that starts `text`: `\'`, or one of JSON's, which are
/// `\n` and its like, `\u00e9`, or a surrogate pair.
fn decode_escape(text: &str) -> Option<(char, usize)> {
    if text.starts_with("\\'") {
        return Some(('\'', 2));
    }
    [2, 6, 12].into_iter().find_map(|length| {
        let character = serde_json::from_str(&format!("\"{}\"", text.get(..length)?)).ok()?;
        Some((character, length))
    })
}
