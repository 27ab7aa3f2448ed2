//! Invalid arguments are rejected before a kernel runs.

use cob_compute::{
    Activation, AdamStep, Candidates, Device, Error, IndexLists, MarginLoss, Optimiser,
    OptimiserKind, RmspropStep,
};

use crate::support::{list_devices, zero_boxes};

macro_rules! assert_invalid_arguments {
    ($($call:expr),+ $(,)?) => {$(
        let result = $call;
        assert!(matches!(result, Err(Error::Arguments(_))), "{} gave {result:?}", stringify!($call));
    )+};
}

#[test]
fn invalid_matrix_sizes_are_rejected() {
    for device in list_devices() {
        assert_invalid_arguments!(
            device.matrix(2, 2, &[0.0; 3]),
            device.matrix(usize::MAX, 2, &[]),
            device.zeros(3, 0),
            device.zeros(1 << 31, 1),
        );
        let max_dimension = i32::MAX as usize;
        assert!(matches!(
            device.zeros(max_dimension, max_dimension),
            Err(Error::OutOfMemory { .. })
        ));
        assert!(matches!(device.zeros(max_dimension, 1 << 24), Err(Error::OutOfMemory { .. })));
        assert_eq!(*device.zeros(1, 2).unwrap().values().unwrap(), [0.0; 2]);
    }
}

#[test]
fn invalid_rows_groups_and_layers_are_rejected() {
    for device in list_devices() {
        let m = |rows, cols| device.zeros(rows, cols).unwrap();
        for groups in [&[][..], &[0], &[1, 3], &[0, 2], &[0, 4], &[0, 0, 3], &[0, 2, 1, 3]] {
            let branches = zero_boxes(&device, (3, 2));
            let gates = m(groups.len().max(1) - 1, 2);
            assert_invalid_arguments!(
                device.group_mean(&m(3, 2), groups),
                device.group_min(&m(3, 2), groups),
                device.intersect_boxes(&branches, &m(3, 2), &gates, groups),
            );
        }
        assert_invalid_arguments!(
            device.gather_rows(&m(3, 2), &[3]),
            device.gather_rows(&m(0, 2), &[0]),
            device.scatter_add(&mut m(3, 2), &[u32::MAX], &m(1, 2)),
            device.scatter_add(&mut m(3, 2), &[0, 1], &m(1, 2)),
            device.scatter_add(&mut m(3, 2), &[0], &m(1, 3)),
            device.group_mean_backward(&m(1, 2), &[]),
            device.group_mean_backward(&m(2, 2), &[0, 3, 2]),
            device.group_mean_backward(&m(1, 2), &[0, u32::MAX]),
            device.multiply_matrices(m(2, 3).as_operand(), m(2, 3).as_operand()),
            device.multiply_matrices(m(0, 3).transposed(), m(0, 3).as_operand()),
            device.add_product(&mut m(3, 2), m(2, 3).as_operand(), m(3, 3).as_operand()),
            device.apply_activation(&mut m(2, 3), &m(1, 2), Activation::Relu),
            device.apply_activation_backward(&mut m(2, 3), Some(&m(1, 3)), &mut m(1, 3)),
            device.apply_activation_backward(&mut m(2, 3), None, &mut m(2, 3)),
        );
    }
}

#[test]
fn invalid_boxes_and_candidates_are_rejected() {
    for device in list_devices() {
        let m = |rows, cols| device.zeros(rows, cols).unwrap();
        let b = |rows, cols| zero_boxes(&device, (rows, cols));
        let mismatched = cob_compute::Boxes { centres: m(2, 3), offsets: m(1, 3) };
        let candidates =
            |indices, count| Candidates { rows: None, per_box: indices, shared_count: count };
        assert_invalid_arguments!(
            device.project_boxes(&b(2, 3), &m(4, 9), &[0], 1.0),
            device.project_boxes(&b(2, 3), &m(4, 9), &[0, 4], 1.0),
            device.project_boxes(&b(2, 3), &m(4, 6), &[0, 1], 1.0),
            device.project_boxes(&mismatched, &m(4, 9), &[0, 1], 1.0),
            device.project_boxes_backward(&b(2, 3), &m(4, 9), &[0, 1], 1.0, &mut b(1, 3)),
            device.intersect_boxes(&mismatched, &m(2, 3), &m(1, 3), &[0, 2]),
            device.intersect_boxes(&b(2, 3), &m(2, 3), &m(2, 3), &[0, 2]),
            device.intersect_boxes_backward(&b(2, 3), &m(2, 3), &m(1, 3), &[0, 2], &b(2, 3)),
            device.box_distances(&mismatched, &m(4, 3), candidates(&[], 4), 0.2),
            device.box_distances(&b(2, 3), &m(4, 2), candidates(&[], 4), 0.2),
            device.box_distances(&b(2, 3), &m(4, 3), candidates(&[], 5), 0.2),
            device.box_distances(&b(2, 3), &m(4, 3), candidates(&[], 0), 0.2),
            device.box_distances(&b(2, 3), &m(4, 3), candidates(&[0, 1, 2], 0), 0.2),
            device.box_distances(&b(2, 3), &m(4, 3), candidates(&[0, 4], 0), 0.2),
            device.box_distances(&b(0, 3), &m(4, 3), candidates(&[0], 1), 0.2),
            device.box_distances_backward(
                &b(2, 3),
                &m(4, 3),
                candidates(&[0, 1], 4),
                0.2,
                &m(2, 4)
            ),
        );
    }
}

