//! The magic-sets transformation, which derives only the facts that a query's bound arguments can
//! reach.
//!
//! A predicate that is called with bound arguments gets an *adorned* version, and a *magic
//! relation* that holds the values of those arguments. The adorned rules fire only for values in
//! the magic relation. Negated predicates are fully materialized, which keeps the rules stratified.

use foldhash::{HashMap, HashSet};

use super::fixpoint::{FACT_RULE_INDEX, RuleSource};
use super::order::{estimate_ordering_work, order_literals};
use super::tail::is_tail_recursive;

use crate::limits::{Budget, StopReason};
use crate::program::Query;
use crate::rule::{Atom, Literal, PredicateId, QUERY_RULE, Rule, for_each_atom};
use crate::term::Term;

/// A predicate that would need more adornments than this is fully materialized instead.
const MAX_ADORNMENTS: usize = 8;
/// Bindings are passed from at most this many literals, because each magic rule repeats them.
const MAX_PREFIX_LITERALS: usize = 32;
/// The row count that join ordering assumes for a derived relation.
const ASSUMED_DERIVED_ROWS: f32 = 1e12;

/// The rewritten rules of a query. The ids of their relations follow those of the program.
#[derive(Default)]
pub(super) struct MagicProgram {
    pub rules: Vec<(Rule, RuleSource)>,
    /// The arity of each new relation.
    pub arities: Vec<usize>,
    /// The new relation that receives the answers.
    pub answer_relation: PredicateId,
    /// The predicates of the program that must be materialized first.
    pub required_predicates: HashSet<PredicateId>,
    pub adornments: HashMap<PredicateId, Vec<AdornedPredicate>>,
}

/// A predicate specialized for one pattern of bound arguments.
#[derive(Clone)]
pub(super) struct AdornedPredicate {
    pub bound: Vec<bool>,
    pub relation: PredicateId,
    /// `None` if no argument is bound.
    pub magic_relation: Option<PredicateId>,
    /// The arguments of the only call, if the predicate is tail-recursive. Answers are then stored
    /// only for that call, and not for each intermediate goal.
    tail_call_terms: Option<Box<[Term]>>,
}

struct Rewriter<'a> {
    query: &'a Query<'a>,
    is_materialized: &'a dyn Fn(PredicateId) -> bool,
    explain: bool,
    budget: &'a mut Budget,
    output: MagicProgram,
    worklist: Vec<(PredicateId, AdornedPredicate)>,
}

/// Rewrites the rules that `query` needs, except those of predicates for which `is_materialized` is
/// true. With `explain`, tail recursion is optimized only for the query's own atoms, because only
/// their proofs are reconstructed.
pub(super) fn rewrite_with_magic_sets(
    query: &Query,
    is_materialized: &dyn Fn(PredicateId) -> bool,
    explain: bool,
    budget: &mut Budget,
) -> Result<MagicProgram, StopReason> {
    let program = query.program;
    let arities = query.symbols.predicates.iter().map(|undefined| undefined.arity).collect();
    let output = MagicProgram { arities, ..MagicProgram::default() };
    let mut rewriter =
        Rewriter { query, is_materialized, explain, budget, output, worklist: Vec::new() };
    let relation = rewriter.add_relation(query.variables().len());
    rewriter.output.answer_relation = relation;
    let answers = AdornedPredicate {
        bound: Vec::new(),
        relation,
        magic_relation: None,
        tail_call_terms: None,
    };
    for (branch, rule) in query.rules.iter().enumerate() {
        rewriter.rewrite_rule(rule, RuleSource::Branch(branch), &answers)?;
    }
    while let Some((predicate, adorned)) = rewriter.worklist.pop() {
        for rule in program.head_index.find_by_predicate(predicate) {
            rewriter.rewrite_rule(&program.rules[rule], adorned.get_source(rule), &adorned)?;
        }
        let facts = &program.definitions[predicate as usize].facts;
        if !facts.is_empty() {
            let variable_count = facts.arity() as u32;
            let fact_atom =
                Atom { predicate, terms: (0..variable_count).map(Term::Variable).collect() };
            let head = adorned.make_head(&fact_atom);
            let body = adorned
                .make_magic_atom(&fact_atom)
                .into_iter()
                .chain([fact_atom])
                .map(Literal::Atom)
                .collect();
            rewriter.output.rules.push((
                Rule { id: QUERY_RULE, head, body, variable_count },
                adorned.get_source(FACT_RULE_INDEX),
            ));
        }
    }
    Ok(rewriter.output)
}

