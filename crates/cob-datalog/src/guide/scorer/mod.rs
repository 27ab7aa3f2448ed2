//! The clause scorer of White, Lipsey and Heflin (2025): a two-layer network that scores a clause
//! against a goal from the embeddings of their atoms.

mod alphabet;
mod config;
mod embedding;
mod triplets;

use std::collections::BTreeMap;

use cob_compute::{Device, HostMlp, InputKind, MlpInput, MlpScratch, MlpTrainer};
use cob_kg::sigmoid;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

pub(super) use self::alphabet::Alphabet;
pub use self::config::EmbeddingConfig;
pub(super) use self::embedding::DIMENSIONS;
pub use self::embedding::Embedding;
use super::keys::NameHasher;
use crate::depth_first::{Clause, DepthFirstSearch, IndexedFacts, Scorer};
use crate::error::Result;
use crate::goal;
use crate::limits::Budget;
use crate::program::{Program, Query};
use crate::random::Random;
use crate::rule::Literal;
use crate::store::Interner;
use crate::tabled::{CostModel, Estimate};

const HIDDEN_WIDTH: usize = 30;
/// The node limit for collecting examples from one training query.
const MAX_NODES_PER_QUERY: u64 = 20_000;
/// The same limit for all training queries together.
const MAX_TOTAL_NODES: u64 = 10_000_000;
/// The maximum number of positive examples, and of negative ones.
const MAX_EXAMPLES_PER_CLASS: usize = 50_000;
const STEP_COUNT: usize = 3000;
const BATCH_SIZE: usize = 128;
const LEARNING_RATE: f32 = 0.003;
/// The embedding cache is cleared when it holds this many atoms.
const MAX_CACHED_VECTORS: usize = 200_000;

/// Builds the scorer's inputs for one program.
struct ClauseEncoder<'a> {
    embedding: &'a Embedding,
    program: &'a Program,
    hasher: NameHasher<'a>,
    /// The atoms that have been embedded, and their vectors.
    atoms: Interner,
    vectors: Vec<f32>,
    scratch: MlpScratch,
}

impl<'a> ClauseEncoder<'a> {
    fn new(embedding: &'a Embedding, program: &'a Program) -> Self {
        Self {
            embedding,
            program,
            hasher: NameHasher::new(program),
            atoms: Interner::default(),
            vectors: Vec::new(),
            scratch: MlpScratch::default(),
        }
    }

    /// Adds an atom's vector to `sum`.
    fn accumulate_embedding(&mut self, atom: &[u32], sum: &mut [f32]) {
        if self.atoms.len() == MAX_CACHED_VECTORS {
            self.atoms = Interner::default();
            self.vectors = Vec::new();
        }
        let Embedding { alphabet, network, .. } = self.embedding;
        let (id, is_new) = self.atoms.insert(atom);
        if is_new {
            let atom = alphabet.translate_atom(&mut self.hasher, atom);
            let features: Vec<_> = alphabet.list_features(&atom).collect();
            self.vectors.extend(network.forward_sparse(&features, &mut self.scratch));
        }
        let vector = &self.vectors[id as usize * DIMENSIONS..][..DIMENSIONS];
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += value);
    }

    /// Returns the concatenated embeddings of `goal` and of the clause's head, and the sum of those
    /// of its body atoms.
    fn encode_pair(&mut self, goal: &[u32], clause: Clause) -> [f32; 3 * DIMENSIONS] {
        let program = self.program;
        let mut input = [0.0; 3 * DIMENSIONS];
        self.accumulate_embedding(goal, &mut input);
        match clause {
            Clause::Fact(row) => {
                let fact = program.definitions[goal[0] as usize].facts.get(row as usize);
                self.accumulate_embedding(&[&goal[..1], fact].concat(), &mut input[DIMENSIONS..]);
            }
            Clause::Rule(rule) => {
                let rule = &program.rules[rule as usize];
                let slots: Vec<_> = goal::make_unbound_slots(rule).collect();
                self.accumulate_embedding(
                    &Vec::from_iter(rule.head.instantiate(&slots)),
                    &mut input[DIMENSIONS..],
                );
                for atom in rule.body.iter().filter_map(Literal::as_atom) {
                    self.accumulate_embedding(
                        &Vec::from_iter(atom.instantiate(&slots)),
                        &mut input[2 * DIMENSIONS..],
                    );
                }
            }
        }
        input
    }
}

