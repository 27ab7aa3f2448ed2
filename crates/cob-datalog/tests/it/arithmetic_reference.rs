//! Random stratified programs with arithmetic, and a brute-force evaluator for them.
//!
//! Every predicate is binary. Atoms bind the variables `V0` to `V2`, and `V3` is computed from them.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::reference::Random;

/// Every fact has its values in this range, because a head's expression is taken modulo its end.
const DOMAIN: std::ops::Range<i64> = 0..6;
/// The stratum of each predicate.
const STRATA: [usize; 5] = [0, 0, 1, 1, 2];
const COMPUTED: usize = 3;

type Facts = BTreeSet<(usize, [i64; 2])>;
/// The value of each variable, or `None` if its computation failed.
type Values = [Option<i64>; 4];

#[derive(Clone)]
enum Term {
    Variable(usize),
    Integer(i64),
    Operation(Box<Term>, &'static str, Box<Term>),
}

#[derive(Clone)]
enum Literal {
    Atom(usize, [Term; 2]),
    Absent(usize, [Term; 2]),
    Compare(Term, &'static str, Term),
    Compute(Term),
}

pub struct ArithmeticRule {
    predicate: usize,
    head: [Term; 2],
    body: Vec<Literal>,
}

pub struct ArithmeticRules {
    facts: Facts,
    rules: Vec<ArithmeticRule>,
}

impl Term {
    fn generate(variable_count: usize, depth: usize, random: &mut Random) -> Self {
        if depth > 0 && random.random_bool(0.5) {
            let operator = ["+", "+", "-", "-", "*", "/", "mod"].choose(random).unwrap();
            let [left, right] = [(); 2].map(|()| Self::generate(variable_count, depth - 1, random));
            Self::Operation(left.into(), operator, right.into())
        } else if random.random_bool(0.65) {
            Self::Variable(random.random_range(0..variable_count))
        } else {
            Self::Integer(random.random_range(1..4))
        }
    }

    fn format(&self) -> String {
        match self {
            Self::Variable(variable) => format!("V{variable}"),
            Self::Integer(integer) => integer.to_string(),
            Self::Operation(left, operator, right) => {
                format!("({} {operator} {})", left.format(), right.format())
            }
        }
    }

    fn evaluate(&self, values: &Values) -> Option<i64> {
        let (left, operator, right) = match self {
            Self::Variable(variable) => return values[*variable],
            Self::Integer(integer) => return Some(*integer),
            Self::Operation(left, operator, right) => (left, *operator, right),
        };
        let left = left.evaluate(values)?;
        let right = right.evaluate(values)?;
        match operator {
            "+" => Some(left + right),
            "-" => Some(left - right),
            "*" => Some(left * right),
            "/" => left.checked_div(right),
            _ => Some((left.checked_rem(right)? + right) % right),
        }
    }
}

fn format_atom(predicate: usize, [left, right]: &[Term; 2]) -> String {
    format!("p{predicate}({}, {})", left.format(), right.format())
}

impl Literal {
    fn format(&self) -> String {
        match self {
            Self::Atom(predicate, terms) => format_atom(*predicate, terms),
            Self::Absent(predicate, terms) => format!("not {}", format_atom(*predicate, terms)),
            Self::Compare(left, sign, right) => {
                format!("{} {sign} {}", left.format(), right.format())
            }
            Self::Compute(term) => format!("V{COMPUTED} is {}", term.format()),
        }
    }

