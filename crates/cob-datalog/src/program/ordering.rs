//! The order of symbols. Over a graph, numerals are ordered by value and dates by time, and values
//! of different kinds have no order.

use std::cmp::Ordering;

use super::date::{Date, is_year_last_date};
use super::integers::FIRST_COMPUTED;
use super::numeral;
use super::query::Query;
use crate::constant::Constant;
use crate::expression::EvaluationError;
use crate::term::Value;

/// An operand of an ordering comparison over a graph.
struct Operand {
    kind: Kind,
    /// Whether it is an entity or a computed integer, rather than a constant of the program.
    is_data: bool,
}

enum Kind {
    Number,
    Date(Date),
    YearLastDate,
    Text,
}

fn classify_constant(constant: &Constant) -> Kind {
    match constant {
        Constant::Symbol(name) if !numeral::is_number(constant) => match Date::parse(name) {
            Some(date) => Kind::Date(date),
            None if is_year_last_date(name) => Kind::YearLastDate,
            None => Kind::Text,
        },
        _ => Kind::Number,
    }
}

/// Returns an error if `operand` cannot be ordered against `other`.
fn check_kinds(operand: &Operand, other: &Operand) -> Result<(), EvaluationError> {
    match (&operand.kind, &other.kind) {
        (Kind::Number, Kind::Number) => Ok(()),
        (Kind::Number, _) if other.is_data => Err(EvaluationError::MixedOrder),
        (Kind::Number, Kind::Date(_) | Kind::YearLastDate) if operand.is_data => {
            Err(EvaluationError::NumberAgainstDate)
        }
        (Kind::YearLastDate, Kind::Date(_) | Kind::YearLastDate)
            if operand.is_data || other.is_data =>
        {
            Err(EvaluationError::YearLastDate)
        }
        (Kind::Date(date), Kind::Text) if date.has_day && other.is_data => {
            Err(EvaluationError::DateAgainstText)
        }
        _ => Ok(()),
    }
}

impl Query<'_> {
    /// Orders two values of which at least one is a symbol.
    #[inline(never)]
    pub(super) fn order_symbols(
        &self,
        left: Value,
        right: Value,
    ) -> Result<Ordering, EvaluationError> {
        let left_key = self.get_ordering_key(left);
        let right_key = self.get_ordering_key(right);
        let Some(graph) = self.program.vocabulary.as_deref() else {
            let are_numbers =
                [&left_key, &right_key].map(|key| matches!(**key, Constant::Integer(_)));
            self.check_unspaced_operator([left, right], are_numbers)?;
            return Ok(left_key.cmp(&right_key));
        };
        let create_operand = |value: Value, key: &Constant| Operand {
            kind: classify_constant(key),
            is_data: (value as usize) < graph.entity_count() || value >= FIRST_COMPUTED,
        };
        let first = create_operand(left, &left_key);
        let second = create_operand(right, &right_key);
        check_kinds(&first, &second)?;
        check_kinds(&second, &first)?;
        let are_numbers = [&first, &second].map(|operand| matches!(operand.kind, Kind::Number));
        self.check_unspaced_operator([left, right], are_numbers)?;
        Ok(match (&first.kind, &second.kind) {
            (Kind::Date(first), Kind::Date(second)) => first.compare_with(second),
            _ => numeral::compare_numerically(&left_key, &right_key),
        })
    }

    /// Returns an error if one of `values` is a number, and the other is a name such as `4096/2`.
    fn check_unspaced_operator(
        &self,
        values: [Value; 2],
        are_numbers: [bool; 2],
    ) -> Result<(), EvaluationError> {
        let name = values[usize::from(are_numbers[0])];
        let tables = [&self.program.symbols, &self.symbols];
        if are_numbers[0] != are_numbers[1]
            && tables.iter().any(|symbols| symbols.arithmetic_like_names.contains(&name))
        {
            return Err(EvaluationError::UnspacedOperator);
        }
        Ok(())
    }
}
