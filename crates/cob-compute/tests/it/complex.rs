use cob_compute::{IndexLists, SampledSoftmax, SimdLevel};
use ndarray::{Axis, s};

use crate::support::*;

#[test]
fn complex_products_match_the_reference() {
    for_each_device_and_case(SHAPES, |fixture, (rows, rank)| {
        let a = fixture.sample_signed((9, 2 * rank));
        let b = fixture.sample_signed((4, 2 * rank));
        let left = fixture.sample_indices(rows, 9);
        let right = fixture.sample_indices(rows, 4);
        for (conjugate, sign) in [(false, 1.0), (true, -1.0)] {
            let expected = Reference::from_shape_fn((rows, 2 * rank), |(row, col)| {
                let i = left[row] as usize;
                let j = right[row] as usize;
                let k = col % rank;
                let p = a[[i, k]];
                let q = a[[i, k + rank]];
                let r = b[[j, k]];
                let s = sign * b[[j, k + rank]];
                if col < rank { p * r - q * s } else { p * s + q * r }
            });
            let a = fixture.upload_matrix(&a);
            let b = fixture.upload_matrix(&b);
            let actual = fixture.device.complex_product(
                a.select_rows(&left),
                b.select_rows(&right),
                conjugate,
            )?;
            assert_close(&actual, &expected);
        }
        Ok(())
    });
}

#[test]
fn the_cubic_gradient_matches_finite_differences() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, (rows, rank)| {
        let values = fixture.sample_signed((rows, 2 * rank));
        let weights = fixture.sample_range((rows, 1), 0.0, 2.0);
        let mut gradient = fixture.device.zeros(rows, 2 * rank)?;
        let list: Vec<f32> = weights.iter().map(|&weight| weight as f32).collect();
        fixture.device.add_cubic_gradient(&mut gradient, &fixture.upload_matrix(&values), &list)?;
        assert_gradients([&gradient], [values], |[values]| {
            let squares = values.slice(s![.., ..rank]).pow2() + values.slice(s![.., rank..]).pow2();
            (squares.powf(1.5) * &weights).sum() / 3.0
        });
        Ok(())
    });
}

#[test]
fn the_softmax_loss_and_its_gradient_match_the_reference() {
    for_each_device_and_case([(1, 1), (4, 3), (7, 19), (2, 300)], |fixture, (rows, cols)| {
        let logits = fixture.sample_range((rows, cols), -4.0, 4.0);
        let offsets = fixture.sample_range((1, cols), 0.0, 3.0);
        let targets: Vec<_> =
            (0..rows).map(|row| fixture.sample_distinct(1 + row % cols, cols)).collect();
        let exempt = fixture.sample_indices(rows, cols);
        let weights = fixture.sample_range((rows, 1), 0.1, 2.0);
        let reference_losses = |logits: &Reference| {
            Reference::from_shape_fn((rows, 1), |(row, _)| {
                let is_exempt = |col| exempt[row] == col || targets[row].contains(&col);
                let offset =
                    |col: usize| if is_exempt(col as u32) { 0.0 } else { offsets[[0, col]] };
                let total: f64 =
                    (0..cols).map(|col| (logits[[row, col]] + offset(col)).exp()).sum();
                let target_losses =
                    targets[row].iter().map(|&col| total.ln() - logits[[row, col as usize]]);
                weights[[row, 0]] * target_losses.sum::<f64>()
            })
        };
        let list =
            |values: &Reference| values.iter().map(|&value| value as f32).collect::<Vec<_>>();
        let lists: IndexLists = targets.iter().cloned().collect();
        let offsets = &list(&offsets);
        let weights = &list(&weights);
        let mut gradient = fixture.upload_matrix(&logits);
        let loss = SampledSoftmax { offsets, targets: &lists, exempt_columns: &exempt, weights };
        let losses = fixture.device.softmax_loss(&mut gradient, loss)?;
        if cols > 1 {
            assert_close(&losses, &reference_losses(&logits));
        }
        assert_gradients([&gradient], [logits], |[logits]| reference_losses(logits).sum());
        Ok(())
    });
}

#[test]
fn dot_products_match_the_reference_and_are_independent_of_the_batch() {
    for_each_device_and_case(
        [(1, 1), (2, 7), (3, 16), (5, 33), (9, 130)],
        |fixture, (count, width)| {
            let queries = fixture.sample_signed((count, width));
            let table = fixture.sample_signed((20, width));
            let rows = fixture.sample_indices(11, 20);
            let row_indices: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
            let expected = queries.dot(&table.select(Axis(0), &row_indices).t());
            let [queries, table] =
                [queries, table].map(|x| x.mapv(|x| x as f32).into_flat().to_vec());
            for simd_level in SimdLevel::list_available() {
                let mut all = vec![0.0; count * rows.len()];
                let mut out: Vec<_> = all.chunks_mut(rows.len()).collect();
                simd_level.compute_dot_products(&queries, &table, width, &rows, &mut out)?;
                assert_close(&fixture.device.matrix(count, rows.len(), &all)?, &expected);
                let mut single = [0.0];
                simd_level.compute_dot_products(
                    &queries[..width],
                    &table,
                    width,
                    &rows[4..5],
                    &mut [&mut single],
                )?;
                assert_eq!(single[0], all[4]);
                assert!(
                    simd_level
                        .compute_dot_products(
                            &queries[..width],
                            &table,
                            width,
                            &[20],
                            &mut [&mut single]
                        )
                        .is_err()
                );
            }
            Ok(())
        },
    );
}

#[test]
fn softmax_sums_to_one_and_returns_the_log_sum_exp() {
    for simd_level in SimdLevel::list_available() {
        let mut logits = [1.0_f32.ln() + 50.0, 3.0_f32.ln() + 50.0, f32::MIN];
        let (max_logit, normaliser) = simd_level.apply_softmax(&mut logits);
        assert!((max_logit - 51.0986).abs() < 1e-3 && (normaliser - 51.3863).abs() < 1e-3);
        assert!((logits[0] - 0.25).abs() < 1e-5 && (logits[1] - 0.75).abs() < 1e-5);
        assert!(logits[2] < 1e-12);
    }
}