/// Trains the scorer with cross-entropy to predict whether a clause led from a goal to an answer in
/// searches for `queries`. Positive and negative examples are sampled equally often.
pub(super) fn train_scorer(
    embedding: &Embedding,
    program: &Program,
    queries: &[&Query],
    device: &Device,
    random: &mut Random,
) -> Result<HostMlp> {
    let mut facts = IndexedFacts::default();
    let mut outcomes = BTreeMap::new();
    let nodes = MAX_NODES_PER_QUERY.min(MAX_TOTAL_NODES / queries.len().max(1) as u64);
    for query in queries {
        let budget = &mut Budget::from_node_limit(nodes);
        for (goal, clause, success) in
            DepthFirstSearch::new(query, &mut facts, None, budget).collect_training_examples()
        {
            *outcomes.entry((goal, clause)).or_default() |= success;
        }
    }
    let mut encoder = ClauseEncoder::new(embedding, program);
    let classes = [false, true].map(|target| {
        let mut class: Vec<_> =
            outcomes.iter().filter(|(_, success): &(_, &bool)| **success == target).collect();
        class.shuffle(random);
        let inputs = class
            .iter()
            .take(MAX_EXAMPLES_PER_CLASS)
            .map(|((goal, clause), _)| encoder.encode_pair(goal, *clause));
        inputs.collect::<Vec<_>>()
    });
    let mut trainer =
        MlpTrainer::new(device, &[3 * DIMENSIONS, HIDDEN_WIDTH, 1], InputKind::Dense, || {
            random.random_range(-1.0..1.0)
        })?;
    for step in 0..if outcomes.is_empty() { 0 } else { STEP_COUNT } {
        let samples = (0..BATCH_SIZE)
            .filter_map(|index| Some((classes[index % 2].choose(random)?, (index % 2) as f32)));
        let (inputs, labels): (Vec<[f32; 3 * DIMENSIONS]>, Vec<_>) =
            samples.map(|(input, label)| (*input, label)).unzip();
        let rate = LEARNING_RATE * (1.0 - step as f32 / STEP_COUNT as f32);
        let inputs = device.matrix(labels.len(), 3 * DIMENSIONS, inputs.as_flattened())?;
        trainer.train_batch(MlpInput::Dense(&inputs), rate, rate, |logits, gradient| {
            (0..logits.len())
                .for_each(|index| gradient[index] = sigmoid(logits[index]) - labels[index]);
        })?;
    }
    Ok(trainer.mlp().to_host()?)
}

/// An embedding and its scorer, together with their caches for one program.
pub(crate) struct EmbeddingScorer<'a> {
    encoder: ClauseEncoder<'a>,
    scorer: &'a HostMlp,
}

impl<'a> EmbeddingScorer<'a> {
    pub(super) fn new(embedding: &'a Embedding, scorer: &'a HostMlp, program: &'a Program) -> Self {
        Self { encoder: ClauseEncoder::new(embedding, program), scorer }
    }

    pub(super) fn embedding(&self) -> &Embedding {
        self.encoder.embedding
    }
}

impl Scorer for EmbeddingScorer<'_> {
    fn score_clause(&mut self, _: &Query, goal: &[u32], clause: Clause) -> f32 {
        let input = self.encoder.encode_pair(goal, clause);
        sigmoid(self.scorer.forward_dense(&input, &mut self.encoder.scratch)[0])
            .max(f32::MIN_POSITIVE)
    }
}

/// In tabled search the scorer orders only rules, because scoring a subgoal would require fact
/// lookups.
impl CostModel for EmbeddingScorer<'_> {
    fn estimate_goal(&mut self, _: &Query, _: &[u32]) -> Option<Estimate> {
        None
    }

    fn estimate_rule(&mut self, query: &Query, goal: &[u32], rule: usize) -> Option<Estimate> {
        let risk = -self.score_clause(query, goal, Clause::Rule(rule as u32)).ln();
        Some(Estimate { risk, ..Estimate::UNKNOWN })
    }
}
