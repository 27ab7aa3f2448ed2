//! Iterative training of the default guide. Each round searches with the current network, labels
//! the goals that those searches estimated, and fits a new network to all examples.

use std::cmp::Reverse;

use cob_compute::{Device, IndexLists, InputKind, MlpInput, MlpTrainer};
use cob_kg::sigmoid;
use foldhash::HashMap;
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::examples::{Examples, Label};
use super::model::{CostNetwork, Feature, OUTPUT_COUNT, for_each_feature};
use crate::error::Result;
use crate::generate::MaterializedModel;
use crate::guide::keys::{KeySet, NameHasher};
use crate::program::{Program, Query};
use crate::random::Random;

const ROUND_COUNT: usize = 3;
const HIDDEN_WIDTH: usize = 16;
/// The maximum number of features of constants. It keeps a guide file at about 1 MB or less.
const MAX_FEATURES: usize = 12_000;
/// A feature of derivable ground goals gets weights only if at least this many goals have it.
const MIN_GROUND_GOALS: u32 = 4;
const BATCH_SIZE: usize = 256;
const EPOCH_COUNT: usize = 20;
const STEP_RANGE: std::ops::RangeInclusive<usize> = 200..=12_000;
/// The initial learning rate of the sparse input layer. Both rates decay linearly to zero.
const INPUT_LEARNING_RATE: f32 = 0.1;
const DENSE_LEARNING_RATE: f32 = 0.01;
/// The fraction of examples in which constants are replaced by their fallback features, which
/// trains the prediction for unseen constants.
const UNKNOWN_TOKEN_RATE: f64 = 0.03;

pub(in crate::guide) fn train_cost_network(
    program: &Program,
    model: &mut MaterializedModel,
    queries: &[&Query],
    held_out: &[Query],
    without_constants: bool,
    device: &Device,
    random: &mut Random,
) -> Result<CostNetwork> {
    let mut examples = Examples::from_held_out(held_out);
    let mut run_round = |round: usize, network: Option<&CostNetwork>| {
        examples.collect_goals(program, queries, network, round as f32 / ROUND_COUNT as f32);
        examples.compute_labels(program, model, network);
        tracing::debug!("round {round} of {ROUND_COUNT}: {} examples", examples.labels.len());
        // Only the last network is kept, so earlier rounds use fewer epochs.
        let epochs = if round == ROUND_COUNT { EPOCH_COUNT } else { EPOCH_COUNT / 3 };
        let max_features = if without_constants { 0 } else { MAX_FEATURES };
        fit_network(program, &examples, epochs, max_features, device, random)
    };
    let first = run_round(1, None)?;
    (2..=ROUND_COUNT).try_fold(first, |network, round| run_round(round, Some(&network)))
}

/// Selects the fallback keys of all features, followed by the `max_features` most frequent feature
/// keys.
fn select_features(examples: &[Vec<Feature>], sample_pool: &[u32], max_features: usize) -> KeySet {
    let mut features = KeySet::from_iter([0]);
    let mut counts = HashMap::<u64, u32>::default();
    // Examples are distinct, and a feature has one predicate or rule, so this counts goals.
    let mut ground_goal_counts = HashMap::<u64, u32>::default();
    for feature in examples.iter().flatten().filter(|feature| feature.is_ground_derived) {
        *ground_goal_counts.entry(feature.key).or_default() += 1;
    }
    for &Feature { key, fallback_key, .. } in
        sample_pool.iter().flat_map(|&index| &examples[index as usize])
    {
        features.insert(fallback_key);
        if ground_goal_counts.get(&key).is_none_or(|&goal_count| goal_count >= MIN_GROUND_GOALS) {
            *counts.entry(key).or_default() += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_unstable_by_key(|&(key, count)| (Reverse(count), key));
    features.extend(counts.into_iter().take(max_features).map(|(key, _)| key));
    features
}

fn fit_network(
    program: &Program,
    examples: &Examples,
    epochs: usize,
    max_features: usize,
    device: &Device,
    random: &mut Random,
) -> Result<CostNetwork> {
    let mut hasher = NameHasher::new(program);
    let example_features = examples.iter().map(|(goal, rule)| {
        let mut features = Vec::new();
        for_each_feature(&mut hasher, goal, rule, |feature| features.push(feature));
        features
    });
    let example_features: Vec<_> = example_features.collect();
    // An example is sampled in proportion to the square root of its request count.
    let repeats = (0..).zip(&examples.counts).map(|(index, count)| (index, count.isqrt() as usize));
    let sample_pool: Vec<u32> = repeats
        .flat_map(|(index, repeat_count)| std::iter::repeat_n(index, repeat_count))
        .collect();
    let features = select_features(&example_features, &sample_pool, max_features);
    let row = |key: &u64| features.get_index_of(key).map(|row| row as u32);
    let rows = |Feature { key, fallback_key, .. }: &Feature| {
        row(fallback_key).map(|fallback| (row(key).unwrap_or(fallback), fallback))
    };
    let example_features: Vec<Vec<_>> = example_features
        .iter()
        .map(|features_of_example| features_of_example.iter().filter_map(rows).collect())
        .collect();

    let mut trainer = MlpTrainer::new(
        device,
        &[features.len(), HIDDEN_WIDTH, OUTPUT_COUNT],
        InputKind::Sparse,
        || random.random_range(-1.0..1.0),
    )?;
    let steps = (epochs * sample_pool.len() / BATCH_SIZE)
        .clamp(*STEP_RANGE.start(), *STEP_RANGE.end() * epochs / EPOCH_COUNT);
    for step in 0..if sample_pool.is_empty() { 0 } else { steps } {
        let mut batch = IndexLists::default();
        let mut labels = Vec::with_capacity(BATCH_SIZE);
        for _ in 0..BATCH_SIZE {
            let index = sample_pool.choose(random).map_or(0, |&index| index as usize);
            let is_masked = random.random_bool(UNKNOWN_TOKEN_RATE);
            let choose_row = |&(key, fallback)| {
                if is_masked && random.random_bool(0.7) { fallback } else { key }
            };
            batch.push_row(example_features[index].iter().map(choose_row));
            labels.push(examples.labels[index]);
        }
        let lr_scale = 1.0 - step as f32 / steps as f32;
        trainer.train_batch(
            MlpInput::Sparse(&batch),
            lr_scale * INPUT_LEARNING_RATE,
            lr_scale * DENSE_LEARNING_RATE,
            |outputs, gradient| {
                let rows = outputs.chunks(OUTPUT_COUNT).zip(gradient.chunks_mut(OUTPUT_COUNT));
                rows.zip(labels).for_each(|((outputs, gradient), label)| {
                    compute_loss_gradient(outputs, label, gradient);
                });
            },
        )?;
    }
    Ok(CostNetwork { features, network: trainer.mlp().to_host()? })
}

/// Writes the gradient of the loss: the cross-entropy of success plus, for a provable example, half
/// the squared errors of the logarithms of the node and answer counts.
fn compute_loss_gradient(outputs: &[f32], label: Option<Label>, gradient: &mut [f32]) {
    gradient[0] = sigmoid(outputs[0]) - f32::from(label.is_some());
    if let Some(Label { nodes, log_answers: answers }) = label {
        gradient[1] = outputs[1] - nodes.max(1.0).ln();
        gradient[2] = answers.map_or(0.0, |answers| outputs[2] - answers);
    }
}
