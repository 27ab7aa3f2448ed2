//! Detection of symmetric, inverse and duplicate relations, whose triples are held out together.

use std::cmp::Reverse;
use std::iter::successors;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::reverse_index::ReverseIndex;
use crate::graph::ids::{EntityId, Hop, Triple};

/// A relation matches a hop if at most one of its triples in this many has no counterpart there.
const MISMATCH_DIVISOR: usize = 100;
/// The maximum number of triples per relation from which candidate hops are collected.
const MAX_SAMPLE_COUNT: usize = 16;
/// The maximum number of candidate hops that are verified per relation.
const MAX_CANDIDATE_COUNT: usize = 16;
/// Of the hops that link a sampled pair, a relation examines this many, or one per triple if that
/// is more. The limit keeps the work linear when many relations share a pair.
const MIN_SCAN_LENGTH: usize = 256;

/// The hops that lead from the first entity of a pair to the second.
type PairIndex = HashMap<(EntityId, EntityId), Vec<Hop>>;

/// A partition of a sorted list of triples into groups that state one fact. Triples are identified
/// by their indices in that list. Both vectors are empty if every group has one member.
pub(crate) struct TripleGroups {
    /// For each triple, the smallest index in its group.
    roots: Vec<u32>,
    /// For each triple, the next member of its group, in a cycle.
    successors: Vec<u32>,
}

impl TripleGroups {
    /// Groups `triples`, which must be sorted. A relation matches another, or itself, if 99% of its
    /// triples occur reversed there. Unreversed, that must hold in both directions, because a
    /// subrelation is not a duplicate. If 99% occur reversed in relations that it does not match,
    /// as those of `father` do in `son` and `daughter`, each is grouped with all that reverse it.
    pub(crate) fn new(triples: &[Triple]) -> Self {
        let relations = find_matches(triples);
        let count = if relations.is_empty() { 0 } else { triples.len() as u32 };
        let mut groups = Self { roots: (0..count).collect(), successors: (0..count).collect() };
        for relation in &relations {
            for &hop in &relation.hops {
                groups.merge_counterparts(triples, relation.rows.clone(), hop);
            }
        }
        if relations.iter().any(|relation| relation.has_other_reverses) {
            groups.merge_other_reverses(triples, &relations);
        }
        // A parent precedes its children, so one pass in index order resolves every root.
        for index in 0..groups.roots.len() {
            groups.roots[index] = groups.roots[groups.roots[index] as usize];
        }
        groups
    }

    /// Groups each triple of `rows` with its counterpart by `hop`.
    fn merge_counterparts(&mut self, triples: &[Triple], rows: Range<usize>, hop: Hop) {
        let targets = find_rows(triples, hop);
        let find_pair = |index: usize| {
            let offset = find_counterpart(&triples[index], hop, &triples[targets.clone()])?;
            Some([index as u32, (targets.start + offset) as u32])
        };
        for pair in rows.into_par_iter().filter_map(find_pair).collect::<Vec<_>>() {
            self.merge_groups(pair);
        }
    }

    /// Groups the triples of each relation with all that reverse them, if 99% of them occur
    /// reversed outside the relation's matching hops.
    fn merge_other_reverses(&mut self, triples: &[Triple], relations: &[RelationMatches]) {
        let reverse_index = ReverseIndex::new(triples);
        // The triples on one pair are merged with each other once, which keeps the work linear.
        let mut merged = HashSet::default();
        for relation in relations.iter().filter(|relation| relation.has_other_reverses) {
            let has_reversed = |row: &Triple| reverse_index.has_reversed(row, &relation.hops);
            if !holds_for_almost_all(&triples[relation.rows.clone()], has_reversed) {
                continue;
            }
            for index in relation.rows.clone() {
                let [first, rest @ ..] = reverse_index.find_reversed(&triples[index]) else {
                    continue;
                };
                self.merge_groups([index as u32, *first]);
                if !rest.is_empty() && merged.insert(*first) {
                    rest.iter().for_each(|&other| self.merge_groups([*first, other]));
                }
            }
        }
    }

    /// The union step of a disjoint-set forest, with path halving.
    fn merge_groups(&mut self, members: [u32; 2]) {
        let [first, second] = members.map(|member| {
            let mut index = member as usize;
            while self.roots[index] as usize != index {
                self.roots[index] = self.roots[self.roots[index] as usize];
                index = self.roots[index] as usize;
            }
            index
        });
        self.roots[first.max(second)] = first.min(second) as u32;
        self.successors.swap(first, second);
    }

    /// Returns the smallest index in the group of the triple at `index`.
    pub(crate) fn get_root(&self, index: usize) -> usize {
        self.roots.get(index).map_or(index, |&root| root as usize)
    }

