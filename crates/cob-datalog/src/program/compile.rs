//! The `Program` type and its compilation from text.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cob_kg::syntax::{Clause, NameContext, Span, for_each_clause};
use cob_kg::{QueryError, Vocabulary, check_singleton_variables};

use super::names::NameResolver;
use super::symbols::Symbols;
use crate::error::{Error, Result};
use crate::rule::{PredicateId, Rule, RuleId};
use crate::store::{AtomIndex, Rows, TupleSet};

/// A compiled Datalog program: facts, and rules that are safe and stratified.
///
/// ```
/// use cob_datalog::Program;
///
/// let program = Program::parse("bird(tweety).  flies(X) :- bird(X), not penguin(X).")?;
/// assert_eq!(program.undefined_predicates().collect::<Vec<_>>(), ["penguin/1"]);
///
/// let error = Program::parse("p :- not p.").expect_err("the negation is not stratified");
/// assert!(error.to_string().contains("negation in a cycle"));
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub(crate) text: Arc<String>,
    pub(super) path: Option<PathBuf>,
    pub(super) vocabulary: Option<Arc<Vocabulary>>,
    pub(super) name_context: NameContext,
    pub(crate) symbols: Symbols,
    /// Indexed by predicate id.
    pub(crate) definitions: Vec<Definition>,
    pub(crate) rules: Vec<Rule>,
    /// Indexed by rule id.
    pub(crate) rule_locations: Vec<RuleLocation>,
    pub(crate) head_index: AtomIndex,
    /// The error that [`check_names`](Self::check_names) returns.
    pub(super) name_error: Option<QueryError>,
}

/// The facts and dependency information of one predicate.
#[derive(Clone, Debug, Default)]
pub(crate) struct Definition {
    /// The distinct stated facts, in source order.
    pub facts: Rows,
    pub has_rules: bool,
    pub is_recursive: bool,
    /// The index of the predicate's strongly connected component. A predicate never depends on a
    /// higher stratum.
    pub stratum: u32,
}

/// The location of a rule in the program text.
#[derive(Clone, Debug)]
pub(crate) struct RuleLocation {
    pub span: Span,
    pub line: usize,
    /// The number of facts of the head predicate that precede the rule.
    pub preceding_fact_count: usize,
}

impl Program {
    /// Parses and validates a program. Any `?-` queries in `text` are ignored.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] if a clause is malformed, unsafe or too large, or if a predicate
    /// depends on its own negation.
    pub fn parse(text: &str) -> Result<Self> {
        Self { text: Arc::new(text.into()), ..Self::default() }.compile()
    }

    /// Reads a program from a file, which may be gzipped. `-` is standard input.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Read`] if `path` is unreadable, and otherwise fails as
    /// [`parse`](Self::parse) does.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let text = Arc::new(cob_kg::read_text(path.as_ref())?);
        Self { text, path: Some(path.as_ref().into()), ..Self::default() }.compile()
    }

    /// Returns the source text of the program.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Yields, as `name/arity`, each predicate that a rule uses but that has neither facts nor
    /// rules. Such a predicate is empty, which usually indicates a typo.
    pub fn undefined_predicates(&self) -> impl Iterator<Item = String> {
        let predicates = self.symbols.predicates.iter().zip(&self.definitions);
        let undefined = predicates
            .filter(|(_, definition)| !definition.has_rules && definition.facts.is_empty());
        undefined.map(|(predicate, _)| predicate.to_string())
    }

    /// Checks that no rule uses lower-case names as variables. Parsing cannot decide that, because
    /// a graph may define the names later. Parsing a query and deriving triples also run this
    /// check.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] for the first such rule.
    pub fn check_names(&self) -> Result<()> {
        self.name_error.clone().map_or(Ok(()), |error| Err(self.make_clause_error(error)))
    }

    pub(crate) fn make_clause_error(&self, error: QueryError) -> Error {
        Error::Clause { path: self.path.clone(), error }
    }

    /// Returns true if `predicate` has rules. A predicate that occurs only in a query has none.
    pub(crate) fn has_rules(&self, predicate: PredicateId) -> bool {
        self.definitions.get(predicate as usize).is_some_and(|definition| definition.has_rules)
    }

    /// Compiles the clauses of `self.text`, in addition to any facts loaded from a graph.
    pub(super) fn compile(mut self) -> Result<Self> {
        let result = self.add_clauses().and_then(|()| {
            self.head_index = AtomIndex::new(self.rules.iter().map(|rule| &rule.head));
            self.stratify()
        });
        result.map_err(|error| self.make_clause_error(error))?;
        (0..self.definitions.len()).for_each(|predicate| self.remove_duplicate_facts(predicate));
        self.name_error = self.find_lower_case_variables();
        Ok(self)
    }

    fn add_clauses(&mut self) -> Result<(), QueryError> {
        if let Some(vocabulary) = &self.vocabulary {
            self.name_context = NameContext::for_program(&self.text, vocabulary)?;
        }
        let Self {
            text,
            vocabulary,
            name_context,
            symbols,
            definitions,
            rules,
            rule_locations,
            ..
        } = self;
        let mut resolver =
            NameResolver::new(text, vocabulary.as_deref(), name_context, None, symbols);
        let mut line = 1;
        let mut line_offset = 0;
        let mut row = Vec::new();
        for_each_clause(text, |Clause { head, body, span }| {
            let Some(head) = head else { return Ok(()) };
            if let Some((body, vocabulary)) = body.as_ref().zip(vocabulary.as_deref()) {
                check_singleton_variables(text, Some(&head), body, vocabulary)?;
            }
            let predicate =
                resolver.intern_predicate(head.predicate, head.arguments.len(), &head.span)?;
            let first_id = rules.len() as RuleId;
            let branches =
                body.map(|body| resolver.lower_clause(predicate, &head.arguments, &body, first_id));
            for new_predicate in definitions.len()..resolver.symbols.predicates.len() {
                let facts = Rows::new(resolver.symbols.predicates[new_predicate].arity);
                definitions.push(Definition { facts, ..Definition::default() });
            }
            let definition = &mut definitions[predicate as usize];
            if let Some(branches) = branches {
                line += text[line_offset..span.start].matches('\n').count();
                line_offset = span.start;
                definition.has_rules = true;
                rules.extend(branches?);
                let preceding_fact_count = definition.facts.len();
                rule_locations
                    .resize(rules.len(), RuleLocation { span, line, preceding_fact_count });
            } else {
                for term in head.arguments {
                    row.push(resolver.intern_constant(term)?);
                }
                definition.facts.push(row.drain(..));
            }
            Ok(())
        })
    }

    fn remove_duplicate_facts(&mut self, predicate: usize) {
        let facts = &mut self.definitions[predicate].facts;
        // A graph's triples are strictly sorted, so they need no set to rule out duplicates.
        if facts.iter().is_sorted_by(|a, b| a < b) {
            return;
        }
        let mut seen = TupleSet::new(facts.arity(), self.symbols.constants.len());
        let mut distinct = Rows::new(facts.arity());
        let mut duplicate_indices = Vec::new();
        for (row_index, row) in facts.iter().enumerate() {
            match seen.insert(row.iter().copied()) {
                true => distinct.push(row.iter().copied()),
                false => duplicate_indices.push(row_index),
            }
        }
        *facts = distinct;
        for rule in self.head_index.find_by_predicate(predicate as u32) {
            let fact_count = &mut self.rule_locations[rule].preceding_fact_count;
            *fact_count -= duplicate_indices.partition_point(|row_index| row_index < fact_count);
        }
    }
}
