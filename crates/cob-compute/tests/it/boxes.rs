use cob_compute::{Boxes, Device, Matrix, Result};
use ndarray::{Axis, s};

use crate::support::*;

const GAIN: f32 = 3.0;

/// The reference projection. `inputs` are the centres, the offsets and each box's relation.
fn reference_project(inputs: &[Reference; 3]) -> [Reference; 2] {
    let [centres, offsets, relations] = inputs;
    let dim = centres.ncols();
    let part = |part: usize| relations.slice(s![.., part * dim..(part + 1) * dim]);
    [centres * (1.0 + f64::from(GAIN) * &part(1)) + part(0), offsets + part(2).abs()]
}

/// The reference intersection. `inputs` are the centres, offsets, logits and gates.
fn reference_intersect(inputs: &[Reference; 4], groups: &[u32]) -> [Reference; 2] {
    let [centres, offsets, logits, gates] = inputs;
    let centre = |(group, col)| {
        let weighted_sum = |row| logits[[row, col]].exp() * centres[[row, col]];
        let total: f64 = group_range(groups, group).map(|row| logits[[row, col]].exp()).sum();
        group_range(groups, group).map(weighted_sum).sum::<f64>() / total
    };
    let offset = |(group, col)| {
        let offsets = group_range(groups, group).map(|row| offsets[[row, col]]);
        offsets.fold(f64::INFINITY, f64::min) * sigmoid(gates[[group, col]])
    };
    [Reference::from_shape_fn(gates.dim(), centre), Reference::from_shape_fn(gates.dim(), offset)]
}

fn weighted_sum(boxes: [Reference; 2], weights: &[Reference; 2]) -> f64 {
    boxes.into_iter().zip(weights).map(|(values, weights)| (values * weights).sum()).sum()
}

/// Computes every derivative with one perturbation of a whole matrix, which is valid because the
/// coordinates are independent. It handles shapes that are too large for [`assert_gradients`].
fn compute_elementwise_gradient<const N: usize>(
    inputs: &[Reference; N],
    weights: &[Reference; 2],
    perturb: impl Fn(&mut [Reference; N], f64),
    forward: impl Fn(&[Reference; N]) -> [Reference; 2],
) -> Reference {
    let [above, below] = [1e-9, -1e-9].map(|step| {
        let mut inputs = inputs.clone();
        perturb(&mut inputs, step);
        let [centres, offsets] = forward(&inputs);
        centres * &weights[0] + offsets * &weights[1]
    });
    (above - below) / 2e-9
}

/// Projects random boxes, checks the result, and returns the inputs, the weights of the outputs
/// and the gradients.
fn run_projection(
    fixture: &mut Fixture,
    shape: (usize, usize),
) -> Result<([Reference; 3], [Reference; 2], [Matrix; 3])> {
    let table = fixture.sample_signed((3, 3 * shape.1));
    let rows = fixture.sample_indices(shape.0, 3);
    let relations =
        table.select(Axis(0), &rows.iter().map(|&row| row as usize).collect::<Vec<_>>());
    let inputs = [fixture.sample_signed(shape), fixture.sample_range(shape, 0.0, 1.0), relations];
    let weights = [fixture.sample_signed(shape), fixture.sample_signed(shape)];
    let boxes = fixture.upload_boxes(&inputs[0], &inputs[1]);
    let table = fixture.upload_matrix(&table);
    let projection = fixture.device.project_boxes(&boxes, &table, &rows, GAIN)?;
    let [centres, offsets] = reference_project(&inputs);
    assert_close(&projection.centres, &centres);
    assert_close(&projection.offsets, &offsets);
    let mut d = fixture.upload_boxes(&weights[0], &weights[1]);
    let d_relations = fixture.device.project_boxes_backward(&boxes, &table, &rows, GAIN, &mut d)?;
    Ok((inputs, weights, [d.centres, d.offsets, d_relations]))
}

#[test]
fn projection_matches_the_reference_and_finite_differences() {
    for_each_device_and_case(SHAPES, |fixture, (rows, dim)| {
        let (inputs, weights, [d_centres, d_offsets, d_relations]) =
            run_projection(fixture, (rows, dim))?;
        let numeric_gradient = |input: usize, part: usize| {
            let perturb = |inputs: &mut [Reference; 3], step| {
                let mut part = inputs[input].slice_mut(s![.., part * dim..(part + 1) * dim]);
                part += step;
            };
            compute_elementwise_gradient(&inputs, &weights, perturb, reference_project)
        };
        assert_close(&d_centres, &numeric_gradient(0, 0));
        assert_close(&d_offsets, &numeric_gradient(1, 0));
        let parts = [0, 1, 2].map(|part| numeric_gradient(2, part));
        let joined = |(row, col): (usize, usize)| parts[col / dim][[row, col % dim]];
        assert_close(&d_relations, &Reference::from_shape_fn((rows, 3 * dim), joined));
        Ok(())
    });
}

