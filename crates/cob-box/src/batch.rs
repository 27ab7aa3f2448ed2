//! Sampling of the queries, positives and negatives of one update.
//!
//! A batch depends only on the graph, the settings and the update number. It is the same for any
//! thread count and after resuming from a checkpoint.

use std::borrow::Cow;

use cob_compute::{Candidates, RowIndexMap};
use cob_kg::{EntityId, Graph, Hop, Query, Shape};
use rand::seq::{IndexedRandom, index};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use rayon::prelude::*;

use crate::config::{BoxConfig, Negatives};

/// After this many walks that reach a dead end or pass through a hub, a `1p` query is used instead.
const MAX_WALK_ATTEMPTS: usize = 16;

pub(crate) struct Batch {
    pub queries: Vec<Query>,
    /// The loss weight of each query. The weights sum to 1.
    pub weights: Vec<f32>,
    /// Every entity in the batch, starting with the shared negatives.
    pub entities: RowIndexMap,
    /// Every hop of the batch.
    pub hops: RowIndexMap,
    /// For each query, the indices in `entities` of its positive and of its own negatives.
    own: Vec<u32>,
    shared_count: usize,
    /// The negatives that are true answers and must be ignored, as `query · width + column`.
    pub masked: Vec<u32>,
    /// The seed of the stochastic gradient sparsification.
    pub seed: u32,
}

struct Example<'a> {
    query: Query,
    answers: Cow<'a, [EntityId]>,
    /// The positive, then the query's own negatives.
    own: Vec<EntityId>,
}

impl Batch {
    /// Samples the batch of update number `update`. `graph` must have at least one triple.
    pub fn sample_for_update(graph: &Graph, config: &BoxConfig, update: u64) -> Self {
        let mut rng = Rng::seed_from_u64(Rng::seed_from_u64(config.seed).random::<u64>() ^ update);
        let seeds: Vec<u64> = (0..config.batch).map(|_| rng.random()).collect();
        let one_hop = (config.one_hop * config.batch as f32).round() as usize;
        let one_hop_sampler = OneHopSampler::from_graph(graph);
        let example = |(index, &seed): (usize, &u64)| {
            let rng = &mut Rng::seed_from_u64(seed);
            // A walk is biased towards queries with many answers, so two thirds of the `1p` queries
            // are sampled uniformly.
            let attempts = if index < one_hop && index % 3 > 0 { 0 } else { MAX_WALK_ATTEMPTS };
            // Queries of one shape are contiguous, so that each thread works on its own rows.
            let shape_offset = 4 * index.saturating_sub(one_hop) / (config.batch - one_hop).max(1);
            let shape = if index < one_hop { Shape::P1 } else { Shape::TRAINING[1 + shape_offset] };
            let walked =
                (0..attempts).find_map(|_| with_answers(graph, shape.sample_query(graph, rng)?));
            let found = walked.or_else(|| with_answers(graph, one_hop_sampler.sample_query(rng)));
            let (query, answers) = found.expect("the answers of a 1p query are always available");
            Example::from_query(graph, config, query, answers, rng)
        };
        let examples: Vec<_> = seeds.par_iter().enumerate().with_min_len(32).map(example).collect();

        let mut entities = RowIndexMap::new(graph.entity_count());
        if config.negatives_from == Negatives::Shared {
            for entity in
                sample_shared_negatives(&examples, graph.entity_count(), config.negatives, &mut rng)
            {
                entities.get_or_insert(entity);
            }
        }
        let shared_count = entities.rows().len();
        let mask = |(row, example): (usize, &Example)| example.mask_answers(row, &entities);
        let masks: Vec<_> = examples.par_iter().enumerate().with_min_len(32).map(mask).collect();
        let own = examples.iter().flat_map(|example| &example.own);
        let own = own.map(|entity| entities.get_or_insert(entity.0)).collect();

        let weight =
            |example: &Example| (example.answers.len() as f32 + 4.0).powf(-config.weight_power);
        let mut weights: Vec<f32> = examples.iter().map(weight).collect();
        let total: f32 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total);

