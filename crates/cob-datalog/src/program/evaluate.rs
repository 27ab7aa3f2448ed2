//! Evaluates comparisons and computations, in the same way for every strategy.
//!
//! Strategies evaluate a body in different orders, so an operation can fail on values that another
//! literal would have rejected. During a search a failed operation is therefore only false, and its
//! rule is recorded in the [`Budget`]. The `verify` module then decides whether that is an error.

use std::borrow::Cow;

use cob_kg::syntax::Comparison;

use super::integers::FIRST_COMPUTED;
use super::query::Query;
use super::symbols::get_symbol;
use crate::constant::Constant;
use crate::expression::{EvaluationError, Expression};
use crate::goal::FREE;
use crate::limits::{Budget, StopReason};
use crate::rule::RuleId;
use crate::term::{Term, Value};

impl Query<'_> {
    /// Returns the number of constants in the program and the query together.
    pub(crate) fn constant_count(&self) -> usize {
        self.program.symbols.constants.len() + self.symbols.constants.len()
    }

    /// Returns an exclusive upper bound on the values that evaluating the query can produce.
    pub(crate) fn get_value_bound(&self) -> usize {
        let has_arithmetic = self.program.symbols.has_arithmetic || self.symbols.has_arithmetic;
        if has_arithmetic { FREE as usize } else { self.constant_count() }
    }

    #[inline]
    pub(crate) fn get_constant(&self, value: Value) -> Cow<'_, Constant> {
        if value < FIRST_COMPUTED {
            Cow::Borrowed(get_symbol(
                &self.program.symbols.constants,
                &self.symbols.constants,
                value,
            ))
        } else {
            Cow::Owned(Constant::Integer(self.program.symbols.integers.decode_integer(value)))
        }
    }

    /// Returns the integer that `value` denotes, or `None` for a non-numeric symbol. Comparisons
    /// call this in the innermost loop of a join, so only the lookup of a program constant is
    /// inlined.
    #[inline(always)]
    pub(crate) fn get_integer(&self, value: Value) -> Option<i64> {
        match self.program.symbols.constants.get_index(value as usize) {
            Some(&Constant::Integer(integer)) => Some(integer),
            Some(Constant::Symbol(_)) => self.get_literal_integer(value),
            None => self.get_query_integer(value),
        }
    }

    /// The slow path of [`Self::get_integer`], for a computed value or a constant of the query.
    #[inline(never)]
    fn get_query_integer(&self, value: Value) -> Option<i64> {
        if value >= FIRST_COMPUTED {
            return Some(self.program.symbols.integers.decode_integer(value));
        }
        match *get_symbol(&self.program.symbols.constants, &self.symbols.constants, value) {
            Constant::Integer(integer) => Some(integer),
            Constant::Symbol(_) => None,
        }
    }

    /// Returns the one value that encodes `integer`.
    pub(crate) fn encode_integer(
        &self,
        integer: i64,
        budget: &mut Budget,
    ) -> Result<Value, StopReason> {
        let constant = Constant::Integer(integer);
        let symbols = &self.program.symbols;
        let in_query =
            || Some(symbols.constants.len() + self.symbols.constants.get_index_of(&constant)?);
        if let Some(index) = symbols.constants.get_index_of(&constant).or_else(in_query) {
            return Ok(index as Value);
        }
        let value = symbols.integers.encode_integer(integer).ok_or(StopReason::Integers)?;
        budget.count_integer(value)?;
        Ok(value)
    }

    /// Evaluates `expression`, with `get_value` supplying the values of its variables.
    pub(crate) fn evaluate_expression(
        &self,
        expression: &Expression,
        get_value: impl Fn(Term) -> Value,
    ) -> Result<i64, EvaluationError> {
        expression.evaluate(&|term| self.get_integer(get_value(term)))
    }

    /// Returns the value of `expression`. If the operation fails, records `rule` and returns `None`.
    pub(crate) fn compute_value(
        &self,
        expression: &Expression,
        get_value: impl Fn(Term) -> Value,
        rule: RuleId,
        budget: &mut Budget,
    ) -> Result<Option<Value>, StopReason> {
        let result = self
            .evaluate_expression(expression, get_value)
            .inspect_err(|_| budget.record_failed_rule(rule));
        result.ok().map(|integer| self.encode_integer(integer, budget)).transpose()
    }

    /// Returns whether a comparison holds. If it fails, records `rule` and returns false.
    #[inline(always)]
    pub(crate) fn test_comparison(
        &self,
        left: Value,
        comparison: Comparison,
        right: Value,
        rule: RuleId,
        budget: &mut Budget,
    ) -> bool {
        self.compare_values(left, comparison, right).unwrap_or_else(|_| {
            budget.record_failed_rule(rule);
            false
        })
    }

    #[inline(always)]
    pub(crate) fn compare_values(
        &self,
        left: Value,
        comparison: Comparison,
        right: Value,
    ) -> Result<bool, EvaluationError> {
        let order = match comparison {
            Comparison::Equal | Comparison::NotEqual => left.cmp(&right),
            _ => match (self.get_integer(left), self.get_integer(right)) {
                (Some(left), Some(right)) => left.cmp(&right),
                _ => self.order_symbols(left, right)?,
            },
        };
        Ok(match comparison {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        })
    }
}
