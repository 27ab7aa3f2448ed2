//! Fitting a calibration MLP to weighted examples.

use cob_compute::{Device, Matrix, Optimiser, OptimiserKind, Result};
use cob_kg::sigmoid;
use rand::RngExt;
use rayon::prelude::*;

use super::examples::Examples;
use super::mlp::CalibrationMlp;
use super::standardizer::Standardizer;
use crate::deadline::Deadline;
use crate::random::{Rng, create_rng};

/// The number of shards of a batch, whose gradients are computed in parallel.
const SHARD_COUNT: usize = 2;
const POSITIVES_PER_SHARD: usize = 128;
const NEGATIVES_PER_SHARD: usize = 896;
const MIN_STEPS: usize = 300;
const MAX_STEPS: usize = 6000;

/// The settings of [`fit_mlp`]. With few examples, the priors keep the correction near a constant.
pub(crate) struct FitConfig<'a> {
    /// The approximate number of passes over the positive examples.
    pub epochs: usize,
    /// Adam's initial learning rate, which decays linearly to zero.
    pub learning_rate: f32,
    /// The precision of the Gaussian prior on the layers' weights.
    pub weight_precision: f32,
    /// The precision of the Gaussian prior on the per-relation biases.
    pub relation_bias_precision: f32,
    pub seed: u64,
    pub deadline: Deadline<'a>,
}

/// Minimises the weighted cross-entropy of `classes`, which are `[negatives, positives]`.
pub(crate) fn fit_mlp(
    cpu: &Device,
    hop_count: usize,
    feature_count: usize,
    classes: &[Examples; 2],
    config: &FitConfig,
) -> Result<CalibrationMlp> {
    let offset = estimate_offset(classes, feature_count);
    let mut network = CalibrationMlp::from_offset(cpu, hop_count, feature_count, offset)?;
    if classes.iter().any(|class| class.example_count() == 0) {
        return Ok(network);
    }
    let mut rng = create_rng(config.seed, "network", 0);
    for hidden_layer in &mut network.mlp.layers[..2] {
        let (rows, cols) = hidden_layer.weight.shape();
        let bound = (3.0 / rows as f32).sqrt();
        let values = Vec::from_fn(rows * cols, |_| rng.random_range(-bound..bound));
        hidden_layer.weight = cpu.matrix(rows, cols, &values)?;
    }
    let positives = &classes[1];
    let objective = Objective {
        cpu,
        classes,
        config,
        standardizer: Standardizer::from_examples(classes, feature_count),
        positive_weight: positives.total_weight() as f32,
    };
    let create_optimiser =
        |matrix: &Matrix| Optimiser::new(cpu, matrix.shape(), OptimiserKind::Adam);
    let mut optimisers: Vec<_> =
        network.iter_parameters().map(create_optimiser).collect::<Result<_>>()?;

    let step_count =
        config.epochs * positives.example_count() / (POSITIVES_PER_SHARD * SHARD_COUNT);
    let step_count = step_count.clamp(MIN_STEPS, MAX_STEPS);
    let deadline = config.deadline.sub_deadline(1.0);
    for step in 0..step_count as u64 {
        let progress = deadline.elapsed_fraction().max(step as f32 / step_count as f32);
        if progress >= 1.0 {
            break;
        }
        let gradient = objective.compute_batch_gradient(&network, step)?;
        let learning_rate = config.learning_rate * (1.0 - progress);
        let parameters = network.iter_parameters_mut().zip(gradient.iter_parameters());
        for ((values, gradient), optimiser) in parameters.zip(&mut optimisers) {
            optimiser.update_all_rows(cpu, values, gradient, step + 1, learning_rate)?;
        }
    }
    objective.standardizer.fold_into(cpu, &mut network.mlp.layers[0])?;
    Ok(network)
}

/// Returns the constant correction at which the expected weight of positives equals the observed.
fn estimate_offset(classes: &[Examples; 2], feature_count: usize) -> f32 {
    let sum_odds = |class: &Examples| {
        let examples = class.features.chunks(feature_count).zip(&class.weights);
        examples.map(|(row, &weight)| f64::from(weight * row[0].exp())).sum::<f64>()
    };
    let expected: f64 = classes.iter().map(sum_odds).sum();
    ((classes[1].total_weight() + 0.1) / (expected + 1.0)).ln() as f32
}

