//! Standardisation of a network's inputs during training.

use cob_compute::{Device, MlpLayer, Result};

use super::examples::Examples;

/// The affine map that gives each feature a mean of 0 and a standard deviation of about 1.
pub(super) struct Standardizer {
    means: Vec<f32>,
    scales: Vec<f32>,
}

impl Standardizer {
    /// Weights the two `classes` equally. A constant feature gets a scale of zero.
    pub fn from_examples(classes: &[Examples; 2], feature_count: usize) -> Self {
        let mut means = vec![0.0; feature_count];
        let mut mean_squares = vec![0.0; feature_count];
        for class in classes {
            let weight = 0.5 / class.example_count() as f64;
            for row in class.features.chunks(feature_count) {
                for ((mean, mean_square), &x) in means.iter_mut().zip(&mut mean_squares).zip(row) {
                    *mean += weight * f64::from(x);
                    *mean_square += weight * f64::from(x) * f64::from(x);
                }
            }
        }
        let compute_scale = |(mean, mean_square): (&f64, f64)| match mean_square - mean * mean {
            variance if variance > 1e-6 => (variance + 0.01).sqrt().recip() as f32,
            _ => 0.0,
        };
        let scales = means.iter().zip(mean_squares).map(compute_scale).collect();
        Self { means: means.iter().map(|&mean| mean as f32).collect(), scales }
    }

    pub fn transform_row(&self, row: &[f32]) -> impl Iterator<Item = f32> {
        row.iter().zip(&self.means).zip(&self.scales).map(|((x, mean), scale)| (x - mean) * scale)
    }

    /// Folds the map into `layer`, which then takes raw features.
    pub fn fold_into(&self, cpu: &Device, layer: &mut MlpLayer) -> Result<()> {
        let (feature_count, width) = layer.weight.shape();
        let mut weights = layer.weight.values()?.to_vec();
        let mut biases = layer.bias.values()?.to_vec();
        for ((row, mean), scale) in weights.chunks_mut(width).zip(&self.means).zip(&self.scales) {
            for (weight, bias) in row.iter_mut().zip(&mut biases) {
                *weight *= scale;
                *bias -= *weight * mean;
            }
        }
        layer.weight = cpu.matrix(feature_count, width, &weights)?;
        layer.bias = cpu.matrix(1, width, &biases)?;
        Ok(())
    }
}
