//! Provenance records, and the proof trees that are built from them.

use std::fmt;

use foldhash::HashMap;
use serde::Serialize;

use crate::program::Query;
use crate::rule::Literal;
use crate::store::Interner;
use crate::term::Value;

/// The maximum indentation of a printed tree, which keeps its size linear in the number of steps.
const MAX_INDENT_DEPTH: usize = 24;

/// The first derivation of each recorded atom. Its premises were derived earlier, so the
/// derivations are acyclic. An atom without a derivation is a stated fact.
#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    pub atoms: Interner,
    /// For each atom, the index of its rule and the offset of its slots in `slots`.
    derivations: Vec<Option<(u32, usize)>>,
    slots: Vec<Value>,
}

impl Provenance {
    /// Records `atom` with a rule index and slots, or as a stated fact if `derivation` is `None`.
    /// An earlier record is kept. Returns the atom's id, and whether it is new.
    pub fn record_atom(
        &mut self,
        atom: &[u32],
        derivation: Option<(usize, &[Value])>,
    ) -> (u32, bool) {
        let (id, is_new) = self.atoms.insert(atom);
        if is_new {
            self.derivations.push(derivation.map(|(rule, _)| (rule as u32, self.slots.len())));
            self.slots.extend(derivation.map_or(&[][..], |(_, slots)| slots));
        }
        (id, is_new)
    }

    /// Returns the index of the rule that derived `atom`, and a slice that starts with its slots.
    pub fn find_derivation(&self, atom: &[u32]) -> Option<(usize, &[Value])> {
        let (rule, start) = self.derivations[self.atoms.find_id(atom)? as usize]?;
        Some((rule as usize, &self.slots[start..]))
    }

    pub fn byte_count(&self) -> usize {
        self.atoms.byte_count() + size_of_val(&self.derivations[..]) + size_of_val(&self.slots[..])
    }
}

/// A proof tree, stored as a flat list of steps so that it can be arbitrarily deep and can share
/// subproofs. It displays as an indented tree.
///
/// ```
/// use cob_datalog::{Options, Program, Prover};
///
/// let program = Program::parse("human(ann).  mortal(X) :- human(X).")?;
/// let query = program.query("mortal(Who)")?;
/// let options = Options { explain: true, ..Options::default() };
/// let proof = Prover::new(&program, options).prove(&query)?.proof(0).expect("an answer");
/// assert_eq!(proof.steps.len(), 2);
/// assert_eq!(proof.to_string(), "mortal(ann)  % by the rule on line 1\n  human(ann)\n");
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Proof<'p> {
    /// The indices of the steps that prove the literals of the query.
    pub goals: Vec<usize>,
    /// All steps. Each distinct atom has one.
    pub steps: Vec<Step<'p>>,
}

/// A true literal and its justification.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Step<'p> {
    /// The literal, as in `path(a, c)`.
    #[serde(rename = "claim")]
    pub literal: String,
    /// The justification of the literal.
    #[serde(flatten)]
    pub justification: Justification<'p>,
}

/// The justification of a step of a [`Proof`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "by", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Justification<'p> {
    /// The literal is a fact of the program or a triple of the graph.
    Fact,
    /// The literal is the head of a rule whose body holds.
    Rule {
        /// The rule as it was written.
        rule: &'p str,
        /// The line on which the rule starts.
        line: usize,
        /// The indices of the steps that prove the body.
        premises: Vec<usize>,
    },
    /// The literal is a negation, and the negated goal has no proof.
    Negation,
    /// The literal is a true comparison, or a computation such as `3 = 2 + 1`.
    Comparison,
}

impl<'p> Proof<'p> {
    /// Builds the proof of `answer` from its derivation in `answers` and those of its premises in
    /// `derived`.
    pub(crate) fn new(
        query: &Query<'p>,
        answer: &[Value],
        answers: &Provenance,
        derived: &Provenance,
    ) -> Option<Self> {
        let program = query.program;
        let (branch, slots) = answers.find_derivation(answer)?;
        let mut proof = Self::default();
        let mut step_indices = HashMap::default();
        // Each entry has the step whose premises are missing (`None` for the query), its rule and
        // its slots.
        let mut worklist = vec![(None, &query.rules[branch], slots)];
        while let Some((step, rule, slots)) = worklist.pop() {
            let slots = &slots[..rule.variable_count as usize];
            let mut premise_indices = Vec::new();
            for literal in &rule.body {
                let next_index = proof.steps.len();
                let atom =
                    literal.as_atom().map(|atom| atom.instantiate(slots).collect::<Vec<_>>());
                let derivation = atom.as_ref().and_then(|atom| derived.find_derivation(atom));
                let step_index =
                    atom.map_or(next_index, |atom| *step_indices.entry(atom).or_insert(next_index));
                premise_indices.push(step_index);
                if step_index < next_index {
                    continue;
                }
                let basis = match (literal, derivation) {
                    (_, Some((rule, slots))) => {
                        worklist.push((Some(next_index), &program.rules[rule], slots));
                        let location = &program.rule_locations[rule];
                        let rule = &program.text[location.span.clone()];
                        Justification::Rule { rule, line: location.line, premises: Vec::new() }
                    }
                    (Literal::Atom(_), None) => Justification::Fact,
                    (Literal::Not(_), None) => Justification::Negation,
                    (Literal::Compare(..) | Literal::Compute(_), None) => Justification::Comparison,
                };
                proof.steps.push(Step {
                    literal: query.format_literal(literal, slots),
                    justification: basis,
                });
            }
            match step.map(|step: usize| &mut proof.steps[step].justification) {
                Some(Justification::Rule { premises, .. }) => *premises = premise_indices,
                _ => proof.goals = premise_indices,
            }
        }
        Some(proof)
    }

    /// Yields the lines of the indented tree. A shared subproof is expanded only once.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let mut is_printed = vec![false; self.steps.len()];
        let mut stack: Vec<_> = self.goals.iter().rev().map(|&step| (step, 0)).collect();
        std::iter::from_fn(move || {
            let (step, depth) = stack.pop()?;
            let Step { literal: claim, justification: basis } = self.steps.get(step)?;
            let comment = match basis {
                Justification::Rule { .. } if is_printed[step] => "  % proved above".into(),
                Justification::Rule { line, premises, .. } => {
                    stack.extend(premises.iter().rev().map(|&premise| (premise, depth + 1)));
                    format!("  % by the rule on line {line}")
                }
                _ => String::new(),
            };
            is_printed[step] = true;
            let indent = "  ".repeat(depth.min(MAX_INDENT_DEPTH));
            let level =
                if depth > MAX_INDENT_DEPTH { format!("[{depth}] ") } else { String::new() };
            Some(format!("{indent}{level}{claim}{comment}"))
        })
    }
}

impl fmt::Display for Proof<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines().try_for_each(|line| writeln!(f, "{line}"))
    }
}
