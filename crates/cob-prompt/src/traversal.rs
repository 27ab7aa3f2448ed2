//! Traversal of a query's neighbourhood, before the token budget is applied.

use std::collections::HashMap;
use std::rc::Rc;

use cob_kg::{EntityId, Graph, Hop, Operand, Step, Triple};

use crate::set::EntitySet;

/// The maximum number of edges that retrieval reads for one query, divided evenly among its
/// projections. A projection that would exceed its part reads an equal number of edges from each
/// source, so a hub cannot make retrieval slow.
pub const SCAN_LIMIT: usize = 1 << 17;

/// The source and the target of an edge.
pub(crate) type Edge = (EntityId, EntityId);

/// The entities of a step that contribute to an answer, each mapped to that answer's
/// [`Traversal::sort_key`].
pub(crate) type RelevantEntities = Rc<HashMap<EntityId, u64>>;

/// The entities and edges that each step of a query visits.
pub(crate) struct Traversal {
    /// The result set of each step.
    pub sets: Vec<EntitySet>,
    /// The edges that each step follows. Only projections have any.
    pub edges: Vec<Vec<Edge>>,
    salt: u64,
}

impl Traversal {
    /// Traverses `graph` by equations 15 to 18: each projection follows its relation from the
    /// entities of its operand.
    pub fn new(graph: &Graph, steps: &[Step], is_hidden: &impl Fn(Triple) -> bool) -> Self {
        let limit = SCAN_LIMIT / count_projections(steps).max(1);
        let mut traversal = Self { sets: Vec::new(), edges: Vec::new(), salt: 0 };
        for step in steps {
            let resolve = |operand: &Operand| resolve_operand(&traversal.sets, operand);
            let mut edges = Vec::new();
            let set = match step {
                Step::Project(hop, operand) => {
                    let sources = resolve(operand);
                    let first = sources.listed.first().map_or(0, |entity| entity.0);
                    traversal.salt =
                        hash_u64(traversal.salt ^ ((hop.index() as u64) << 32) ^ u64::from(first));
                    edges = scan_edges(graph, sources, *hop, limit);
                    edges.retain(|&(from, to)| !is_hidden(hop.triple(from, to)));
                    EntitySet::from_entities(edges.iter().map(|&(_, to)| to))
                }
                Step::And(operands) => EntitySet::intersection(operands.iter().map(resolve)),
                Step::Or(operands) => EntitySet::union(operands.iter().map(resolve)),
                Step::Not(operand) => resolve(operand).complement(),
            };
            traversal.sets.push(set);
            traversal.edges.push(edges);
        }
        traversal
    }

    /// Returns the key of `entity` in a pseudo-random order that is fixed for the query. All
    /// branches are truncated in this order, so they keep the same answers, and a model cannot
    /// learn that low ids are retrieved first.
    pub fn sort_key(&self, entity: EntityId) -> u64 {
        hash_u64(self.salt ^ u64::from(entity.0))
    }

    /// Propagates backward from the answers to find the entities of each step that contribute to
    /// one.
    pub fn find_relevant_entities(&self, steps: &[Step]) -> Vec<RelevantEntities> {
        let with_sort_keys = |set: &EntitySet| {
            let members = set.listed.iter().filter(|_| !set.is_complement);
            Rc::new(members.map(|&entity| (entity, self.sort_key(entity))).collect())
        };
        let mut relevant = vec![RelevantEntities::default(); steps.len()];
        if let Some(answers) = self.sets.last() {
            relevant[steps.len() - 1] = with_sort_keys(answers);
        }
        for (index, step) in steps.iter().enumerate().rev() {
            let set = &self.sets[index];
            let mut step_relevant = relevant[index].clone();
            if !set.is_complement {
                step_relevant = Rc::new(
                    set.listed.iter().filter_map(|e| Some((*e, *step_relevant.get(e)?))).collect(),
                );
            }
            let mut propagate = |operand: &Operand, entities: &RelevantEntities| {
                if let Operand::Step(earlier) = operand {
                    relevant[*earlier] = entities.clone();
                }
            };
            match step {
                Step::Project(_, operand) => {
                    propagate(operand, &find_relevant_sources(&self.edges[index], &step_relevant));
                }
                Step::Not(operand) => propagate(operand, &step_relevant),
                Step::Or(operands) => {
                    operands.iter().for_each(|operand| propagate(operand, &step_relevant));
                }
                Step::And(operands) => {
                    // A negated branch is relevant to the candidates that it can exclude.
                    let sets =
                        || operands.iter().map(|operand| resolve_operand(&self.sets, operand));
                    let candidates = with_sort_keys(&EntitySet::intersection(
                        sets().filter(|set| !set.is_complement),
                    ));
                    for (operand, set) in operands.iter().zip(sets()) {
                        propagate(
                            operand,
                            if set.is_complement { &candidates } else { &step_relevant },
                        );
                    }
                }
            }
        }
        relevant
    }
}

pub(crate) fn count_projections(steps: &[Step]) -> usize {
    steps.iter().filter(|step| matches!(step, Step::Project(..))).count()
}

/// Returns the set that `operand` denotes, given the result sets of the `earlier` steps.
pub(crate) fn resolve_operand(earlier: &[EntitySet], operand: &Operand) -> EntitySet {
    match *operand {
        Operand::Entity(entity) => EntitySet::from_entities([entity]),
        Operand::Any => EntitySet::default().complement(),
        Operand::Step(step) => earlier[step].clone(),
    }
}

/// Returns at most `limit` of the edges that leave `set` by `hop`.
fn scan_edges(graph: &Graph, set: EntitySet, hop: Hop, limit: usize) -> Vec<Edge> {
    let sources = if set.is_complement { graph.sources(hop) } else { &set.listed };
    let lists = sources.iter().filter(|&&from| !set.is_complement || set.contains(from));
    let lists = lists.map(|&from| (from, graph.neighbours(from, hop)));
    let lists: Vec<_> = lists.filter(|(_, targets)| !targets.is_empty()).take(limit).collect();
    let total: usize = lists.iter().map(|(_, targets)| targets.len()).sum();
    let limit_per_source = if total <= limit { limit } else { limit / lists.len() };
    lists
        .iter()
        .flat_map(|&(from, targets)| {
            targets.iter().take(limit_per_source).map(move |&to| (from, to))
        })
        .collect()
}

/// Returns the sources of the `edges` whose target is in `relevant`, each with the smallest sort
/// key of the answers that it leads to.
fn find_relevant_sources(edges: &[Edge], relevant: &RelevantEntities) -> RelevantEntities {
    let mut sources = HashMap::new();
    for (from, to) in edges {
        if let Some(&key) = relevant.get(to) {
            let first = sources.entry(*from).or_insert(key);
            *first = key.min(*first);
        }
    }
    Rc::new(sources)
}

/// The output function of SplitMix64.
fn hash_u64(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
