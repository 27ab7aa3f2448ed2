//! The rewrites that need no search.
//!
//! A *simplified* query has negations only on entities and projections. Its groups are flat, sorted
//! and free of duplicates, constants and complementary pairs. The projections of a union by one hop
//! are merged, except that each entity keeps its own: the benchmark's `up` and `2u` shapes.

use std::collections::BTreeMap;

use crate::graph::ids::Hop;
use crate::query::tree::Query;

/// Returns the simplified equivalent of `query`.
pub(super) fn simplify(query: Query) -> Query {
    simplify_signed(query, false)
}

/// Returns the simplified complement of `query`.
pub(super) fn negate(query: Query) -> Query {
    simplify_signed(query, true)
}

pub(super) fn is_empty(query: &Query) -> bool {
    matches!(query, Query::Not(inner) if **inner == Query::Any)
}

fn simplify_signed(query: Query, is_negated: bool) -> Query {
    let simplify_all = |parts: Vec<Query>| {
        parts.into_iter().map(|part| simplify_signed(part, is_negated)).collect()
    };
    let apply_sign = |query| if is_negated { build_complement(query) } else { query };
    match query {
        Query::Entity(_) | Query::Any => apply_sign(query),
        Query::Project(hop, source) => apply_sign(build_projection(hop, simplify(*source))),
        Query::Not(inner) => simplify_signed(*inner, !is_negated),
        Query::And(parts) if is_negated => build_union(simplify_all(parts)),
        Query::Or(parts) if !is_negated => build_union(simplify_all(parts)),
        Query::And(parts) | Query::Or(parts) => build_intersection(simplify_all(parts)),
    }
}

// The functions below take and return simplified queries.

fn build_complement(query: Query) -> Query {
    match query {
        Query::Not(inner) => *inner,
        Query::And(parts) => build_union(parts.into_iter().map(build_complement).collect()),
        Query::Or(parts) => build_intersection(parts.into_iter().map(build_complement).collect()),
        _ => Query::Not(Box::new(query)),
    }
}

fn build_projection(hop: Hop, source: Query) -> Query {
    match source {
        _ if is_empty(&source) => source,
        Query::Or(parts) if parts.iter().any(|part| matches!(part, Query::Entity(_))) => {
            build_union(parts.into_iter().map(|part| part.project(hop)).collect())
        }
        _ => source.project(hop),
    }
}

fn build_union(parts: Vec<Query>) -> Query {
    let mut flat = Vec::with_capacity(parts.len());
    for part in parts {
        match part {
            Query::Or(inner) => flat.extend(inner),
            _ if is_empty(&part) => {}
            _ => flat.push(part),
        }
    }
    let mut flat = merge_projections(flat);
    if flat.contains(&Query::Any) || sort_and_find_complement(&mut flat) {
        return Query::Any;
    }
    match flat.len() {
        0 => build_complement(Query::Any),
        1 => flat.remove(0),
        _ => Query::Or(flat),
    }
}

fn build_intersection(parts: Vec<Query>) -> Query {
    let mut flat = Vec::with_capacity(parts.len());
    for part in parts {
        match part {
            Query::And(inner) => flat.extend(inner),
            Query::Any => {}
            _ => flat.push(part),
        }
    }
    // `not A, not B` excludes the union of `A` and `B`.
    let negations = flat.extract_if(.., |part| matches!(part, Query::Not(_)));
    let excluded = merge_projections(negations.map(build_complement).collect());
    flat.extend(excluded.into_iter().map(build_complement));
    if flat.iter().any(is_empty) || sort_and_find_complement(&mut flat) {
        return build_complement(Query::Any);
    }
    if flat.is_empty() { Query::Any } else { Query::and(flat) }
}

/// Replaces the `branches` of a union that project sets by one hop with one projection of their
/// union.
fn merge_projections(branches: Vec<Query>) -> Vec<Query> {
    let mut merged = Vec::with_capacity(branches.len());
    let mut sources_by_hop = BTreeMap::<Hop, Vec<Query>>::new();
    for branch in branches {
        match branch {
            Query::Project(hop, source) if !matches!(*source, Query::Entity(_)) => {
                sources_by_hop.entry(hop).or_default().push(*source);
            }
            _ => merged.push(branch),
        }
    }
    for (hop, mut sources) in sources_by_hop {
        let source = if sources.len() == 1 { sources.remove(0) } else { build_union(sources) };
        merged.push(source.project(hop));
    }
    merged
}

/// Sorts `parts`, removes duplicates, and returns true if one part is the negation of another.
fn sort_and_find_complement(parts: &mut Vec<Query>) -> bool {
    parts.sort_unstable();
    parts.dedup();
    parts.iter().any(|part| matches!(part, Query::Not(inner) if parts.binary_search(inner).is_ok()))
}
