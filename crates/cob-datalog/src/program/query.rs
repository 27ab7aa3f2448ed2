//! Parsing and validation of queries against a program.

use std::path::{Path, PathBuf};

use cob_kg::syntax::{self, Comparison, Goal, TermKind, parse_datalog_query};
use cob_kg::{QueryError, Vocabulary, check_singleton_variables, read_query_texts};
use foldhash::HashSet;

use super::compile::Program;
use super::names::NameResolver;
use super::symbols::{Predicate, Symbols, get_symbol};
use crate::constant::Constant;
use crate::error::{Error, Result};
use crate::rule::{Literal, PredicateId, QUERY_RULE, Rule};
use crate::term::Term;

/// A query that has been compiled against a program.
///
/// ```
/// let program = cob_datalog::Program::parse("edge(a, b).  edge(b, c).")?;
/// assert_eq!(program.query("edge(X, Y), edge(Y, _)")?.variables(), ["X", "Y"]);
/// assert_eq!(program.query("answer(Y) :- edge(X, Y)")?.variables(), ["Y"]);
/// assert!(program.query("X < 3").is_err());
/// # Ok::<(), cob_datalog::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Query<'p> {
    pub(crate) program: &'p Program,
    text: String,
    variables: Vec<String>,
    /// One rule for each branch of the query. Their heads are the answer tuples, and use no
    /// predicate of the program.
    pub(crate) rules: Vec<Rule>,
    /// The predicates and constants that occur in the query but not in the program.
    pub(crate) symbols: Symbols,
    location: Option<Location>,
}

/// The position of a query in a file of queries.
#[derive(Clone, Debug)]
struct Location {
    path: PathBuf,
    line: usize,
}

fn make_query_error(location: Option<&Location>, error: QueryError) -> Error {
    Error::Clause {
        path: location.map(|location| location.path.clone()),
        error: error.starting_at_line(location.map_or(1, |location| location.line)),
    }
}

impl Program {
    /// Parses a body such as `path(a, X), edge(X, b)`, whose answers give each of its named
    /// variables, or a rule such as `answer(X) :- edge(X, Y)`, whose answers give those of its head.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] if the query is malformed or unsafe, if a singleton variable is
    /// named like an entity of the graph, or if [`check_names`](Self::check_names) fails.
    pub fn query(&self, text: &str) -> Result<Query<'_>> {
        self.parse_query(text, None)
    }

    /// Parses a query that is on line `line` of the file `path`, which its errors then name.
    ///
    /// # Errors
    ///
    /// As for [`query`](Self::query).
    pub fn parse_query_at(&self, text: &str, path: &Path, line: usize) -> Result<Query<'_>> {
        self.parse_query(text, Some(Location { path: path.into(), line }))
    }

    /// Parses a query that software generated, so its variables are not compared with entity names.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Clause`] if the query is malformed or unsafe.
    pub fn parse_generated_query(&self, text: &str) -> Result<Query<'_>> {
        Query::new(self, text, None).map_err(|error| make_query_error(None, error))
    }

    /// Reads a file with a query on each line, or JSON Lines with a `query` field. It may be
    /// gzipped, and `-` is standard input.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Read`] if the file is unreadable, or the error of the first invalid query.
    pub fn read_queries(&self, path: impl AsRef<Path>) -> Result<Vec<Query<'_>>> {
        let path = path.as_ref();
        let texts = read_query_texts(path)?;
        texts.iter().map(|(line, text)| self.parse_query_at(text, path, *line)).collect()
    }

    fn parse_query(&self, text: &str, location: Option<Location>) -> Result<Query<'_>> {
        self.check_names()?;
        match Query::new(self, text, self.vocabulary.as_deref()) {
            Ok(query) => Ok(Query { location, ..query }),
            Err(error) => Err(make_query_error(location.as_ref(), error)),
        }
    }
}