type IntersectionRun = ([Reference; 4], [Reference; 2], [Matrix; 4]);

/// Does the same as [`run_projection`] for an intersection.
fn run_intersection(
    fixture: &mut Fixture,
    shape: (usize, usize),
    groups: &[u32],
) -> Result<IntersectionRun> {
    let merged = (groups.len() - 1, shape.1);
    let logits = fixture.sample_range(shape, -4.0, 4.0);
    let gates = fixture.sample_range(merged, -4.0, 4.0);
    let inputs =
        [fixture.sample_signed(shape), fixture.sample_range(shape, 0.0, 1.0), logits, gates];
    let weights = [fixture.sample_signed(merged), fixture.sample_signed(merged)];
    let branches = fixture.upload_boxes(&inputs[0], &inputs[1]);
    let logits = fixture.upload_matrix(&inputs[2]);
    let gates = fixture.upload_matrix(&inputs[3]);
    let boxes = fixture.device.intersect_boxes(&branches, &logits, &gates, groups)?;
    let [centres, offsets] = reference_intersect(&inputs, groups);
    assert_close(&boxes.centres, &centres);
    assert_close(&boxes.offsets, &offsets);
    let d_boxes = fixture.upload_boxes(&weights[0], &weights[1]);
    let d =
        fixture.device.intersect_boxes_backward(&branches, &logits, &gates, groups, &d_boxes)?;
    Ok((inputs, weights, [d.branches.centres, d.branches.offsets, d.logits, d.gates]))
}

#[test]
fn intersection_matches_finite_differences() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, shape| {
        let groups = fixture.sample_groups(shape.0);
        let (inputs, weights, gradients) = run_intersection(fixture, shape, &groups)?;
        assert_gradients(gradients.each_ref(), inputs, |x| {
            weighted_sum(reference_intersect(x, &groups), &weights)
        });
        Ok(())
    });
}

#[test]
fn intersection_matches_the_reference_at_any_size() {
    for_each_device_and_case(SHAPES, |fixture, shape| {
        let groups = fixture.sample_groups(shape.0);
        let (inputs, weights, gradients) = run_intersection(fixture, shape, &groups)?;
        let [centres, offsets, logits, gates] = &inputs;
        let [d_centres, d_offsets] = &weights;
        let [means, shrunk] = reference_intersect(&inputs, &groups);
        let mut expected = inputs.each_ref().map(|input| Reference::zeros(input.dim()));
        for (index @ (group, col), &gate) in gates.indexed_iter() {
            let rows = group_range(&groups, group);
            let total: f64 = rows.clone().map(|row| logits[[row, col]].exp()).sum();
            for cell in rows.clone().map(|row| (row, col)) {
                expected[0][cell] = d_centres[index] * logits[cell].exp() / total;
                expected[2][cell] = expected[0][cell] * (centres[cell] - means[index]);
            }
            let min_row = rows.min_by(|&a, &b| offsets[[a, col]].total_cmp(&offsets[[b, col]]));
            expected[1][[min_row.unwrap(), col]] = d_offsets[index] * sigmoid(gate);
            expected[3][index] = d_offsets[index] * shrunk[index] * sigmoid(-gate);
        }
        gradients
            .iter()
            .zip(&expected)
            .for_each(|(actual, expected)| assert_close(actual, expected));
        Ok(())
    });
}

fn create_column(device: &Device, values: &[f32]) -> Matrix {
    device.matrix(values.len(), 1, values).unwrap()
}

#[test]
fn extreme_logits_and_tied_offsets_select_one_branch() {
    for device in &list_devices() {
        let centres = create_column(device, &[1.0, 2.0, 3.0]);
        let branches = Boxes { centres, offsets: create_column(device, &[5.0, 4.0, 4.0]) };
        let logits = create_column(device, &[-900.0, 0.0, 900.0]);
        let gates = create_column(device, &[900.0]);
        let merged = device.intersect_boxes(&branches, &logits, &gates, &[0, 3]).unwrap();
        assert_eq!(
            [download_matrix(&merged.centres)[[0, 0]], download_matrix(&merged.offsets)[[0, 0]]],
            [3.0, 4.0]
        );
        let d =
            device.intersect_boxes_backward(&branches, &logits, &gates, &[0, 3], &merged).unwrap();
        assert_eq!(*d.branches.offsets.values().unwrap(), [0.0, 4.0, 0.0]);
    }
}
