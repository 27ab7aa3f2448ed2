//! The BetaE protocol: sampling of queries with the answers that a held-out split adds.

use std::sync::Arc;

use foldhash::HashSet;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use super::case::Case;
use crate::graph::dataset::Dataset;
use crate::graph::dataset::split::Split;
use crate::graph::ids::{EntityId, Hop};
use crate::graph::index::Graph;
use crate::query::shape::Shape;
use crate::query::tree::Query;

const DEFAULT_PER_SHAPE: usize = 5000;
/// The maximum number of answers that the held-out split may add to a query, or overturn.
const MAX_CHANGED_ANSWERS: usize = 100;
/// The maximum number of answers of a query in the light protocol.
const MAX_LIGHT_ANSWERS: usize = 25_000;
/// A graph with more triples than this is large.
const LARGE_GRAPH_TRIPLES: usize = 750_000;
/// The default number of queries per shape on a large graph.
const LARGE_GRAPH_PER_SHAPE: usize = 200;
/// The number of walks that share a random generator and a thread.
const WALKS_PER_BLOCK: usize = 64;
const BLOCKS_PER_ROUND: usize = 32;
/// Sampling of a shape stops after this many consecutive rounds without a new query.
const MAX_EMPTY_ROUNDS: usize = 24;
/// It also stops when each query has been sampled this many times on average.
const MAX_MEAN_REPEATS: usize = 20;

/// A sampler of evaluation queries, which holds the graphs without and with one split. Nothing is
/// held out of [`Split::Train`], so all of its answers are easy.
///
/// On a graph of more than 750,000 triples, the standard protocol could take hours, because its
/// walks have a large fan-out and rarely use a held-out edge. Such a graph always gets the
/// [`with_bounded_fanout`](Self::with_bounded_fanout) protocol, with walks that end at a held-out edge and negations that
/// need not remove an easy answer.
///
/// ```
/// use cob_kg::{Dataset, Protocol, Shape, Split};
///
/// let dataset = Dataset::open("../../fixtures/countries")?;
/// let cases = Protocol::new(&dataset, Split::Test).sample(&[Shape::P2], Some(5), 0);
/// assert_eq!(cases.len(), 5);
/// assert!(cases.iter().all(|case| !case.hard.is_empty()));
/// # Ok::<(), cob_kg::ReadError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Protocol {
    observed_graph: Option<Arc<Graph>>,
    full_graph: Arc<Graph>,
    is_light: bool,
}

impl Protocol {
    /// Indexes the splits of `dataset` up to `split`. Later splits are ignored.
    pub fn new(dataset: &Dataset, split: Split) -> Self {
        let before = (split as usize).checked_sub(1).map(|index| Split::ALL[index]);
        let (observed_graph, full_graph) =
            rayon::join(|| before.map(|split| dataset.graph(split)), || dataset.graph(split));
        Self::from_graphs(observed_graph.map(Arc::new), full_graph)
    }

    /// Holds out `split` against the training split only, which is all that an engine observes. For
    /// the test split, [`new`](Self::new) also counts the validation split as observed.
    pub fn against_train(dataset: &Dataset, split: Split) -> Self {
        Self::with_train_graph(Arc::new(dataset.graph(Split::Train)), dataset, split)
    }

    /// As [`against_train`](Self::against_train), for a caller that already has the graph `train` of the training
    /// split.
    pub fn with_train_graph(train: Arc<Graph>, dataset: &Dataset, split: Split) -> Self {
        let both = [Split::Train, split];
        Self::from_graphs(
            Some(train),
            dataset.build_graph(&both[usize::from(split == Split::Train)..]),
        )
    }

    fn from_graphs(observed_graph: Option<Arc<Graph>>, full_graph: Graph) -> Self {
        Self {
            observed_graph,
            is_light: full_graph.triple_count() > LARGE_GRAPH_TRIPLES,
            full_graph: Arc::new(full_graph),
        }
    }

    /// Switches to the light protocol, which samples only queries with a bounded fan-out and at
    /// most 25,000 answers, so that high-degree entities cannot make sampling slow. The standard
    /// protocol has no such bound.
    pub fn with_bounded_fanout(self) -> Self {
        Self { is_light: true, ..self }
    }

