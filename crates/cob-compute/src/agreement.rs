//! A self-test that compares a device's kernels with scalar code on the CPU.

use serde::Serialize;

use crate::cpu::simd::SimdLevel;
use crate::device::Device;
use crate::error::Result;
use crate::hyperparameters::{Activation, MarginLoss, SampledSoftmax};
use crate::matrix::{Boxes, Matrix};
use crate::operands::{Candidates, IndexLists};
use crate::optimiser::{Optimiser, OptimiserKind};

/// Well above the effect of summation order, and below the error of TF32.
const TOLERANCE: f32 = 2e-5;
/// The sizes are not multiples of any vector, warp or tile size.
const ROWS: usize = 67;
const DIM: usize = 261;
const GROUPS: [u32; 6] = [0, 1, 3, 6, 40, ROWS as u32];

/// The result of comparing one operation with scalar code on the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct KernelCheck {
    /// The name of the operation.
    pub name: &'static str,
    /// The largest difference in an output, relative to that output's largest magnitude. It is
    /// infinite if an output has the wrong length or is not finite.
    pub error: f32,
    /// Whether the error is within the tolerance for rounding.
    pub passed: bool,
}

/// Runs every kernel on `device` and on the CPU without SIMD instructions, and compares the
/// results.
///
/// ```
/// let checks = cob_compute::agreement(&cob_compute::Device::auto())?;
/// assert!(checks.iter().all(|check| check.passed));
/// # Ok::<(), cob_compute::Error>(())
/// ```
///
/// # Errors
///
/// Fails if an operation returns an error. A wrong result is reported as a failed check.
pub fn agreement(device: &Device) -> Result<Vec<KernelCheck>> {
    let expected = KernelRunner::run_all(&Device::cpu_with_simd(SimdLevel::list_available()[0]))?;
    let check = |((name, actual), (_, expected)): (Outputs, Outputs)| {
        let errors = actual
            .iter()
            .zip(&expected)
            .map(|(actual, expected)| compute_relative_error(actual, expected));
        let error = errors.fold(0.0, f32::max);
        KernelCheck { name, error, passed: error <= TOLERANCE }
    };
    Ok(KernelRunner::run_all(device)?.into_iter().zip(expected).map(check).collect())
}

fn compute_relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    if actual.len() != expected.len() || !actual.iter().chain(expected).all(|x| x.is_finite()) {
        return f32::INFINITY;
    }
    let scale = expected.iter().fold(f32::MIN_POSITIVE, |scale, x| scale.max(x.abs()));
    actual.iter().zip(expected).map(|(a, b)| (a - b).abs() / scale).fold(0.0, f32::max)
}

/// An operation's name and output matrices.
type Outputs = (&'static str, Vec<Vec<f32>>);

/// Runs the operations on fixed pseudorandom inputs. No operation takes another's output, so a
/// wrong result is attributed to the kernel that produced it.
struct KernelRunner<'a> {
    device: &'a Device,
    state: u64,
    outputs: Vec<Outputs>,
}

impl<'a> KernelRunner<'a> {
    fn run_all(device: &'a Device) -> Result<Vec<Outputs>> {
        let mut runner = Self { device, state: 1, outputs: Vec::new() };
        runner.run_row_ops()?;
        runner.run_dense_ops()?;
        runner.run_box_ops()?;
        runner.run_distance_ops()?;
        runner.run_training_ops()?;
        runner.run_complex_ops()?;
        runner.run_ranking_ops()?;
        Ok(runner.outputs)
    }

    /// Returns `count` indices below `bound`, from a linear congruential generator.
    fn sample_indices(&mut self, count: usize, bound: usize) -> Vec<u32> {
        let next = |_| {
            self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (((self.state >> 32) * bound as u64) >> 32) as u32
        };
        (0..count).map(next).collect()
    }

    fn sample_transformed(
        &mut self,
        rows: usize,
        cols: usize,
        transform: fn(f32) -> f32,
    ) -> Result<Matrix> {
        let signed = |bits: u32| transform(bits as f32 / (1 << 23) as f32 - 1.0);
        let values: Vec<f32> =
            self.sample_indices(rows * cols, 1 << 24).into_iter().map(signed).collect();
        self.device.matrix(rows, cols, &values)
    }

    fn sample_matrix(&mut self, rows: usize, cols: usize) -> Result<Matrix> {
        self.sample_transformed(rows, cols, |x| x)
    }

    fn sample_boxes(&mut self, rows: usize, dim: usize) -> Result<Boxes> {
        let centres = self.sample_matrix(rows, dim)?;
        Ok(Boxes { centres, offsets: self.sample_transformed(rows, dim, f32::abs)? })
    }

