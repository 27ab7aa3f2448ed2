//! Properties of a device as a whole.

use cob_compute::{Candidates, Device, Error, agreement};
use ndarray::Axis;

use crate::support::*;

#[test]
fn every_device_agrees_with_scalar_code() {
    for device in list_devices() {
        let checks = agreement(&device).unwrap();
        let failed: Vec<_> = checks.iter().filter(|check| !check.passed).collect();
        assert!(failed.is_empty(), "{device} disagrees: {failed:?}");
        println!("{device}: {checks:?}");
    }
}

#[test]
fn auto_selects_the_gpu_only_if_it_opens() {
    let gpu = Device::cuda();
    println!("{gpu:?}");
    assert_eq!(Device::auto().is_cuda(), gpu.is_ok());
    assert!(matches!(gpu, Ok(_) | Err(Error::CudaUnavailable(_) | Error::CudaUnusable(_))));
}

#[test]
fn concurrent_threads_get_bitwise_equal_results() {
    for_each_device_and_case([(40, 70)], |fixture, shape| {
        let centres = fixture.sample_signed(shape);
        let points = fixture.sample_signed(shape);
        let weights = fixture.sample_signed((40, 43));
        let boxes = fixture.upload_boxes(&centres, &centres.abs());
        let points = fixture.upload_matrix(&points);
        let weights = fixture.upload_matrix(&weights);
        let own = fixture.sample_indices(3 * 40, 40);
        let candidates = Candidates { rows: None, per_box: &own, shared_count: 40 };
        let compute_gradient = || {
            let actual =
                fixture.device.box_distances_backward(&boxes, &points, candidates, 0.2, &weights);
            let (d_boxes, mut d_points) = actual.unwrap();
            fixture.device.scatter_add(&mut d_points, &own[..40], &d_boxes.centres).unwrap();
            d_points
        };
        let expected = download_matrix(&compute_gradient());
        std::thread::scope(|scope| {
            for thread in [(); 4].map(|()| scope.spawn(compute_gradient)) {
                assert_eq!(download_matrix(&thread.join().unwrap()), expected);
            }
        });
        fixture.device.synchronize()
    });
}

/// Uploads more data than the GPU's staging ring holds, in more matrices than its free list holds.
#[test]
fn uploads_without_synchronization_preserve_all_data() {
    for_each_device_and_case([()], |fixture, ()| {
        let sizes = (1..300).chain([700_001, 1, 2_500_003, 524_288, 5]);
        let uploaded: Vec<Reference> = sizes.map(|size| fixture.sample_signed((1, size))).collect();
        let copies: Vec<_> = uploaded
            .iter()
            .map(|values| fixture.device.gather_rows(&fixture.upload_matrix(values), &[0]))
            .collect();
        for (copy, values) in copies.into_iter().zip(&uploaded) {
            assert!(download_matrix(&copy?) == values);
        }
        Ok(())
    });
}

/// CUDA limits the y and z dimensions of a grid to 65,535 blocks.
#[test]
fn row_and_candidate_counts_above_the_grid_limit_are_supported() {
    for_each_device_and_case([()], |fixture, ()| {
        let table = fixture.sample_signed((5, 1));
        let rows = fixture.sample_indices(70_000, 5);
        let row_indices: Vec<usize> = rows.iter().map(|&row| row as usize).collect();
        assert!(
            download_matrix(&fixture.device.gather_rows(&fixture.upload_matrix(&table), &rows)?)
                == table.select(Axis(0), &row_indices)
        );

        let own = fixture.sample_indices(8 * 65_535 + 9, 5);
        let origin = zero_boxes(&fixture.device, (1, 1));
        let candidates = Candidates { rows: None, per_box: &own, shared_count: 0 };
        let actual = download_matrix(&fixture.device.box_distances(
            &origin,
            &fixture.upload_matrix(&table),
            candidates,
            0.5,
        )?);
        assert!(actual.iter().zip(&own).all(|(&d, &point)| d == table[[point as usize, 0]].abs()));
        Ok(())
    });
}
