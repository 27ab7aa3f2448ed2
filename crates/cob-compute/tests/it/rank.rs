use cob_compute::{BoxRanker, Candidates, IndexLists};
use ndarray::Axis;

use crate::support::*;

const SHAPES: [(usize, usize); 7] =
    [(0, 4), (1, 1), (3, 2), (8, 33), (7, 256), (6, 1031), (2, 70_001)];

/// Samples distances of either sign, some non-finite, with about `levels` distinct finite values.
fn sample_distances(fixture: &mut Fixture, shape: (usize, usize), levels: f64) -> Reference {
    fixture.sample_signed(shape).mapv(|x| match x {
        0.95.. => f64::NAN,
        0.9.. => f64::INFINITY,
        ..-0.99 => f64::NEG_INFINITY,
        _ => (((x + 1.0) / 2.0 * levels).floor() - (levels / 4.0).floor()) / 8.0,
    })
}

/// Samples an unordered list of columns, with repeats, for each row. The lengths cycle through
/// `lengths`.
fn sample_columns(
    fixture: &mut Fixture,
    shape: (usize, usize),
    lengths: &[usize],
) -> Vec<Vec<u32>> {
    let (rows, cols) = shape;
    lengths.iter().cycle().take(rows).map(|&length| fixture.sample_indices(length, cols)).collect()
}

fn to_index_lists(columns: &[Vec<u32>]) -> IndexLists {
    columns.iter().cloned().collect()
}

/// Returns the elements of `row` whose columns are in none of `excluded`.
fn list_included(distances: &Reference, row: usize, excluded: &[&[u32]]) -> Vec<(u32, f32)> {
    let mut cells: Vec<_> =
        (0..).zip(distances.row(row)).map(|(index, &d)| Some((index, d as f32))).collect();
    excluded.concat().into_iter().for_each(|column| cells[column as usize] = None);
    cells.into_iter().flatten().collect()
}

#[test]
fn ranker_matches_ranks_of_exact_distances() {
    // Box count, dimension, point count and scale of the centres. Above a scale of 1.5, the centres
    // are outside the quantized range.
    let sizes = [
        (1, 1, 1, 1.0),
        (9, 5, 700, 1.0),
        (35, 67, 2051, 1.4),
        (7, 400, 903, 0.1),
        (6, 33, 300, 9.0),
    ];
    for_each_device_and_case(sizes, |fixture, (count, dim, rows, scale)| {
        for alpha in [0.0, 0.2, 1.0] {
            // The points include duplicates, and near-duplicates that the estimates cannot
            // distinguish.
            let points = fixture.sample_signed((rows, dim));
            let source_rows: Vec<usize> = fixture
                .sample_indices(rows, rows.div_ceil(2))
                .iter()
                .map(|&i| i as usize)
                .collect();
            let jitter = fixture.sample_signed((rows, 1)).mapv(|x| x.round() * 1e-5)
                * fixture.sample_signed((rows, dim));
            let points = fixture.upload_matrix(&(points.select(Axis(0), &source_rows) + jitter));
            let mut centres = fixture.sample_signed((count, dim)) * scale;
            let mut offsets = fixture.sample_range((count, dim), 0.0, 1.0);
            centres[[count / 2, 0]] = f64::NAN;
            offsets[[count / 3, 0]] = 1e6;
            let boxes = fixture.upload_boxes(&centres, &offsets);
            let groups = fixture.sample_groups(count);
            let shape = (groups.len() - 1, rows);
            let targets = to_index_lists(&sample_columns(fixture, shape, &[20, 1, 0, 140]));
            let excluded = to_index_lists(&sample_columns(fixture, shape, &[0, rows / 3]));

            let distances =
                fixture.device.box_distances(&boxes, &points, Candidates::all(rows), alpha)?;
            let expected = fixture.device.rank_targets(
                fixture.device.group_min(&distances, &groups)?,
                &targets,
                &excluded,
            )?;
            let ranker = BoxRanker::new(&fixture.device, &points, alpha, usize::MAX)?;
            assert_eq!(ranker.rank_targets(&boxes, &groups, &targets, &excluded)?, expected);
        }
        Ok(())
    });
}

#[test]
fn ranks_are_filtered_with_mean_ties_and_nan_last() {
    for_each_device_and_case(SHAPES, |fixture, shape| {
        for levels in [1.0, 9.0, 1e7] {
            let distances = sample_distances(fixture, shape, levels);
            let targets = sample_columns(fixture, shape, &[3, 1, 0, 140]);
            let excluded = sample_columns(fixture, shape, &[0, shape.1 / 3, 4 * shape.1]);
            let actual = fixture.device.rank_targets(
                fixture.upload_matrix(&distances),
                &to_index_lists(&targets),
                &to_index_lists(&excluded),
            )?;
            let distances = distances.mapv(|d| if d.is_nan() { f64::INFINITY } else { d });
            let ranks_in = |row: usize| -> Vec<f32> {
                let negatives = list_included(&distances, row, &[&targets[row], &excluded[row]]);
                let rank = |&target: &u32| {
                    let target_distance = distances[[row, target as usize]] as f32;
                    let nearer =
                        negatives.iter().filter(|negative| negative.1 < target_distance).count();
                    let tied =
                        negatives.iter().filter(|negative| negative.1 == target_distance).count();
                    1.0 + nearer as f32 + tied as f32 / 2.0
                };
                targets[row].iter().map(rank).collect()
            };
            assert_eq!(actual, (0..shape.0).map(ranks_in).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn rows_without_targets_have_no_ranks() {
    for_each_device_and_case([(3, 5)], |fixture, shape| {
        let distances = fixture.sample_signed(shape);
        let none = to_index_lists(&vec![Vec::new(); 3]);
        assert_eq!(
            fixture.device.rank_targets(fixture.upload_matrix(&distances), &none, &none)?,
            [[0.0_f32; 0]; 3]
        );
        Ok(())
    });
}

#[test]
fn find_nearest_skips_excluded_and_nan_and_breaks_ties_by_column() {
    for_each_device_and_case(SHAPES, |fixture, shape| {
        for levels in [1.0, 9.0, 1e7] {
            let distances = sample_distances(fixture, shape, levels);
            let excluded = sample_columns(fixture, shape, &[0, shape.1 / 3, 4 * shape.1]);
            let mut sorted: Vec<_> =
                (0..shape.0).map(|row| list_included(&distances, row, &[&excluded[row]])).collect();
            for row in &mut sorted {
                row.retain(|cell| !cell.1.is_nan());
                row.sort_by(|a, b| a.1.total_cmp(&b.1));
            }
            for k in [0, 1, 10, 300, shape.1 * 9 / 10, usize::MAX] {
                let expected: Vec<_> = sorted.iter().map(|row| &row[..k.min(row.len())]).collect();
                assert_eq!(
                    fixture.device.find_nearest(
                        fixture.upload_matrix(&distances),
                        &to_index_lists(&excluded),
                        k
                    )?,
                    expected
                );
            }
        }
        Ok(())
    });
}
