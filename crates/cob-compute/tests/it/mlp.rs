use cob_compute::{Device, IndexLists, InputKind, Matrix, Mlp, MlpInput, MlpScratch, MlpTrainer};
use ndarray::Axis;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::support::*;

#[test]
fn conditioned_network_matches_the_reference_and_finite_differences() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, (rows, cols)| {
        let device = &fixture.device.clone();
        let shapes = [(3, 5), (cols, 5), (1, 5), (5, 4), (1, 4), (4, 2), (1, 2)];
        let parameters = shapes.map(|shape| fixture.sample_signed(shape));
        let features = fixture.sample_signed((rows, cols));
        let d_output = fixture.sample_signed((rows, 2));
        let bias_rows = fixture.sample_indices(rows, 3);
        let row_indices: Vec<usize> = bias_rows.iter().map(|&row| row as usize).collect();
        let reference_forward = |[table, w1, b1, w2, b2, w3, b3]: &[Reference; 7]| {
            let relu = |values: Reference| values.mapv(|x| x.max(0.0));
            let first = relu(features.dot(w1) + b1 + table.select(Axis(0), &row_indices));
            relu(first.dot(w2) + b2).dot(w3) + b3
        };

        let widths = [cols, 5, 4, 2];
        let mut values = parameters[1..].iter();
        let mlp = Mlp::from_fn(&widths, |_, _| Ok(fixture.upload_matrix(values.next().unwrap())))?;
        let input = MlpInput::Conditioned {
            features: &fixture.upload_matrix(&features),
            bias_table: &fixture.upload_matrix(&parameters[0]),
            bias_rows: &bias_rows,
        };
        assert_close(&mlp.predict_batch(device, input)?, &reference_forward(&parameters));

        let outputs = mlp.forward(device, input)?;
        let mut gradient = Mlp::from_fn(&widths, |rows, cols| device.zeros(rows, cols))?;
        let d_first =
            mlp.backward(device, input, &outputs, fixture.upload_matrix(&d_output), &mut gradient)?;
        let mut d_table = device.zeros(3, 5)?;
        device.scatter_add(&mut d_table, &bias_rows, &d_first)?;
        let gradients: Vec<&Matrix> =
            [&d_table].into_iter().chain(gradient.iter_parameters()).collect();
        assert_gradients(gradients.try_into().unwrap(), parameters, |parameters| {
            (reference_forward(parameters) * &d_output).sum()
        });
        Ok(())
    });
}

#[test]
fn host_copy_matches_the_device_on_dense_inputs() {
    // An output width of 4 has a specialised loop.
    for_each_device_and_case([1, 4], |fixture, output_count| {
        let mlp = Mlp::from_fn(&[7, 9, output_count], |rows, cols| {
            let values = fixture.sample_signed((rows, cols));
            Ok(fixture.upload_matrix(&values))
        })?;
        let features = fixture.sample_signed((1, 7));
        let features = fixture.upload_matrix(&features);
        let expected =
            download_matrix(&mlp.predict_batch(&fixture.device, MlpInput::Dense(&features))?);
        let mut scratch = MlpScratch::default();
        let actual = mlp.to_host()?.forward_dense(&features.values()?, &mut scratch);
        assert_close(&fixture.device.matrix(1, output_count, actual)?, &expected);
        Ok(())
    });
}

#[test]
fn sparse_network_learns_xor_and_its_host_copy_agrees() {
    let device = Device::cpu();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let sample_uniform = || rng.random_range(-1.0..1.0);
    let mut trainer =
        MlpTrainer::new(&device, &[4, 16, 8, 4], InputKind::Sparse, sample_uniform).unwrap();
    let features = IndexLists::from_iter([[0, 2], [0, 3], [1, 2], [1, 3]]);
    let labels = [0.0, 1.0, 1.0, 0.0];
    for _ in 0..500 {
        let compute_gradient = |outputs: &[f32], gradient: &mut [f32]| {
            (0..16).for_each(|index| gradient[index] = outputs[index] - labels[index / 4]);
        };
        trainer.train_batch(MlpInput::Sparse(&features), 0.01, 0.01, compute_gradient).unwrap();
    }
    let outputs = trainer.mlp().predict_batch(&device, MlpInput::Sparse(&features)).unwrap();
    let host_mlp = trainer.mlp().to_host().unwrap();
    let mut scratch = MlpScratch::default();
    for (example, outputs) in outputs.values().unwrap().chunks(4).enumerate() {
        let host_outputs = host_mlp.forward_sparse(features.row(example), &mut scratch);
        for (host, device) in host_outputs.iter().zip(outputs) {
            assert!((host - device).abs() < 1e-4, "{host} on the host, {device} on the device");
            assert!((host - labels[example]).abs() < 0.1, "{host} for example {example}");
        }
    }
}

#[test]
fn network_without_layers_is_rejected() {
    let device = Device::cpu();
    let features = device.zeros(1, 1).unwrap();
    assert!(Mlp { layers: Vec::new() }.predict_batch(&device, MlpInput::Dense(&features)).is_err());
    assert!(MlpTrainer::new(&device, &[3], InputKind::Dense, || 0.0).is_err());
}
