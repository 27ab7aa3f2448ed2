//! A linear axis from zero to a round number.

/// The approximate number of intervals between the ticks of an axis.
const TARGET_STEP_COUNT: f64 = 5.0;

pub(crate) struct Axis {
    step: f64,
    step_count: u32,
    /// The pixel coordinate of zero.
    start: f64,
    /// The pixel coordinate of the last tick.
    end: f64,
}

impl Axis {
    /// Creates an axis that covers the largest finite number in `values`. The tick interval is 1, 2
    /// or 5 times a power of ten.
    pub fn from_values(values: impl Iterator<Item = f64>, start: f64, end: f64) -> Self {
        let max_value = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
        let max_value = if max_value > 1e-9 { max_value } else { 1.0 };
        let power = 10_f64.powf((max_value / TARGET_STEP_COUNT).log10().floor());
        let covers_max = |step: &f64| step * (TARGET_STEP_COUNT + 1.0) >= max_value;
        let step =
            [1.0, 2.0, 5.0].map(|x| x * power).into_iter().find(covers_max).unwrap_or(10.0 * power);
        Self { step, step_count: (max_value / step - 1e-9).ceil() as u32, start, end }
    }

    /// Returns the pixel coordinate of `value`, clamped to the axis.
    pub fn to_pixel(&self, value: f64) -> f64 {
        let fraction = (value / self.step / f64::from(self.step_count)).clamp(0.0, 1.0);
        self.start + fraction * (self.end - self.start)
    }

    /// Returns the pixel coordinate and the label of each tick.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let (unit, suffix) = match self.step {
            1e6.. => (1e6, "M"),
            1e3.. => (1e3, "k"),
            _ => (1.0, ""),
        };
        let decimals = (-self.step.log10()).ceil().max(0.0) as usize;
        (0..=self.step_count).map(move |tick| {
            let value = f64::from(tick) * self.step;
            let label = format!("{:.decimals$}{suffix}", value / unit);
            (self.to_pixel(value), if tick == 0 { "0".into() } else { label })
        })
    }
}
