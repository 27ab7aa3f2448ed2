//! Learned guidance for backward chaining.

mod costs;
mod file;
mod keys;
mod scorer;

use cob_compute::{Device, HostMlp};
use foldhash::HashSet;
use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use self::costs::{CostNetwork, LearnedCostModel, train_cost_network};
use self::scorer::EmbeddingScorer;
pub use self::scorer::{Embedding, EmbeddingConfig};
use crate::depth_first::Scorer;
use crate::error::{Error, Result};
use crate::generate::MaterializedModel;
use crate::program::{Program, Query};
use crate::random::Random;
use crate::strategy::Strategy;
use crate::tabled::CostModel;

/// The default number of generated training queries for the default guide.
const DEFAULT_GENERATED_QUERIES: usize = 4000;
/// The maximum number of atoms in one of those queries.
const MAX_GENERATED_ATOMS: usize = 5;
/// The default number of generated one-atom queries for a clause scorer that is given no query.
const DEFAULT_GENERATED_SCORER_QUERIES: usize = 100;
/// The maximum number of user-supplied training queries that are used.
const MAX_TRAINING_QUERIES: usize = 20_000;

/// A trained network that orders the work of backward chaining. It stores no facts or proofs, so a
/// poor or outdated guide can slow a search but cannot change its answers.
///
/// ```
/// use cob_compute::Device;
/// use cob_datalog::{Guide, GuideConfig, Lessons, Options, Program, Prover};
///
/// let text = "e(a, b).  e(b, c).  p(X, Y) :- e(X, Y).  p(X, Z) :- p(X, Y), e(Y, Z).";
/// let program = Program::parse(text)?;
/// let guide = Guide::train(&program, Lessons::default(), &GuideConfig::default(), &Device::cpu())?;
/// let options = Options { first: true, ..Options::default() };
/// let query = program.query("p(a, c)")?;
/// assert_eq!(Prover::new(&program, options).with_guide(&guide).prove(&query)?.len(), 1);
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Guide(GuideKind);

#[derive(Clone, Debug, PartialEq)]
enum GuideKind {
    CostModel(CostNetwork),
    /// An atom embedding, and the scorer that was trained on it.
    ClauseScorer(Embedding, HostMlp),
}

/// The settings of guide training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuideConfig {
    /// The seed of query generation and training.
    pub seed: u64,
    /// The number of queries to generate in addition to the given ones. The default is 4,000 for
    /// [`Guide::train`], and for [`Guide::train_scorer`] 100 if no query is given.
    pub generated: Option<usize>,
    /// Whether the default guide omits the weights of individual constants.
    pub without_constants: bool,
    /// The maximum bytes of the facts that are derived to generate queries. At most 512 MiB are used.
    pub max_memory: Option<u64>,
}

/// The training queries of a guide, and the held-out queries that it must not learn from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lessons<'a> {
    /// Queries that are representative of the workload. The first 20,000 are used.
    pub queries: &'a [Query<'a>],
    /// A given or generated query is excluded if it equals one of these up to variable names. The
    /// default guide does not learn any of their atoms as a subgoal either.
    pub held_out: &'a [Query<'a>],
}

impl<'a> Lessons<'a> {
    /// Returns the given queries followed by `generated`, without the held-out ones.
    fn select_queries<'b>(
        self,
        program: &Program,
        generated: &'b [Query],
    ) -> Result<Vec<&'b Query<'b>>>
    where
        'a: 'b,
    {
        let mut supplied = self.queries.iter().chain(self.held_out);
        if !supplied.all(|query| std::ptr::eq(query.program, program)) {
            return Err(Error::Request(
                "a training or held-out query was parsed by a different `Program` than `program`"
                    .into(),
            ));
        }
        let held_out: HashSet<_> = self.held_out.iter().map(Query::to_canonical_string).collect();
        let candidates = self.queries.iter().take(MAX_TRAINING_QUERIES).chain(generated);
        Ok(candidates.filter(|query| !held_out.contains(&query.to_canonical_string())).collect())
    }
}

