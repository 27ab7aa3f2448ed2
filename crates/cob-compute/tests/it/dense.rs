use cob_compute::{Activation, Linear, LinearGradient, Matrix, Operand};
use ndarray::Axis;

use crate::support::*;

const ACTIVATIONS: [Activation; 2] = [Activation::Identity, Activation::Relu];

fn reference_activation(values: Reference, bias: &Reference, activation: Activation) -> Reference {
    (values + bias).mapv(|x| if activation == Activation::Relu { x.max(0.0) } else { x })
}

fn to_operand(matrix: &Matrix, transposed: bool) -> Operand<'_> {
    if transposed { matrix.transposed() } else { matrix.as_operand() }
}

#[test]
fn products_support_transposing_either_operand() {
    for_each_device_and_case(
        [(0, 3, 2), (1, 1, 1), (5, 1, 3), (3, 17, 1), (33, 20, 65), (203, 131, 97)],
        |fixture, (m, k, n)| {
            let a = fixture.sample_signed((m, k));
            let b = fixture.sample_signed((k, n));
            let before = fixture.sample_signed((m, n));
            for (transpose_a, transpose_b) in
                [(false, false), (false, true), (true, false), (true, true)]
            {
                if transpose_a && m == 0 {
                    continue;
                }
                let upload_matrix = |x: &Reference, transpose| {
                    fixture.upload_matrix(&if transpose { x.t().to_owned() } else { x.clone() })
                };
                let left = upload_matrix(&a, transpose_a);
                let right = upload_matrix(&b, transpose_b);
                let mut sum = fixture.upload_matrix(&before);
                let left = to_operand(&left, transpose_a);
                let right = to_operand(&right, transpose_b);
                assert_close(&fixture.device.multiply_matrices(left, right)?, &a.dot(&b));
                fixture.device.add_product(&mut sum, left, right)?;
                assert_close(&sum, &(a.dot(&b) + &before));
            }
            Ok(())
        },
    );
}

#[test]
fn activation_and_its_gradient_match_the_reference() {
    for_each_device_and_case(SHAPES, |fixture, (rows, cols)| {
        for activation in ACTIVATIONS {
            let input = fixture.sample_signed((rows, cols));
            let bias = fixture.sample_signed((1, cols));
            let mut output = fixture.upload_matrix(&input);
            fixture.device.apply_activation(
                &mut output,
                &fixture.upload_matrix(&bias),
                activation,
            )?;
            assert_close(&output, &reference_activation(input, &bias, activation));

            let mut expected = fixture.sample_signed((rows, cols));
            let mut gradient = fixture.upload_matrix(&expected);
            let mut d_bias = fixture.upload_matrix(&bias);
            let relu_output = (activation == Activation::Relu).then_some(&output);
            fixture.device.apply_activation_backward(&mut gradient, relu_output, &mut d_bias)?;
            if let Some(output) = relu_output {
                expected *= &download_matrix(output).mapv(|x| f64::from(x > 0.0));
            }
            assert_eq!(download_matrix(&gradient), expected);
            assert_close(&d_bias, &(bias + expected.sum_axis(Axis(0))));
        }
        Ok(())
    });
}

#[test]
fn linear_layer_matches_finite_differences() {
    for_each_device_and_case(SMALL_SHAPES, |fixture, (rows, cols)| {
        for activation in ACTIVATIONS {
            let shapes = [(rows, cols), (cols, 5), (1, 5)];
            let inputs = shapes.map(|shape| fixture.sample_signed(shape));
            let d_output = fixture.sample_signed((rows, 5));
            let forward =
                |[x, w, b]: &[Reference; 3]| reference_activation(x.dot(w), b, activation);
            let [input, weight, bias] =
                inputs.each_ref().map(|values| fixture.upload_matrix(values));
            let layer = Linear { weight: &weight, bias: &bias, activation };
            let output = layer.forward(&fixture.device, &input)?;
            assert_close(&output, &forward(&inputs));

            let [mut d_input, mut d_weight, mut d_bias] =
                shapes.map(|s| fixture.upload_matrix(&Reference::zeros(s)));
            let d_layer = LinearGradient { weight: &mut d_weight, bias: &mut d_bias };
            layer.backward(
                &fixture.device,
                &input,
                &output,
                fixture.upload_matrix(&d_output),
                &mut d_input,
                d_layer,
            )?;
            let objective = |inputs: &[Reference; 3]| (forward(inputs) * &d_output).sum();
            assert_gradients([&d_input, &d_weight, &d_bias], inputs, objective);
        }
        Ok(())
    });
}