    fn record_outputs(&mut self, name: &'static str, matrices: &[&Matrix]) -> Result<()> {
        let values = matrices.iter().map(|matrix| Ok(matrix.values()?.into_owned()));
        self.outputs.push((name, values.collect::<Result<_>>()?));
        Ok(())
    }

    fn run_row_ops(&mut self) -> Result<()> {
        let device = self.device;
        let mut table = self.sample_matrix(ROWS, DIM)?;
        let rows = self.sample_indices(150, ROWS);
        self.record_outputs("zeros", &[&device.zeros(ROWS, DIM)?])?;
        self.record_outputs("gather", &[&device.gather_rows(&table, &rows)?])?;
        self.record_outputs("group_mean", &[&device.group_mean(&table, &GROUPS)?])?;
        self.record_outputs("group_min", &[&device.group_min(&table, &GROUPS)?])?;
        let d_means = self.sample_matrix(GROUPS.len() - 1, DIM)?;
        self.record_outputs(
            "group_mean_backward",
            &[&device.group_mean_backward(&d_means, &GROUPS)?],
        )?;
        device.scatter_add(&mut table, &rows, &self.sample_matrix(rows.len(), DIM)?)?;
        self.record_outputs("scatter_add", &[&table])?;
        let parts = [self.sample_matrix(2, DIM)?, self.sample_matrix(3, DIM)?];
        self.record_outputs(
            "merge",
            &[&device.merge_rows(&[(&[3, 0], &parts[0]), (&[4, 1, 2], &parts[1])])?],
        )
    }

    fn run_dense_ops(&mut self) -> Result<()> {
        let device = self.device;
        let a = self.sample_matrix(ROWS, DIM)?;
        let b = self.sample_matrix(DIM, 45)?;
        let mut c = self.sample_matrix(ROWS, 45)?;
        let direct = device.multiply_matrices(a.as_operand(), b.as_operand())?;
        let left = device.multiply_matrices(a.transposed(), c.as_operand())?;
        let right = device.multiply_matrices(c.as_operand(), b.transposed())?;
        let both = device.multiply_matrices(b.transposed(), a.transposed())?;
        self.record_outputs("product", &[&direct, &left, &right, &both])?;
        device.add_product(&mut c, a.as_operand(), b.as_operand())?;
        self.record_outputs("add_product", &[&c])?;

        let mut values = self.sample_matrix(ROWS, DIM)?;
        let mut bias = self.sample_matrix(1, DIM)?;
        device.apply_activation(&mut values, &bias, Activation::Relu)?;
        self.record_outputs("activate", &[&values])?;
        let mut gradient = self.sample_matrix(ROWS, DIM)?;
        device.apply_activation_backward(&mut gradient, Some(&a), &mut bias)?;
        self.record_outputs("activate_backward", &[&gradient, &bias])
    }

    fn run_box_ops(&mut self) -> Result<()> {
        let device = self.device;
        let boxes = self.sample_boxes(ROWS, DIM)?;
        let relations = self.sample_matrix(9, 3 * DIM)?;
        let rows = self.sample_indices(ROWS, 9);
        let projected = device.project_boxes(&boxes, &relations, &rows, 3.0)?;
        self.record_outputs("project", &[&projected.centres, &projected.offsets])?;
        let mut d = self.sample_boxes(ROWS, DIM)?;
        let d_relations = device.project_boxes_backward(&boxes, &relations, &rows, 3.0, &mut d)?;
        self.record_outputs("project_backward", &[&d.centres, &d.offsets, &d_relations])?;

        let logits = self.sample_matrix(ROWS, DIM)?;
        let gates = self.sample_matrix(GROUPS.len() - 1, DIM)?;
        let merged = device.intersect_boxes(&boxes, &logits, &gates, &GROUPS)?;
        self.record_outputs("intersect", &[&merged.centres, &merged.offsets])?;
        let d_merged = self.sample_boxes(GROUPS.len() - 1, DIM)?;
        let d = device.intersect_boxes_backward(&boxes, &logits, &gates, &GROUPS, &d_merged)?;
        let outputs = [&d.branches.centres, &d.branches.offsets, &d.logits, &d.gates];
        self.record_outputs("intersect_backward", &outputs)
    }

    fn run_distance_ops(&mut self) -> Result<()> {
        let device = self.device;
        let boxes = self.sample_boxes(ROWS, DIM)?;
        let points = self.sample_matrix(310, DIM)?;
        let own = self.sample_indices(ROWS * 11, points.rows());
        let candidates = Candidates { rows: None, per_box: &own, shared_count: 290 };
        let small_result = device.box_distances(&boxes, &points, candidates, 0.2)?;
        // This input has enough pairs to select the large-tile kernel.
        let many_boxes = self.sample_boxes(130, 37)?;
        let all = self.sample_matrix(3001, 37)?;
        let large_result =
            device.box_distances(&many_boxes, &all, Candidates::all(all.rows()), 0.2)?;
        self.record_outputs("box_distances", &[&small_result, &large_result])?;
        let weights = self.sample_transformed(ROWS, small_result.cols(), |x| {
            if x.abs() < 0.6 { 0.0 } else { x }
        })?;
        let (d, d_points) =
            device.box_distances_backward(&boxes, &points, candidates, 0.2, &weights)?;
        self.record_outputs("box_distances_backward", &[&d.centres, &d.offsets, &d_points])
    }

