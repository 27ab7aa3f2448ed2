//! Cost estimates without learning, from row counts and distinct-value counts, as in a database
//! query optimizer.

use super::estimate::Estimate;
use crate::goal::FREE;
use crate::program::Program;
use crate::rule::{Literal, PredicateId, Rule};
use crate::store::Rows;
use crate::term::Term;

/// The number of fixpoint passes over the statistics of mutually recursive predicates.
const RECURSIVE_PASSES: usize = 4;
/// The row count assumed for an empty predicate, so that its logarithm is finite.
const EMPTY_ROW_COUNT: f32 = 1e-6;
/// The upper bound on the estimated size of a proof.
const MAX_PROOF_NODES: f32 = 30.0;
/// The weight of the statistical failure risk. It is below 1 because called goals are true far more
/// often than random goals.
const RISK_WEIGHT: f32 = 0.2;

pub(crate) struct Heuristic {
    /// Indexed by predicate id.
    statistics: Vec<PredicateStatistics>,
}

struct PredicateStatistics {
    facts: Cardinality,
    /// The cardinality of stated and derived facts together.
    total: Cardinality,
    /// The size of the smallest proof by a rule.
    min_rule_nodes: f32,
}

/// The logarithms of a relation's row count and of the distinct-value count of each column.
#[derive(Clone)]
struct Cardinality {
    log_rows: f32,
    log_distinct: Box<[f32]>,
}

fn log_add_exp(a: f32, b: f32) -> f32 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

impl Cardinality {
    /// `last_seen` holds, for each constant, the value of `column_counter` when it was last seen,
    /// so it needs no clearing between columns.
    fn from_rows(rows: &Rows, last_seen: &mut [usize], column_counter: &mut usize) -> Self {
        let distinct = (0..rows.arity()).map(|column| {
            *column_counter += 1;
            let is_new = |row: &&[u32]| {
                std::mem::replace(&mut last_seen[row[column] as usize], *column_counter)
                    != *column_counter
            };
            (rows.iter().filter(is_new).count().max(1) as f32).ln()
        });
        Self {
            log_rows: (rows.len() as f32).max(EMPTY_ROW_COUNT).ln(),
            log_distinct: distinct.collect(),
        }
    }

    /// Returns the logarithm of the expected number of tuples that unify with `arguments`.
    fn estimate_log_matches(&self, arguments: &[u32]) -> f32 {
        let columns = (FREE..).zip(arguments).zip(&self.log_distinct);
        let fixed = columns.filter(|&((first, &value), _)| value != first);
        self.log_rows - fixed.map(|(_, distinct)| distinct).sum::<f32>()
    }
}

impl Heuristic {
    pub fn new(program: &Program) -> Self {
        let constant_count = program.symbols.constants.len();
        let mut last_seen = vec![0; constant_count];
        let mut column_counter = 0;
        let statistics = program.definitions.iter().map(|definition| {
            let facts =
                Cardinality::from_rows(&definition.facts, &mut last_seen, &mut column_counter);
            PredicateStatistics { total: facts.clone(), facts, min_rule_nodes: MAX_PROOF_NODES }
        });
        let mut heuristic = Self { statistics: statistics.collect() };
        let definition = |predicate: PredicateId| &program.definitions[predicate as usize];
        let mut derived: Vec<_> = (0..program.definitions.len() as u32)
            .filter(|&predicate| program.has_rules(predicate))
            .collect();
        derived.sort_by_key(|&predicate| definition(predicate).stratum);
        let log_constant_count = (constant_count.max(1) as f32).ln();
        for members in derived.chunk_by(|&a, &b| definition(a).stratum == definition(b).stratum) {
            for _ in 0..if definition(members[0]).is_recursive { RECURSIVE_PASSES } else { 1 } {
                members.iter().for_each(|&predicate| {
                    heuristic.update_statistics(program, predicate, log_constant_count);
                });
            }
        }
        heuristic
    }

    fn update_statistics(
        &mut self,
        program: &Program,
        predicate: PredicateId,
        log_constant_count: f32,
    ) {
        let mut total = self.statistics[predicate as usize].facts.clone();
        let mut min_rule_nodes = MAX_PROOF_NODES;
        for rule in program.head_index.find_by_predicate(predicate) {
            let (output, nodes) = self.estimate_rule_output(&program.rules[rule]);
            total.log_rows = log_add_exp(total.log_rows, output.log_rows);
            for (distinct, output_distinct) in
                total.log_distinct.iter_mut().zip(output.log_distinct)
            {
                *distinct = log_add_exp(*distinct, output_distinct.min(output.log_rows))
                    .min(log_constant_count);
            }
            min_rule_nodes = min_rule_nodes.min(nodes);
        }
        total.log_rows = total.log_rows.min(total.log_distinct.iter().sum());
        let statistics = &mut self.statistics[predicate as usize];
        statistics.total = total;
        statistics.min_rule_nodes = min_rule_nodes;
    }

    /// Estimates the cardinality that `rule` derives, assuming independent columns, and the size of
    /// its smallest proof.
    fn estimate_rule_output(&self, rule: &Rule) -> (Cardinality, f32) {
        let mut values = vec![None::<f32>; rule.variable_count as usize];
        let mut log_rows = 0.0;
        let mut nodes = 2.0;
        for atom in rule.body.iter().filter_map(Literal::as_atom) {
            let statistics = &self.statistics[atom.predicate as usize];
            log_rows += statistics.total.log_rows;
            nodes += if statistics.facts.log_rows >= 0.0 { 1.0 } else { statistics.min_rule_nodes };
            for (term, &distinct) in atom.terms.iter().zip(&statistics.total.log_distinct) {
                match term.as_variable().map(|variable| &mut values[variable]) {
                    None => log_rows -= distinct,
                    Some(Some(earlier)) => {
                        log_rows -= distinct.max(*earlier);
                        *earlier = distinct.min(*earlier);
                    }
                    Some(first) => *first = Some(distinct),
                }
            }
        }
        let distinct =
            |term: &Term| term.as_variable().and_then(|variable| values[variable]).unwrap_or(0.0);
        let distinct: Box<[f32]> = rule.head.terms.iter().map(distinct).collect();
        (
            Cardinality {
                log_rows: log_rows.clamp(EMPTY_ROW_COUNT.ln(), distinct.iter().sum()),
                log_distinct: distinct,
            },
            nodes,
        )
    }

    pub fn estimate_goal(&self, goal: &[u32]) -> Estimate {
        let Some(statistics) = self.statistics.get(goal[0] as usize) else {
            return Estimate::UNKNOWN;
        };
        let facts = statistics.facts.estimate_log_matches(&goal[1..]);
        let total = statistics.total.estimate_log_matches(&goal[1..]);
        let is_looked_up = facts >= 0.0 || statistics.total.log_rows <= statistics.facts.log_rows;
        Estimate {
            risk: RISK_WEIGHT * (-total).max(0.0),
            nodes: if is_looked_up { 1.0 } else { statistics.min_rule_nodes },
            log_answers: total.max(0.0),
        }
    }
}
