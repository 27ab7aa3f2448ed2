//! The nearest neighbours of each entity, by the cosine of IDF-weighted attribute vectors.

use cob_compute::{HugePageBuffer, Result};
use cob_kg::{EntityId, Graph, retain_top_k};
use rayon::prelude::*;

use crate::deadline::Deadline;

/// The number of similar entities that are stored for each entity.
pub(crate) const SIMILAR_COUNT: usize = 32;
/// An entity is compared with a window of the entities that share each of its attributes. The
/// window's width is selected so that there are about this many comparisons in total.
const TARGET_COMPARISONS: usize = 1 << 30;
const MIN_WINDOW_WIDTH: usize = 32;
const MAX_WINDOW_WIDTH: usize = 1024;
/// The width between the deadline and the end of its grace period.
const WINDOW_WIDTH_AFTER_DEADLINE: usize = 8;

/// [`SIMILAR_COUNT`] entries for each entity, most similar first. An unused entry has weight 0.
#[derive(Default)]
pub(crate) struct SimilarityIndex {
    pub entities: HugePageBuffer,
    /// The squared cosines, as the bits of `f32` values.
    pub weights: HugePageBuffer,
}

impl SimilarityIndex {
    pub fn from_graph(graph: &Graph, deadline: Deadline) -> Result<Self> {
        let entity_count = graph.entity_count();
        let iter_entities = || (0..entity_count as u32).into_par_iter().map(EntityId);
        let invert_squared_norm = |entity| {
            if deadline.is_overdue() {
                return 0.0;
            }
            iter_posting_lists(graph, entity)
                .map(|(_, weight)| weight)
                .sum::<f32>()
                .max(1e-6)
                .recip()
        };
        let scales: Vec<f32> = iter_entities().map(invert_squared_norm).collect();
        let width = (TARGET_COMPARISONS / (2 * graph.triple_count()).max(1))
            .clamp(MIN_WINDOW_WIDTH, MAX_WINDOW_WIDTH);

        let mut entities = HugePageBuffer::zeros(entity_count * SIMILAR_COUNT)?;
        let mut weights = HugePageBuffer::zeros(entity_count * SIMILAR_COUNT)?;
        let entries =
            entities.par_chunks_mut(SIMILAR_COUNT).zip(weights.par_chunks_mut(SIMILAR_COUNT));
        entries.zip(iter_entities()).with_min_len(entity_count / 256).for_each_init(
            || (vec![0.0_f32; entity_count], Vec::new()),
            |(dot_products, candidates), ((entities, weights), entity)| {
                if deadline.is_overdue() {
                    return;
                }
                let width = if deadline.has_passed() { WINDOW_WIDTH_AFTER_DEADLINE } else { width };
                for (members, weight) in
                    iter_posting_lists(graph, entity).filter(|&(_, weight)| weight > 0.0)
                {
                    for &other in select_window(members, entity, width) {
                        if dot_products[other.index()] == 0.0 {
                            candidates.push((0.0, other.0));
                        }
                        dot_products[other.index()] += weight;
                    }
                }
                dot_products[entity.index()] = 0.0;
                for (weight, other) in candidates.iter_mut() {
                    let dot = std::mem::take(&mut dot_products[*other as usize]);
                    *weight = dot * dot * scales[entity.index()] * scales[*other as usize];
                }
                retain_top_k(candidates, SIMILAR_COUNT);
                for (index, (weight, other)) in candidates.drain(..).enumerate() {
                    entities[index] = other;
                    weights[index] = weight.to_bits();
                }
            },
        );
        Ok(Self { entities, weights })
    }

    /// Returns the entities similar to `entity`, with their weights. The default index has none.
    #[inline]
    pub fn iter_similar(&self, entity: EntityId) -> impl Iterator<Item = (EntityId, f32)> + Clone {
        let range = entity.index() * SIMILAR_COUNT..(entity.index() + 1) * SIMILAR_COUNT;
        let entities = self.entities.get(range.clone()).unwrap_or_default();
        let entries = entities.iter().zip(self.weights.get(range).unwrap_or_default());
        entries
            .map(|(&other, &weight)| (EntityId(other), f32::from_bits(weight)))
            .take_while(|&(_, weight)| weight > 0.0)
    }
}

/// Returns, for each attribute of `entity`, all entities that have it and its squared IDF.
fn iter_posting_lists(graph: &Graph, entity: EntityId) -> impl Iterator<Item = (&[EntityId], f32)> {
    let squared_idf = |count: usize| (graph.entity_count() as f32 / count as f32).ln().powi(2);
    graph.edges(entity).flat_map(move |(hop, tails)| {
        let lists = tails.iter().map(move |&tail| graph.neighbours(tail, hop.inverse()));
        lists.map(move |members| (members, squared_idf(members.len())))
    })
}

/// Returns up to `width` consecutive elements of the sorted `members`, centred on `entity`.
fn select_window(members: &[EntityId], entity: EntityId, width: usize) -> &[EntityId] {
    if members.len() <= width {
        return members;
    }
    let start = members.partition_point(|&member| member < entity).saturating_sub(width / 2);
    &members[start.min(members.len() - width)..][..width]
}
