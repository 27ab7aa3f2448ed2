//! The positive relaxation of a query. Boxes cannot represent a negation or a free variable.

use cob_kg::Query;

/// A relaxed query, or the relaxed operand of one of its negations.
#[derive(Debug, PartialEq)]
pub(crate) struct RelaxedPart {
    pub query: Query,
    pub is_negated: bool,
}

/// Removes the negations and free variables of `query`. The result's answers are a superset of the
/// original answers. Returns `None` if no constraint remains.
pub(crate) fn relax_to_positive(query: &Query) -> Option<Query> {
    match query {
        Query::Entity(_) => Some(query.clone()),
        Query::Any | Query::Not(_) => None,
        Query::Project(hop, source) => Some(relax_to_positive(source)?.project(*hop)),
        Query::Or(parts) => {
            parts.iter().map(relax_to_positive).collect::<Option<_>>().map(Query::Or)
        }
        Query::And(parts) => {
            let mut relaxed: Vec<_> = parts.iter().filter_map(relax_to_positive).collect();
            match relaxed.len() {
                0 => None,
                1 if parts.len() > 1 => relaxed.pop(),
                _ => Some(Query::And(relaxed)),
            }
        }
    }
}

/// Returns the relaxation of each negated subquery, followed by the relaxation of `query`.
pub(crate) fn list_relaxed_parts(query: &Query) -> Vec<RelaxedPart> {
    let relax =
        |query, is_negated| Some(RelaxedPart { query: relax_to_positive(query)?, is_negated });
    let negated = query.sub_queries().into_iter().filter_map(|part| match part {
        Query::Not(operand) => relax(&**operand, true),
        _ => None,
    });
    negated.chain(relax(query, false)).collect()
}

#[cfg(test)]
mod tests {
    use cob_kg::{EntityId, Hop};

    use super::*;

    #[test]
    fn negated_branch_is_separated_and_free_branch_is_removed() {
        let project = |source: Query| source.project(Hop::from_index(0));
        let part = |query, is_negated| RelaxedPart { query, is_negated };
        let [a, b] = [0, 1].map(|id| project(Query::Entity(EntityId(id))));
        let not_b = Query::Not(Box::new(b.clone()));
        let query = project(Query::And(vec![a.clone(), not_b.clone(), project(Query::Any)]));
        let expected = [part(b.clone(), true), part(project(a.clone()), false)];
        assert_eq!(list_relaxed_parts(&query), expected);
        assert_eq!(list_relaxed_parts(&Query::Or(vec![a, not_b])), [part(b, true)]);
    }
}
