//! The size limits for a query that the network reads.

use cob_kg::{Query, Unsupported};

use crate::relaxation::list_relaxed_parts;

/// The maximum number of nodes in a query tree, which bounds the length of its prompt.
const MAX_QUERY_NODES: usize = 256;
/// The maximum of a query's node count times its number of DNF branches, which bounds the length
/// of its chain of boxes.
const MAX_CHAIN_LENGTH: usize = 4096;

/// Returns an upper bound on the length of the chain of boxes for `query`, or an error if `query`
/// exceeds a limit.
pub(crate) fn bound_chain_length(query: &Query) -> Result<usize, Unsupported> {
    check_limit(count_nodes(query), MAX_QUERY_NODES)?;
    let mut length = 0;
    for part in list_relaxed_parts(query) {
        length += count_nodes(&part.query) * part.query.to_dnf()?.len();
    }
    check_limit(length, MAX_CHAIN_LENGTH)
}

fn count_nodes(query: &Query) -> usize {
    1 + query.children().iter().map(count_nodes).sum::<usize>()
}

fn check_limit(size: usize, limit: usize) -> Result<usize, Unsupported> {
    if size <= limit { Ok(size) } else { Err(Unsupported::TooLarge { limit }) }
}
