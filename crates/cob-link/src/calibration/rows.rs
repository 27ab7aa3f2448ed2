//! Fitting the missing-edge MLP, which predicts whether a row has any held-out edge.

use cob_compute::Result;
use cob_kg::{EntityId, Hop};
use rand::RngExt;
use rayon::prelude::*;

use super::labels::{LabelledExamples, Labels, append_examples};
use crate::deadline::Deadline;
use crate::edge::domain::{ROW_FEATURE_COUNT, RelationDomain};
use crate::edge::predictor::Predictor;
use crate::network::fit::{FitConfig, fit_mlp};
use crate::network::mlp::CalibrationMlp;
use crate::random::create_rng;

/// The expected number of negatives that are sampled from each hop's pool.
const NEGATIVES_PER_HOP: usize = 512;
/// The limits are checked after each round of this many hops.
const HOPS_PER_ROUND: usize = 32;
/// Sampling stops once the pools of the sampled hops have more than this many entities in total.
const MAX_TOTAL_POOL_SIZE: usize = 1 << 22;

/// Fits the MLP, and truncates `labels` to the hops that were sampled within the limits.
pub(super) fn fit_missing_edge_mlp(
    predictor: &Predictor,
    labels: &mut Labels,
    seed: u64,
    deadline: Deadline,
) -> Result<CalibrationMlp> {
    let sample_hop = |&hop: &Hop| {
        let domain = predictor.get_domain(hop);
        (domain.pool.len(), sample_pool(&domain, labels, seed))
    };
    let sampling_deadline = deadline.sub_deadline(0.5);
    let mut examples = LabelledExamples::default();
    let mut hop_count = 0;
    let mut total_pool_size = 0;
    for hops in labels.hops.chunks(HOPS_PER_ROUND) {
        let (pool_sizes, shards): (Vec<_>, Vec<_>) =
            hops.par_iter().filter(|_| !deadline.is_overdue()).map(sample_hop).unzip();
        append_examples(&mut examples, shards);
        hop_count += hops.len();
        total_pool_size += pool_sizes.iter().sum::<usize>();
        if total_pool_size > MAX_TOTAL_POOL_SIZE || sampling_deadline.has_passed() {
            break;
        }
    }
    labels.truncate_hops(hop_count);
    let config = FitConfig {
        epochs: 12,
        learning_rate: 0.01,
        weight_precision: 4.0,
        relation_bias_precision: 4.0,
        seed,
        deadline,
    };
    fit_mlp(
        &predictor.model.cpu,
        predictor.graph.hop_count(),
        ROW_FEATURE_COUNT,
        &examples,
        &config,
    )
}

/// Returns every positive of the pool of `domain`, and a uniform sample of its negatives.
fn sample_pool(domain: &RelationDomain, labels: &Labels, seed: u64) -> LabelledExamples {
    let hop = domain.hop;
    let mut rng = create_rng(seed, "rows", hop.index() as u64);
    let probability = (NEGATIVES_PER_HOP as f32 / domain.pool.len() as f32).min(1.0);
    let mut examples = LabelledExamples::default();
    for (&head, head_features) in domain.pool.iter().zip(&domain.pool_features) {
        let is_positive = !labels.get_tails(hop, EntityId(head)).is_empty();
        if is_positive || rng.random::<f32>() < probability {
            let weight = if is_positive { labels.positive_weight } else { probability.recip() };
            let features = domain.build_row_features(head_features);
            examples[usize::from(is_positive)].push(&features, hop.index(), weight);
        }
    }
    examples
}
