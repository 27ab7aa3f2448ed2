//! The loss of a batch, equation 13, and its gradient.

use cob_compute::{MarginLoss, Matrix};

use crate::batch::Batch;
use crate::config::BoxConfig;
use crate::error::Result;
use crate::gradient::{Gradient, SparseGradient};
use crate::model::BoxModel;

impl BoxModel {
    /// Returns the weighted loss of each query, and the gradient of their sum.
    pub(crate) fn compute_loss_and_gradient<'a>(
        &self,
        batch: &'a Batch,
        config: &BoxConfig,
    ) -> Result<(Matrix, Gradient<'a>)> {
        let BoxConfig { alpha, margin, scale, temperature, thinning, .. } = *config;
        let loss = MarginLoss {
            margin,
            scale,
            temperature,
            gradient_threshold: thinning,
            seed: batch.seed,
        };
        let device = &self.device;
        let candidates = batch.as_candidates();

        let (boxes, tape) = self.embed_queries(&batch.queries.iter().collect::<Vec<_>>())?;
        let distances = device.box_distances(&boxes, &self.entity_table, candidates, alpha)?;
        let (losses, d_distances) =
            device.margin_loss(&distances, &batch.masked, &batch.weights, loss)?;
        let (d_boxes, d_points) = device.box_distances_backward(
            &boxes,
            &self.entity_table,
            candidates,
            alpha,
            &d_distances,
        )?;
        drop((boxes, distances, d_distances));

        let d_relations = device.zeros(batch.hops.rows().len(), self.relation_table.cols())?;
        let mut gradient = Gradient {
            entity_table: SparseGradient { slots: &batch.entities, values: d_points },
            relation_table: SparseGradient { slots: &batch.hops, values: d_relations },
            networks: self.networks.zeros_like(device)?,
        };
        self.embed_backward(tape, d_boxes, &mut gradient)?;
        Ok((losses, gradient))
    }
}

#[cfg(test)]
mod tests {
    use cob_compute::Device;
    use cob_kg::{Dataset, EntityId, Hop, Query};
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;
    use crate::config::Negatives;

    fn parameter_mut(model: &mut BoxModel, index: usize) -> &mut Matrix {
        [&mut model.entity_table, &mut model.relation_table]
            .into_iter()
            .chain(&mut model.networks.0)
            .nth(index)
            .unwrap()
    }

    /// Returns the gradient of each parameter as a dense row-major vector.
    fn to_dense_gradients(model: &BoxModel, gradient: Gradient) -> Vec<Vec<f32>> {
        let tables = [
            (&model.entity_table, gradient.entity_table),
            (&model.relation_table, gradient.relation_table),
        ];
        let tables = tables.map(|(table, rows)| {
            let mut dense = model.device.zeros(table.rows(), table.cols()).unwrap();
            model.device.scatter_add(&mut dense, rows.slots.rows(), &rows.values).unwrap();
            dense
        });
        tables
            .iter()
            .chain(&gradient.networks.0)
            .map(|matrix| matrix.values().unwrap().to_vec())
            .collect()
    }

    /// Compares the gradient of each parameter with a finite difference along a random direction.
    fn check_gradient(config: &BoxConfig, device: &Device) {
        const STEP: f32 = 1e-3;
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(config.seed);
        let mut name = |count| rng.random_range(0..count).to_string();
        let triples: Vec<[String; 3]> = (0..60).map(|_| [name(15), name(3), name(15)]).collect();
        let graph =
            Dataset::from_triples(triples.iter().map(|[h, r, t]| (&**h, &**r, &**t))).observed();
        let mut batch = Batch::sample_for_update(&graph, config, 1);
        // Add nested intersections, which training never samples.
        let ip = Query::And(batch.queries[..3].to_vec())
            .project(Hop::from_index(batch.hops.rows()[0] as usize));
        batch.queries[3] = Query::And(vec![ip, batch.queries[10].clone()]);
        batch.queries[4] = Query::Entity(EntityId(batch.entities.rows()[0]));

        let mut model =
            BoxModel::random(graph.entity_count(), graph.hop_count(), config, device).unwrap();
        let gradients =
            to_dense_gradients(&model, model.compute_loss_and_gradient(&batch, config).unwrap().1);
        for (index, gradient) in gradients.into_iter().enumerate() {
            let original = parameter_mut(&mut model, index).values().unwrap().to_vec();
            let direction: Vec<f32> =
                original.iter().map(|_| rng.random_range(-1.0..1.0)).collect();
            let mut loss = |step: f32| {
                let perturbed: Vec<f32> =
                    original.iter().zip(&direction).map(|(x, d)| x + step * d).collect();
                let matrix = parameter_mut(&mut model, index);
                *matrix = device.matrix(matrix.rows(), matrix.cols(), &perturbed).unwrap();
                let (losses, _) = model.compute_loss_and_gradient(&batch, config).unwrap();
                losses.values().unwrap().iter().map(|&loss| f64::from(loss)).sum::<f64>()
            };
            let numeric = ((loss(STEP) - loss(-STEP)) / f64::from(2.0 * STEP)) as f32;
            loss(0.0);
            let analytic: f32 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
            let norm = gradient.iter().map(|g| g * g).sum::<f32>().sqrt();
            assert!(
                (numeric - analytic).abs() <= 0.02 * norm + 1e-4,
                "parameter {index}: finite difference {numeric}, gradient {analytic}, norm {norm}, with {config:?}"
            );
        }
    }

    #[test]
    fn gradient_matches_finite_differences() {
        // With no temperature and no thinning, the gradient is exactly that of the loss.
        let exact = BoxConfig {
            temperature: 0.0,
            thinning: 0.0,
            margin: 4.0,
            scale: 1.0,
            ..BoxConfig::default()
        };
        let small = BoxConfig { dim: 9, hidden: 7, batch: 24, negatives: 6, init: 0.5, ..exact };
        for device in [Device::cpu()].into_iter().chain(Device::cuda().ok()) {
            for seed in 0..8 {
                let negatives_from = [Negatives::Shared, Negatives::Own][seed as usize % 2];
                check_gradient(&BoxConfig { seed, negatives_from, ..small.clone() }, &device);
            }
        }
    }
}
