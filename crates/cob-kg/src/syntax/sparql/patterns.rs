//! Translation of SPARQL's graph patterns to goals.
//!
//! A join is `,` and a union is `;`. `MINUS` and `NOT EXISTS` are `not`, in which every variable
//! that SPARQL does not share with the outside gets a new name.

use foldhash::{HashMap, HashSet};
use spargebra::algebra::{Expression, GraphPattern, PropertyPathExpression};
use spargebra::term::{TermPattern, TriplePattern};

use super::error::TranslateError;
use super::triples::TripleTranslator;
use crate::graph::vocabulary::Vocabulary;

/// Variables and blank nodes, as SPARQL writes them.
type Variables = HashSet<String>;

/// The variables of the whole query, or of a negated part.
#[derive(Default)]
pub(super) struct Scope {
    /// The name of each variable in the clause.
    names: HashMap<String, String>,
    /// The variables that are bound outside an enclosing `NOT EXISTS`.
    outer_bound: Variables,
    /// The variables that only some branches of a union outside this part bind.
    partial: Variables,
}

/// The goals of a translated pattern.
#[derive(Default)]
pub(super) struct Part {
    goals: Vec<String>,
    /// The variables that every solution binds. `possibly_bound` has those that any solution binds.
    always_bound: Variables,
    possibly_bound: Variables,
}

impl Part {
    fn join_with(mut self, other: Self) -> Self {
        self.goals.extend(other.goals);
        self.always_bound.extend(other.always_bound);
        self.possibly_bound.extend(other.possibly_bound);
        self
    }

    pub fn format_goals(&self) -> Result<String, TranslateError> {
        match self.goals.is_empty() {
            true => Err(TranslateError::unsupported("empty group", "{")),
            false => Ok(self.goals.join(", ")),
        }
    }

    /// The clause's name for a variable that the query selects.
    pub fn get_selected_name(
        &self,
        variable: &str,
        scope: &Scope,
    ) -> Result<String, TranslateError> {
        match scope.names.get(variable) {
            Some(name) if self.always_bound.contains(variable) => Ok(name.clone()),
            _ if self.possibly_bound.contains(variable) => Err(report_partly_bound(variable)),
            _ => Err(TranslateError::new(
                format!("no triple pattern gives {variable} a value"),
                variable,
            )),
        }
    }

    /// Returns the scope of a negated pattern that filters this part.
    fn negated_scope(&self, outer: &Scope) -> Scope {
        let shared = self.always_bound.union(&outer.outer_bound);
        let name = |variable: &String| Some((variable.clone(), outer.names.get(variable)?.clone()));
        Scope {
            names: shared.filter_map(name).collect(),
            outer_bound: outer.outer_bound.clone(),
            partial: self
                .possibly_bound
                .difference(&self.always_bound)
                .chain(&outer.partial)
                .cloned()
                .collect(),
        }
    }
}

fn report_partly_bound(variable: &str) -> TranslateError {
    let message = format!(
        "only some branches of a UNION give {variable} a value, so it can be neither selected nor \
         shared with MINUS or NOT EXISTS"
    );
    TranslateError::new(message, variable)
}

pub(super) struct Translation<'a> {
    pub triples: TripleTranslator<'a>,
}

impl<'a> Translation<'a> {
    pub fn new(vocabulary: &'a Vocabulary) -> Self {
        Self { triples: TripleTranslator::new(vocabulary) }
    }

