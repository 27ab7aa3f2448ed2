//! The prover, which dispatches each query to a search strategy.

use std::fmt;

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::depth_first::{DepthFirstSearch, IndexedFacts};
use crate::error::{Error, Result};
use crate::forward::ForwardEngine;
use crate::guide::{BoundGuide, Guide};
use crate::limits::{Budget, Limits, StopReason};
use crate::outcome::{AnswerSet, Outcome};
use crate::program::{Program, Query};
use crate::proof::Provenance;
use crate::rule::{QUERY_RULE, RuleId};
use crate::strategy::Strategy;
use crate::tabled::TabledEngine;
use crate::verify::verify_rules;

/// After this many nodes without an answer, [`Strategy::Auto`] falls back to forward chaining,
/// whose nodes are much cheaper.
const MAX_AUTO_TABLED_NODES: u64 = 200_000;
/// The node limit of a depth-first search that has neither a node limit nor a time limit.
const DEFAULT_MAX_DEPTH_FIRST_NODES: u64 = 1_000_000;

/// The settings of a [`Prover`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// The evaluation algorithm.
    pub strategy: Strategy,
    /// Whether the search stops at its first answer.
    pub first: bool,
    /// Whether to record the derivations that [`Outcome::proof`] needs.
    pub explain: bool,
    /// The resource limits, which apply to each query separately.
    pub limits: Limits,
}

/// Answers queries to one program. It caches indexes, and the relations that forward chaining has
/// materialized, between queries. Backward chaining starts each query with empty tables.
///
/// ```
/// use cob_datalog::{Options, Program, Prover};
///
/// let program = Program::parse("n(1).  n(7).  n(3).  max(X) :- n(X), not (n(Y), Y > X).")?;
/// let mut prover = Prover::new(&program, Options::default());
/// assert_eq!(prover.prove(&program.query("max(7)")?)?.len(), 1);
/// assert!(prover.prove(&program.query("max(3)")?)?.is_empty());
/// assert!(prover.prove(&program.query("n(X), Y = 10 / (X - 1)")?).is_err());
/// # Ok::<(), cob_datalog::Error>(())
/// ```
pub struct Prover<'p> {
    program: &'p Program,
    options: Options,
    guidance: Option<BoundGuide<'p>>,
    forward: Option<ForwardEngine<'p>>,
    tabled: Option<TabledEngine<'p>>,
    indexed_facts: IndexedFacts,
    ranks: Vec<u32>,
    /// The rules of the program that are known to have no failing instance.
    verified_rules: HashSet<RuleId>,
}

/// The output of one search.
struct SearchResult {
    status: Result<(), StopReason>,
    answers: AnswerSet,
    /// The derivations of intermediate atoms, if the search recorded them.
    derived: Option<Arc<Provenance>>,
}

impl<'p> Prover<'p> {
    /// Creates a prover without a guide.
    pub fn new(program: &'p Program, options: Options) -> Self {
        Self {
            program,
            options,
            guidance: None,
            forward: None,
            tabled: None,
            indexed_facts: IndexedFacts::default(),
            ranks: Vec::new(),
            verified_rules: HashSet::default(),
        }
    }

    /// Uses `guide` to order backward chaining. The guide may have been trained on another version
    /// of the program, and it never changes the set of answers.
    pub fn with_guide(self, guide: &'p Guide) -> Self {
        Self { guidance: Some(BoundGuide::new(guide, self.program)), ..self }
    }

