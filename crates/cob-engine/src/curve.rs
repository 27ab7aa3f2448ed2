//! The loss history of a training.

use serde::{Deserialize, Serialize};

/// A curve that reaches this many points drops every second one.
const MAX_POINT_COUNT: usize = 64;

/// The loss at evenly spaced updates. The spacing does not depend on the clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    #[serde(rename = "every")]
    interval: u64,
    losses: Vec<f32>,
}

impl Curve {
    /// Returns true if there are no points, as in models of format versions 1 and 2.
    pub fn is_empty(&self) -> bool {
        self.losses.is_empty()
    }

    /// Iterates over the recorded updates, counted from 1, with their losses.
    pub fn points(&self) -> impl Iterator<Item = (u64, f32)> {
        let updates = (1_u64..).map(|point| point.saturating_mul(self.interval));
        updates.zip(self.losses.iter().copied())
    }

    /// Must be called after every update. It calls `get_loss` only if it keeps `update`.
    ///
    /// # Errors
    /// Returns the error of `get_loss`.
    pub fn record_update<E>(
        &mut self,
        update: u64,
        get_loss: impl FnOnce() -> Result<f32, E>,
    ) -> Result<(), E> {
        self.interval = self.interval.max(1);
        if update == self.interval.saturating_mul(self.losses.len() as u64 + 1) {
            // JSON cannot represent NaN or infinity.
            self.losses.extend(Some(get_loss()?).filter(|loss| loss.is_finite()));
        }
        if self.losses.len() >= MAX_POINT_COUNT {
            self.losses = self.losses.iter().skip(1).step_by(2).copied().collect();
            self.interval = self.interval.saturating_mul(2);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_training_keeps_a_bounded_number_of_evenly_spaced_points() {
        let mut curve = Curve::default();
        for update in 1..=10_000 {
            curve.record_update(update, || Ok::<_, ()>(update as f32)).unwrap();
        }
        assert!(curve.points().eq((1..=39).map(|point| (256 * point, 256.0 * point as f32))));
    }
}
