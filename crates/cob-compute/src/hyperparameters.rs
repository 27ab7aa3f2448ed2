//! The settings of activations, losses and optimiser steps, which both back ends read.

use crate::operands::IndexLists;

/// The function that a layer applies after adding its bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    /// `x`.
    Identity,
    /// `max(x, 0)`.
    Relu,
}

/// The self-adversarial negative-sampling loss over distances.
///
/// With `z = margin − scale · distance`, the loss of a row is `−log σ(z⁺) − Σ p⁻ · log σ(−z⁻)`,
/// where `p⁻` is the softmax of `temperature · z⁻`. No gradient flows through `p⁻`.
#[derive(Clone, Copy, Debug)]
pub struct MarginLoss {
    /// The logit at distance zero.
    pub margin: f32,
    /// The decrease in the logit per unit of distance.
    pub scale: f32,
    /// Zero weights the negatives equally; larger values favour the nearest.
    pub temperature: f32,
    /// Makes the gradient sparse without changing its expectation: a negative's factor
    /// `p⁻ · σ(z⁻)` that is below this threshold is rounded stochastically to it or to zero.
    pub gradient_threshold: f32,
    /// The seed of the stochastic rounding, which is the same on every device.
    pub seed: u32,
}

/// Softmax cross-entropy over a sample of the classes, with one or more targets per row.
///
/// The loss of a row is `weight · Σ (log Z − logit)` over its targets, where
/// `Z = Σ exp(logit + offset)` over all columns. The offset (the log-Q correction) compensates for
/// the classes that were not sampled, so it is omitted for the columns that the row always
/// includes: its targets and its exempt column.
#[derive(Clone, Copy, Debug)]
pub struct SampledSoftmax<'a> {
    /// For each column, the negative logarithm of its sampling probability.
    pub offsets: &'a [f32],
    /// The distinct targets of each row.
    pub targets: &'a IndexLists,
    /// For each row, one more column that takes no offset. It may be a target.
    pub exempt_columns: &'a [u32],
    /// The weight of each row.
    pub weights: &'a [f32],
}

/// The hyperparameters of one Adam step.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The learning rate, with the first moment's bias correction applied.
    pub learning_rate: f32,
    /// The decay of the first moment.
    pub beta1: f32,
    /// The decay of the second moment.
    pub beta2: f32,
    /// The factor that corrects the second moment's bias.
    pub correction: f32,
    /// The term added to the square root of the second moment.
    pub epsilon: f32,
}

/// The hyperparameters of one RMSprop step.
#[derive(Clone, Copy, Debug)]
pub struct RmspropStep {
    /// The learning rate.
    pub learning_rate: f32,
    /// The weight of the new squared gradient in the second moment.
    pub weight: f32,
    /// The factor that corrects the second moment's bias.
    pub correction: f32,
    /// The term added to the square root of the second moment.
    pub epsilon: f32,
}
