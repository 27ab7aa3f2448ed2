use cob_box::strategy::{point, region, region_with_inner_point, untrained_model};
use cob_box::{BoxConfig, BoxError, BoxModel, Region};
use cob_compute::Device;
use cob_kg::Hop;
use ndarray::array;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::{
    DIM, ENTITY_COUNT, HOP_COUNT, is_close, random_model, seeded_config, small_config,
};

fn any_model() -> impl Strategy<Value = BoxModel> {
    untrained_model(ENTITY_COUNT, HOP_COUNT, BoxConfig { init: 0.5, ..small_config() })
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn inner_point_has_zero_outside_distance((region, inner) in region_with_inner_point(DIM)) {
        for point in [inner, region.min(), region.max()] {
            prop_assert!(region.contains(point.view())?);
            prop_assert_eq!(region.outside_distance(point.view())?, 0.0);
        }
    }

    #[test]
    fn outside_distance_is_the_excess_on_one_axis(region in region(DIM), axis in 0..DIM, excess in 0.01f32..5.0) {
        let mut point = region.centre().to_owned();
        point[axis] = region.max()[axis] + excess;
        prop_assert!(!region.contains(point.view())?);
        prop_assert!(is_close(region.outside_distance(point.view())?, excess));
        prop_assert!(is_close(region.inside_distance(point.view())?, region.offset()[axis]));
    }

    #[test]
    fn distances_sum_to_the_centre_distance(region in region(DIM), point in point(DIM)) {
        let from_centre = (&point - &region.centre()).abs().sum();
        prop_assert!(is_close(region.distance(point.view(), 1.0)?, from_centre));
        prop_assert!(region.contains(region.nearest(point.view())?.view())?);
    }

    #[test]
    fn projection_never_shrinks_offsets(region in region(DIM), hop in 0..HOP_COUNT, model in any_model()) {
        let projected = model.project(&region, Hop::from_index(hop))?;
        prop_assert!(projected.offset().iter().zip(region.offset()).all(|(new, old)| new >= old));
    }

    #[test]
    fn intersection_is_bounded_by_its_branches(branches in vec(region(DIM), 1..6), model in any_model()) {
        let merged = model.intersect(&branches)?;
        for axis in 0..DIM {
            prop_assert!(branches.iter().all(|branch| merged.offset()[axis] <= branch.offset()[axis]));
            prop_assert!(branches.iter().any(|branch| branch.centre()[axis] <= merged.centre()[axis] + 1e-5));
            prop_assert!(branches.iter().any(|branch| branch.centre()[axis] >= merged.centre()[axis] - 1e-5));
        }
    }

    #[test]
    fn intersection_is_permutation_invariant(
        (branches, shuffled) in vec(region(DIM), 2..6).prop_flat_map(|b| (Just(b.clone()), Just(b).prop_shuffle())),
        model in any_model(),
    ) {
        let a = model.intersect(&branches)?;
        let b = model.intersect(&shuffled)?;
        prop_assert!(a.centre().iter().zip(b.centre()).all(|(&a, &b)| is_close(a, b)));
        prop_assert!(a.offset().iter().zip(b.offset()).all(|(&a, &b)| is_close(a, b)));
    }
}

#[test]
fn invalid_boxes_and_dimensions_are_rejected() {
    assert!(matches!(Region::new(array![0.0], array![-1.0]), Err(BoxError::NotABox)));
    assert!(matches!(Region::new(array![f32::NAN], array![1.0]), Err(BoxError::NotABox)));
    assert!(matches!(Region::new(array![0.0], array![1.0, 1.0]), Err(BoxError::Size { .. })));
    let line = Region::point(array![0.0]).unwrap();
    let model = random_model(0, &Device::cpu());
    assert!(matches!(line.contains(array![0.0, 0.0].view()), Err(BoxError::Size { .. })));
    assert!(matches!(model.intersect(&[line]), Err(BoxError::Size { .. })));
    assert!(matches!(model.intersect(&[]), Err(BoxError::Size { .. })));
}
