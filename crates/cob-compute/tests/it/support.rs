//! Devices, seeded inputs, and comparison with references in `f64`.

use cob_compute::{Boxes, Device, Error, Matrix, SimdLevel};
use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub type Reference = Array2<f64>;

/// Shapes near the sizes of vectors, warps, tiles and blocks. The last is large enough to be split
/// among threads.
pub const SHAPES: [(usize, usize); 10] =
    [(0, 5), (1, 1), (2, 7), (3, 16), (5, 33), (31, 8), (33, 65), (65, 31), (9, 513), (701, 401)];

/// Shapes that are small enough for finite differences on every element.
pub const SMALL_SHAPES: [(usize, usize); 3] = [(1, 1), (4, 3), (7, 19)];

pub fn cuda_is_required() -> bool {
    std::env::var_os("COB_REQUIRE_CUDA").is_some_and(|value| value == "1")
}

pub fn list_devices() -> Vec<Device> {
    if cuda_is_required() {
        return vec![Device::cuda().unwrap()];
    }
    let cpus = SimdLevel::list_available().into_iter().map(Device::cpu_with_simd);
    cpus.chain(Device::cuda().ok()).collect()
}

/// A device and a seeded generator of inputs.
pub struct Fixture {
    pub device: Device,
    pub rng: Xoshiro256PlusPlus,
}

/// Runs `test` on every device with every case. A case has the same inputs on each device.
pub fn for_each_device_and_case<C: Copy + std::fmt::Debug>(
    cases: impl IntoIterator<Item = C>,
    test: impl Fn(&mut Fixture, C) -> Result<(), Error>,
) {
    for (seed, case) in (0..).zip(cases) {
        for device in list_devices() {
            println!("{device}, case {case:?}");
            test(&mut Fixture { device, rng: SeedableRng::seed_from_u64(seed) }, case).unwrap();
        }
    }
}

impl Fixture {
    /// Samples numbers from `low` to `high` that `f32` represents exactly.
    pub fn sample_range(&mut self, shape: (usize, usize), low: f32, high: f32) -> Reference {
        Reference::from_shape_simple_fn(shape, || self.rng.random_range(low..high).into())
    }

    pub fn sample_signed(&mut self, shape: (usize, usize)) -> Reference {
        self.sample_range(shape, -1.0, 1.0)
    }

    /// Samples indices below `bound`, with replacement.
    pub fn sample_indices(&mut self, count: usize, bound: usize) -> Vec<u32> {
        (0..count).map(|_| self.rng.random_range(0..bound as u32)).collect()
    }

    /// Samples indices below `bound`, without replacement.
    pub fn sample_distinct(&mut self, count: usize, bound: usize) -> Vec<u32> {
        let mut all: Vec<u32> = (0..bound as u32).collect();
        all.shuffle(&mut self.rng);
        all[..count].to_vec()
    }

    /// Partitions `rows` rows into groups of one to four.
    pub fn sample_groups(&mut self, rows: usize) -> Vec<u32> {
        let mut starts = vec![0];
        while let Some(&last) = starts.last().filter(|&&last| last < rows as u32) {
            starts.push((last + self.rng.random_range(1..=4)).min(rows as u32));
        }
        starts
    }

    pub fn upload_matrix(&self, values: &Reference) -> Matrix {
        let numbers: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        self.device.matrix(values.nrows(), values.ncols(), &numbers).unwrap()
    }

    pub fn upload_boxes(&self, centres: &Reference, offsets: &Reference) -> Boxes {
        Boxes { centres: self.upload_matrix(centres), offsets: self.upload_matrix(offsets) }
    }
}

pub fn download_matrix(matrix: &Matrix) -> Reference {
    let values = matrix.values().unwrap().iter().map(|&value| value.into()).collect();
    Reference::from_shape_vec(matrix.shape(), values).unwrap()
}

pub fn group_range(groups: &[u32], group: usize) -> std::ops::Range<usize> {
    groups[group] as usize..groups[group + 1] as usize
}

pub fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// Allows an error of 1e-5 times the largest expected magnitude, plus 1e-7.
#[track_caller]
pub fn assert_close(actual: &Matrix, expected: &Reference) {
    assert_eq!(actual.shape(), expected.dim());
    let tolerance = 1e-7 + 1e-5 * expected.fold(0.0, |largest, value| value.abs().max(largest));
    for ((index, expected), actual) in expected.indexed_iter().zip(download_matrix(actual)) {
        assert!((actual - expected).abs() <= tolerance, "{actual} for {expected} at {index:?}");
    }
}

/// Checks each of `gradients` against central differences of `objective` around `inputs`.
#[track_caller]
pub fn assert_gradients<const N: usize>(
    gradients: [&Matrix; N],
    mut inputs: [Reference; N],
    objective: impl Fn(&[Reference; N]) -> f64,
) {
    const STEP: f64 = 1e-6;
    for (input, gradient) in gradients.into_iter().enumerate() {
        let numeric_gradient = Reference::from_shape_fn(inputs[input].dim(), |index| {
            let value = inputs[input][index];
            let [above, below] = [STEP, -STEP].map(|step| {
                inputs[input][index] = value + step;
                objective(&inputs)
            });
            inputs[input][index] = value;
            (above - below) / (2.0 * STEP)
        });
        assert_close(gradient, &numeric_gradient);
    }
}

/// Returns boxes of zero size at the origin.
pub fn zero_boxes(device: &Device, shape: (usize, usize)) -> Boxes {
    let zeros = || device.zeros(shape.0, shape.1).unwrap();
    Boxes { centres: zeros(), offsets: zeros() }
}
