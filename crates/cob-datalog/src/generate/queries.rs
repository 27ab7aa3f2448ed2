//! Generation of true queries, by replacing constants in derived facts with variables.

use foldhash::{HashMap, HashSet};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::error::Result;
use crate::forward::ForwardEngine;
use crate::goal::FREE;
use crate::limits::{Budget, Limits};
use crate::program::{Program, Query};
use crate::random::Random;
use crate::rule::PredicateId;

/// These limits end the materialization after a few seconds.
const MATERIALIZATION_LIMITS: Limits = Limits {
    nodes: Some(100_000_000),
    time: None,
    memory: Some(1 << 29),
    integers: Some(1_000_000),
};
/// The maximum total number of rows that are indexed in order to count matches.
const MAX_INDEXED_ROWS: usize = 8_000_000;
/// The probability that a constant becomes a variable, unless it joins two atoms.
const VARIABLE_PROBABILITY: f64 = 0.5;
/// The probability that a constant that joins two atoms becomes a variable.
const JOIN_VARIABLE_PROBABILITY: f64 = 0.85;
/// The number of attempts allowed for each requested query or atom.
const MAX_ATTEMPTS_PER_SAMPLE: usize = 20;

/// Generates up to `count` true queries that are distinct up to variable names. Each starts from a
/// derived fact. If `max_atoms` is more than 1, half of them are extended with facts that share
/// constants, up to that many atoms.
///
/// # Errors
///
/// Returns [`Error::Clause`](crate::Error::Clause) if [`Program::check_names`] fails.
pub fn queries(
    program: &Program,
    count: usize,
    max_atoms: usize,
    seed: u64,
) -> Result<Vec<Query<'_>>> {
    MaterializedModel::new(program, None).sample_queries(
        count,
        max_atoms,
        &mut Random::seed_from_u64(seed),
    )
}

/// The facts that a program states or derives, within [`MATERIALIZATION_LIMITS`].
pub(crate) struct MaterializedModel<'predicate> {
    program: &'predicate Program,
    forward: ForwardEngine<'predicate>,
    is_complete: bool,
    /// The unused part of [`MAX_INDEXED_ROWS`].
    remaining_index_rows: usize,
}

impl<'predicate> MaterializedModel<'predicate> {
    /// `max_memory` lowers the limit on the bytes of derived facts.
    pub fn new(program: &'predicate Program, max_memory: Option<u64>) -> Self {
        let limits = Limits {
            memory: max_memory.into_iter().chain(MATERIALIZATION_LIMITS.memory).min(),
            ..MATERIALIZATION_LIMITS
        };
        let mut forward = ForwardEngine::new(program, false);
        let all_predicates = 0..program.definitions.len() as u32;
        let is_complete =
            forward.materialize_predicates(all_predicates, &mut Budget::new(&limits)).is_ok();
        Self { program, forward, is_complete, remaining_index_rows: MAX_INDEXED_ROWS }
    }

    /// Returns the number of facts that unify with `goal`, or `None` if the model is incomplete or
    /// the indexing budget is exhausted.
    pub fn count_matches(&mut self, goal: &[u32]) -> Option<usize> {
        let relation = self.is_complete.then(|| self.forward.get_relation_mut(goal[0]))?;
        self.remaining_index_rows =
            self.remaining_index_rows.checked_sub(relation.count_unindexed_rows(&goal[1..]))?;
        Some(relation.find_matches(&goal[1..]).1.len)
    }

    /// Implements [`queries`] with the caller's random number generator.
    pub fn sample_queries(
        &mut self,
        count: usize,
        max_atoms: usize,
        random: &mut Random,
    ) -> Result<Vec<Query<'predicate>>> {
        let program = self.program;
        program.check_names()?;
        let count_stated_facts =
            |predicate: PredicateId| program.definitions[predicate as usize].facts.len();
        let all_predicates = 0..program.definitions.len() as u32;
        let nonempty: Vec<_> = all_predicates
            .filter(|&predicate| !self.forward.get_rows(predicate).is_empty())
            .collect();
        let mut derived = nonempty.clone();
        derived.retain(|&predicate| {
            self.forward.get_rows(predicate).len() > count_stated_facts(predicate)
        });
        let mut queries = Vec::new();
        let mut seen = HashSet::default();
        for _ in 0..count.saturating_mul(MAX_ATTEMPTS_PER_SAMPLE) {
            let Some(&predicate) = derived.choose(random).or_else(|| nonempty.choose(random))
            else {
                break;
            };
            // The stated rows come first.
            let rows = self.forward.get_rows(predicate);
            let row = rows
                .get(random.random_range(count_stated_facts(predicate) % rows.len()..rows.len()));
            let mut atoms = vec![[&[predicate], row].concat()];
            let is_long = max_atoms > 1 && random.random_bool(0.5);
            let length = if is_long { random.random_range(2..=max_atoms) } else { 1 };
            for _ in 0..length.saturating_mul(MAX_ATTEMPTS_PER_SAMPLE) {
                if atoms.len() < length {
                    let next = self.sample_connected_fact(&atoms, &nonempty, random);
                    atoms.extend(next.filter(|next| !atoms.contains(next)));
                }
            }
            let query = program.parse_generated_query(&self.generalize_facts(atoms, random))?;
            if seen.insert(query.to_canonical_string()) {
                queries.push(query);
            }
            if queries.len() == count {
                break;
            }
        }
        Ok(queries)
    }

    /// Makes one random attempt to find a fact that shares a constant with one of `atoms`.
    fn sample_connected_fact(
        &mut self,
        atoms: &[Vec<u32>],
        predicates: &[PredicateId],
        random: &mut Random,
    ) -> Option<Vec<u32>> {
        let &shared = atoms.choose(random)?[1..].choose(random)?;
        let &predicate = predicates.choose(random)?;
        let relation = self.forward.get_relation_mut(predicate);
        let mut arguments: Vec<_> = (FREE..).take(relation.rows.arity()).collect();
        let column = (!arguments.is_empty()).then(|| random.random_range(0..arguments.len()))?;
        arguments[column] = shared;
        let (index, matches) = relation.find_matches(&arguments);
        let width = arguments.len() - 1;
        let row = (matches.len > 0).then(|| random.random_range(0..matches.len))?;
        let others = &relation.indexes[index].get_values(matches)[row * width..][..width];
        Some([&[predicate], &others[..column], &[shared], &others[column..]].concat())
    }

    /// Replaces random constants of `atoms` with variables, and returns the text of the resulting
    /// query.
    fn generalize_facts(&self, mut atoms: Vec<Vec<u32>>, random: &mut Random) -> String {
        let mut use_counts = HashMap::<u32, usize>::default();
        atoms
            .iter()
            .flat_map(|atom| &atom[1..])
            .for_each(|&value| *use_counts.entry(value).or_default() += 1);
        let is_single = atoms.len() == 1;
        let mut terms = HashMap::default();
        for value in atoms.iter_mut().flat_map(|atom| &mut atom[1..]) {
            let variable = FREE + terms.len() as u32;
            let probability = if is_single || use_counts[value] == 1 {
                VARIABLE_PROBABILITY
            } else {
                JOIN_VARIABLE_PROBABILITY
            };
            *value = *terms
                .entry(*value)
                .or_insert_with(|| if random.random_bool(probability) { variable } else { *value });
        }
        let formatter = Query::empty(self.program);
        atoms.iter().map(|atom| formatter.format_atom(atom)).collect::<Vec<_>>().join(", ")
    }
}