        let queries: Vec<_> = examples.into_iter().map(|example| example.query).collect();
        let mut hops = RowIndexMap::new(graph.hop_count());
        queries.iter().for_each(|query| register_ids(query, &mut entities, &mut hops));
        Self {
            queries,
            weights,
            entities,
            hops,
            own,
            shared_count,
            masked: masks.concat(),
            seed: rng.random(),
        }
    }

    pub fn as_candidates(&self) -> Candidates<'_> {
        Candidates {
            rows: Some(self.entities.rows()),
            per_box: &self.own,
            shared_count: self.shared_count,
        }
    }
}

/// A sampler over all pairs of an entity and an outgoing hop.
struct OneHopSampler<'a> {
    graph: &'a Graph,
    /// The cumulative number of pairs, by hop index.
    cumulative_counts: Vec<usize>,
}

impl<'a> OneHopSampler<'a> {
    fn from_graph(graph: &'a Graph) -> Self {
        let cumulative_counts = (0..graph.hop_count()).scan(0, |end, hop| {
            *end += graph.sources(Hop::from_index(hop)).len();
            Some(*end)
        });
        Self { graph, cumulative_counts: cumulative_counts.collect() }
    }

    /// Returns the `1p` query of a uniformly sampled pair.
    fn sample_query(&self, rng: &mut Rng) -> Query {
        let pair = rng.random_range(0..self.cumulative_counts[self.cumulative_counts.len() - 1]);
        let index = self.cumulative_counts.partition_point(|&end| end <= pair);
        let hop = Hop::from_index(index);
        Query::Entity(self.graph.sources(hop)[self.cumulative_counts[index] - 1 - pair])
            .project(hop)
    }
}

/// Pairs `query` with its answers, or returns `None` if computing them would pass through a hub.
fn with_answers(graph: &Graph, query: Query) -> Option<(Query, Cow<'_, [EntityId]>)> {
    let answers = match (&query, query.children()) {
        (Query::Project(hop, _), [Query::Entity(anchor)]) => graph.neighbours(*anchor, *hop).into(),
        _ => graph.answers_with_bounded_fanout(&query)?.into(),
    };
    Some((query, answers))
}

impl<'a> Example<'a> {
    fn from_query(
        graph: &Graph,
        config: &BoxConfig,
        query: Query,
        answers: Cow<'a, [EntityId]>,
        rng: &mut Rng,
    ) -> Self {
        let mut own = vec![*answers.choose(rng).expect("a sampled query has an answer")];
        own.extend(
            (0..config.near_misses).map(|miss| sample_hard_negative(graph, &query, miss == 0, rng)),
        );
        if config.negatives_from == Negatives::Own {
            let entities = graph.entity_count() as u32;
            own.extend((0..config.negatives).map(|_| EntityId(rng.random_range(0..entities))));
        }
        Self { query, answers, own }
    }

    /// Returns the positions of true answers among this example's negatives, given its `row` in the
    /// batch.
    fn mask_answers(&self, row: usize, shared: &RowIndexMap) -> Vec<u32> {
        let own = self.own.len() as u32;
        let count = shared.rows().len() as u32;
        let start = row as u32 * (own + count);
        let is_answer = |entity: EntityId| self.answers.binary_search(&entity).is_ok();
        let mut mask: Vec<u32> =
            (1..own).filter(|&col| is_answer(self.own[col as usize])).collect();
        // Both lists are sorted by id, so iterating over the shorter one yields increasing columns.
        if self.answers.len() < 16 * count as usize {
            let slots = self.answers.iter().map(|answer| shared.get(answer.0));
            mask.extend(slots.filter(|&slot| slot < count).map(|slot| own + slot));
        } else {
            let hits =
                (own..).zip(shared.rows()).filter(|&(_, &entity)| is_answer(EntityId(entity)));
            mask.extend(hits.map(|(col, _)| col));
        }
        mask.iter_mut().for_each(|col| *col += start);
        mask
    }
}