impl Guide {
    /// Trains the default guide, a cost model for [`Strategy::Tabled`] and therefore for
    /// [`Strategy::Auto`].
    ///
    /// # Errors
    ///
    /// Returns [`Error::Request`] if a query of `training_queries` belongs to another program,
    /// [`Error::Clause`] if [`Program::check_names`] fails, and [`Error::Compute`] if `device`
    /// fails.
    pub fn train(
        program: &Program,
        training_queries: Lessons,
        config: &GuideConfig,
        device: &Device,
    ) -> Result<Self> {
        let mut model = MaterializedModel::new(program, config.max_memory);
        let random = &mut Random::seed_from_u64(config.seed);
        let generated = model.sample_queries(
            config.generated.unwrap_or(DEFAULT_GENERATED_QUERIES),
            MAX_GENERATED_ATOMS,
            random,
        )?;
        let queries = training_queries.select_queries(program, &generated)?;
        Ok(Self(GuideKind::CostModel(train_cost_network(
            program,
            &mut model,
            &queries,
            training_queries.held_out,
            config.without_constants,
            device,
            random,
        )?)))
    }

    /// Trains a clause scorer on `embedding`, for [`Strategy::New`] or [`Strategy::Previous`].
    /// [`Embedding`] has an example.
    ///
    /// # Errors
    ///
    /// Fails as [`train`](Self::train) does.
    pub fn train_scorer(
        embedding: Embedding,
        program: &Program,
        training_queries: Lessons,
        config: &GuideConfig,
        device: &Device,
    ) -> Result<Self> {
        let default_count =
            if training_queries.queries.is_empty() { DEFAULT_GENERATED_SCORER_QUERIES } else { 0 };
        let generated = match config.generated.unwrap_or(default_count) {
            0 => Vec::new(),
            count => {
                let random = &mut Random::seed_from_u64(config.seed);
                MaterializedModel::new(program, config.max_memory)
                    .sample_queries(count, 1, random)?
            }
        };
        let queries = training_queries.select_queries(program, &generated)?;
        let random = &mut Random::seed_from_u64(config.seed);
        let scorer = scorer::train_scorer(&embedding, program, &queries, device, random)?;
        Ok(Self(GuideKind::ClauseScorer(embedding, scorer)))
    }

    /// Returns the strategy that the guide was trained for. Any guide can order
    /// [`Strategy::Tabled`].
    pub fn strategy(&self) -> Strategy {
        match &self.0 {
            GuideKind::CostModel(_) => Strategy::Tabled,
            GuideKind::ClauseScorer(embedding, _) => embedding.strategy,
        }
    }
}

/// A guide together with its caches for one program.
pub(crate) enum BoundGuide<'a> {
    CostModel(LearnedCostModel<'a>),
    ClauseScorer(EmbeddingScorer<'a>),
}

impl<'a> BoundGuide<'a> {
    pub fn new(guide: &'a Guide, program: &'a Program) -> Self {
        match &guide.0 {
            GuideKind::CostModel(costs) => Self::CostModel(LearnedCostModel::new(costs, program)),
            GuideKind::ClauseScorer(embedding, scorer) => {
                Self::ClauseScorer(EmbeddingScorer::new(embedding, scorer, program))
            }
        }
    }

    pub fn as_cost_model(&mut self) -> &mut dyn CostModel {
        match self {
            Self::CostModel(cost_model) => cost_model,
            Self::ClauseScorer(embedding_scorer) => embedding_scorer,
        }
    }

    /// Returns the clause scorer, if the guide was trained for `strategy`.
    pub fn as_scorer(&mut self, strategy: Strategy) -> Option<&mut dyn Scorer> {
        match self {
            Self::ClauseScorer(embedding_scorer)
                if embedding_scorer.embedding().strategy == strategy =>
            {
                Some(embedding_scorer)
            }
            _ => None,
        }
    }
}
