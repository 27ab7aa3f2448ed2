use cob_compute::Candidates;
use ndarray::{Axis, array};

use crate::support::*;

const ALPHA: f32 = 0.2;

#[derive(Clone, Copy, Debug)]
struct Size {
    boxes: usize,
    dim: usize,
    points: usize,
    own: usize,
    shared: usize,
}

/// Box count, dimension, point count, own candidate count and shared candidate count.
const SIZES: [[usize; 5]; 11] = [
    [0, 3, 4, 0, 4],
    [1, 1, 1, 0, 1],
    [1, 5, 9, 3, 0],
    [2, 16, 4, 1, 4],
    [3, 31, 40, 9, 33],
    [33, 33, 70, 1, 65],
    [5, 401, 300, 129, 0],
    [37, 257, 270, 6, 263],
    [300, 7, 3, 5, 2],
    [67, 35, 4201, 0, 4201],
    [131, 64, 2803, 1, 2800],
];

fn to_size(counts: [usize; 5]) -> Size {
    let [boxes, dim, points, own, shared] = counts;
    Size { boxes, dim, points, own, shared }
}

impl Size {
    fn sample_inputs(self, fixture: &mut Fixture) -> ([Reference; 3], Vec<u32>) {
        let shape = (self.boxes, self.dim);
        let inputs = [
            fixture.sample_signed(shape),
            fixture.sample_range(shape, 0.0, 1.0),
            fixture.sample_signed((self.points, self.dim)),
        ];
        (inputs, fixture.sample_indices(self.boxes * self.own, self.points))
    }

    fn output_shape(self) -> (usize, usize) {
        (self.boxes, self.own + self.shared)
    }

    fn get_point_index(self, own: &[u32], cell: (usize, usize)) -> usize {
        let (row, col) = cell;
        col.checked_sub(self.own).unwrap_or_else(|| own[row * self.own + col] as usize)
    }

    /// Query2Box's `d_out + α · d_in`, from the corners of the box.
    fn reference_distances(self, inputs: &[Reference; 3], own: &[u32]) -> Reference {
        let [centres, offsets, points] = inputs;
        Reference::from_shape_fn(self.output_shape(), |index| {
            let point = points.row(self.get_point_index(own, index));
            let mut outside = 0.0;
            let mut inside = 0.0;
            for ((e, centre), offset) in
                point.iter().zip(centres.row(index.0)).zip(offsets.row(index.0))
            {
                let low = centre - offset;
                let high = centre + offset;
                outside += (e - high).max(0.0) + (low - e).max(0.0);
                inside += (centre - high.min(low.max(*e))).abs();
            }
            outside + f64::from(ALPHA) * inside
        })
    }
}

#[test]
fn distance_is_outside_plus_alpha_times_inside() {
    for_each_device_and_case(SIZES.map(to_size), |fixture, size| {
        let (inputs, own) = size.sample_inputs(fixture);
        let boxes = fixture.upload_boxes(&inputs[0], &inputs[1]);
        let points = fixture.upload_matrix(&inputs[2]);
        let candidates = Candidates { rows: None, per_box: &own, shared_count: size.shared };
        let actual = fixture.device.box_distances(&boxes, &points, candidates, ALPHA)?;
        assert_close(&actual, &size.reference_distances(&inputs, &own));
        Ok(())
    });
}

#[test]
fn selected_rows_give_the_same_results_as_gathered_rows() {
    for_each_device_and_case(SIZES.map(to_size).into_iter().take(9), |fixture, size| {
        let (inputs, own) = size.sample_inputs(fixture);
        let boxes = fixture.upload_boxes(&inputs[0], &inputs[1]);
        let table = fixture.sample_signed((50, size.dim));
        let rows = fixture.sample_indices(size.points, 50);
        let weights = fixture.sample_signed(size.output_shape());
        let table = fixture.upload_matrix(&table);
        let weights = fixture.upload_matrix(&weights);
        let copies = fixture.device.gather_rows(&table, &rows)?;
        let [listed, copied] =
            [(&table, Some(&rows[..])), (&copies, None)].map(|(points, rows)| {
                let candidates = Candidates { rows, per_box: &own, shared_count: size.shared };
                let distances =
                    fixture.device.box_distances(&boxes, points, candidates, ALPHA).unwrap();
                let (d, d_points) = fixture
                    .device
                    .box_distances_backward(&boxes, points, candidates, ALPHA, &weights)
                    .unwrap();
                [distances, d.centres, d.offsets, d_points].map(|matrix| download_matrix(&matrix))
            });
        assert_eq!(listed, copied);
        Ok(())
    });
}