/// Returns the first occurrence of each variable or expression that an answer gives.
fn get_answer_terms(text: &str, head: Option<&syntax::Atom>, body: &Goal) -> Vec<syntax::Term> {
    let mut terms: Vec<_> = head.iter().flat_map(|head| &head.arguments).collect();
    if head.is_none() {
        body.for_each_term(&mut |term, negated| terms.extend((!negated).then_some(term)));
    }
    let mut seen = HashSet::default();
    terms.retain(|term| {
        matches!(term.kind, TermKind::Variable(_) | TermKind::Arithmetic(_))
            && seen.insert(&text[term.span.clone()])
    });
    terms.into_iter().cloned().collect()
}

/// Adds the terms of `body` that are matched by equality, and not only used as bounds of `<`, `<=`,
/// `>` or `>=`.
fn collect_matched_terms(body: &[Literal], terms: &mut HashSet<Term>) {
    for literal in body {
        match literal {
            Literal::Atom(atom) => terms.extend(&atom.terms),
            Literal::Compare(left, Comparison::Equal | Comparison::NotEqual, right) => {
                terms.extend([left, right]);
            }
            Literal::Not(negation) => collect_matched_terms(&negation.body, terms),
            Literal::Compare(..) | Literal::Compute(_) => {}
        }
    }
}

impl<'p> Query<'p> {
    /// Singleton variables are checked against the entities of `checked_names`, if it is given.
    fn new(
        program: &'p Program,
        text: &str,
        checked_names: Option<&Vocabulary>,
    ) -> Result<Self, QueryError> {
        let (head, body) = parse_datalog_query(text)?;
        if let Some(vocabulary) = checked_names {
            check_singleton_variables(text, head.as_ref(), &body, vocabulary)?;
        }
        let terms = get_answer_terms(text, head.as_ref(), &body);
        let mut symbols = Symbols::default();
        let graph = program.vocabulary.as_deref();
        let context = graph.map(|graph| program.name_context.analyze_query(text, &body, graph));
        let context = context.transpose()?.unwrap_or_default();
        let mut resolver =
            NameResolver::new(text, graph, &context, Some(&program.symbols), &mut symbols);
        let rules = resolver.lower_clause(PredicateId::MAX, &terms, &body, QUERY_RULE)?;
        let variables = terms.iter().map(|term| text[term.span.clone()].into()).collect();
        Ok(Self { program, text: text.into(), variables, rules, symbols, location: None })
    }

    /// Returns a query without branches, which gives access to the program's symbols.
    pub(crate) fn empty(program: &'p Program) -> Self {
        Self {
            program,
            text: String::new(),
            variables: Vec::new(),
            rules: Vec::new(),
            symbols: Symbols::default(),
            location: None,
        }
    }

    /// Returns the source text of the query.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Returns the answer variables, in column order.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Yields a warning for each name that is probably mistyped: a predicate that the program lacks
    /// and, over a graph, a symbol that is neither an entity nor in the program, unless it is only
    /// a bound in an ordering comparison.
    pub fn collect_warnings(&self) -> impl Iterator<Item = String> {
        let mut matched = HashSet::default();
        self.rules.iter().for_each(|rule| collect_matched_terms(&rule.body, &mut matched));
        let values = self.program.symbols.constants.len() as u32..;
        let unknown_entities = values.zip(&self.symbols.constants).filter_map(
            move |(value, constant)| match constant {
                Constant::Symbol(name) if matched.contains(&Term::Constant(value)) => {
                    Some(self.program.vocabulary.as_ref()?.entity(name).err()?.to_string())
                }
                _ => None,
            },
        );
        let predicates = self.symbols.predicates.iter();
        predicates.map(|name| format!("nothing defines {name}")).chain(unknown_entities)
    }

    pub(crate) fn make_clause_error(&self, error: QueryError) -> Error {
        make_query_error(self.location.as_ref(), error)
    }

    pub(super) fn get_predicate(&self, predicate: PredicateId) -> &Predicate {
        get_symbol(&self.program.symbols.predicates, &self.symbols.predicates, predicate)
    }
}
