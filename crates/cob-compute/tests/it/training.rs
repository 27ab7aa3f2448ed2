use cob_compute::{MarginLoss, Optimiser, OptimiserKind, RmspropStep};
use ndarray::{Axis, s};
use rand::RngExt;

use crate::support::*;

const LOSS: MarginLoss =
    MarginLoss { margin: 6.0, scale: 0.25, temperature: 1.5, gradient_threshold: 0.0, seed: 0 };
const LEARNING_RATE: f64 = 0.25;

/// A batch whose last row has all its negatives masked.
struct Batch {
    distances: Reference,
    masked: Vec<u32>,
    weights: Vec<f32>,
}

fn compute_logit(distance: f64) -> f64 {
    f64::from(LOSS.margin) - f64::from(LOSS.scale) * distance
}

impl Batch {
    fn new(fixture: &mut Fixture, shape: (usize, usize), max_distance: f32) -> Self {
        let (rows, cols) = shape;
        let mut is_masked = |index: usize| index / cols + 1 == rows || fixture.rng.random_bool(0.2);
        let masked = (0..rows * cols).filter(|&index| index % cols > 0 && is_masked(index));
        let masked = masked.map(|index| index as u32).collect();
        let weights = (0..rows).map(|_| fixture.rng.random_range(0.1..1.0)).collect();
        Self { distances: fixture.sample_range((rows, cols), 0.0, max_distance), masked, weights }
    }

    /// Returns the softmax over each row's negatives.
    fn compute_softmax(&self, temperature: f32) -> Reference {
        let mut softmax =
            self.distances.mapv(|d| (f64::from(temperature) * compute_logit(d)).exp());
        let cols = softmax.ncols();
        softmax.column_mut(0).fill(0.0);
        for &index in &self.masked {
            softmax[[index as usize / cols, index as usize % cols]] = 0.0;
        }
        let totals = softmax.sum_axis(Axis(1)).mapv(|total| total.max(f64::MIN_POSITIVE));
        softmax / totals.insert_axis(Axis(1))
    }

    fn compute_losses(&self, distances: &Reference, softmax: &Reference) -> Reference {
        let negatives =
            (distances.mapv(|d| sigmoid(-compute_logit(d)).ln()) * softmax).sum_axis(Axis(1));
        Reference::from_shape_fn((distances.nrows(), 1), |(row, _)| {
            let positive = sigmoid(compute_logit(distances[[row, 0]])).ln();
            -f64::from(self.weights[row]) * (positive + negatives[row])
        })
    }
}

#[test]
fn margin_loss_matches_the_reference() {
    for_each_device_and_case(SHAPES, |fixture, shape| {
        for (temperature, max_distance) in [(0.0, 50.0), (1.5, 50.0), (1.0, 2000.0)] {
            let batch = Batch::new(fixture, shape, max_distance);
            let loss = MarginLoss { temperature, ..LOSS };
            let Batch { distances, masked, weights } = &batch;
            let (losses, gradient) = fixture.device.margin_loss(
                &fixture.upload_matrix(distances),
                masked,
                weights,
                loss,
            )?;
            let softmax = batch.compute_softmax(temperature);
            assert_close(&losses, &batch.compute_losses(distances, &softmax));
            let expected = Reference::from_shape_fn(shape, |index| {
                let z = compute_logit(distances[index]);
                let factor = if index.1 == 0 { sigmoid(-z) } else { -softmax[index] * sigmoid(z) };
                factor * f64::from(weights[index.0] * LOSS.scale)
            });
            assert_close(&gradient, &expected);
            let gradient = gradient.values()?;
            assert!(masked.iter().all(|&index| gradient[index as usize] == 0.0));
        }
        Ok(())
    });
}

#[test]
fn margin_loss_matches_finite_differences_with_a_constant_softmax() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, shape| {
        let batch = Batch::new(fixture, shape, 50.0);
        let Batch { distances, masked, weights } = &batch;
        let (_, gradient) =
            fixture.device.margin_loss(&fixture.upload_matrix(distances), masked, weights, LOSS)?;
        let softmax = batch.compute_softmax(LOSS.temperature);
        assert_gradients([&gradient], [distances.clone()], |[d]| {
            batch.compute_losses(d, &softmax).sum()
        });
        Ok(())
    });
}

