//! Name resolution: assigns ids to the predicates and constants of parsed clauses.

use cob_kg::syntax::{self, NameContext, Span, TermKind, normalize_nfc};
use cob_kg::{NameError, QueryError, RelationId, Vocabulary};

use super::literals::get_entity_constant;
use super::numeral;
use super::symbols::{Predicate, Symbols, intern_symbol};
use crate::constant::Constant;
use crate::expression::Expression;
use crate::limits::StopReason;
use crate::rule::PredicateId;
use crate::term::Value;

/// The maximum number of literals in a conjunction, including negated ones, and of arguments in an
/// atom.
pub(super) const MAX_WIDTH: usize = 1000;

pub(super) type Result<T> = std::result::Result<T, QueryError>;

/// Interns the predicates and constants of one source text.
pub(super) struct NameResolver<'a> {
    pub text: &'a str,
    graph: Option<&'a Vocabulary>,
    context: &'a NameContext,
    /// The program's names, if the text is a query.
    base: Option<&'a Symbols>,
    pub symbols: &'a mut Symbols,
    /// A cache of the ids of small integers, which are most of the constants of large programs.
    small_integer_ids: Vec<Option<Value>>,
}

impl<'a> NameResolver<'a> {
    pub fn new(
        text: &'a str,
        graph: Option<&'a Vocabulary>,
        context: &'a NameContext,
        base: Option<&'a Symbols>,
        symbols: &'a mut Symbols,
    ) -> Self {
        Self { text, graph, context, base, symbols, small_integer_ids: Vec::new() }
    }

    pub fn make_error(&self, span: &Span, message: impl ToString) -> QueryError {
        QueryError::new(self.text, span.clone(), message)
    }

    pub fn intern_predicate(
        &mut self,
        name: String,
        arity: usize,
        span: &Span,
    ) -> Result<PredicateId> {
        if arity > MAX_WIDTH {
            return Err(self.make_error(
                span,
                format!("an atom has at most {MAX_WIDTH} arguments, and this one has {arity}"),
            ));
        }
        let mut name = normalize_nfc(name.into());
        if let Some(graph) = self.graph.filter(|_| arity == 2)
            && let Some(relation) =
                graph.find_relation(&name).map_err(|error| self.make_error(span, error))?
        {
            name = graph.relation_name(relation).into();
        }
        let predicate = Predicate { name: name.into(), arity };
        Ok(intern_symbol(
            self.base.map(|base| &base.predicates),
            &mut self.symbols.predicates,
            predicate,
        ))
    }

    /// Returns the id of a constant. A variable is reported as an unsafe fact.
    pub fn intern_constant(&mut self, term: syntax::Term) -> Result<Value> {
        let small_integer = match term.kind {
            TermKind::Integer(integer) if self.graph.is_none() => usize::try_from(integer).ok(),
            _ => None,
        };
        let Some(index) = small_integer.filter(|&index| index < self.text.len() / 8) else {
            return self.resolve_constant(term);
        };
        self.small_integer_ids.resize(self.small_integer_ids.len().max(index + 1), None);
        let value =
            self.small_integer_ids[index].map_or_else(|| self.resolve_constant(term), Ok)?;
        self.small_integer_ids[index] = Some(value);
        Ok(value)
    }

    /// Returns the RDF literal that the second of two `arguments` denotes by its value, if
    /// `predicate` is a relation of the graph that has only literal objects.
    pub fn find_literal_object(
        &self,
        predicate: PredicateId,
        arguments: &[syntax::Term],
    ) -> Result<Option<Value>> {
        let Some(graph) = self.graph else { return Ok(None) };
        let [_, object] = arguments else { return Ok(None) };
        let name = match &object.kind {
            TermKind::Symbol(name) => name,
            TermKind::Integer(_) => &self.text[object.span.clone()],
            _ => return Ok(None),
        };
        let literal = graph.find_literal_object(name, RelationId(predicate));
        Ok(literal.map_err(|error| self.make_error(&object.span, error))?.map(|entity| entity.0))
    }

    /// Evaluates an expression in a fact.
    fn evaluate_ground(&self, term: &syntax::Term) -> Result<i64> {
        let mut variable = None;
        let expression = Expression::from_syntax(term, &mut |operand| {
            variable.get_or_insert(operand.span.clone());
            0
        });
        if let Some(span) = variable {
            return Err(self.make_unsafe_fact_error(&span));
        }
        expression.evaluate(&|_| None).map_err(|error| self.make_error(&term.span, error))
    }

    fn make_unsafe_fact_error(&self, span: &Span) -> QueryError {
        let name = &self.text[span.clone()];
        self.make_error(
            span,
            format!(
                "unsafe fact: nothing binds the variable {name}; if it is a name, put it in quotes"
            ),
        )
    }

    fn resolve_constant(&mut self, mut term: syntax::Term) -> Result<Value> {
        let span = term.span.clone();
        let source_text = &self.text[span.clone()];
        let is_computed = matches!(term.kind, TermKind::Arithmetic(_));
        let is_bad_numeral = matches!(&term.kind, TermKind::Symbol(name) if name == source_text)
            && numeral::is_numeral(source_text);
        self.context.rewrite_term(&mut term);
        let mut constant = match term.kind {
            TermKind::Integer(integer) => Constant::Integer(integer),
            TermKind::Symbol(_) if is_bad_numeral => {
                let message = format!(
                    "{source_text:.60} is not an integer of 64 bits in plain digits, and there are no other numbers; if it is a name, put it in quotes"
                );
                return Err(self.make_error(&span, message));
            }
            TermKind::Symbol(name) => Constant::Symbol(normalize_nfc(name.into()).into()),
            TermKind::Arithmetic(_) => Constant::Integer(self.evaluate_ground(&term)?),
            TermKind::Variable(_) | TermKind::Wildcard => {
                return Err(self.make_unsafe_fact_error(&span));
            }
        };
        if let Some(vocabulary) = self.graph.filter(|_| !is_computed) {
            constant = resolve_entity(vocabulary, constant, source_text)
                .map_err(|error| self.make_error(&span, error))?;
        }
        // Relations that a program has computed outlive the query, so an integer that only the
        // query contains needs the value that a computation would give it.
        if let Some(base) = self.base.filter(|base| base.has_arithmetic)
            && let Constant::Integer(integer) = constant
            && !base.constants.contains(&constant)
        {
            return base
                .integers
                .encode_integer(integer)
                .ok_or_else(|| self.make_error(&span, StopReason::Integers));
        }
        Ok(intern_symbol(
            self.base.map(|base| &base.constants),
            &mut self.symbols.constants,
            constant,
        ))
    }
}

/// Returns the entity that `constant` names, or else `constant` itself. A symbol matches an id or a
/// display name. Unquoted digits match only an id, so that they remain numbers in comparisons.
fn resolve_entity(
    vocabulary: &Vocabulary,
    constant: Constant,
    source_text: &str,
) -> std::result::Result<Constant, NameError> {
    let name = if let Constant::Symbol(name) = &constant { name } else { source_text };
    if let Some(entity) = vocabulary.entity_by_key(name) {
        Ok(get_entity_constant(vocabulary, entity))
    } else if matches!(constant, Constant::Symbol(_))
        && let Some(entity) = vocabulary.find_entity(name)?
    {
        Ok(get_entity_constant(vocabulary, entity))
    } else {
        Ok(constant)
    }
}
