//! Random range-restricted programs.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::random::Random;

/// The cumulative probabilities of bodies with one to four atoms.
const BODY_LENGTH_CDF: [f64; 4] = [0.40, 0.75, 0.90, 1.0];
// The next three values approximate those in public programs from the paper's generator.

/// The probability that an argument of a body atom is a constant.
const BODY_CONSTANT_PROBABILITY: f64 = 0.15;
/// The probability that an argument of a head is a constant.
const HEAD_CONSTANT_PROBABILITY: f64 = 0.3;
/// The probability that a body variable is new, unless it must join an earlier atom.
const NEW_VARIABLE_PROBABILITY: f64 = 0.5;

/// The size of a random program. The default is the paper's smallest setting, 250 clauses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramConfig {
    /// The total number of facts and rules.
    pub clauses: usize,
    /// The number of constants, which are named `a0`, `a1` and so on.
    pub constants: usize,
    /// The number of predicates, which are named `p0`, `p1` and so on. Every fourth is unary, and
    /// the others are binary.
    pub predicates: usize,
    /// The fraction of the clauses that are facts.
    pub facts: f64,
}

impl Default for ProgramConfig {
    fn default() -> Self {
        Self::of_size(250)
    }
}

impl ProgramConfig {
    /// Returns the paper's settings for `clauses` clauses: 200 constants for 250, 300 for 375, and
    /// so on.
    pub fn of_size(clauses: usize) -> Self {
        Self { clauses, constants: (clauses / 5 * 4).max(1), predicates: 20, facts: 0.8 }
    }
}

/// Returns the text of a random program, with its facts first. Every head variable occurs in the
/// body, and each body atom shares a variable with the preceding atoms, if they have any.
///
/// ```
/// use cob_datalog::generate::{self, ProgramConfig};
///
/// let text = generate::program(&ProgramConfig::of_size(50), 7)?;
/// assert_eq!(text.lines().count(), 50);
/// assert_eq!(text.matches(":-").count(), 10);
/// # Ok::<(), cob_datalog::Error>(())
/// ```
///
/// # Errors
///
/// Returns [`Error::Request`] if `config.constants` or `config.predicates` is 0.
pub fn program(config: &ProgramConfig, seed: u64) -> Result<String> {
    if config.constants == 0 || config.predicates == 0 {
        return Err(Error::Request(format!(
            "`constants` is {} and `predicates` is {}, but both must be at least 1",
            config.constants, config.predicates
        )));
    }
    let mut generator =
        ProgramGenerator { config, random: Random::seed_from_u64(seed), variable_count: 0 };
    let facts = (config.facts * config.clauses as f64).round() as usize;
    let clause =
        |index| if index < facts { generator.sample_fact() } else { generator.sample_rule() };
    Ok((0..config.clauses).map(clause).collect())
}

struct ProgramGenerator<'a> {
    config: &'a ProgramConfig,
    random: Random,
    /// The number of variables in the current rule so far.
    variable_count: usize,
}

impl ProgramGenerator<'_> {
    fn sample_constant(&mut self) -> String {
        format!("a{}", self.random.random_range(0..self.config.constants))
    }

    /// Returns a variable of the current rule, or a new one if `is_new` is set or the rule has
    /// none.
    fn sample_variable(&mut self, is_new: bool) -> String {
        if is_new || self.variable_count == 0 {
            self.variable_count += 1;
            return format!("X{}", self.variable_count - 1);
        }
        format!("X{}", self.random.random_range(0..self.variable_count))
    }

    /// Returns an atom with a random predicate, whose arguments come from `sample_term` and are
    /// shuffled.
    fn sample_atom(&mut self, mut sample_term: impl FnMut(&mut Self, usize) -> String) -> String {
        let predicate = self.random.random_range(0..self.config.predicates);
        let arity = if predicate % 4 == 0 { 1 } else { 2 };
        let mut terms: Vec<_> = (0..arity).map(|index| sample_term(self, index)).collect();
        terms.shuffle(&mut self.random);
        format!("p{predicate}({})", terms.join(", "))
    }

    fn sample_fact(&mut self) -> String {
        self.sample_atom(|generator, _| generator.sample_constant()) + ".\n"
    }

    fn sample_rule(&mut self) -> String {
        self.variable_count = 0;
        let uniform: f64 = self.random.random();
        let sample_body_term = |generator: &mut Self, index| {
            let must_join = index == 0 && generator.variable_count > 0;
            if !must_join && generator.random.random_bool(BODY_CONSTANT_PROBABILITY) {
                return generator.sample_constant();
            }
            let is_new = !must_join && generator.random.random_bool(NEW_VARIABLE_PROBABILITY);
            generator.sample_variable(is_new)
        };
        let length = 1 + BODY_LENGTH_CDF.partition_point(|&sum| sum < uniform);
        let body: Vec<_> = (0..length).map(|_| self.sample_atom(sample_body_term)).collect();
        let head = self.sample_atom(|generator, _| {
            let is_constant = generator.variable_count == 0
                || generator.random.random_bool(HEAD_CONSTANT_PROBABILITY);
            if is_constant { generator.sample_constant() } else { generator.sample_variable(false) }
        });
        format!("{head} :- {}.\n", body.join(", "))
    }
}
