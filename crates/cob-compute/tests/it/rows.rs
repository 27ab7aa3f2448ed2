use ndarray::Axis;

use crate::support::*;

fn group_mean(values: &Reference, groups: &[u32]) -> Reference {
    Reference::from_shape_fn((groups.len() - 1, values.ncols()), |(group, col)| {
        let size = group_range(groups, group).len() as f64;
        group_range(groups, group).map(|row| values[[row, col]]).sum::<f64>() / size
    })
}

#[test]
fn zeros_clears_reused_memory() {
    for_each_device_and_case(SHAPES, |fixture, (rows, cols)| {
        let values = fixture.sample_signed((rows, cols));
        let all: Vec<u32> = (0..rows as u32).collect();
        assert_eq!(
            download_matrix(&fixture.device.gather_rows(&fixture.upload_matrix(&values), &all)?),
            values
        );
        assert_eq!(
            download_matrix(&fixture.device.zeros(rows, cols)?),
            Reference::zeros((rows, cols))
        );
        Ok(())
    });
}

#[test]
fn gather_copies_rows() {
    for_each_device_and_case(SHAPES, |fixture, (count, cols)| {
        let table = fixture.sample_signed((count / 2 + 1, cols));
        let rows = fixture.sample_indices(count, table.nrows());
        let row_indices: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        assert_eq!(
            download_matrix(&fixture.device.gather_rows(&fixture.upload_matrix(&table), &rows)?),
            table.select(Axis(0), &row_indices)
        );
        Ok(())
    });
}

#[test]
fn scatter_add_sums_repeated_rows() {
    for_each_device_and_case(SHAPES, |fixture, (count, cols)| {
        for table_rows in [1, count + 1] {
            let mut expected = fixture.sample_signed((table_rows, cols));
            let values = fixture.sample_signed((count, cols));
            let mut table = fixture.upload_matrix(&expected);
            let rows = fixture.sample_indices(count, table_rows);
            fixture.device.scatter_add(&mut table, &rows, &fixture.upload_matrix(&values))?;
            for (&row, values) in rows.iter().zip(values.rows()) {
                expected.row_mut(row as usize).scaled_add(1.0, &values);
            }
            assert_close(&table, &expected);
        }
        Ok(())
    });
}

#[test]
fn merge_inverts_gather_and_rejects_repeated_rows() {
    for_each_device_and_case(SHAPES, |fixture, (count, cols)| {
        let values = fixture.sample_signed((count, cols));
        let rows = fixture.sample_distinct(count, count);
        let table = fixture.upload_matrix(&values);
        let (first_rows, other_rows) = rows.split_at(count / 3);
        let parts = [
            fixture.device.gather_rows(&table, first_rows)?,
            fixture.device.gather_rows(&table, other_rows)?,
        ];
        assert_close(
            &fixture.device.merge_rows(&[(first_rows, &parts[0]), (other_rows, &parts[1])])?,
            &values,
        );
        assert!(
            count == 0 || fixture.device.merge_rows(&[(&rows, &table), (&rows, &table)]).is_err()
        );
        Ok(())
    });
}

#[test]
fn group_mean_and_min_match_the_reference() {
    for_each_device_and_case(SHAPES, |fixture, (rows, cols)| {
        let values = fixture.sample_signed((rows, cols));
        let groups = fixture.sample_groups(rows);
        let means = group_mean(&values, &groups);
        assert_close(&fixture.device.group_mean(&fixture.upload_matrix(&values), &groups)?, &means);
        let minima = Reference::from_shape_fn(means.dim(), |(group, col)| {
            group_range(&groups, group).map(|row| values[[row, col]]).fold(f64::INFINITY, f64::min)
        });
        assert_eq!(
            download_matrix(&fixture.device.group_min(&fixture.upload_matrix(&values), &groups)?),
            minima
        );
        Ok(())
    });
}

#[test]
fn group_mean_backward_divides_the_gradient_equally() {
    for_each_device_and_case(SHAPES, |fixture, (rows, cols)| {
        let groups = fixture.sample_groups(rows);
        let d_means = fixture.sample_signed((groups.len() - 1, cols));
        let expected = Reference::from_shape_fn((rows, cols), |(row, col)| {
            let group = groups.partition_point(|&start| start as usize <= row) - 1;
            d_means[[group, col]] / group_range(&groups, group).len() as f64
        });
        assert_close(
            &fixture.device.group_mean_backward(&fixture.upload_matrix(&d_means), &groups)?,
            &expected,
        );
        Ok(())
    });
}

#[test]
fn group_mean_backward_matches_finite_differences() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, (rows, cols)| {
        let values = fixture.sample_signed((rows, cols));
        let groups = fixture.sample_groups(rows);
        let d_means = fixture.sample_signed((groups.len() - 1, cols));
        let gradient =
            fixture.device.group_mean_backward(&fixture.upload_matrix(&d_means), &groups)?;
        assert_gradients([&gradient], [values], |[x]| (group_mean(x, &groups) * &d_means).sum());
        Ok(())
    });
}
