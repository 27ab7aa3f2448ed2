//! Retrieval of a query's neighbourhood within a token budget.

use std::collections::BTreeMap;

use cob_kg::{EntityId, Graph, Hop, Query, Step, Triple, Unsupported};

use crate::set::EntitySet;
use crate::traversal::{Edge, RelevantEntities, Traversal, count_projections, resolve_operand};

/// The number of tokens that precede the targets of [`Facts`]: the source entity and the relation.
const GROUP_HEADER_TOKENS: usize = 2;

/// Retrieved triples that share a source entity and a directed relation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facts {
    /// The index of the step that retrieved them.
    pub step: usize,
    /// The source entity.
    pub from: EntityId,
    /// The relation and its direction.
    pub hop: Hop,
    /// The target entities.
    pub to: Vec<EntityId>,
}

impl Facts {
    /// Returns the triples, oriented as the graph stores them.
    pub fn triples(&self) -> impl Iterator<Item = Triple> {
        self.to.iter().map(|&to| self.hop.triple(self.from, to))
    }
}

/// The result of [`retrieve`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Context {
    /// The triples, in the order of the steps.
    pub facts: Vec<Facts>,
    /// The retrieved triples that contribute to an answer.
    pub support: Vec<Triple>,
    /// The answers that follow from the retrieved triples, sorted by id.
    pub answers: Vec<EntityId>,
}

impl Context {
    /// Returns the number of tokens used. Each entity and each relation counts as one token.
    pub fn token_count(&self) -> usize {
        self.facts.iter().map(|facts| GROUP_HEADER_TOKENS + facts.to.len()).sum()
    }
}

/// Retrieves the neighbourhood of `query` (equations 15 to 18) in at most `max_tokens` tokens.
///
/// The remaining tokens are divided evenly among the remaining projections, and each projection
/// starts from the entities that the context already contains. Triples that lead to an answer have
/// priority, and every answer gets one triple before any answer gets a second.
///
/// # Errors
///
/// Returns [`Unsupported`] if `query` is malformed or has an id that `graph` lacks.
///
/// # Examples
///
/// ```
/// use cob_prompt::kg::{Dataset, Query};
///
/// let graph = Dataset::from_triples([("a", "r", "b"), ("a", "r", "c")]).observed();
/// let query = Query::parse("answer(X) :- r(a, X).", graph.vocabulary())?;
/// assert_eq!(cob_prompt::retrieve(&graph, &query, 4)?.answers.len(), 2);
/// assert_eq!(cob_prompt::retrieve(&graph, &query, 3)?.answers.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn retrieve(graph: &Graph, query: &Query, max_tokens: usize) -> Result<Context, Unsupported> {
    retrieve_excluding(graph, query, max_tokens, |_| false)
}

/// Like [`retrieve`], but ignores the triples for which `is_hidden` returns true. Training uses it
/// to create examples whose answer cannot be copied from the prompt.
///
/// # Errors
///
/// Returns [`Unsupported`] if `query` is malformed or has an id that `graph` lacks.
pub fn retrieve_excluding(
    graph: &Graph,
    query: &Query,
    max_tokens: usize,
    is_hidden: impl Fn(Triple) -> bool,
) -> Result<Context, Unsupported> {
    query.check_against(graph.vocabulary())?;
    let steps = query.steps();
    let traversal = Traversal::new(graph, &steps, &is_hidden);
    let relevant = traversal.find_relevant_entities(&steps);

    let mut context = Context::default();
    let mut remaining_tokens = max_tokens;
    let mut remaining_projections = count_projections(&steps);
    // For each step, the subset of its entities that the context contains.
    let mut retrieved: Vec<EntitySet> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let set = &traversal.sets[index];
        let reached = match step {
            Step::Project(hop, operand) => {
                let sources = resolve_operand(&retrieved, operand);
                let edges =
                    traversal.edges[index].iter().filter(|(from, _)| sources.contains(*from));
                let token_budget = (remaining_tokens / remaining_projections)
                    .max(GROUP_HEADER_TOKENS + 1)
                    .min(remaining_tokens);
                let groups = select_within_budget(
                    sort_by_priority(edges, &traversal, &relevant[index]),
                    token_budget,
                );
                let reached = EntitySet::from_entities(groups.values().flatten().copied());
                for (from, to) in groups {
                    let supporting = to.iter().filter(|to| relevant[index].contains_key(to));
                    context.support.extend(supporting.map(|&to| hop.triple(from, to)));
                    remaining_tokens -= GROUP_HEADER_TOKENS + to.len();
                    context.facts.push(Facts { step: index, from, hop: *hop, to });
                }
                remaining_projections -= 1;
                reached
            }
            Step::And(operands) | Step::Or(operands) if !set.is_complement => {
                let candidates =
                    operands.iter().flat_map(|operand| resolve_operand(&retrieved, operand).listed);
                EntitySet::from_entities(candidates.filter(|&entity| set.contains(entity)))
            }
            // No triple lists the members of a complement, so later steps may start at any of them.
            Step::And(_) | Step::Or(_) | Step::Not(_) => set.clone(),
        };
        retrieved.push(reached);
    }
    context.answers = retrieved.pop().filter(|set| !set.is_complement).unwrap_or_default().listed;
    Ok(context)
}

/// Sorts `edges` by priority. Edges that contribute to an answer come first. Within each of the two
/// classes the order is round-robin: over the answers, or over the targets for the other edges.
fn sort_by_priority<'a>(
    edges: impl Iterator<Item = &'a Edge>,
    traversal: &Traversal,
    relevant: &RelevantEntities,
) -> impl Iterator<Item = Edge> {
    let group_key = |to| match relevant.get(&to) {
        Some(&answer_key) => (false, answer_key),
        None => (true, traversal.sort_key(to)),
    };
    let mut edges: Vec<_> =
        edges.map(|&(from, to)| (group_key(to), traversal.sort_key(to), from, to)).collect();
    edges.sort_unstable();
    let mut ranked = Vec::with_capacity(edges.len());
    for group in edges.chunk_by(|a, b| a.0 == b.0) {
        for (round, &((is_irrelevant, key), _, from, to)) in group.iter().enumerate() {
            ranked.push((is_irrelevant, round, key, from, to));
        }
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., from, to)| (from, to))
}

/// Greedily selects the `edges` that fit in `token_budget`, and groups them by source.
fn select_within_budget(
    edges: impl Iterator<Item = Edge>,
    mut token_budget: usize,
) -> BTreeMap<EntityId, Vec<EntityId>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (from, to) in edges {
        let cost = if groups.contains_key(&from) { 1 } else { GROUP_HEADER_TOKENS + 1 };
        if cost <= token_budget {
            token_budget -= cost;
            groups.entry(from).or_default().push(to);
        }
    }
    groups
}
