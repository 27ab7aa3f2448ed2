//! The resource limits of a search, and their enforcement.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::goal::FREE;
use crate::rule::RuleId;
use crate::store::TupleSet;
use crate::term::Value;

/// The memory that is counted for each computed integer, which may need an entry in a hash table.
const INTEGER_BYTES: u64 = 32;
/// Time and memory are checked after this many nodes, and after this many units of other work.
const CHECK_INTERVAL: u64 = 4096;

/// The resource limits of one query. `None` means unlimited.
///
/// ```
/// use cob_datalog::{Limits, Options, Program, Prover};
///
/// // This recursion has no bound, so only a limit ends it.
/// let program = Program::parse("n(0).  n(X + 1) :- n(X).")?;
/// let limits = Limits { nodes: Some(100), ..Limits::default() };
/// let query = program.query("n(X)")?;
/// let outcome = Prover::new(&program, Options { limits, ..Options::default() }).prove(&query)?;
/// assert!(!outcome.is_complete());
/// assert_eq!(outcome.nodes, 100);
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The maximum number of nodes. A node is a rule or fact tried against a goal, a tabled answer
    /// consumed, or a fact lookup that leads to neither.
    pub nodes: Option<u64>,
    /// The maximum wall-clock time.
    pub time: Option<Duration>,
    /// The maximum size of derived facts and tables, in bytes. The default is 4 GiB.
    pub memory: Option<u64>,
    /// The maximum number of distinct computed integers that are not constants of the program. It
    /// ends recursion through arithmetic that diverges. The default is 10,000,000.
    pub integers: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { nodes: None, time: None, memory: Some(4 << 30), integers: Some(10_000_000) }
    }
}

/// Why a search ended before it was complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(rename_all = "lowercase")]
pub enum StopReason {
    /// The search reached [`Limits::nodes`].
    #[error("the limit on nodes was reached")]
    Nodes,
    /// The search reached [`Limits::time`].
    #[error("the limit on time was reached")]
    Time,
    /// The search reached [`Limits::memory`].
    #[error("the limit on memory was reached")]
    Memory,
    /// The search reached [`Limits::integers`].
    #[error("the limit on computed integers was reached")]
    Integers,
    /// A depth-first search skipped goals below its maximum depth.
    #[error("the depth-first search reached its limit on depth")]
    Depth,
}

/// Tracks the resources that a search uses, and enforces its [`Limits`].
pub(crate) struct Budget {
    node_count: u64,
    next_check: u64,
    /// The units of work counted by [`Self::count_work`] since its last check.
    work_count: u64,
    max_nodes: u64,
    max_bytes: u64,
    deadline: Option<Instant>,
    max_integers: u64,
    integer_count: u64,
    computed_integers: Option<TupleSet>,
    /// The rules in which an operation has failed.
    failed_rules: BTreeSet<RuleId>,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self {
            node_count: 0,
            next_check: 0,
            work_count: 0,
            max_nodes: limits.nodes.unwrap_or(u64::MAX),
            max_bytes: limits.memory.unwrap_or(u64::MAX),
            deadline: limits.time.and_then(|time| Instant::now().checked_add(time)),
            max_integers: limits.integers.unwrap_or(u64::MAX),
            integer_count: 0,
            computed_integers: None,
            failed_rules: BTreeSet::new(),
        }
    }

    pub fn from_node_limit(max_nodes: u64) -> Self {
        Self::new(&Limits { nodes: Some(max_nodes), ..Limits::default() })
    }

    pub fn node_count(&self) -> u64 {
        self.node_count
    }

    /// Counts a computed integer against the limit, unless it has been computed before.
    pub fn count_integer(&mut self, value: Value) -> Result<(), StopReason> {
        let computed =
            self.computed_integers.get_or_insert_with(|| TupleSet::new(1, FREE as usize));
        self.integer_count += u64::from(computed.insert([value].into_iter()));
        if self.integer_count > self.max_integers { Err(StopReason::Integers) } else { Ok(()) }
    }

    #[cold]
    pub fn record_failed_rule(&mut self, rule: RuleId) {
        self.failed_rules.insert(rule);
    }

    /// Returns the rules in which an operation has failed since the last call.
    pub fn take_failed_rules(&mut self) -> BTreeSet<RuleId> {
        std::mem::take(&mut self.failed_rules)
    }

    /// Counts a node. `get_byte_count` returns the memory in use, and is called only at checks.
    #[inline(always)]
    pub fn count_node(&mut self, get_byte_count: impl FnOnce() -> usize) -> Result<(), StopReason> {
        if self.node_count >= self.next_check {
            self.check_node_limit(get_byte_count())?;
        }
        self.node_count += 1;
        Ok(())
    }

    /// Counts `amount` units of work that are not nodes but take time or memory, such as estimating
    /// the cost of a literal.
    #[inline]
    pub fn count_work(
        &mut self,
        amount: usize,
        get_byte_count: impl FnOnce() -> usize,
    ) -> Result<(), StopReason> {
        self.work_count += amount as u64;
        if self.work_count < CHECK_INTERVAL {
            return Ok(());
        }
        self.work_count = 0;
        self.check_limits(get_byte_count())
    }

    #[cold]
    fn check_node_limit(&mut self, bytes: usize) -> Result<(), StopReason> {
        if self.node_count >= self.max_nodes {
            return Err(StopReason::Nodes);
        }
        self.check_limits(bytes)?;
        self.next_check = self.max_nodes.min(self.node_count + CHECK_INTERVAL);
        Ok(())
    }

    /// Checks the deadline, and compares `bytes` with the memory limit.
    pub fn check_limits(&self, bytes: usize) -> Result<(), StopReason> {
        if bytes as u64 + INTEGER_BYTES * self.integer_count > self.max_bytes {
            Err(StopReason::Memory)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(StopReason::Time)
        } else {
            Ok(())
        }
    }

    /// Runs optional `work` with at most `max_nodes` nodes. Under a node or time limit, which it
    /// could exhaust, it gets no nodes. Its computed integers do not count against the query.
    pub fn run_optional<T>(&mut self, max_nodes: u64, work: impl FnOnce(&mut Self) -> T) -> T {
        let is_unlimited = self.max_nodes == u64::MAX && self.deadline.is_none();
        let integer_count = std::mem::take(&mut self.integer_count);
        let computed_integers = self.computed_integers.take();
        let result = self.run_with_node_limit(if is_unlimited { max_nodes } else { 0 }, work);
        self.integer_count = integer_count;
        self.computed_integers = computed_integers;
        result
    }

    /// Runs `work` with at most `max_nodes` of the remaining nodes.
    pub fn run_with_node_limit<T>(
        &mut self,
        max_nodes: u64,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer_max_nodes = self.max_nodes;
        self.max_nodes = outer_max_nodes.min(self.node_count.saturating_add(max_nodes));
        self.next_check = 0;
        let result = work(self);
        self.max_nodes = outer_max_nodes;
        result
    }
}