    /// Returns whether the literal holds, or `None` if that depends on a failed operation.
    fn evaluate(&self, values: &Values, facts: &Facts) -> Option<bool> {
        match self {
            Self::Atom(predicate, terms) | Self::Absent(predicate, terms) => {
                let arguments = terms.each_ref().map(|term| term.evaluate(values));
                let has_match = facts.iter().any(|(other, row)| {
                    other == predicate
                        && (0..2).all(|column| {
                            arguments[column].is_none_or(|value| value == row[column])
                        })
                });
                let holds = has_match == matches!(self, Self::Atom(..));
                (!has_match || !arguments.contains(&None)).then_some(holds)
            }
            Self::Compare(left, sign, right) => {
                let order = left.evaluate(values)?.cmp(&right.evaluate(values)?);
                Some(if *sign == "<" { order.is_lt() } else { order.is_ne() })
            }
            Self::Compute(_) => values[COMPUTED].map(|_| true),
        }
    }
}

impl ArithmeticRule {
    fn generate(predicate: usize, random: &mut Random) -> Self {
        let stratum = STRATA.get(predicate).copied().unwrap_or(3);
        let choose_below = |stratum, random: &mut Random| {
            random.random_range(0..STRATA.partition_point(|&other| other < stratum))
        };
        let mut body = Vec::from([0, 1].map(|first| {
            Literal::Atom(choose_below(stratum + 1, random), [first, first + 1].map(Term::Variable))
        }));
        body.push(Literal::Compute(Term::generate(COMPUTED, 2, random)));
        for _ in 0..random.random_range(0..3) {
            let [left, right] = [(); 2].map(|()| Term::generate(COMPUTED, 1, random));
            body.push(match random.random_range(0..5) {
                0 => Literal::Atom(choose_below(stratum + 1, random), [left, right]),
                1 => Literal::Absent(choose_below(stratum, random), [left, right]),
                2 => Literal::Compare(left, "<", Term::Variable(COMPUTED)),
                _ => Literal::Compare(left, "!=", Term::Integer(0)),
            });
        }
        body.shuffle(random);
        let reduced = Term::Operation(
            Term::Variable(COMPUTED).into(),
            "mod",
            Term::Integer(DOMAIN.end).into(),
        );
        let mut head = [Term::Variable(random.random_range(0..COMPUTED)), reduced];
        head.shuffle(random);
        Self { predicate, head, body }
    }

    /// Half of the queries bind an argument, so that they are evaluated with magic sets.
    pub fn generate_query(random: &mut Random) -> Self {
        let mut query = Self::generate(STRATA.len(), random);
        if random.random_bool(0.5) {
            let mut terms = [Term::Variable(1), Term::Integer(random.random_range(DOMAIN))];
            terms.shuffle(random);
            query.body.push(Literal::Atom(random.random_range(2..STRATA.len()), terms));
        }
        query
    }

    pub fn format(&self) -> String {
        let body: Vec<_> = self.body.iter().map(Literal::format).collect();
        format!("{} :- {}.\n", format_atom(self.predicate, &self.head), body.join(", "))
    }

    /// Returns the rows that the rule derives when a failed operation is false, and whether it has
    /// a failing instance.
    pub fn evaluate(&self, facts: &Facts) -> (BTreeSet<[i64; 2]>, bool) {
        let mut rows = BTreeSet::new();
        let mut is_failing = false;
        let size = DOMAIN.end;
        for code in 0..size.pow(3) {
            let mut values =
                [Some(code % size), Some(code / size % size), Some(code / size / size), None];
            values[COMPUTED] = self.body.iter().find_map(|literal| match literal {
                Literal::Compute(term) => term.evaluate(&values),
                _ => None,
            });
            let mut has_failed = false;
            let mut is_derived = true;
            let is_rejected = self.body.iter().any(|literal| {
                let result = literal.evaluate(&values, facts);
                has_failed |= result.is_none();
                is_derived &= result.is_some() || matches!(literal, Literal::Absent(..));
                result == Some(false)
            });
            is_failing |= !is_rejected && has_failed;
            if !is_rejected && is_derived {
                rows.insert(self.head.each_ref().map(|term| term.evaluate(&values).unwrap()));
            }
        }
        (rows, is_failing)
    }
}

impl ArithmeticRules {
    pub fn generate(random: &mut Random) -> Self {
        let generate_fact =
            |_| (random.random_range(0..4), [(); 2].map(|()| random.random_range(DOMAIN)));
        let facts = (0..24).map(generate_fact).collect();
        let rules = [2, 2, 3, 4, 4].map(|predicate| ArithmeticRule::generate(predicate, random));
        Self { facts, rules: rules.into() }
    }

    /// Returns the program's text, with its rules in a random order.
    pub fn format(&mut self, random: &mut Random) -> String {
        self.rules.shuffle(random);
        let facts = self
            .facts
            .iter()
            .map(|(predicate, row)| format_atom(*predicate, &row.map(Term::Integer)) + ".\n");
        facts.chain(self.rules.iter().map(ArithmeticRule::format)).collect()
    }

    /// Returns the model, in which a failed operation is false, and whether a rule has a failing
    /// instance in it.
    pub fn evaluate(&self) -> (Facts, bool) {
        let mut facts = self.facts.clone();
        let mut is_failing = false;
        for stratum in 1..3 {
            let mut fact_count = 0;
            while std::mem::replace(&mut fact_count, facts.len()) != facts.len() {
                for rule in self.rules.iter().filter(|rule| STRATA[rule.predicate] == stratum) {
                    let (rows, is_rule_failing) = rule.evaluate(&facts);
                    is_failing |= is_rule_failing;
                    facts.extend(rows.into_iter().map(|row| (rule.predicate, row)));
                }
            }
        }
        (facts, is_failing)
    }
}