    /// The name of the protocol: `standard` or `light`.
    pub fn name(&self) -> &'static str {
        if self.is_light { "light" } else { "standard" }
    }

    fn is_large(&self) -> bool {
        self.full_graph.triple_count() > LARGE_GRAPH_TRIPLES
    }

    /// Samples one query by a walk from one of `ends`, or from any entity if `ends` is empty.
    fn sample_walk(
        &self,
        shape: Shape,
        ends: &[(EntityId, Hop)],
        rng: &mut impl Rng,
    ) -> Option<Query> {
        let query = match ends.choose(rng) {
            Some(&(end, _)) => shape.sample_query_to(end, &self.full_graph, rng)?,
            None => shape.sample_query(&self.full_graph, rng)?,
        };
        let is_within_bounds = !self.is_light
            || self.full_graph.evaluate_bounded(&query, true)?.len() <= MAX_LIGHT_ANSWERS;
        is_within_bounds.then_some(query)
    }

    /// Labels `query` with its easy and hard answers.
    pub fn label_query(&self, query: Query) -> Case {
        let easy = self.observed_graph.as_ref().unwrap_or(&self.full_graph).evaluate_set(&query);
        let hard =
            self.full_graph.evaluate_set(&query).difference(&easy, self.full_graph.entity_count());
        let easy = easy.into_vec();
        let hard = hard.into_vec();
        Case::new(query, easy, hard)
    }

    /// Restricts `case`, from a protocol that holds out more, to the hard answers that are also
    /// hard here. The others become easy. Returns `None` if no hard answer remains.
    pub fn restrict_hard_answers(&self, case: &Case) -> Option<Case> {
        let reached = self.full_graph.answers(&case.query);
        let (hard, rest): (Vec<_>, Vec<_>) =
            case.hard.iter().partition(|answer| reached.binary_search(answer).is_ok());
        (!hard.is_empty()).then(|| {
            let mut easy = [&case.easy[..], &rest].concat();
            easy.sort_unstable();
            Case { shape: case.shape.clone(), query: case.query.clone(), easy, hard }
        })
    }

    /// Samples up to `per_shape` distinct queries of each shape, or fewer if the graph has too few.
    /// `None` means every `1p` query and 5,000 of each other shape, or 200 of each on a large
    /// graph. A shape's queries depend only on `seed`, and not on the thread count or the other
    /// shapes.
    pub fn sample(&self, shapes: &[Shape], per_shape: Option<usize>, seed: u64) -> Vec<Case> {
        let queries = self.sample_queries_while(shapes, per_shape, seed, &|_| true);
        queries.into_par_iter().map(|query| self.label_query(query)).collect()
    }

    /// The queries of [`sample`](Self::sample), or a prefix of each shape's. After every 2,048
    /// walks of a shape, `should_continue` gets their total and decides whether the search goes on.
    pub fn sample_queries_while(
        &self,
        shapes: &[Shape],
        per_shape: Option<usize>,
        seed: u64,
        should_continue: &(dyn Fn(usize) -> bool + Sync),
    ) -> Vec<Query> {
        if self
            .observed_graph
            .as_ref()
            .is_some_and(|g| g.triple_count() == self.full_graph.triple_count())
        {
            return Vec::new();
        }
        let mut seen = HashSet::default();
        let shapes: Vec<_> = shapes.iter().filter(|&shape| seen.insert(shape)).collect();
        let per_shape = per_shape.or(self.is_large().then_some(LARGE_GRAPH_PER_SHAPE));
        let changed_rows = self.find_changed_rows();
        let ends =
            if self.is_large() && self.observed_graph.is_some() { &changed_rows[..] } else { &[] };
        let queries = shapes.into_par_iter().flat_map(|&shape| {
            let mut rng = create_shape_rng(seed, shape);
            match shape {
                Shape::P1 => sample_single_hops(changed_rows.clone(), per_shape, &mut rng),
                _ => {
                    let count = per_shape.unwrap_or(DEFAULT_PER_SHAPE);
                    self.sample_shape(shape, ends, count, should_continue, &mut rng)
                }
            }
        });
        queries.map(|query| query.normalize()).collect()
    }

    /// Samples up to `per_shape` queries of each shape that have an answer, whether or not one is
    /// hard. They represent the queries of a user who does not know which triples are missing.
    pub fn sample_any(&self, shapes: &[Shape], per_shape: usize, seed: u64) -> Vec<Case> {
        let cases = shapes.par_iter().flat_map_iter(|&shape| {
            let mut rng = create_shape_rng(seed, shape);
            let mut seen = HashSet::default();
            rng.long_jump();
            (0..WALKS_PER_BLOCK * per_shape)
                .filter_map(move |_| self.sample_walk(shape, &[], &mut rng))
                .filter(move |query| {
                    seen.insert(query.clone()) && self.full_graph.evaluate_set(query).len() > 0
                })
                .take(per_shape)
                .map(|query| self.label_query(query.normalize()))
        });
        cases.collect()
    }

    /// Returns every (entity, hop) to which the held-out split adds an edge.
    fn find_changed_rows(&self) -> Vec<(EntityId, Hop)> {
        let hops = (0..self.full_graph.hop_count()).into_par_iter().map(Hop::from_index);
        let changed_rows = hops.flat_map_iter(|hop| {
            let mut before =
                self.observed_graph.iter().flat_map(move |graph| graph.rows(hop)).peekable();
            self.full_graph.rows(hop).filter_map(move |(entity, ends)| {
                let known = before.next_if(|row| row.0 == entity).map_or(0, |row| row.1.len());
                (ends.len() > known).then_some((entity, hop))
            })
        });
        changed_rows.collect()
    }

    fn sample_shape(
        &self,
        shape: Shape,
        ends: &[(EntityId, Hop)],
        count: usize,
        should_continue: &dyn Fn(usize) -> bool,
        rng: &mut impl Rng,
    ) -> Vec<Query> {
        let mut queries = Vec::new();
        let mut seen = HashSet::default();
        let mut sampled_count = 0;
        let mut empty_rounds = 0;
        let mut walk_count = 0;
        while queries.len() < count
            && empty_rounds < MAX_EMPTY_ROUNDS
            && sampled_count <= MAX_MEAN_REPEATS * seen.len()
        {
            let seeds: [u64; BLOCKS_PER_ROUND] = std::array::from_fn(|_| rng.next_u64());
            let block = |seed| {
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
                (0..WALKS_PER_BLOCK)
                    .filter_map(move |_| self.sample_walk(shape, ends, &mut rng))
                    .filter(|query| self.is_eligible(query))
            };
            empty_rounds += 1;
            for query in seeds.into_par_iter().flat_map_iter(block).collect::<Vec<_>>() {
                let mut sorted = query.clone();
                sorted.sort_branches();
                sampled_count += 1;
                if seen.insert(sorted) {
                    queries.push(query);
                    empty_rounds = 0;
                }
            }
            walk_count += BLOCKS_PER_ROUND * WALKS_PER_BLOCK;
            if !should_continue(walk_count) {
                break;
            }
        }
        queries.truncate(count);
        queries
    }

    /// Returns true if `query` qualifies. A training query needs an answer. A held-out query needs
    /// 1 to 100 hard answers and, if it has a negation, 1 to 100 easy answers that the held-out
    /// edges remove.
    fn is_eligible(&self, query: &Query) -> bool {
        let all = self.full_graph.evaluate_set(query);
        if all.len() == 0 {
            return false;
        }
        let Some(observed_graph) = &self.observed_graph else {
            return true;
        };
        let easy = observed_graph.evaluate_set(query);
        let entity_count = observed_graph.entity_count();
        let hard_count = all.difference(&easy, entity_count).len();
        let min_removed = usize::from(query.has_negation() && !self.is_large());
        let removed_count = easy.len() + hard_count - all.len();
        (1..=MAX_CHANGED_ANSWERS).contains(&hard_count)
            && (min_removed..=MAX_CHANGED_ANSWERS).contains(&removed_count)
    }
}

/// Returns the `1p` queries of `count` of `rows`, in random order.
fn sample_single_hops(
    mut rows: Vec<(EntityId, Hop)>,
    count: Option<usize>,
    rng: &mut impl Rng,
) -> Vec<Query> {
    rows.shuffle(rng);
    rows.truncate(count.unwrap_or(usize::MAX));
    rows.into_iter().map(|(entity, hop)| Query::Entity(entity).project(hop)).collect()
}

fn create_shape_rng(seed: u64, shape: Shape) -> Xoshiro256PlusPlus {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    (0..shape as usize).for_each(|_| rng.jump());
    rng
}