    /// Iterates over the group of the triple at `index`, starting with `index`.
    pub(crate) fn iter_members(&self, index: usize) -> impl Iterator<Item = usize> + Clone {
        successors(Some(index), move |&member| {
            self.successors.get(member).map(|&next| next as usize).filter(|&next| next != index)
        })
    }
}

/// The hops that repeat the triples of one relation.
struct RelationMatches {
    rows: Range<usize>,
    hops: Vec<Hop>,
    /// Whether most of the sampled triples may occur reversed outside `hops`.
    has_other_reverses: bool,
}

/// Returns the relations whose triples may have equivalents.
fn find_matches(triples: &[Triple]) -> Vec<RelationMatches> {
    // A relation's only triple is never held out, and is no evidence of a pattern.
    let relations = triples.chunk_by(|a, b| a.relation == b.relation).filter(|rows| rows.len() > 1);
    let relations: Vec<_> = relations.collect();
    let mut pairs = PairIndex::default();
    for triple in relations.iter().flat_map(|rows| sample_rows(rows)) {
        pairs.entry((triple.head, triple.tail)).or_default();
    }
    for &Triple { head, relation, tail } in relations.iter().copied().flatten() {
        pairs.entry((head, tail)).and_modify(|hops| hops.push(Hop::forward(relation)));
        pairs.entry((tail, head)).and_modify(|hops| hops.push(Hop::backward(relation)));
    }
    let matches = relations.par_iter().filter_map(|&rows| {
        let forward = Hop::forward(rows[0].relation);
        let is_match = move |&hop: &Hop| {
            let targets = &triples[find_rows(triples, hop)];
            is_contained(rows, hop, targets)
                && (hop.is_backward() || is_contained(targets, forward, rows))
        };
        let hops: Vec<_> = find_candidates(rows, &pairs).into_iter().filter(is_match).collect();
        let is_other_reverse = |hop: &Hop| hop.is_backward() && !hops.contains(hop);
        let reversed = sample_rows(rows).filter(|triple| {
            let links = &pairs[&(triple.head, triple.tail)];
            links.len() > MIN_SCAN_LENGTH || links.iter().any(is_other_reverse)
        });
        let has_other_reverses = 2 * reversed.count() > sample_rows(rows).len();
        (has_other_reverses || !hops.is_empty()).then(|| RelationMatches {
            rows: find_rows(triples, forward),
            hops,
            has_other_reverses,
        })
    });
    matches.collect()
}

fn sample_rows(rows: &[Triple]) -> impl ExactSizeIterator<Item = &Triple> {
    rows.iter().step_by(rows.len().div_ceil(MAX_SAMPLE_COUNT))
}

/// Returns the relation's own reverse, and the hops that link most of its sampled pairs.
fn find_candidates(rows: &[Triple], pairs: &PairIndex) -> Vec<Hop> {
    let relation = rows[0].relation;
    let mut votes = HashMap::<Hop, usize>::default();
    for triple in sample_rows(rows) {
        let hops = pairs[&(triple.head, triple.tail)].iter().take(rows.len().max(MIN_SCAN_LENGTH));
        for &hop in hops.filter(|hop| hop.relation() != relation) {
            *votes.entry(hop).or_default() += 1;
        }
    }
    let sample_count = sample_rows(rows).len();
    let mut votes: Vec<_> = votes.into_iter().filter(|vote| 2 * vote.1 > sample_count).collect();
    votes.sort_unstable_by_key(|&(hop, count)| (Reverse(count), !hop.is_backward(), hop));
    let others = votes.into_iter().map(|(hop, _)| hop).take(MAX_CANDIDATE_COUNT);
    others.chain([Hop::backward(relation)]).collect()
}

/// Returns the indices of the triples of `hop`'s relation.
fn find_rows(triples: &[Triple], hop: Hop) -> Range<usize> {
    triples.partition_point(|triple| triple.relation < hop.relation())
        ..triples.partition_point(|triple| triple.relation <= hop.relation())
}

/// Returns the index in `targets` of the triple by which `hop` links the ends of `triple`.
fn find_counterpart(triple: &Triple, hop: Hop, targets: &[Triple]) -> Option<usize> {
    targets.binary_search(&hop.triple(triple.head, triple.tail)).ok()
}

/// Returns true if 99% of `rows` have a counterpart by `hop` in `targets`.
fn is_contained(rows: &[Triple], hop: Hop, targets: &[Triple]) -> bool {
    holds_for_almost_all(rows, |row| find_counterpart(row, hop, targets).is_some())
}

/// Returns true if `predicate` holds for 99% of `rows`.
fn holds_for_almost_all(rows: &[Triple], predicate: impl Fn(&Triple) -> bool) -> bool {
    rows.iter().filter(|row| !predicate(row)).nth(rows.len() / MISMATCH_DIVISOR).is_none()
}
