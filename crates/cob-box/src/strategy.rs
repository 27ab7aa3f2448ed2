//! [Proptest](proptest) strategies for points, boxes and models. Requires the feature `proptest`.
//!
//! ```
//! use cob_box::strategy;
//! use proptest::prelude::*;
//!
//! proptest!(|(region in strategy::region(4), point in strategy::point(4))| {
//!     let nearest = region.nearest(point.view())?;
//!     prop_assert!(region.contains(nearest.view())?);
//! });
//! ```

use std::ops::RangeInclusive;

use cob_compute::Device;
use ndarray::Array1;
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

use crate::config::BoxConfig;
use crate::geometry::Region;
use crate::model::BoxModel;

fn vector_in_range(dim: usize, range: RangeInclusive<f32>) -> impl Strategy<Value = Array1<f32>> {
    vec(range, dim).prop_map(Array1::from)
}

/// Generates points with `dim` coordinates from −6 to 6, a range that extends beyond every
/// [`region`].
pub fn point(dim: usize) -> impl Strategy<Value = Array1<f32>> {
    vector_in_range(dim, -6.0..=6.0)
}

/// Generates boxes of `dim` dimensions, with centres from −3 to 3 and offsets from 0 to 2.
pub fn region(dim: usize) -> impl Strategy<Value = Region> {
    (vector_in_range(dim, -3.0..=3.0), vector_in_range(dim, 0.0..=2.0)).prop_map(
        |(centre, offset)| Region::new(centre, offset).expect("the ranges are valid for a box"),
    )
}

/// Generates a [`region`] together with a point that it contains.
pub fn region_with_inner_point(dim: usize) -> impl Strategy<Value = (Region, Array1<f32>)> {
    (region(dim), vector_in_range(dim, -1.0..=1.0)).prop_map(|(region, fractions)| {
        let point = &region.centre() + fractions * region.offset();
        (region, point)
    })
}

/// Generates untrained CPU models from `config`, each with a random seed.
///
/// # Panics
///
/// Generating a value panics if a setting in `config` is out of range.
pub fn untrained_model(
    entity_count: usize,
    hop_count: usize,
    config: BoxConfig,
) -> impl Strategy<Value = BoxModel> {
    any::<u64>().prop_map(move |seed| {
        let config = BoxConfig { seed, ..config };
        BoxModel::random(entity_count, hop_count, &config, &Device::cpu())
            .expect("`config` must be valid")
    })
}
