//! The known answers of queries that are not trees, computed by the Datalog engine.

use std::collections::BTreeSet;

use cob_datalog::{Constant, Justification, Limits, Options, Program, Proof, Prover, Query};
use cob_kg::syntax::{GoalKind, TermKind, parse_query, quote_name};
use cob_kg::{Dataset, EntityId, Join, QueryError, Triple, Vocabulary, limits};

use crate::error::{Error, Result};
use crate::explain::triples::describe_edge;
use crate::kind::EngineKind;
use crate::memory::get_datalog_limits;
use crate::reason::Reason;
use crate::reply::{Answer, Binding, Reply};
use crate::set::EngineSet;

/// The memory limit of a join is this many bytes, plus `MEMORY_PER_TRIPLE` for each indexed triple.
const BASE_MEMORY: u64 = 256 << 20;
const MEMORY_PER_TRIPLE: u64 = 128;
/// The bytes that each value of a reply counts against the memory limit.
const MEMORY_PER_VALUE: u64 = 96;

/// The triples that a list of joins uses, as a Datalog program.
pub(super) struct JoinProgram {
    program: Program,
    limits: Limits,
    /// The maximum number of answers times variables in a reply.
    max_values: usize,
}

impl JoinProgram {
    pub fn from_joins(joins: &[&Join], dataset: &Dataset) -> Result<Self> {
        let entity_count = dataset.vocabulary().entity_count();
        let dataset = dataset.with_labels();
        let vocabulary = dataset.vocabulary();
        let relations: BTreeSet<_> = joins.iter().flat_map(|join| &join.relations).collect();
        let triples =
            relations.into_iter().flat_map(|&relation| dataset.observed_triples(relation));
        let mut triples: Vec<Triple> = triples.copied().collect();
        triples.sort();
        let mut text = String::new();
        if joins.iter().any(|join| join.uses_entities) {
            for entity in (0..entity_count as u32).map(EntityId) {
                text.extend([
                    Join::ENTITY,
                    "(",
                    &quote_name(&vocabulary.format_unambiguous_name(entity)),
                    ").\n",
                ]);
            }
        }
        let memory = BASE_MEMORY + MEMORY_PER_TRIPLE * triples.len() as u64;
        let defaults = get_datalog_limits();
        Ok(Self {
            program: Program::parse(&text)?.over(vocabulary, &triples)?,
            limits: Limits {
                memory: defaults.memory.into_iter().chain([memory]).min(),
                ..defaults
            },
            max_values: defaults
                .memory
                .map_or(u64::MAX, |bytes| bytes / MEMORY_PER_VALUE)
                .min(limits::JOIN_VALUES as u64) as usize,
        })
    }

    /// Parses the rule of `join`, which fails if it is too large.
    fn parse_rule(&self, join: &Join) -> Result<Query<'_>> {
        self.program.parse_generated_query(&join.rule).map_err(|error| match error {
            cob_datalog::Error::Clause { error, .. } => {
                // The advice is meant for the authors of Datalog programs.
                let cause = error.message_without_advice();
                let error = QueryError::new(&join.text, 0..join.text.len(), cause);
                error.starting_at_line(join.line.unwrap_or(1)).into()
            }
            other => other.into(),
        })
    }

    pub fn create_prover(&self, explain: bool) -> Prover<'_> {
        Prover::new(&self.program, Options { explain, limits: self.limits, ..Options::default() })
    }
}

impl EngineSet {
    pub(super) fn answer_join(
        &self,
        join: &Join,
        program: &JoinProgram,
        prover: &mut Prover,
    ) -> Result<Reply> {
        let vocabulary = self.dataset().vocabulary().with_labels();
        let query = program.parse_rule(join)?;
        let outcome = prover.prove(&query)?;
        if !outcome.is_complete() || outcome.len() * join.variables.len() > program.max_values {
            return Err(Error::TooManyAnswers);
        }
        let entities = outcome.constants().map(|constant| match constant {
            Constant::Integer(integer) => vocabulary.find_integer(*integer),
            Constant::Symbol(key) => vocabulary.entity_by_key(key),
        });
        let entities: Vec<_> = entities
            .collect::<Option<_>>()
            .ok_or_else(|| Error::Engine("an answer is not an entity".into()))?;
        let answer = |(index, row): (usize, &[u32])| {
            let binding = |&value: &u32| Binding::new(entities[value as usize], vocabulary);
            Answer {
                bindings: if row.len() > 1 {
                    row.iter().map(binding).collect()
                } else {
                    Vec::new()
                },
                because: outcome.proof(index).map(|proof| list_proof_edges(&proof, vocabulary)),
                ..Answer::new(entities[row[0] as usize], 1.0, self.dataset().vocabulary())
            }
        };
        Ok(Reply {
            query: join.text.clone(),
            engine: EngineKind::Exact,
            variables: if join.variables.len() > 1 { join.variables.clone() } else { Vec::new() },
            known: outcome.rows().enumerate().map(answer).collect(),
            predicted: Vec::new(),
            steps: None,
            prompt: None,
        })
    }
}

/// Returns the triples that `proof` uses as facts.
fn list_proof_edges(proof: &Proof, vocabulary: &Vocabulary) -> Vec<Reason> {
    let parse_triple = |claim: &str| {
        let GoalKind::Atom(atom) = parse_query(claim).ok()?.1.kind else { return None };
        let [head, tail] = atom.arguments.as_array()?.each_ref().map(|term| match &term.kind {
            TermKind::Symbol(key) => vocabulary.entity_by_key(key),
            TermKind::Integer(integer) => vocabulary.find_integer(*integer),
            _ => None,
        });
        Some(Triple {
            relation: vocabulary.relation_by_name(&atom.predicate)?,
            head: head?,
            tail: tail?,
        })
    };
    let facts = proof.steps.iter().filter(|step| step.justification == Justification::Fact);
    facts.filter_map(|step| Some(describe_edge(parse_triple(&step.literal)?, vocabulary))).collect()
}
