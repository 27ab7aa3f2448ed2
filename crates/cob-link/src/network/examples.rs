//! Weighted training examples for a calibration MLP.

/// The examples of one class.
#[derive(Default)]
pub(crate) struct Examples {
    /// One row of features per example. The first feature is the logit to correct.
    pub features: Vec<f32>,
    /// The index of each example's directed relation.
    pub hops: Vec<u32>,
    /// The importance weight of each example: the number of population members that it represents.
    pub weights: Vec<f32>,
}

impl Examples {
    pub fn push(&mut self, features: &[f32], hop: usize, weight: f32) {
        self.features.extend_from_slice(features);
        self.hops.push(hop as u32);
        self.weights.push(weight);
    }

    pub fn append(&mut self, mut other: Self) {
        self.features.append(&mut other.features);
        self.hops.append(&mut other.hops);
        self.weights.append(&mut other.weights);
    }

    pub(super) fn example_count(&self) -> usize {
        self.hops.len()
    }

    pub(super) fn total_weight(&self) -> f64 {
        self.weights.iter().map(|&weight| f64::from(weight)).sum()
    }
}
