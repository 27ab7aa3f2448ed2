//! The state of an optimiser for one parameter matrix.

use crate::device::Device;
use crate::error::{Result, check_indices, require, require_eq};
use crate::hyperparameters::{AdamStep, RmspropStep};
use crate::matrix::Matrix;

const BETA1: f64 = 0.9;
const BETA2: f64 = 0.999;
const EPSILON: f32 = 1e-8;

/// An optimisation algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptimiserKind {
    /// Adam. Every step updates every row, and the state is twice the size of the parameters.
    Adam,
    /// Lazy RMSprop. A step updates only the rows that have a gradient, and applies to their
    /// second moments the decay of the steps that they missed.
    Rmsprop {
        /// The number of equal parts of a row, each of which has one second moment.
        parts: usize,
    },
}

/// An optimiser's state for one matrix. A checkpoint must store all its fields.
///
/// ```
/// use cob_compute::{Device, Optimiser, OptimiserKind};
///
/// let device = Device::cpu();
/// let mut values = device.zeros(2, 1)?;
/// let mut optimiser = Optimiser::new(&device, values.shape(), OptimiserKind::Adam)?;
/// optimiser.update_rows(&device, &mut values, &[1], &device.matrix(1, 1, &[4.0])?, 1, 0.5)?;
/// // Adam's first step has the size of the learning rate.
/// assert!((values.values()?[1] + 0.5).abs() < 1e-4);
/// # Ok::<(), cob_compute::Error>(())
/// ```
#[derive(Debug)]
pub enum Optimiser {
    /// The state of [`OptimiserKind::Adam`].
    Adam {
        /// The moving average of the gradient.
        means: Matrix,
        /// The moving average of the squared gradient.
        squares: Matrix,
    },
    /// The state of [`OptimiserKind::Rmsprop`].
    Rmsprop {
        /// The moving average of the squared gradient.
        squares: Matrix,
        /// The step at which each row last had a gradient.
        last: Vec<u32>,
    },
}

impl Optimiser {
    /// Creates the initial state for a parameter matrix of the given `shape`.
    ///
    /// # Errors
    ///
    /// Fails if `shape` is invalid, or if RMSprop's `parts` is zero.
    pub fn new(device: &Device, shape: (usize, usize), kind: OptimiserKind) -> Result<Self> {
        let (rows, cols) = shape;
        Ok(match kind {
            OptimiserKind::Adam => {
                Self::Adam { means: device.zeros(rows, cols)?, squares: device.zeros(rows, cols)? }
            }
            OptimiserKind::Rmsprop { parts } => {
                Self::Rmsprop { squares: device.zeros(rows, parts)?, last: vec![0; rows] }
            }
        })
    }

    /// Applies update number `step`, counted from 1. Row `i` of `gradient` belongs to row `rows[i]`
    /// of `values`. `rows` must be distinct, and the other rows have a gradient of zero.
    ///
    /// # Errors
    ///
    /// Fails if `step` is zero, a row is out of bounds, or the shapes are inconsistent.
    pub fn update_rows(
        &mut self,
        device: &Device,
        values: &mut Matrix,
        rows: &[u32],
        gradient: &Matrix,
        step: u64,
        learning_rate: f32,
    ) -> Result<()> {
        require!(step > 0, "`step` is 0, but steps are counted from 1");
        let bias_correction = |beta: f64| (1.0 / (1.0 - beta.powf(step as f64))) as f32;
        match self {
            Self::Adam { means, squares } => {
                let step = AdamStep {
                    learning_rate: learning_rate * bias_correction(BETA1),
                    beta1: BETA1 as f32,
                    beta2: BETA2 as f32,
                    correction: bias_correction(BETA2),
                    epsilon: EPSILON,
                };
                device.apply_adam(values, means, squares, rows, gradient, step)
            }
            Self::Rmsprop { squares, last } => {
                require_eq!(values.rows, last.len());
                check_indices("rows", rows, values.rows)?;
                let compute_decay = |&row: &u32| {
                    let previous_step = std::mem::replace(&mut last[row as usize], step as u32);
                    ((step as u32).wrapping_sub(previous_step) as f32 * BETA2.ln() as f32).exp()
                };
                let decays: Vec<f32> = rows.iter().map(compute_decay).collect();
                let step = RmspropStep {
                    learning_rate,
                    weight: (1.0 - BETA2) as f32,
                    correction: bias_correction(BETA2),
                    epsilon: EPSILON,
                };
                device.apply_rmsprop(values, squares, rows, &decays, gradient, step)
            }
        }
    }

    /// Applies update number `step`, counted from 1, with a `gradient` for every row of `values`.
    ///
    /// # Errors
    ///
    /// Fails if `step` is zero or the shapes are inconsistent.
    pub fn update_all_rows(
        &mut self,
        device: &Device,
        values: &mut Matrix,
        gradient: &Matrix,
        step: u64,
        learning_rate: f32,
    ) -> Result<()> {
        let rows = Vec::from_iter(0..values.rows as u32);
        self.update_rows(device, values, &rows, gradient, step, learning_rate)
    }
}
