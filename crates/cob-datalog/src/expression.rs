//! Integer expressions over the terms of a rule, and their checked evaluation.

use cob_kg::syntax::{self, Operator, TermKind};

use crate::term::Term;

/// Why an operation or a comparison has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum EvaluationError {
    #[error("division by zero")]
    DivisionByZero,
    #[error("64-bit integer overflow")]
    Overflow,
    #[error("arithmetic on a value that is not an integer")]
    NotInteger,
    #[error("a number is ordered against a value of the graph that is not a number")]
    MixedOrder,
    #[error("a number is ordered against a date (write a year as a date, such as \"2001-01-01\")")]
    NumberAgainstDate,
    #[error("a date is ordered against a value of the graph that is not a date")]
    DateAgainstText,
    #[error("a date can be ordered only if its year comes first, as in \"1969-07-20\"")]
    YearLastDate,
    #[error(
        "a number is ordered against a name (the operators are + - * / mod, and `-` and `/` between digits need spaces)"
    )]
    UnspacedOperator,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expression {
    Variable(u32),
    Integer(i64),
    Negate(Box<Self>),
    Binary(Box<Self>, Operator, Box<Self>),
}

/// The literal `result = expression`. It binds `result`, or compares it if it is already bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Computation {
    pub result: Term,
    pub expression: Expression,
}

impl Expression {
    /// Converts a parsed expression. `get_variable` returns the index of each variable in it.
    pub fn from_syntax(
        term: &syntax::Term,
        get_variable: &mut impl FnMut(&syntax::Term) -> u32,
    ) -> Self {
        let expression = match &term.kind {
            TermKind::Arithmetic(expression) => expression,
            TermKind::Integer(integer) => return Self::Integer(*integer),
            // The parser rejects names as operands.
            _ => return Self::Variable(get_variable(term)),
        };
        let mut convert = |operand| Box::new(Self::from_syntax(operand, get_variable));
        match &**expression {
            syntax::Expression::Negate(operand) => Self::Negate(convert(operand)),
            syntax::Expression::Binary(left, operator, right) => {
                Self::Binary(convert(left), *operator, convert(right))
            }
        }
    }

    pub fn for_each_variable(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Variable(variable) => visit(*variable as usize),
            Self::Integer(_) => {}
            Self::Negate(operand) => operand.for_each_variable(visit),
            Self::Binary(left, _, right) => {
                left.for_each_variable(visit);
                right.for_each_variable(visit);
            }
        }
    }

    /// Returns true if `is_bound` holds for every variable.
    pub fn is_evaluable(&self, is_bound: impl Fn(Term) -> bool) -> bool {
        let mut is_evaluable = true;
        self.for_each_variable(&mut |variable| {
            is_evaluable &= is_bound(Term::Variable(variable as u32));
        });
        is_evaluable
    }

    /// Evaluates the expression. `get_integer` returns `None` for a variable bound to a symbol.
    pub fn evaluate(
        &self,
        get_integer: &impl Fn(Term) -> Option<i64>,
    ) -> Result<i64, EvaluationError> {
        match self {
            Self::Variable(variable) => {
                get_integer(Term::Variable(*variable)).ok_or(EvaluationError::NotInteger)
            }
            Self::Integer(integer) => Ok(*integer),
            Self::Negate(operand) => {
                apply_operator(0, Operator::Subtract, operand.evaluate(get_integer)?)
            }
            Self::Binary(left, operator, right) => {
                apply_operator(left.evaluate(get_integer)?, *operator, right.evaluate(get_integer)?)
            }
        }
    }
}

impl Computation {
    /// Rewrites `Y = X + 1` as `X = Y - 1`, if the expression adds a constant to a variable or
    /// subtracts one from it.
    pub fn invert(&self) -> Option<Self> {
        use Expression::{Binary, Integer, Variable};
        let Term::Variable(result) = self.result else { return None };
        let Binary(left, operator, right) = &self.expression else { return None };
        let (operand, inverse, offset) = match (&**left, operator, &**right) {
            (&Variable(operand), Operator::Add, &Integer(offset))
            | (&Integer(offset), Operator::Add, &Variable(operand)) => {
                (operand, Operator::Subtract, offset)
            }
            (&Variable(operand), Operator::Subtract, &Integer(offset)) => {
                (operand, Operator::Add, offset)
            }
            _ => return None,
        };
        let expression = Binary(Box::new(Variable(result)), inverse, Box::new(Integer(offset)));
        Some(Self { result: Term::Variable(operand), expression })
    }
}

/// As in ISO Prolog, division rounds toward zero and `mod` has the sign of the divisor.
fn apply_operator(left: i64, operator: Operator, right: i64) -> Result<i64, EvaluationError> {
    let result = match operator {
        Operator::Divide | Operator::Modulo if right == 0 => {
            return Err(EvaluationError::DivisionByZero);
        }
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => left.checked_div(right),
        Operator::Modulo => {
            let remainder = left.wrapping_rem(right);
            let has_wrong_sign = remainder != 0 && (remainder < 0) != (right < 0);
            Some(if has_wrong_sign { remainder + right } else { remainder })
        }
    };
    result.ok_or(EvaluationError::Overflow)
}