impl AdornedPredicate {
    /// Returns the source of `rule`, which is a rule index or [`FACT_RULE_INDEX`], in this
    /// adornment.
    fn get_source(&self, rule: usize) -> RuleSource {
        match self.tail_call_terms {
            Some(_) => RuleSource::TailRecursive(rule),
            None if rule == FACT_RULE_INDEX => RuleSource::Auxiliary,
            None => RuleSource::Rule(rule),
        }
    }

    /// Returns the magic atom for `atom`, which holds its bound arguments.
    fn make_magic_atom(&self, atom: &Atom) -> Option<Atom> {
        let terms = atom.terms.iter().zip(&self.bound).filter(|(_, bound)| **bound);
        Some(Atom {
            predicate: self.magic_relation?,
            terms: terms.map(|(term, _)| *term).collect(),
        })
    }

    /// Returns the adorned head for a rule whose original head is `atom`.
    fn make_head(&self, atom: &Atom) -> Atom {
        let term = |(position, &term): (usize, &Term)| match &self.tail_call_terms {
            Some(call_terms) if self.bound[position] => call_terms[position],
            _ => term,
        };
        Atom { predicate: self.relation, terms: atom.terms.iter().enumerate().map(term).collect() }
    }
}

impl Rewriter<'_> {
    fn add_relation(&mut self, arity: usize) -> PredicateId {
        self.output.arities.push(arity);
        (self.query.program.definitions.len() + self.output.arities.len() - 1) as PredicateId
    }

    /// Adds `rule` to `adorned`, and adds a magic rule for each call with bound arguments in its
    /// body.
    fn rewrite_rule(
        &mut self,
        rule: &Rule,
        source: RuleSource,
        adorned: &AdornedPredicate,
    ) -> Result<(), StopReason> {
        self.budget.count_work(estimate_ordering_work(&rule.body), || 0)?;
        let program = self.query.program;
        let allows_tail_calls = !self.explain || matches!(source, RuleSource::Branch(_));
        let magic_atom = adorned.make_magic_atom(&rule.head);
        let mut bound = vec![false; rule.variable_count as usize];
        magic_atom.iter().flat_map(Atom::variables).for_each(|variable| bound[variable] = true);
        let mut body: Vec<_> = magic_atom.into_iter().map(Literal::Atom).collect();
        let fan_out = |atom: &Atom, bound: &[bool]| {
            let size = match program.definitions.get(atom.predicate as usize) {
                Some(definition) if definition.has_rules => ASSUMED_DERIVED_ROWS,
                definition => definition.map_or(0.0, |definition| definition.facts.len() as f32),
            };
            let free_count = atom.terms.iter().filter(|term| !term.is_bound(bound)).count();
            size.powf(free_count.max(1) as f32 / atom.terms.len().max(1) as f32)
        };
        let mut head = adorned.make_head(&rule.head);
        let is_ready = |literal: &Literal, bound: &[bool], earlier: &[usize]| {
            literal.is_ready(|term| term.is_bound(bound))
                && (!matches!(literal, Literal::Compute(_))
                    || rule.has_proved_operands(literal, |index| earlier.contains(&index)))
        };
        for position in order_literals(&rule.body, None, bound.clone(), fan_out, is_ready) {
            let mut literal = rule.body[position].clone();
            match &mut literal {
                Literal::Atom(atom)
                    if adorned.tail_call_terms.is_some()
                        && atom.predicate == rule.head.predicate =>
                {
                    head = adorned.make_magic_atom(atom).unwrap_or(head);
                    continue;
                }
                Literal::Atom(atom) if program.has_rules(atom.predicate) => {
                    let is_prefix_short = body.len() <= MAX_PREFIX_LITERALS;
                    match is_prefix_short
                        .then(|| self.get_or_create_adornment(atom, &bound, allows_tail_calls))
                        .flatten()
                    {
                        Some(callee) => {
                            self.add_magic_rule(callee.make_magic_atom(atom), &body, rule);
                            atom.predicate = callee.relation;
                        }
                        None => _ = self.output.required_predicates.insert(atom.predicate),
                    }
                }
                Literal::Not(negation) => for_each_atom(&negation.body, &mut |atom, _| {
                    self.output
                        .required_predicates
                        .extend(Some(atom.predicate).filter(|&p| program.has_rules(p)));
                }),
                _ => {}
            }
            literal.for_each_variable(|variable| bound[variable] = true);
            body.push(literal);
        }
        self.output.rules.push((Rule { head, body, ..*rule }, source));
        Ok(())
    }

    fn add_magic_rule(&mut self, head: Option<Atom>, body: &[Literal], rule: &Rule) {
        if let Some(head) =
            head.filter(|head| body.first().and_then(Literal::as_atom) != Some(head))
        {
            self.output
                .rules
                .push((Rule { head, body: body.to_vec(), ..*rule }, RuleSource::Auxiliary));
        }
    }

    /// Returns the adornment that serves `call`, or `None` if the predicate should be fully
    /// materialized.
    fn get_or_create_adornment(
        &mut self,
        call: &Atom,
        bound: &[bool],
        allows_tail_calls: bool,
    ) -> Option<AdornedPredicate> {
        let program = self.query.program;
        let predicate = call.predicate;
        let bound: Vec<_> = call.terms.iter().map(|term| term.is_bound(bound)).collect();
        let bound_count = bound.iter().filter(|&&bound| bound).count();
        let is_recursive = program.definitions[predicate as usize].is_recursive;
        if (self.is_materialized)(predicate)
            || (bound_count == 0 && (is_recursive || bound.is_empty()))
        {
            return None;
        }
        let adornments =
            self.output.adornments.get(&predicate).map_or(&[][..], |adornments| adornments);
        let covers_call = |adorned: &&AdornedPredicate| match &adorned.tail_call_terms {
            Some(call_terms) => {
                allows_tail_calls && *call_terms == call.terms && adorned.bound == bound
            }
            None => adorned
                .bound
                .iter()
                .zip(&bound)
                .all(|(is_required, is_available)| is_required <= is_available),
        };
        if let Some(adorned) = adornments.iter().find(covers_call) {
            return Some(adorned.clone());
        } else if adornments.len() == MAX_ADORNMENTS {
            return None;
        }
        let is_constant_or_free =
            |(term, &bound): (&Term, &bool)| bound == term.as_variable().is_none();
        let is_tail_call = allows_tail_calls
            && is_recursive
            && adornments.len() < MAX_ADORNMENTS / 2
            && call.terms.iter().zip(&bound).all(is_constant_or_free)
            && is_tail_recursive(program, predicate, &bound);
        let adorned = AdornedPredicate {
            relation: self.add_relation(bound.len()),
            magic_relation: (bound_count > 0).then(|| self.add_relation(bound_count)),
            tail_call_terms: is_tail_call.then(|| call.terms.clone()),
            bound,
        };
        self.output.adornments.entry(predicate).or_default().push(adorned.clone());
        self.worklist.push((predicate, adorned.clone()));
        Some(adorned)
    }
}