    fn run_training_ops(&mut self) -> Result<()> {
        let device = self.device;
        let distances = self.sample_transformed(ROWS, DIM, |x| 24.0 + 20.0 * x)?;
        let masked = (0..(ROWS * DIM) as u32).step_by(7).filter(|index| index % DIM as u32 > 0);
        let weights: Vec<f32> = (1..=ROWS).map(|row| row as f32 / ROWS as f32).collect();
        let loss = MarginLoss {
            margin: 6.0,
            scale: 0.25,
            temperature: 1.5,
            gradient_threshold: 0.01,
            seed: 7,
        };
        let (losses, gradient) =
            device.margin_loss(&distances, &masked.collect::<Vec<_>>(), &weights, loss)?;
        self.record_outputs("margin_loss", &[&losses, &gradient])?;

        for (name, method) in
            [("adam", OptimiserKind::Adam), ("rmsprop", OptimiserKind::Rmsprop { parts: 3 })]
        {
            let mut values = self.sample_matrix(ROWS, DIM)?;
            let mut optimiser = Optimiser::new(device, values.shape(), method)?;
            for step in 1..=3 {
                let rows: Vec<u32> = (0..ROWS as u32).rev().step_by(step + 1).collect();
                let gradient = self.sample_matrix(rows.len(), DIM)?;
                optimiser.update_rows(device, &mut values, &rows, &gradient, step as u64, 0.5)?;
            }
            self.record_outputs(name, &[&values])?;
        }
        Ok(())
    }

    fn run_complex_ops(&mut self) -> Result<()> {
        let device = self.device;
        let a = self.sample_matrix(ROWS, 2 * DIM)?;
        let b = self.sample_matrix(9, 2 * DIM)?;
        let left = self.sample_indices(40, ROWS);
        let right = self.sample_indices(40, 9);
        let direct = device.complex_product(a.select_rows(&left), b.select_rows(&right), false)?;
        let conjugate =
            device.complex_product(a.select_rows(&left), b.select_rows(&right), true)?;
        self.record_outputs("complex_product", &[&direct, &conjugate])?;
        let weights: Vec<f32> = (1..=ROWS).map(|row| row as f32 / ROWS as f32).collect();
        let mut gradient = self.sample_matrix(ROWS, 2 * DIM)?;
        device.add_cubic_gradient(&mut gradient, &a, &weights)?;
        self.record_outputs("add_cubic_gradient", &[&gradient])?;

        let mut logits = self.sample_transformed(ROWS, DIM, |x| 8.0 * x)?;
        let offsets: Vec<f32> = (0..DIM).map(|col| col as f32 / 100.0).collect();
        let targets: IndexLists = (0..ROWS as u32).map(|row| row..row + 1 + row % 5).collect();
        let exempt_columns = self.sample_indices(ROWS, DIM);
        let loss = SampledSoftmax {
            offsets: &offsets,
            targets: &targets,
            exempt_columns: &exempt_columns,
            weights: &weights,
        };
        let losses = device.softmax_loss(&mut logits, loss)?;
        self.record_outputs("softmax_loss", &[&losses, &logits])
    }

    fn run_ranking_ops(&mut self) -> Result<()> {
        let device = self.device;
        let rows = 9;
        let cols = 1031;
        let with_ties_and_nan =
            |x: f32| if x > 0.95 { f32::NAN } else { (100.0 * (x + 1.0)).floor() - 20.0 };
        let targets: IndexLists = (0..rows).map(|row| self.sample_indices(3 * row, cols)).collect();
        let excluded: IndexLists =
            (0..rows).map(|row| self.sample_indices(40 * row, cols)).collect();
        let ranks = device.rank_targets(
            self.sample_transformed(rows, cols, with_ties_and_nan)?,
            &targets,
            &excluded,
        )?;
        self.outputs.push(("ranks", ranks));
        let nearest = device.find_nearest(
            self.sample_transformed(rows, cols, with_ties_and_nan)?,
            &excluded,
            23,
        )?;
        let flatten =
            |row: Vec<(u32, f32)>| row.iter().flat_map(|&(index, d)| [index as f32, d]).collect();
        self.outputs.push(("nearest", nearest.into_iter().map(flatten).collect()));
        Ok(())
    }
}