#[test]
fn invalid_losses_steps_and_lists_are_rejected() {
    let loss =
        MarginLoss { margin: 1.0, scale: 1.0, temperature: 1.0, gradient_threshold: 0.0, seed: 0 };
    let adam =
        AdamStep { learning_rate: 1.0, beta1: 0.9, beta2: 0.9, correction: 1.0, epsilon: 1.0 };
    let rms = RmspropStep { learning_rate: 1.0, weight: 0.1, correction: 1.0, epsilon: 1.0 };
    let lists = |lists: &[&[u32]]| lists.iter().map(|list| list.to_vec()).collect::<IndexLists>();
    for device in list_devices() {
        let m = |rows, cols| device.zeros(rows, cols).unwrap();
        let create_rmsprop =
            || Optimiser::new(&device, (2, 4), OptimiserKind::Rmsprop { parts: 2 }).unwrap();
        assert_invalid_arguments!(
            device.margin_loss(&m(2, 3), &[], &[1.0], loss),
            device.margin_loss(&m(2, 3), &[2, 1], &[1.0; 2], loss),
            device.margin_loss(&m(2, 3), &[3], &[1.0; 2], loss),
            device.margin_loss(&m(2, 3), &[7], &[1.0; 2], loss),
            device.apply_adam(&mut m(2, 3), &mut m(2, 3), &mut m(1, 3), &[0], &m(1, 3), adam),
            device.apply_adam(&mut m(2, 3), &mut m(2, 3), &mut m(2, 3), &[2], &m(1, 3), adam),
            device.apply_adam(&mut m(2, 3), &mut m(2, 3), &mut m(2, 3), &[1, 1], &m(2, 3), adam),
            device.apply_rmsprop(&mut m(2, 4), &mut m(2, 3), &[0], &[1.0], &m(1, 4), rms),
            device.apply_rmsprop(&mut m(2, 4), &mut m(1, 2), &[0], &[1.0], &m(1, 4), rms),
            device.apply_rmsprop(&mut m(2, 4), &mut m(2, 2), &[2], &[1.0], &m(1, 4), rms),
            device.apply_rmsprop(&mut m(2, 4), &mut m(2, 2), &[0], &[], &m(1, 4), rms),
            Optimiser::new(&device, (2, 4), OptimiserKind::Rmsprop { parts: 0 }),
            create_rmsprop().update_rows(&device, &mut m(2, 4), &[0], &m(1, 4), 0, 0.1),
            create_rmsprop().update_rows(&device, &mut m(3, 4), &[2], &m(1, 4), 1, 0.1),
            device.rank_targets(m(2, 3), &lists(&[&[0]]), &lists(&[&[], &[]])),
            device.rank_targets(m(2, 3), &lists(&[&[0], &[3]]), &lists(&[&[], &[]])),
            device.rank_targets(m(2, 3), &lists(&[&[0], &[1]]), &lists(&[&[], &[3]])),
            device.find_nearest(m(2, 3), &lists(&[&[3], &[]]), 1),
            device.find_nearest(m(2, 3), &lists(&[]), 1),
        );
    }
}

#[test]
fn argument_errors_name_the_parameter_the_value_and_the_limit() {
    let device = Device::cpu();
    let table = device.zeros(3, 2).unwrap();
    let message = device.gather_rows(&table, &[1, 7]).unwrap_err().to_string();
    assert!(message.ends_with("`rows` has index 7, but the bound is 3"), "{message}");
    let message = device.matrix(2, 2, &[0.0; 3]).unwrap_err().to_string();
    assert!(message.ends_with("`values.len()` is 3, but must be 4"), "{message}");
}

#[test]
fn matrix_on_another_device_is_rejected() {
    for gpu in list_devices().into_iter().filter(Device::is_cuda) {
        for (device, other) in [(&gpu, &Device::cpu()), (&Device::cpu(), &gpu)] {
            let foreign = other.zeros(2, 2).unwrap();
            assert!(matches!(device.gather_rows(&foreign, &[0]), Err(Error::WrongDevice)));
            assert!(matches!(
                device.multiply_matrices(foreign.as_operand(), foreign.as_operand()),
                Err(Error::WrongDevice)
            ));
        }
    }
}
