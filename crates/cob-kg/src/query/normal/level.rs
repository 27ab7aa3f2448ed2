//! Minimizing each level of a tree, with the implications between its atoms.

use super::factor::factor_cubes;
use super::implicants::{
    ALLOCATION_STEPS, Budget, Cube, Formula, MAX_VARIABLES, invert_literals, make_literal,
};
use crate::graph::ids::Hop;
use crate::query::tree::Query;

/// Returns an equivalent of the simplified `query`. If the whole is too large, its parts are
/// minimized.
pub(super) fn minimize(query: &Query, budget: &mut Budget) -> Query {
    if let Some(level) = budget.run_attempt(|budget| Level::new(query, None, budget)) {
        return level.to_query(&factor_cubes(&level.implicants));
    }
    match query {
        Query::Entity(_) | Query::Any => query.clone(),
        Query::Project(hop, source) => minimize(source, budget).project(*hop),
        Query::Not(inner) => Query::Not(Box::new(minimize(inner, budget))),
        Query::And(parts) | Query::Or(parts) => {
            let is_union = matches!(query, Query::Or(_));
            let mut parts = parts.clone();
            budget.run_attempt(|budget| remove_subsumed(&mut parts, is_union, budget));
            make_group(parts.iter().map(|part| minimize(part, budget)).collect(), is_union)
        }
    }
}

/// One level as the prime implicants of a function of its atoms.
struct Level {
    /// Sorted. Each is an entity, or a projection of one prime implicant of the level below.
    atoms: Vec<Query>,
    implicants: Vec<Cube>,
}

impl Level {
    /// `parent_hop` is the hop that is applied to the answers of `query`, if any.
    fn new(query: &Query, parent_hop: Option<Hop>, budget: &mut Budget) -> Option<Self> {
        let expanded = split_projections(query, parent_hop, budget)?;
        let mut atoms = Vec::new();
        collect_atoms(&expanded, &mut atoms);
        atoms.sort_unstable();
        atoms.dedup();
        if atoms.len() > MAX_VARIABLES {
            return None;
        }
        let conflicts = find_conflicts(&atoms, budget)?;
        let implicants =
            build_formula(&expanded, &atoms, false).find_prime_implicants(&conflicts, budget)?;
        // The caller copies an atom for each of its occurrences.
        let literal_count: usize = implicants.iter().map(|cube| cube.count_ones() as usize).sum();
        let mean_size =
            atoms.iter().map(|atom| count_nodes(atom)).sum::<usize>() / atoms.len().max(1);
        budget.count_steps(ALLOCATION_STEPS * literal_count * mean_size)?;
        Some(Self { atoms: atoms.into_iter().cloned().collect(), implicants })
    }

    fn to_query(&self, formula: &Formula) -> Query {
        let convert_literal = |variable: usize, is_negated| {
            let atom = self.atoms[variable].clone();
            if is_negated { Query::Not(Box::new(atom)) } else { atom }
        };
        formula.convert(&convert_literal, &make_group)
    }
}

fn make_group(parts: Vec<Query>, is_union: bool) -> Query {
    match is_union {
        true => Query::Or(parts),
        false if parts.is_empty() => Query::Any,
        false => Query::and(parts),
    }
}

fn count_nodes(query: &Query) -> usize {
    1 + query.children().iter().map(count_nodes).sum::<usize>()
}

/// Replaces each projection of the level by a union, with a branch for each implicant of its
/// source.
fn split_projections(query: &Query, parent_hop: Option<Hop>, budget: &mut Budget) -> Option<Query> {
    budget.count_steps(ALLOCATION_STEPS)?;
    Some(match query {
        Query::Entity(_) | Query::Any => query.clone(),
        Query::Project(_, source) if matches!(**source, Query::Entity(_)) => query.clone(),
        Query::Project(hop, source) => {
            let level = Level::new(source, Some(*hop), budget)?;
            // An entity from which the parent hop leads somewhere has an edge by that hop.
            if level.implicants == [0] && parent_hop == Some(hop.inverse()) {
                return Some(Query::Any);
            }
            let project = |&cube: &Cube| level.to_query(&Formula::from_cube(cube)).project(*hop);
            Query::Or(level.implicants.iter().map(project).collect())
        }
        Query::Not(inner) => Query::Not(Box::new(split_projections(inner, parent_hop, budget)?)),
        Query::And(parts) | Query::Or(parts) => {
            let parts = parts.iter().map(|part| split_projections(part, parent_hop, budget));
            make_group(parts.collect::<Option<_>>()?, matches!(query, Query::Or(_)))
        }
    })
}