    /// Searches for the answers to `query`. Reaching a limit is not an error: see
    /// [`Outcome::is_complete`].
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] if an operation fails, such as a division by zero, and
    /// [`Error::Request`] if the query or the guide does not fit the program or the strategy.
    pub fn prove<'a>(&mut self, query: &'a Query<'a>) -> Result<Outcome<'a>> {
        if !std::ptr::eq(query.program, self.program) {
            return Err(Error::Request(
                "the query was parsed by a different `Program` than the prover's".into(),
            ));
        }
        let Options { strategy, first, explain, limits } = self.options;
        let mut budget = Budget::new(&limits);
        let SearchResult { mut status, mut answers, derived } = match strategy {
            Strategy::Auto if first => self.search_tabled_then_forward(query, &mut budget),
            Strategy::Auto | Strategy::Forward => self.search_forward(query, &mut budget),
            Strategy::Tabled => self.search_tabled(query, &mut budget),
            Strategy::Standard | Strategy::Previous | Strategy::New => {
                let is_limited = limits.nodes.is_some() || limits.time.is_some();
                let max_nodes = if is_limited { u64::MAX } else { DEFAULT_MAX_DEPTH_FIRST_NODES };
                budget.run_with_node_limit(max_nodes, |budget| {
                    self.search_depth_first(query, budget)
                })?
            }
        };
        match self.verify_failed_rules(query, &mut budget) {
            // An unverified failure may have made a negation true, so no answer is certain.
            Err(Error::Limit(stop)) => {
                status = Err(stop);
                answers = AnswerSet::new(query);
            }
            result => result?,
        }
        let mut outcome =
            Outcome::new(query, answers, derived.filter(|_| explain), &mut self.ranks);
        outcome.nodes = budget.node_count();
        outcome.stop_reason = status.err().filter(|_| !first || outcome.is_empty());
        Ok(outcome)
    }

    /// Returns an error if an operation that failed during the search was not guarded.
    fn verify_failed_rules(&mut self, query: &Query, budget: &mut Budget) -> Result<()> {
        let mut rules = budget.take_failed_rules();
        rules.retain(|rule| !self.verified_rules.contains(rule));
        if rules.is_empty() {
            return Ok(());
        }
        // The derived relations may depend on a failed operation, and verification needs their
        // memory.
        self.forward = None;
        verify_rules(query, &rules, budget)?;
        self.verified_rules.extend(rules.range(..QUERY_RULE));
        Ok(())
    }

    /// Runs a short tabled search, then forward chaining, and a tabled search again if forward
    /// chaining exceeds the memory limit.
    fn search_tabled_then_forward(&mut self, query: &Query, budget: &mut Budget) -> SearchResult {
        match budget
            .run_with_node_limit(MAX_AUTO_TABLED_NODES, |budget| self.search_tabled(query, budget))
        {
            SearchResult { status: Err(StopReason::Nodes | StopReason::Memory), .. } => {}
            result => return result,
        }
        match self.search_forward(query, budget) {
            SearchResult { status: Err(StopReason::Memory), answers, .. }
                if answers.rows.is_empty() =>
            {
                self.search_tabled(query, budget)
            }
            result => result,
        }
    }

    fn search_forward(&mut self, query: &Query, budget: &mut Budget) -> SearchResult {
        let Options { first, explain, .. } = self.options;
        let forward = self.forward.get_or_insert_with(|| ForwardEngine::new(self.program, explain));
        let mut answers = AnswerSet::new(query);
        let status = forward.solve_query(query, first, budget, &mut answers);
        SearchResult { status, answers, derived: forward.provenance.clone() }
    }

    fn search_tabled(&mut self, query: &Query, budget: &mut Budget) -> SearchResult {
        let tabled = self.tabled.get_or_insert_with(|| TabledEngine::new(self.program));
        let cost_model = self.guidance.as_mut().map(|guidance| guidance.as_cost_model() as _);
        let mut answers = AnswerSet::new(query);

        let (status, derived) =
            tabled.solve_query(query, cost_model, self.options.first, budget, &mut answers);
        SearchResult { status, answers, derived: Some(Arc::new(derived)) }
    }

    fn search_depth_first(&mut self, query: &Query, budget: &mut Budget) -> Result<SearchResult> {
        let strategy = self.options.strategy;
        let scorer = self.guidance.as_mut().and_then(|guidance| guidance.as_scorer(strategy));
        if scorer.is_none() && strategy != Strategy::Standard {
            let message =
                format!("the strategy `{strategy}` needs a guide that was trained for it");
            return Err(Error::Request(message));
        }
        let scorer = scorer.map(|scorer| scorer as _);
        let mut search = DepthFirstSearch::new(query, &mut self.indexed_facts, scorer, budget);
        let status = search.solve_query(self.options.first);
        Ok(SearchResult {
            status,
            answers: search.answers,
            derived: Some(Arc::new(search.derived)),
        })
    }
}

impl fmt::Debug for Prover<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prover").field("options", &self.options).finish_non_exhaustive()
    }
}
