//! The rule that distinguishes an integer expression from a bare name.

use super::ast::Operator;

pub(super) const OPERATOR_CHARACTERS: [char; 4] = ['+', '-', '*', '/'];

pub(super) fn is_variable(word: &str) -> bool {
    word.starts_with(|first: char| first == '_' || first.is_uppercase())
}

/// Returns true for digits, and for decimals such as `1.5`, which get their own error later.
fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit())
        && word.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.' || byte == b'_')
}

/// Returns true if `word`, which has no spaces, is arithmetic (`X-1`, `4*1024`) rather than a name
/// (`covid-19`, `2020-01-01`, `/m/06rf7`, `18+`). `following` is the text after the word.
pub(super) fn is_expression(word: &str, following: &str) -> bool {
    if !word.bytes().any(|byte| Operator::from_char(byte.into()).is_some()) {
        return false;
    }
    let ends_with_operator = word.ends_with(OPERATOR_CHARACTERS);
    let is_predicate = following.starts_with('(') && !ends_with_operator;
    if is_predicate || word.starts_with('/') {
        return false;
    }
    if is_variable(word) {
        return true;
    }
    let mut operands = word.split(OPERATOR_CHARACTERS).filter(|operand| !operand.is_empty());
    if !operands.clone().all(|operand| is_variable(operand) || is_number(operand)) {
        return false;
    }
    if operands.any(is_variable) {
        true
    } else if ends_with_operator {
        let starts_operand = |first: char| first.is_alphanumeric() || "(_-".contains(first);
        following.trim_start().starts_with(starts_operand)
    } else {
        word.trim_start_matches(OPERATOR_CHARACTERS).contains(['+', '*'])
    }
}