/// Samples a hard negative on a random branch of `query`: its anchor if `use_anchor` is true, and
/// otherwise a target of its last hop.
fn sample_hard_negative(graph: &Graph, query: &Query, use_anchor: bool, rng: &mut Rng) -> EntityId {
    let found = match query {
        Query::Entity(entity) => Some(*entity),
        Query::Project(hop, _) if !use_anchor => graph.sources(hop.inverse()).choose(rng).copied(),
        _ => query
            .children()
            .choose(rng)
            .map(|part| sample_hard_negative(graph, part, use_anchor, rng)),
    };
    found.expect("a sampled query has anchors, and each of its hops has a target")
}

/// Samples `count` distinct entities, or all entities of a smaller graph, sorted by id.
fn sample_shared_negatives(
    examples: &[Example],
    entity_count: usize,
    count: usize,
    rng: &mut Rng,
) -> Vec<u32> {
    let count = count.min(entity_count);
    let positives = examples.sample(rng, count / 4).map(|example| example.own[0].0);
    let mut chosen: Vec<u32> = positives.collect();
    chosen.sort_unstable();
    chosen.dedup();
    let uniform = index::sample(rng, entity_count, count).into_iter().map(|entity| entity as u32);
    let others = uniform.filter(|entity| chosen.binary_search(entity).is_err());
    let others: Vec<u32> = others.take(count - chosen.len()).collect();
    chosen.extend(others);
    chosen.sort_unstable();
    chosen
}

fn register_ids(query: &Query, entities: &mut RowIndexMap, hops: &mut RowIndexMap) {
    match query {
        Query::Entity(entity) => _ = entities.get_or_insert(entity.0),
        Query::Project(hop, _) => _ = hops.get_or_insert(hop.index() as u32),
        _ => {}
    }
    query.children().iter().for_each(|child| register_ids(child, entities, hops));
}

#[cfg(test)]
mod tests {
    use cob_kg::Dataset;

    use super::*;

    #[test]
    fn positives_are_answers_and_answers_among_negatives_are_masked() {
        // The hub exercises both branches of `mask_answers`.
        let leaves = (0..300).map(|leaf| ["hub".into(), "has".into(), leaf.to_string()]);
        let ring =
            (0..300).map(|leaf| [leaf.to_string(), "next".into(), ((leaf + 1) % 300).to_string()]);
        let triples: Vec<[String; 3]> = leaves.chain(ring).collect();
        let graph =
            Dataset::from_triples(triples.iter().map(|[h, r, t]| (&**h, &**r, &**t))).observed();
        for negatives_from in [Negatives::Shared, Negatives::Own] {
            let config =
                BoxConfig { batch: 64, negatives: 12, negatives_from, ..BoxConfig::default() };
            let batch = Batch::sample_for_update(&graph, &config, 1);
            let mut expected = Vec::new();
            for ((row, query), own) in
                (0..).zip(&batch.queries).zip(batch.own.chunks(batch.own.len() / 64))
            {
                let answers = graph.answers(query);
                let slots = own.iter().copied().chain(0..batch.shared_count as u32);
                let hits: Vec<_> = slots
                    .map(|slot| answers.contains(&EntityId(batch.entities.rows()[slot as usize])))
                    .collect();
                assert!(hits[0] && hits.len() == 17);
                expected
                    .extend((1..17).filter(|&col| hits[col as usize]).map(|col| 17 * row + col));
            }
            assert!(!expected.is_empty());
            assert_eq!(batch.masked, expected);
            assert!((batch.weights.iter().sum::<f32>() - 1.0).abs() < 1e-5);
        }
    }
}