    pub fn translate_pattern(
        &mut self,
        pattern: &GraphPattern,
        scope: &mut Scope,
    ) -> Result<Part, TranslateError> {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                patterns.iter().try_fold(Part::default(), |all, triple| {
                    Ok(all.join_with(self.translate_triple(triple, scope)?))
                })
            }
            GraphPattern::Join { left, right } => Ok(self
                .translate_pattern(left, scope)?
                .join_with(self.translate_pattern(right, scope)?)),
            GraphPattern::Union { .. } => self.translate_union(pattern, scope),
            GraphPattern::Minus { left, right } => self.translate_minus(left, right, scope),
            GraphPattern::Filter { expr, inner } => {
                let mut part = self.translate_pattern(inner, scope)?;
                self.translate_filter(expr, &mut part, scope).map(|()| part)
            }
            // An aggregate is nested in the `AS` that names it, so its error is reported first.
            GraphPattern::Extend { inner, .. } => self
                .translate_pattern(inner, scope)
                .and(Err(TranslateError::unsupported("BIND or AS", "AS"))),
            other => Err(report_unsupported(other)),
        }
    }

    fn translate_union(
        &mut self,
        mut pattern: &GraphPattern,
        scope: &mut Scope,
    ) -> Result<Part, TranslateError> {
        let mut branches = Vec::new();
        while let GraphPattern::Union { left, right } = pattern {
            branches.push(&**right);
            pattern = left;
        }
        let mut all = self.translate_pattern(pattern, scope)?;
        let mut goals = vec![all.format_goals()?];
        for branch in branches.into_iter().rev() {
            let branch = self.translate_pattern(branch, scope)?;
            goals.push(branch.format_goals()?);
            all.always_bound.retain(|variable| branch.always_bound.contains(variable));
            all.possibly_bound.extend(branch.possibly_bound);
        }
        Ok(Part { goals: vec![format!("({})", goals.join(" ; "))], ..all })
    }

    fn translate_minus(
        &mut self,
        kept: &GraphPattern,
        removed: &GraphPattern,
        scope: &mut Scope,
    ) -> Result<Part, TranslateError> {
        let mut kept = self.translate_pattern(kept, scope)?;
        let removed = self.translate_pattern(removed, &mut kept.negated_scope(scope))?;
        let shared: Vec<_> = removed.possibly_bound.intersection(&kept.possibly_bound).collect();
        if let Some(variable) = shared.iter().filter(|&&v| !removed.always_bound.contains(v)).min()
        {
            return Err(report_partly_bound(variable));
        }
        // Without a shared variable, `MINUS` removes nothing.
        if !shared.is_empty() {
            kept.goals.push(format!("not ({})", removed.format_goals()?));
        }
        Ok(kept)
    }

    fn translate_filter(
        &mut self,
        expression: &Expression,
        part: &mut Part,
        scope: &Scope,
    ) -> Result<(), TranslateError> {
        match expression {
            Expression::And(left, right) => {
                self.translate_filter(left, part, scope)?;
                self.translate_filter(right, part, scope)
            }
            Expression::Not(inner) if let Expression::Exists(negated) = &**inner => {
                let mut inside = part.negated_scope(scope);
                inside.outer_bound.extend(part.always_bound.iter().cloned());
                part.goals.push(format!(
                    "not ({})",
                    self.translate_pattern(negated, &mut inside)?.format_goals()?
                ));
                Ok(())
            }
            Expression::Exists(_) => Err(TranslateError::unsupported("FILTER EXISTS", "FILTER")),
            Expression::FunctionCall(function, _) => {
                Err(TranslateError::unsupported(&format!("FILTER with {function}"), "FILTER"))
            }
            _ => Err(TranslateError::unsupported("FILTER on values", "FILTER")),
        }
    }

    fn translate_triple(
        &mut self,
        triple: &TriplePattern,
        scope: &mut Scope,
    ) -> Result<Part, TranslateError> {
        let mut part = Part::default();
        let subject = self.bind_variable(&triple.subject, &mut part, scope)?;
        let object = self.bind_variable(&triple.object, &mut part, scope)?;
        let goal = self.triples.translate_triple(triple, [subject, object])?;
        Ok(Part { goals: vec![goal], possibly_bound: part.always_bound.clone(), ..part })
    }

    /// If `term` is a variable or a blank node, adds it to those that `part` binds, and returns
    /// its name in the clause.
    fn bind_variable(
        &mut self,
        term: &TermPattern,
        part: &mut Part,
        scope: &mut Scope,
    ) -> Result<Option<String>, TranslateError> {
        if matches!(term, TermPattern::NamedNode(_) | TermPattern::Literal(_)) {
            return Ok(None);
        }
        let variable = term.to_string();
        if scope.partial.contains(&variable) && !scope.names.contains_key(&variable) {
            return Err(report_partly_bound(&variable));
        }
        part.always_bound.insert(variable.clone());
        let name = scope.names.entry(variable).or_insert_with(|| self.triples.create_variable());
        Ok(Some(name.clone()))
    }
}

/// Returns the error for an unsupported `pattern`.
fn report_unsupported(pattern: &GraphPattern) -> TranslateError {
    match pattern {
        // The parser has already turned sequences and inverses into triple patterns.
        GraphPattern::Path { path, .. } => match path {
            PropertyPathExpression::ZeroOrMore(_) => {
                TranslateError::unsupported("zero-or-more path, p*,", "*")
            }
            PropertyPathExpression::OneOrMore(_) => {
                TranslateError::unsupported("one-or-more path, p+,", "+")
            }
            PropertyPathExpression::ZeroOrOne(_) => {
                TranslateError::unsupported("zero-or-one path, p?,", "? ")
            }
            PropertyPathExpression::Alternative(..) => {
                TranslateError::unsupported("alternative path, p|q,", "|")
            }
            _ => TranslateError::unsupported("negated path, !p,", "!"),
        },
        GraphPattern::Group { aggregates, variables, .. } => match aggregates.first() {
            Some((_, aggregate)) => {
                let call = aggregate.to_string();
                let name = call.split('(').next().unwrap_or_default();
                let with = if variables.is_empty() { "" } else { " with GROUP BY" };
                TranslateError::unsupported(&format!("aggregate {name}{with}"), name)
            }
            None => TranslateError::unsupported_keyword("GROUP BY"),
        },
        GraphPattern::LeftJoin { .. } => TranslateError::unsupported_keyword("OPTIONAL"),
        GraphPattern::Graph { .. } => TranslateError::unsupported_keyword("GRAPH"),
        GraphPattern::Values { .. } => TranslateError::unsupported_keyword("VALUES"),
        GraphPattern::OrderBy { .. } => TranslateError::unsupported_keyword("ORDER BY"),
        GraphPattern::Service { .. } => TranslateError::unsupported_keyword("SERVICE"),
        _ => TranslateError::unsupported("subquery, a SELECT within a SELECT,", "SELECT"),
    }
}
