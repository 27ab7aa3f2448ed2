//! Detection of `%` written as the remainder operator, which would comment out its right operand.

use crate::syntax::expression::is_variable;

fn is_operand_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the offset of a `%` that follows the operand ending at `end` and is probably meant as an
/// operator: it touches both of its operands, or an integer or a variable of the same line follows
/// it and is itself followed by clause syntax rather than by prose.
#[inline]
pub(super) fn find_percent_operator(text: &str, end: usize) -> Option<usize> {
    let comment = text[end..].trim_start_matches([' ', '\t']).strip_prefix('%')?;
    let offset = text.len() - comment.len() - 1;
    let comment = comment.split(['\n', '\r']).next().unwrap_or_default();
    let is_unspaced = offset == end && !comment.starts_with(char::is_whitespace);
    let operand = if is_unspaced { comment.trim_start_matches('(') } else { comment.trim_start() };
    let operand = operand.strip_prefix('-').unwrap_or(operand);
    let rest = operand.trim_start_matches(is_operand_character);
    let operand = &operand[..operand.len() - rest.len()];

    let line = text[..end].rsplit(['\n', '\r']).next().unwrap_or_default();
    let is_integer = operand.parse::<u64>().is_ok();
    let is_known_variable = is_variable(operand)
        && (is_unspaced || line.split(|c| !is_operand_character(c)).any(|word| word == operand));
    let rest = rest.trim_start();
    let mut words = rest.split(|c| !is_operand_character(c));
    let is_prose = rest.starts_with(|c| is_operand_character(c) || c == '(')
        || !rest.contains('(') && words.any(|word| word.starts_with(char::is_lowercase));
    ((is_integer || is_known_variable) && (is_unspaced || !is_prose)).then_some(offset)
}
