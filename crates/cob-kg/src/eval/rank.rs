//! Filtered ranks and top-k entities from the scores of one query.

use std::cmp::Ordering;

use super::case::Case;
use super::top_k::select_top_k_by;
use crate::graph::ids::EntityId;

/// With more distinct hard-answer scores than this, one sort is faster than a pass for each.
const MAX_LINEAR_PASSES: usize = 64;

/// Returns the rank, from 1, of each hard answer of `case` among the entities that are not answers.
/// `scores` has one element per entity. Ties get the mean rank, and an answer that scores NaN is
/// last.
pub fn compute_filtered_ranks(scores: &[f32], case: &Case) -> Vec<f32> {
    let score = |entity: &EntityId| scores.get(entity.index()).copied().unwrap_or(f32::NAN);
    // NaN fails every comparison, so it excludes the answers from the counts.
    let mut negatives = scores.to_vec();
    let mut negative_count = negatives.len();
    for answer in case.easy.iter().chain(&case.hard) {
        if let Some(negative) = negatives.get_mut(answer.index()) {
            *negative = f32::NAN;
            negative_count = negative_count.saturating_sub(1);
        }
    }
    let mut thresholds: Vec<f32> = case.hard.iter().map(score).filter(|s| !s.is_nan()).collect();
    thresholds.sort_unstable_by(f32::total_cmp);
    thresholds.dedup();

    // For each threshold, the negatives above it plus those at or above it, which is twice the mean
    // number that rank higher.
    let doubled_counts: Vec<usize> = if thresholds.len() <= MAX_LINEAR_PASSES {
        let count_higher = |threshold| {
            negatives
                .iter()
                .map(|&s| u32::from(s > threshold) + u32::from(s >= threshold))
                .sum::<u32>()
        };
        thresholds.iter().map(|&threshold| count_higher(threshold) as usize).collect()
    } else {
        negatives.retain(|&negative| negative >= thresholds[0]);
        negatives.sort_unstable_by(|a, b| b.total_cmp(a));
        let count_higher = |threshold| {
            negatives.partition_point(|&s| s > threshold)
                + negatives.partition_point(|&s| s >= threshold)
        };
        thresholds.iter().map(|&threshold| count_higher(threshold)).collect()
    };
    let rank = |score: f32| match score.is_nan() {
        true => 1.0 + negative_count as f32,
        false => {
            1.0 + doubled_counts[thresholds.partition_point(|&threshold| threshold < score)] as f32
                / 2.0
        }
    };
    case.hard.iter().map(score).map(rank).collect()
}

/// Returns the `k` best entities that are not in `known`, with their scores, in descending order.
/// Ties are ordered by id, and an entity that scores NaN is omitted.
///
/// ```
/// use cob_kg::{EntityId, select_top_entities};
///
/// let best = select_top_entities(&[0.5, 2.0, 1.0], &[EntityId(1)], 1);
/// assert_eq!(best, [(EntityId(2), 1.0)]);
/// ```
pub fn select_top_entities(scores: &[f32], known: &[EntityId], k: usize) -> Vec<(EntityId, f32)> {
    let mut best: Vec<_> = (0..).map(EntityId).zip(scores.iter().copied()).collect();
    for entity in known {
        if let Some((_, score)) = best.get_mut(entity.index()) {
            *score = f32::NAN;
        }
    }
    best.retain(|(_, score)| !score.is_nan());
    let order = |a: &(EntityId, f32), b: &(EntityId, f32)| {
        b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal).then(a.0.cmp(&b.0))
    };
    select_top_k_by(&mut best, k, order);
    best.sort_unstable_by(order);
    best.shrink_to_fit();
    best
}
