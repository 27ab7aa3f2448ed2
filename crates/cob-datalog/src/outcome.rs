//! The answers to a query.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use crate::constant::Constant;
use crate::limits::StopReason;
use crate::program::{FIRST_COMPUTED, Query};
use crate::proof::{Proof, Provenance};
use crate::store::Rows;
use crate::term::Value;

/// The answers that a search has found so far.
pub(crate) struct AnswerSet {
    /// Distinct answers.
    pub rows: Rows,
    /// The query branch and the slots that derived each answer, if the search records them.
    pub provenance: Provenance,
}

impl AnswerSet {
    pub fn new(query: &Query) -> Self {
        Self { rows: Rows::new(query.variables().len()), provenance: Provenance::default() }
    }

    /// Adds the answer of the query's `branch` under `slots`, unless it is already present.
    pub fn insert_answer(&mut self, query: &Query, branch: usize, slots: &[Value]) {
        let answer: Vec<_> = query.rules[branch].head.instantiate(slots).skip(1).collect();
        if self.provenance.record_atom(&answer, Some((branch, slots))).1 {
            self.rows.push(answer);
        }
    }

    pub fn byte_count(&self) -> usize {
        self.rows.byte_count() + self.provenance.byte_count()
    }
}

/// The sorted answers to a query, with the node count and the completion status of the search.
///
/// ```
/// use cob_datalog::{Options, Program, Prover};
///
/// let program = Program::parse("age(bob, 30).  age(ann, 30).")?;
/// let query = program.query("age(Name, Years)")?;
/// let outcome = Prover::new(&program, Options::default()).prove(&query)?;
/// assert!(outcome.is_complete());
/// let names: Vec<_> = outcome.answers().map(|answer| answer[0].text()).collect();
/// assert_eq!(names, ["ann", "bob"]);
///
/// // `rows` indexes into `constants`, which is `[30, ann, bob]` here.
/// assert_eq!(outcome.rows().collect::<Vec<_>>(), [[1, 0], [2, 0]]);
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Outcome<'a> {
    /// The number of nodes that the search visited.
    pub nodes: u64,
    /// The limit that ended the search early, if any. The answers are then true, but may be
    /// incomplete.
    pub stop_reason: Option<StopReason>,
    query: &'a Query<'a>,
    /// The constants that occur in the answers, in order.
    constants: Vec<(Cow<'a, Constant>, Value)>,
    /// The answers, as indices into `constants`.
    rows: Rows,
    /// The derivations, if the caller asked for proofs.
    provenance: Option<OutcomeProvenance>,
}

#[derive(Debug)]
struct OutcomeProvenance {
    answers: Provenance,
    /// The derivations of the atoms that the answers depend on.
    derived: Arc<Provenance>,
}

impl<'a> Outcome<'a> {
    /// `ranks` is scratch space that holds only zeros before and after.
    pub(crate) fn new(
        query: &'a Query<'a>,
        AnswerSet { mut rows, provenance }: AnswerSet,
        derived: Option<Arc<Provenance>>,
        ranks: &mut Vec<u32>,
    ) -> Self {
        ranks.resize(query.constant_count(), 0);
        let mut computed_ranks = HashMap::default();
        let mut constants = Vec::new();
        for &mut value in rows.values_mut() {
            if std::mem::replace(get_rank(ranks, &mut computed_ranks, value), 1) == 0 {
                constants.push((query.get_constant(value), value));
            }
        }
        constants.sort_unstable();
        for (rank, &(_, value)) in (0..).zip(&constants) {
            *get_rank(ranks, &mut computed_ranks, value) = rank;
        }
        for value in rows.values_mut() {
            *value = *get_rank(ranks, &mut computed_ranks, *value);
        }
        for &(_, value) in constants.iter().filter(|(_, value)| *value < FIRST_COMPUTED) {
            ranks[value as usize] = 0;
        }
        rows.radix_sort(constants.len());
        let provenance = derived.map(|derived| OutcomeProvenance { answers: provenance, derived });
        Self { nodes: 0, stop_reason: None, query, constants, rows, provenance }
    }

    /// Returns true if no limit ended the search early.
    pub fn is_complete(&self) -> bool {
        self.stop_reason.is_none()
    }

    /// Returns the number of answers. A true query without variables has one.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Returns true if there is no answer.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Yields the values of each answer, in the order of [`Query::variables`].
    pub fn answers(&self) -> impl ExactSizeIterator<Item = Vec<&Constant>> {
        let constant = |&rank: &u32| &*self.constants[rank as usize].0;
        self.rows.iter().map(move |row| row.iter().map(constant).collect())
    }

    /// Yields the distinct constants of the answers, in sorted order.
    pub fn constants(&self) -> impl ExactSizeIterator<Item = &Constant> {
        self.constants.iter().map(|(constant, _)| &**constant)
    }

    /// Yields each answer as indices into [`constants`](Self::constants). Unlike
    /// [`answers`](Self::answers), it does not allocate for each row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        self.rows.iter()
    }

    /// Returns the proof of the answer at `answer_index`, if it exists and
    /// [`Options::explain`](crate::Options::explain) was set.
    pub fn proof(&self, answer_index: usize) -> Option<Proof<'a>> {
        let OutcomeProvenance { answers, derived } =
            self.provenance.as_ref().filter(|_| answer_index < self.len())?;
        let row = self.rows.get(answer_index).iter().map(|&rank| self.constants[rank as usize].1);
        Proof::new(self.query, &row.collect::<Vec<_>>(), answers, derived)
    }
}

/// Returns the rank of `value`: in `ranks` for a constant, in `computed_ranks` for a computed integer.
#[inline]
fn get_rank<'a>(
    ranks: &'a mut [u32],
    computed_ranks: &'a mut HashMap<Value, u32>,
    value: Value,
) -> &'a mut u32 {
    ranks.get_mut(value as usize).unwrap_or_else(|| computed_ranks.entry(value).or_default())
}