/// The weighted cross-entropy plus the priors, divided by the number of positives.
struct Objective<'a> {
    cpu: &'a Device,
    classes: &'a [Examples; 2],
    config: &'a FitConfig<'a>,
    standardizer: Standardizer,
    /// The total weight of the positive examples.
    positive_weight: f32,
}

/// The part of an example that the loss needs besides the network's output.
struct LossTerm {
    logit: f32,
    label: f32,
    weight: f32,
}

impl Objective<'_> {
    /// Returns the sum of the shards' gradients for batch number `step`.
    fn compute_batch_gradient(
        &self,
        network: &CalibrationMlp,
        step: u64,
    ) -> Result<CalibrationMlp> {
        let compute_shard = |shard: usize| {
            let mut rng =
                create_rng(self.config.seed, "step", step * SHARD_COUNT as u64 + shard as u64);
            self.compute_shard_gradient(network, &mut rng)
        };
        let mut shards: Vec<_> =
            (0..SHARD_COUNT).into_par_iter().map(compute_shard).collect::<Result<_>>()?;
        let mut sum = shards.remove(SHARD_COUNT - 1);
        for shard in &shards {
            for (sum, gradient) in sum.iter_parameters_mut().zip(shard.iter_parameters()) {
                self.cpu.scatter_add(sum, &Vec::from_iter(0..gradient.rows() as u32), gradient)?;
            }
        }
        Ok(sum)
    }

    /// Estimates the gradient from one shard of examples, which it samples with `rng`.
    fn compute_shard_gradient(
        &self,
        network: &CalibrationMlp,
        rng: &mut Rng,
    ) -> Result<CalibrationMlp> {
        let cpu = self.cpu;
        let feature_count = network.feature_count();
        let mut features = Vec::new();
        let mut hops = Vec::new();
        let mut terms = Vec::new();
        for (label, sample_size) in [(1, POSITIVES_PER_SHARD), (0, NEGATIVES_PER_SHARD)] {
            let class = &self.classes[label];
            let scale = class.example_count() as f32 / sample_size as f32 / self.positive_weight;
            for _ in 0..sample_size {
                let index = rng.random_range(0..class.example_count());
                let row = &class.features[index * feature_count..][..feature_count];
                features.extend(self.standardizer.transform_row(row));
                hops.push(class.hops[index]);
                let weight = scale * class.weights[index];
                terms.push(LossTerm { logit: row[0], label: label as f32, weight });
            }
        }
        let features = cpu.matrix(hops.len(), feature_count, &features)?;
        let input = network.build_input(&features, &hops);
        let outputs = network.mlp.forward(cpu, input)?;
        let corrections = outputs[outputs.len() - 1].values()?;
        let d_corrections: Vec<f32> = corrections
            .iter()
            .zip(terms)
            .map(|(correction, term)| term.weight * (sigmoid(term.logit + correction) - term.label))
            .collect();

        let mut gradient = self.compute_prior_gradient(network)?;
        let d_output = cpu.matrix(hops.len(), 1, &d_corrections)?;
        let d_first = network.mlp.backward(cpu, input, &outputs, d_output, &mut gradient.mlp)?;
        cpu.scatter_add(&mut gradient.relation_bias, &hops, &d_first)?;
        Ok(gradient)
    }

    /// Returns the gradient of the Gaussian priors. The layers' biases have none.
    fn compute_prior_gradient(&self, network: &CalibrationMlp) -> Result<CalibrationMlp> {
        let positive_count = self.classes[1].example_count() as f32;
        let FitConfig { weight_precision: weight, relation_bias_precision, .. } = *self.config;
        let precisions = [relation_bias_precision, weight, 0.0, weight, 0.0, weight, 0.0];
        let parameters: Vec<_> = network.iter_parameters().collect();
        let hop_count = network.relation_bias.rows();
        CalibrationMlp::from_fn(hop_count, network.feature_count(), |index, rows, cols| {
            let values = parameters[index].values()?;
            let gradient = values.iter().map(|x| x * precisions[index] / positive_count);
            self.cpu.matrix(rows, cols, &gradient.collect::<Vec<_>>())
        })
    }
}