#[test]
fn gradient_threshold_sparsifies_without_bias() {
    const SEED_COUNT: u32 = 200;
    for_each_device_and_case([(3, 100)], |fixture, shape| {
        let Batch { distances, masked, weights } = &Batch::new(fixture, shape, 50.0);
        let distances = fixture.upload_matrix(distances);
        let gradient = |loss| {
            download_matrix(
                &fixture.device.margin_loss(&distances, masked, weights, loss).unwrap().1,
            )
        };
        let exact = gradient(LOSS);
        let mut sum = Reference::zeros(shape);
        for seed in 0..SEED_COUNT {
            let sparse = gradient(MarginLoss { gradient_threshold: 0.05, seed, ..LOSS });
            assert!(sparse.iter().filter(|&&g| g != 0.0).count() < 100);
            sum += &sparse;
        }
        for (index, exact) in exact.indexed_iter() {
            let threshold = 0.05 * f64::from(weights[index.0] * LOSS.scale);
            let variance = (exact.abs() * (threshold - exact.abs())).max(0.0);
            let tolerance = 5.0 * (variance / f64::from(SEED_COUNT)).sqrt()
                + 2.0 * threshold / f64::from(SEED_COUNT);
            assert!(
                (sum[index] / f64::from(SEED_COUNT) - exact).abs() <= tolerance,
                "at {index:?}"
            );
        }
        Ok(())
    });
}

/// Compares an optimiser on sparse gradients with the dense reference algorithm, in which every
/// row's moments decay at every step.
fn assert_matches_dense_optimiser(
    fixture: &mut Fixture,
    shape: (usize, usize),
    method: OptimiserKind,
    steps: i32,
) {
    let (rows, cols) = shape;
    let mut expected = fixture.sample_signed((rows, cols));
    let mut values = fixture.upload_matrix(&expected);
    let mut optimiser = Optimiser::new(&fixture.device, (rows, cols), method).unwrap();
    let mut means = Reference::zeros((rows, cols));
    let mut squares = Reference::zeros((rows, cols));
    for step in 1..=steps {
        let count = if step == 2 { 0 } else { rows.div_ceil(3) };
        let listed = fixture.sample_distinct(count, rows);
        let sparse = fixture.sample_signed((count, cols));
        let gradient = fixture.upload_matrix(&sparse);
        optimiser
            .update_rows(
                &fixture.device,
                &mut values,
                &listed,
                &gradient,
                step as u64,
                LEARNING_RATE as f32,
            )
            .unwrap();

        let mut dense = Reference::zeros((rows, cols));
        for (&row, gradient) in listed.iter().zip(sparse.rows()) {
            dense.row_mut(row as usize).assign(&gradient);
        }
        let mut square = dense.pow2();
        let direction = if let OptimiserKind::Rmsprop { parts } = method {
            let size = cols / parts;
            for (row, part) in ndarray::indices((rows, parts)) {
                let mut part = square.slice_mut(s![row, part * size..(part + 1) * size]);
                let mean = part.sum() / size as f64;
                part.fill(mean);
            }
            dense
        } else {
            means = 0.9 * means + 0.1 * dense;
            &means / (1.0 - 0.9_f64.powi(step))
        };
        squares = 0.999 * squares + 0.001 * square;
        expected -= &(LEARNING_RATE * direction
            / ((&squares / (1.0 - 0.999_f64.powi(step))).sqrt() + 1e-8));
    }
    assert_close(&values, &expected);
}

#[test]
fn adam_matches_the_reference() {
    for_each_device_and_case(SHAPES, |fixture, shape| {
        assert_matches_dense_optimiser(fixture, shape, OptimiserKind::Adam, 4);
        Ok(())
    });
}

#[test]
fn lazy_rmsprop_matches_dense_rmsprop() {
    // Row count, part count, part size and step count.
    let cases = [
        (0, 1, 4, 3),
        (1, 1, 1, 4),
        (10, 3, 5, 200),
        (7, 300, 1, 4),
        (5, 11, 33, 4),
        (40, 2, 2, 4),
        (601, 1, 401, 4),
    ];
    for_each_device_and_case(cases, |fixture, (rows, parts, size, steps)| {
        assert_matches_dense_optimiser(
            fixture,
            (rows, parts * size),
            OptimiserKind::Rmsprop { parts },
            steps,
        );
        Ok(())
    });
}

#[test]
fn repeated_row_in_rmsprop_leaves_other_rows_unchanged() {
    for_each_device_and_case([(3, 4), (500, 300)], |fixture, (repeats, cols)| {
        let before = fixture.sample_signed((3, cols));
        let gradient = fixture.sample_signed((repeats, cols));
        let mut values = fixture.upload_matrix(&before);
        let mut squares = fixture.device.zeros(3, 2)?;
        let step = RmspropStep { learning_rate: 0.1, weight: 0.5, correction: 1.0, epsilon: 1e-8 };
        let rows = vec![1; repeats];
        let decays = vec![0.5; repeats];
        fixture.device.apply_rmsprop(
            &mut values,
            &mut squares,
            &rows,
            &decays,
            &fixture.upload_matrix(&gradient),
            step,
        )?;
        assert_eq!(
            download_matrix(&values).select(Axis(0), &[0, 2]),
            before.select(Axis(0), &[0, 2])
        );
        Ok(())
    });
}
