//! Symbols that are spelt like numbers, such as `1.5`, `+5`, `2e9`, or more digits than fit 64 bits.

use std::cmp::Ordering;

use crate::constant::Constant;

/// Returns the nearest float, if `text` is a number written in digits.
fn parse_float(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()))
}

/// Returns true if the unquoted `word` looks like a number.
pub(super) fn is_numeral(word: &str) -> bool {
    !word.starts_with(char::is_alphabetic) && parse_float(&word.replace('_', "")).is_some()
}

/// Returns true for a bare name that was probably meant as arithmetic, such as `4096/2` or `n+1`.
pub(super) fn resembles_arithmetic(word: &str) -> bool {
    let starts_with_digit = word.starts_with(|first: char| first.is_ascii_digit());
    let is_quoted = word.starts_with(['"', '\'', '<']);
    !is_quoted
        && (word.contains(['+', '*'])
            || starts_with_digit && word.contains(['-', '/', '^', '×', '÷', '−']))
}

/// Returns true for an integer, and for a symbol that is spelt as a number.
pub(super) fn is_number(constant: &Constant) -> bool {
    match constant {
        Constant::Integer(_) => true,
        Constant::Symbol(name) => parse_float(name).is_some(),
    }
}

/// Compares two values of a graph. Numerals are ordered by exact value, and precede all other
/// symbols.
pub(super) fn compare_numerically(left: &Constant, right: &Constant) -> Ordering {
    let to_float = |constant: &Constant| match constant {
        Constant::Integer(integer) => Some(*integer as f64),
        Constant::Symbol(name) => parse_float(name),
    };
    match (left, right, to_float(left), to_float(right)) {
        (Constant::Integer(_), Constant::Integer(_), ..) | (.., None, None) => left.cmp(right),
        (.., Some(_), None) => Ordering::Less,
        (.., None, Some(_)) => Ordering::Greater,
        (.., Some(a), Some(b)) if a != b => a.total_cmp(&b),
        _ => {
            let [left, right] = [left, right].map(|constant| parse_decimal(&constant.text()));
            if left.sign < 0 && right.sign < 0 { right.cmp(&left) } else { left.cmp(&right) }
        }
    }
}

/// An exact decimal number. The derived order compares signs, and then magnitudes.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Decimal {
    sign: i8,
    /// The power of ten of the first significant digit, plus one.
    exponent: i64,
    significant_digits: String,
}

fn parse_decimal(numeral: &str) -> Decimal {
    let (mantissa, exponent) = numeral.split_once(['e', 'E']).unwrap_or((numeral, "0"));
    let (integer_part, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer_part, fraction].concat();
    let digits = digits.trim_start_matches(['+', '-', '0']);
    if digits.is_empty() {
        return Default::default();
    }
    let exponent = parse_float(exponent).map_or(0, |exponent| exponent as i64);
    let exponent = exponent.saturating_add(digits.len() as i64 - fraction.len() as i64);
    let sign = if numeral.starts_with('-') { -1 } else { 1 };
    Decimal { sign, exponent, significant_digits: digits.trim_end_matches('0').into() }
}
