//! The check for entity names that are written as variables, such as `France` for `france`.

use foldhash::HashMap;

use super::ast::{Atom, Goal, GoalKind, Term};
use super::error::QueryError;
use crate::graph::ids::EntityId;
use crate::graph::iri;
use crate::graph::vocabulary::Vocabulary;

/// Rejects a clause with a singleton variable that is named like an entity of `vocabulary`. Such a
/// variable matches every entity, although its author most likely meant one.
///
/// `head` and `body` are the parts of a clause that was parsed from `text`. A variable is a
/// singleton if it occurs once in its scope; the branches of a union are separate scopes. It is
/// compared with each entity's id, display name and local name, ignoring case. These variables are
/// accepted:
///
/// - one that starts with `_`;
/// - a single letter, such as `X`;
/// - a letter and a digit, such as `V1`, unless an entity has exactly that name;
/// - the only answer variable of a query without a head.
///
/// ```
/// use cob_kg::{Dataset, check_singleton_variables, syntax::parse_query};
///
/// let dataset = Dataset::from_triples([("france", "capital", "paris")]);
/// let text = "answer(X) :- capital(France, X).";
/// let (head, body) = parse_query(text)?;
/// let result = check_singleton_variables(text, head.as_ref(), &body, dataset.vocabulary());
/// assert_eq!(&text[result.unwrap_err().span()], "France");
/// # Ok::<(), cob_kg::QueryError>(())
/// ```
///
/// # Errors
/// Returns an error at the first such variable, which names the entity.
pub fn check_singleton_variables(
    text: &str,
    head: Option<&Atom>,
    body: &Goal,
    vocabulary: &Vocabulary,
) -> Result<(), QueryError> {
    let mut has_candidate = false;
    body.for_each_term(&mut |term, _| has_candidate |= term.variable().is_some_and(is_candidate));
    if !has_candidate {
        return Ok(());
    }
    let mut usages = count_usages(body);
    if let Some(head) = head {
        let head = Goal { kind: GoalKind::Atom(head.clone()), span: head.span.clone() };
        head.for_each_term(&mut |term, _| _ = term.variable().map(|name| usages.remove(name)));
    } else {
        let answers =
            usages.iter().filter(|(name, usage)| usage.is_bound && !name.starts_with('_'));
        if let [name] = answers.map(|(&name, _)| name).collect::<Vec<_>>()[..] {
            usages.remove(name);
        }
    }
    let mut singletons: Vec<_> = usages
        .into_iter()
        .filter(|(name, usage)| usage.count_in_scope() == 1 && is_candidate(name))
        .collect();
    singletons.sort_unstable_by_key(|(_, usage)| usage.first_term.span.start);
    for (name, usage) in singletons {
        if let Some(entity) = find_similar_entity(name, vocabulary) {
            let entity = vocabulary.format_entity(entity);
            let message = format!(
                "`{name}` is a singleton variable, which matches anything, and `{entity}` is an \
                 entity; write `{entity}` for the entity, or `_{name}` for a variable"
            );
            return Err(QueryError::new(text, usage.first_term.span.clone(), message));
        }
    }
    Ok(())
}

/// Returns the variables of `body` that have exactly an entity's name and more than two
/// characters. Unless they are singletons they may be intended, so they get only a warning.
pub(super) fn find_entity_named_variables<'a>(
    body: &'a Goal,
    vocabulary: &Vocabulary,
) -> Vec<&'a str> {
    let mut names = Vec::new();
    body.for_each_term(&mut |term, _| {
        names.extend(term.variable().filter(|name| name.len() > 2 && is_candidate(name)));
    });
    names.sort_unstable();
    names.dedup();
    names.retain(|name| vocabulary.find_entity(name) != Ok(None));
    names
}

fn is_candidate(name: &str) -> bool {
    !name.starts_with('_') && name.chars().nth(1).is_some()
}

/// How a goal uses one variable.
struct Usage<'a> {
    first_term: &'a Term,
    /// Whether it occurs outside every negation.
    is_bound: bool,
    /// The maximum number of occurrences in one branch.
    count: usize,
    /// The maximum number of occurrences in one negation that the variable may be local to.
    local_count: usize,
}

impl Usage<'_> {
    fn count_in_scope(&self) -> usize {
        if self.is_bound { self.count } else { self.local_count }
    }
}

fn count_usages(goal: &Goal) -> HashMap<&str, Usage<'_>> {
    let mut usages = HashMap::<&str, Usage>::default();
    let is_union = matches!(goal.kind, GoalKind::Or(_));
    let mut merge = |name, usage| match usages.get_mut(name) {
        None => _ = usages.insert(name, usage),
        Some(total) => {
            let Usage { is_bound, count, local_count, .. } = usage;
            total.is_bound |= is_bound;
            total.count = if is_union { total.count.max(count) } else { total.count + count };
            total.local_count = total.local_count.max(local_count);
        }
    };
    match &goal.kind {
        GoalKind::And(goals) | GoalKind::Or(goals) => {
            goals.iter().flat_map(count_usages).for_each(|(name, usage)| merge(name, usage));
        }
        GoalKind::Not(inner) => {
            for (name, usage) in count_usages(inner) {
                merge(
                    name,
                    Usage { is_bound: false, local_count: usage.count_in_scope(), ..usage },
                );
            }
        }
        _ => goal.for_each_term(&mut |term, _| {
            if let Some(name) = term.variable() {
                merge(name, Usage { first_term: term, is_bound: true, count: 1, local_count: 0 });
            }
        }),
    }
    usages
}

/// Returns an entity whose id, display name or local name is `variable`, ignoring case.
fn find_similar_entity(variable: &str, vocabulary: &Vocabulary) -> Option<EntityId> {
    let exact = vocabulary.find_entity(variable);
    if let Ok(Some(entity)) = exact {
        return Some(entity);
    }
    if exact.is_ok() && matches!(variable.as_bytes(), [_, digit] if digit.is_ascii_digit()) {
        return None;
    }
    let lowercase: Vec<char> = variable.chars().flat_map(char::to_lowercase).collect();
    let matches =
        |name: &str| name.chars().flat_map(char::to_lowercase).eq(lowercase.iter().copied());
    (0..vocabulary.entity_count() as u32).map(EntityId).find(|&entity| {
        let key = vocabulary.entity_key(entity);
        matches(key)
            || matches(vocabulary.entity_name(entity))
            || vocabulary.is_rdf() && iri::local_name(key).is_some_and(matches)
    })
}