fn collect_atoms<'a>(query: &'a Query, atoms: &mut Vec<&'a Query>) {
    match query {
        Query::Entity(_) | Query::Project(..) => atoms.push(query),
        _ => query.children().iter().for_each(|child| collect_atoms(child, atoms)),
    }
}

fn build_formula(query: &Query, atoms: &[&Query], is_negated: bool) -> Formula {
    let build_parts =
        || query.children().iter().map(|part| build_formula(part, atoms, is_negated)).collect();
    match query {
        Query::Entity(_) | Query::Project(..) => {
            Formula::Literal(make_literal(atoms.partition_point(|&atom| atom < query), is_negated))
        }
        Query::Not(inner) => build_formula(inner, atoms, !is_negated),
        // `Any` is the empty intersection.
        _ if matches!(query, Query::Or(_)) == is_negated => Formula::And(build_parts()),
        _ => Formula::Or(build_parts()),
    }
}

/// Returns the pairs of literals that no entity satisfies: two different entities, or an atom and
/// the negation of one that it implies.
fn find_conflicts(atoms: &[&Query], budget: &mut Budget) -> Option<Vec<Cube>> {
    let mut conflicts = Vec::new();
    for (left_index, left) in atoms.iter().enumerate() {
        for (right_index, right) in atoms.iter().enumerate() {
            let literals = [left_index, right_index].map(|index| make_literal(index, false));
            if matches!((left, right), (Query::Entity(a), Query::Entity(b)) if a < b) {
                conflicts.push(literals[0] | literals[1]);
            } else if left_index != right_index && is_subsumed(left, right, budget)? {
                conflicts.push(literals[0] | invert_literals(literals[1]));
            }
        }
    }
    Some(conflicts)
}

/// Returns true if the structure of the two shows that each answer of `narrow` is one of `wide`.
fn is_subsumed(narrow: &Query, wide: &Query, budget: &mut Budget) -> Option<bool> {
    budget.count_steps(1)?;
    let mut find_pair = |narrows: &[Query], wides: &[Query], expected: bool| {
        for narrow in narrows {
            for wide in wides {
                if is_subsumed(narrow, wide, budget)? == expected {
                    return Some(true);
                }
            }
        }
        Some(false)
    };
    let [narrows, wides] = [narrow, wide].map(std::slice::from_ref);
    Some(match (narrow, wide) {
        (_, Query::Any) => true,
        (_, Query::And(parts)) => !find_pair(narrows, parts, false)?,
        (Query::Or(parts), _) => !find_pair(parts, wides, false)?,
        (Query::And(parts), _) => find_pair(parts, wides, true)?,
        (_, Query::Or(parts)) => find_pair(narrows, parts, true)?,
        (Query::Not(narrow), Query::Not(wide)) => is_subsumed(wide, narrow, budget)?,
        (Query::Project(hop, narrow), Query::Project(other_hop, wide)) => {
            hop == other_hop && is_subsumed(narrow, wide, budget)?
        }
        (Query::Entity(_), Query::Not(other)) => {
            matches!(**other, Query::Entity(_)) && **other != *narrow
        }
        _ => narrow == wide,
    })
}

/// Removes each part of a group that another part makes redundant.
fn remove_subsumed(parts: &mut Vec<Query>, is_union: bool, budget: &mut Budget) -> Option<()> {
    for index in (0..parts.len()).rev() {
        for other in (0..parts.len()).filter(|&other| other != index) {
            let [narrow, wide] = if is_union { [index, other] } else { [other, index] };
            if is_subsumed(&parts[narrow], &parts[wide], budget)? {
                parts.remove(index);
                break;
            }
        }
    }
    Some(())
}
