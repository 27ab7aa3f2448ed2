//! The normal form of a query tree, which equivalent queries share.
//!
//! A *level* of the tree is the Boolean formula between two projections, and its *atoms* are
//! entities and projections. [`structure`] applies the rewrites that need no search. If atoms may
//! repeat or imply each other, [`level`] then replaces each level by its prime implicants, which
//! depend only on the Boolean function, and [`factor`] turns those back into a compact formula.

pub(crate) mod factor;
pub(crate) mod implicants;
pub(crate) mod level;
pub(crate) mod structure;

use std::cmp::Reverse;

use foldhash::HashSet;

use self::implicants::Budget;
use self::structure::simplify;
use super::tree::Query;

/// Merging projections can expose another simplification, so minimization repeats.
const MAX_ROUNDS: usize = 4;

impl Query {
    /// Returns the normal form, which has the same answers in every graph. Parsing applies it, so
    /// that engines give equivalent queries equal scores; call it on a tree that was built by hand.
    ///
    /// It is invariant under the laws of Boolean algebra, the distribution of a projection over a
    /// union, and the addition of a subsumed atom. A contradiction becomes `Not(Any)` and a
    /// tautology `Any`. A query of a benchmark [`Shape`](crate::Shape) keeps that shape.
    ///
    /// The work is bounded. A part that is too large to minimize is only flattened, sorted and
    /// cleared of duplicates and negated groups.
    ///
    /// ```
    /// use cob_kg::{EntityId, Hop, Query};
    ///
    /// let [a, b] = [0, 1].map(|id| Query::Entity(EntityId(id)).project(Hop::from_index(0)));
    /// let absorbing = Query::Or(vec![a.clone(), Query::and([a.clone(), b])]);
    /// assert_eq!(absorbing.normalize(), a);
    /// ```
    #[must_use]
    pub fn normalize(self) -> Self {
        let mut query = simplify(self);
        let mut budget = Budget::for_query();
        for _ in 0..MAX_ROUNDS {
            if has_independent_atoms(&query) {
                break;
            }
            let minimized = simplify(level::minimize(&query, &mut budget));
            if minimized == query || minimized.check_ids(usize::MAX, usize::MAX).is_err() {
                break;
            }
            query = minimized;
        }
        arrange_groups(&mut query);
        query
    }

    /// Returns true for `Any` and `Not(Any)`, the normal forms of a tautology and a contradiction.
    /// Their answers do not depend on any edge.
    pub fn is_constant(&self) -> bool {
        *self == Self::Any || structure::is_empty(self)
    }
}

/// Returns true if every leaf is a different projection of an entity, so that no atom implies
/// another.
fn has_independent_atoms(query: &Query) -> bool {
    fn visit<'a>(query: &'a Query, seen: &mut HashSet<&'a Query>) -> bool {
        match query {
            Query::Entity(_) | Query::Any => false,
            Query::Project(_, source) if matches!(**source, Query::Entity(_)) => seen.insert(query),
            _ => query.children().iter().all(|child| visit(child, seen)),
        }
    }
    visit(query, &mut HashSet::default())
}

/// Rewrites `not A ; not B` as `not (A, B)`, so that an engine discounts one negation, and orders
/// each group by descending path length, as in the benchmark shapes that engines are trained on.
fn arrange_groups(query: &mut Query) {
    if let Query::Or(parts) = query
        && parts.iter().filter(|part| matches!(part, Query::Not(_))).count() > 1
    {
        let negations = parts.extract_if(.., |part| matches!(part, Query::Not(_)));
        let negation = Query::Not(Box::new(Query::And(negations.map(structure::negate).collect())));
        if parts.is_empty() {
            *query = negation;
        } else {
            parts.push(negation);
        }
    }
    match query {
        Query::Entity(_) | Query::Any => {}
        Query::Project(_, inner) | Query::Not(inner) => arrange_groups(inner),
        Query::And(parts) | Query::Or(parts) => {
            parts.iter_mut().for_each(arrange_groups);
            parts.sort_by_cached_key(|part| Reverse(count_path_length(part)));
        }
    }
}

/// Returns the number of projections on the longest path from a leaf.
fn count_path_length(query: &Query) -> usize {
    let longest = query.children().iter().map(count_path_length).max().unwrap_or(0);
    longest + usize::from(matches!(query, Query::Project(..)))
}
