//! Rule mining, by counting the entity pairs that match each rule body.

use cob_kg::{EntityId, Graph, Hop};
use foldhash::HashMap;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::deadline::Deadline;
use crate::random::create_rng;
use crate::rules::Rule;
use crate::subsample::{PathEnds, collect_path_ends, subsample_evenly};

const MIN_SUPPORT: u32 = 2;
const MIN_CONFIDENCE: f32 = 0.001;
/// Only this many rules, those with the highest confidence, are kept for each head.
const MAX_RULES_PER_HEAD: usize = 2000;
/// The cost budget, in visited edges, that is divided among the first hops.
const TOTAL_COST_BUDGET: usize = 1 << 30;
/// A first hop's additional budget for each source, so that mining is linear in the graph's size.
const COST_BUDGET_PER_SOURCE: usize = 64;
/// The budget of a first hop after the deadline.
const COST_BUDGET_AFTER_DEADLINE: usize = 1 << 12;
/// The maximum number of sampled sources of a first hop. More would hardly change a confidence.
const MAX_SOURCES: usize = 1 << 14;
/// The maximum number of tails of a one-atom body that are counted for one source.
pub(crate) const MAX_DIRECT_TAILS: usize = 4096;

/// Returns the rules of `graph` that reach the minimum support and confidence, sorted.
pub(crate) fn mine_rules(graph: &Graph, deadline: Deadline) -> Vec<Rule> {
    let hops = (0..graph.hop_count()).into_par_iter().map(Hop::from_index);
    let mined =
        hops.map_init(|| Miner::new(graph), |miner, hop| miner.mine_first_hop(hop, deadline));
    let mut rules: Vec<Rule> = mined.flatten_iter().collect();
    rules.par_sort_unstable_by(|a, b| {
        a.head.cmp(&b.head).then(b.confidence().total_cmp(&a.confidence())).then(a.cmp(b))
    });
    let groups = rules.chunk_by(|a, b| a.head == b.head);
    let mut rules: Vec<Rule> =
        groups.flat_map(|group| group.iter().take(MAX_RULES_PER_HEAD)).copied().collect();
    rules.par_sort_unstable();
    rules
}

/// The scratch buffers of one mining thread.
struct Miner<'a> {
    graph: &'a Graph,
    /// For each entity, the 1-based index in `links` of its last edge from the current source, or 0.
    last_links: Vec<u32>,
    /// Linked lists of the source's edges: the hop, and the previous link to the same entity.
    links: Vec<(Hop, u32)>,
    /// For each entity, the `generation` in which it was last visited.
    visited_generations: Vec<u64>,
    /// Increases for each pair of a source and a body.
    generation: u64,
    path_ends: Vec<PathEnds<'a>>,
}

/// The counts for the bodies with one first hop. A body is identified by its second hop.
#[derive(Default)]
struct BodyCounts {
    /// The support of each second hop and head.
    supports: HashMap<(Option<Hop>, Hop), u32>,
    /// For each second hop, the sources and their numbers of matches.
    matches: HashMap<Option<Hop>, Vec<(EntityId, u32)>>,
}

impl<'a> Miner<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            last_links: vec![0; graph.entity_count()],
            links: Vec::new(),
            visited_generations: vec![0; graph.entity_count()],
            generation: 0,
            path_ends: Vec::new(),
        }
    }

    /// Returns the rules whose body starts with `first`.
    fn mine_first_hop(&mut self, first: Hop, deadline: Deadline) -> Vec<Rule> {
        let graph = self.graph;
        let mut sources: Vec<_> = subsample_evenly(graph.sources(first), MAX_SOURCES).collect();
        sources.shuffle(&mut create_rng(0, "sources", first.index() as u64));
        let budget =
            TOTAL_COST_BUDGET / graph.hop_count().max(512) + COST_BUDGET_PER_SOURCE * sources.len();
        let mut counts = BodyCounts::default();
        let mut cost = 0;
        for source in sources.into_iter().take_while(|_| !deadline.is_overdue()) {
            cost += self.count_source(source, first, &mut counts);
            if cost > budget || cost > COST_BUDGET_AFTER_DEADLINE && deadline.has_passed() {
                break;
            }
        }

        let build_rule = |(&(second, head), &support): (&(Option<Hop>, Hop), &u32)| {
            let by_source = counts.matches.get(&second).filter(|_| support >= MIN_SUPPORT)?;
            let matches = by_source.iter().map(|&(_, count)| count).sum();
            let rule = Rule { head, first, second, support, matches, pca_matches: 0 };
            let is_tautology = second.is_none() && head == first;
            (rule.confidence() >= MIN_CONFIDENCE && !is_tautology).then(|| {
                let with_head = by_source
                    .iter()
                    .filter(|(source, _)| !graph.neighbours(*source, head).is_empty());
                Rule { pca_matches: with_head.map(|&(_, count)| count).sum(), ..rule }
            })
        };
        counts.supports.iter().filter_map(build_rule).collect()
    }

    /// Counts the matches from `source` of every body that starts with `first`. Returns the cost.
    fn count_source(&mut self, source: EntityId, first: Hop, counts: &mut BodyCounts) -> usize {
        let graph = self.graph;
        for (hop, tails) in graph.edges(source) {
            for tail in tails {
                self.links.push((hop, self.last_links[tail.index()]));
                self.last_links[tail.index()] = self.links.len() as u32;
            }
        }
        let neighbours = graph.neighbours(source, first);
        let mut cost = self.links.len();
        cost +=
            self.count_body(source, None, subsample_evenly(neighbours, MAX_DIRECT_TAILS), counts);
        let mut path_ends = std::mem::take(&mut self.path_ends);
        collect_path_ends(graph, neighbours, |_, _| true, &mut path_ends);
        for body in path_ends.chunk_by(|a, b| a.0 == b.0) {
            let tails = body.iter().flat_map(|&(_, tails)| tails).copied();
            cost += self.count_body(source, Some(body[0].0), tails, counts);
        }
        self.path_ends = path_ends;
        graph
            .edges(source)
            .flat_map(|(_, tails)| tails)
            .for_each(|tail| self.last_links[tail.index()] = 0);
        self.links.clear();
        cost
    }

    /// Counts each distinct tail other than `source` as a match of one body. Returns the cost.
    fn count_body(
        &mut self,
        source: EntityId,
        second: Option<Hop>,
        tails: impl Iterator<Item = EntityId>,
        counts: &mut BodyCounts,
    ) -> usize {
        self.generation += 1;
        self.visited_generations[source.index()] = self.generation;
        let mut cost = 0;
        let mut match_count = 0;
        tails.for_each(|tail| {
            cost += 1;
            let visited = &mut self.visited_generations[tail.index()];
            if std::mem::replace(visited, self.generation) != self.generation {
                match_count += 1;
                let mut link = self.last_links[tail.index()];
                while link > 0 {
                    let (head, previous) = self.links[link as usize - 1];
                    *counts.supports.entry((second, head)).or_default() += 1;
                    link = previous;
                }
            }
        });
        if match_count > 0 {
            counts.matches.entry(second).or_default().push((source, match_count));
        }
        cost
    }
}
