//! The sampling of training batches.
//!
//! An example is a head, a hop and a few of its tails, which share one softmax. The entities and
//! hops of a batch serve as each other's negatives.

use cob_compute::{IndexLists, RowIndexMap};
use cob_kg::{EntityId, Graph, Hop};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::random::create_rng;

const MAX_TAILS_PER_EXAMPLE: usize = 16;
/// Without uniformly sampled entities, rare entities would seldom be negatives.
const UNIFORM_NEGATIVES_PER_EXAMPLE: f64 = 0.25;

/// A strided subset of the tails that `hop` reaches from `head`.
#[derive(Clone, Copy)]
struct Example {
    head: EntityId,
    hop: Hop,
    first_tail_index: u32,
}

/// Divides the edges of a graph, in both directions, into shuffled batches.
pub(crate) struct BatchSampler {
    examples: Vec<Example>,
    batch_size: usize,
    seed: u64,
    /// The log-Q corrections: the negative log of each row's probability of occurring in a batch.
    entity_offsets: Vec<f32>,
    hop_offsets: Vec<f32>,
    /// The epoch that `order` was shuffled for.
    epoch: Option<u64>,
    order: Vec<u32>,
}

/// The rows of one embedding table that a batch uses.
pub(crate) struct TableSample {
    pub rows: Vec<u32>,
    /// The log-Q correction of each row.
    pub offsets: Vec<f32>,
    /// The number of the batch's edges in which each row occurs.
    pub edge_counts: Vec<f32>,
}

/// The examples of one update. All indices refer to the `rows` of `entities` or `hops`.
pub(crate) struct Batch {
    pub entities: TableSample,
    pub hops: TableSample,
    pub head_indices: Vec<u32>,
    pub hop_indices: Vec<u32>,
    pub tail_indices: IndexLists,
    /// One random tail of each example, which represents all of them in relation prediction.
    pub sampled_tail_indices: Vec<u32>,
    pub tail_counts: Vec<f32>,
}

impl BatchSampler {
    /// A small graph gets batches below `max_batch_size`, so that an epoch has enough updates.
    pub fn new(graph: &Graph, max_batch_size: usize, seed: u64) -> Self {
        let mut examples = Vec::new();
        // The number of examples in which each entity and each hop occurs.
        let mut entity_counts = vec![0; graph.entity_count()];
        let mut hop_counts = vec![0; graph.hop_count()];
        for hop in (0..graph.hop_count()).map(Hop::from_index) {
            for (head, tails) in graph.rows(hop) {
                let count = tails.len().div_ceil(MAX_TAILS_PER_EXAMPLE);
                examples.extend((0..count as u32).map(|first_tail_index| Example {
                    head,
                    hop,
                    first_tail_index,
                }));
                entity_counts[head.index()] += count;
                hop_counts[hop.index()] += count;
                tails.iter().for_each(|tail| entity_counts[tail.index()] += 1);
            }
        }
        let batch_size = (examples.len() / 32).max(32).min(max_batch_size).min(examples.len());
        let miss_probability = |fraction: f64, draws: f64| (1.0 - fraction.min(1.0)).powf(draws);
        let compute_offsets = |counts: Vec<usize>, uniform_miss: f64| {
            let offsets = counts.into_iter().map(|count| {
                let miss =
                    miss_probability(count as f64 / examples.len() as f64, batch_size as f64);
                -(1.0 - miss * uniform_miss).max(1e-9).ln() as f32
            });
            offsets.collect()
        };
        let uniform_draws = (UNIFORM_NEGATIVES_PER_EXAMPLE * batch_size as f64).floor();
        let uniform_miss = miss_probability(1.0 / graph.entity_count() as f64, uniform_draws);
        Self {
            entity_offsets: compute_offsets(entity_counts, uniform_miss),
            hop_offsets: compute_offsets(hop_counts, 1.0),
            examples,
            batch_size,
            seed,
            epoch: None,
            order: Vec::new(),
        }
    }

    pub fn batches_per_epoch(&self) -> u64 {
        (self.examples.len() / self.batch_size.max(1)) as u64
    }

    /// Returns the batch for the 0-based index `update`. It depends only on that and on the seed.
    pub fn sample_batch(&mut self, graph: &Graph, update: u64) -> Batch {
        let epoch = update / self.batches_per_epoch();
        let start = (update % self.batches_per_epoch()) as usize * self.batch_size;
        if self.epoch.replace(epoch) != Some(epoch) {
            self.order = (0..self.examples.len() as u32).collect();
            self.order.shuffle(&mut create_rng(self.seed, "order", epoch));
        }
        let mut rng = create_rng(self.seed, "batch", update);
        let mut entities = TableSampleBuilder::new(graph.entity_count());
        let mut hops = TableSampleBuilder::new(graph.hop_count());
        let mut head_indices = Vec::new();
        let mut hop_indices = Vec::new();
        let mut sampled_tail_indices = Vec::new();
        let mut tail_counts = Vec::new();
        let add_example = |&example: &u32| {
            let Example { head, hop, first_tail_index } = self.examples[example as usize];
            let neighbours = graph.neighbours(head, hop);
            let stride = neighbours.len().div_ceil(MAX_TAILS_PER_EXAMPLE);
            let tails = neighbours[first_tail_index as usize..].iter().step_by(stride);
            let tails: Vec<u32> = tails.map(|tail| entities.add_row(tail.0, 1.0)).collect();
            let tail_count = tails.len() as f32;
            head_indices.push(entities.add_row(head.0, tail_count));
            hop_indices.push(hops.add_row(hop.index() as u32, tail_count));
            sampled_tail_indices.push(tails[rng.random_range(0..tails.len())]);
            tail_counts.push(tail_count);
            tails
        };
        let tail_indices = self.order[start..][..self.batch_size].iter().map(add_example).collect();
        for _ in 0..(UNIFORM_NEGATIVES_PER_EXAMPLE * self.batch_size as f64) as usize {
            entities.add_row(rng.random_range(0..graph.entity_count() as u32), 0.0);
        }
        Batch {
            entities: entities.into_sample(&self.entity_offsets),
            hops: hops.into_sample(&self.hop_offsets),
            head_indices,
            hop_indices,
            tail_indices,
            sampled_tail_indices,
            tail_counts,
        }
    }
}

struct TableSampleBuilder {
    indices: RowIndexMap,
    edge_counts: Vec<f32>,
}

impl TableSampleBuilder {
    fn new(row_count: usize) -> Self {
        Self { indices: RowIndexMap::new(row_count), edge_counts: Vec::new() }
    }

    /// Records that `row` occurs in `edge_count` more edges, and returns its index in the sample.
    fn add_row(&mut self, row: u32, edge_count: f32) -> u32 {
        let index = self.indices.get_or_insert(row);
        self.edge_counts.resize(self.indices.rows().len(), 0.0);
        self.edge_counts[index as usize] += edge_count;
        index
    }

    fn into_sample(self, table_offsets: &[f32]) -> TableSample {
        let rows = self.indices.rows().to_vec();
        let offsets = rows.iter().map(|&row| table_offsets[row as usize]).collect();
        TableSample { rows, offsets, edge_counts: self.edge_counts }
    }
}