#[test]
fn equal_points_tie_exactly_and_interior_points_have_zero_outside_distance() {
    for_each_device_and_case(
        [(3, 5, 7), (35, 45, 131), (70, 21, 4101)],
        |fixture, (count, dim, copies)| {
            let centres = fixture.sample_signed((count, dim));
            let offsets = fixture.sample_range((count, dim), 0.0, 1.0);
            let points = fixture.sample_signed((1, dim)).select(Axis(0), &vec![0; copies]);
            let points = fixture.upload_matrix(&points);
            let all = Candidates::all(copies);
            let boxes = fixture.upload_boxes(&centres, &offsets);
            for row in
                download_matrix(&fixture.device.box_distances(&boxes, &points, all, ALPHA)?).rows()
            {
                assert!(row.iter().all(|&distance| distance == row[0]));
            }
            let large_boxes = fixture.upload_boxes(&centres, &(offsets + 2.0));
            assert!(
                download_matrix(&fixture.device.box_distances(&large_boxes, &points, all, 0.0)?)
                    .iter()
                    .all(|&d| d == 0.0)
            );
            Ok(())
        },
    );
}

#[test]
fn the_gradient_matches_finite_differences() {
    for_each_device_and_case(
        [[1, 1, 1, 0, 1], [3, 5, 6, 4, 0], [4, 19, 7, 2, 5]].map(to_size),
        |fixture, size| {
            let (inputs, own) = size.sample_inputs(fixture);
            let weights = fixture.sample_signed(size.output_shape());
            let boxes = fixture.upload_boxes(&inputs[0], &inputs[1]);
            let points = fixture.upload_matrix(&inputs[2]);
            let candidates = Candidates { rows: None, per_box: &own, shared_count: size.shared };
            let (d, d_points) = fixture.device.box_distances_backward(
                &boxes,
                &points,
                candidates,
                ALPHA,
                &fixture.upload_matrix(&weights),
            )?;
            let objective =
                |inputs: &[Reference; 3]| (size.reference_distances(inputs, &own) * &weights).sum();
            assert_gradients([&d.centres, &d.offsets, &d_points], inputs, objective);
            Ok(())
        },
    );
}

#[test]
fn the_gradient_matches_the_reference_at_any_size_and_sparsity() {
    for_each_device_and_case(
        SIZES.map(to_size).into_iter().zip([0.0, 0.9].into_iter().cycle()),
        |fixture, (size, zeros)| {
            let (inputs, own) = size.sample_inputs(fixture);
            let weights = fixture
                .sample_signed(size.output_shape())
                .mapv(|w| if w.abs() < zeros { 0.0 } else { w });
            let [centres, offsets, points] = &inputs;
            let [mut d_centres, mut d_offsets, mut d_points] =
                inputs.each_ref().map(|input| Reference::zeros(input.dim()));
            for (index, weight) in weights.indexed_iter() {
                for k in 0..size.dim {
                    let cell = (index.0, k);
                    let point = (size.get_point_index(&own, index), k);
                    // The difference is rounded as on the device, so that both take the same
                    // subgradient.
                    let difference = f64::from((points[point] - centres[cell]) as f32);
                    let outside =
                        f64::from(difference.abs() > offsets[cell]) * f64::from(1.0 - ALPHA);
                    let derivative = weight * difference.signum() * (f64::from(ALPHA) + outside);
                    d_points[point] += derivative;
                    d_centres[cell] -= derivative;
                    d_offsets[cell] -= weight * outside;
                }
            }
            let boxes = fixture.upload_boxes(centres, offsets);
            let points = fixture.upload_matrix(points);
            let candidates = Candidates { rows: None, per_box: &own, shared_count: size.shared };
            let actual = fixture.device.box_distances_backward(
                &boxes,
                &points,
                candidates,
                ALPHA,
                &fixture.upload_matrix(&weights),
            )?;
            assert_close(&actual.0.centres, &d_centres);
            assert_close(&actual.0.offsets, &d_offsets);
            assert_close(&actual.1, &d_points);
            Ok(())
        },
    );
}

#[test]
fn subgradient_treats_a_face_as_inside_and_the_centre_as_above() {
    for_each_device_and_case([()], |fixture, ()| {
        let boxes = fixture.upload_boxes(&array![[1.0, 1.0, 1.0]], &array![[0.5, 0.5, 0.5]]);
        let points = fixture.upload_matrix(&array![[1.5, 0.5, 1.0]]);
        let weights = fixture.upload_matrix(&array![[1.0]]);
        let (d, d_points) = fixture.device.box_distances_backward(
            &boxes,
            &points,
            Candidates::all(1),
            0.25,
            &weights,
        )?;
        assert_eq!(download_matrix(&d_points), array![[0.25, -0.25, 0.25]]);
        assert_eq!(download_matrix(&d.offsets), array![[0.0, 0.0, 0.0]]);
        Ok(())
    });
}
