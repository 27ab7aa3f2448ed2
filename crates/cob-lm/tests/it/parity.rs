//! Compares T5 with Hugging Face transformers, whose results `reference.py` records.

use std::collections::HashMap;

use cob_lm::{BaseModel, LmDevice};
use serde::Deserialize;

#[derive(Deserialize)]
struct Reference {
    tokens: Vec<(String, Vec<u32>)>,
    inputs: Vec<Vec<u32>>,
    outputs: Vec<Vec<u32>>,
    columns: Vec<usize>,
    /// For each output token: the logits of `columns`, the greatest logit, and their mean.
    rows: Vec<Vec<f64>>,
}

fn assert_matches_transformers(name: &str, source: &str) {
    let references: HashMap<String, Reference> =
        serde_json::from_str(include_str!("reference.json")).unwrap();
    let reference = &references[name];
    let base = BaseModel::fetch(source).unwrap();
    for (text, tokens) in &reference.tokens {
        assert_eq!(&base.tokenizer().encode(text).unwrap(), tokens, "{text:?}");
    }

    let t5 = base.load_t5(LmDevice::Auto).unwrap();
    let batched = t5.compute_logits(&reference.inputs, &reference.outputs).unwrap();
    let unbatched = t5.compute_logits(&reference.inputs[..1], &reference.outputs[..1]).unwrap();
    assert_eq!(
        (batched.nrows(), unbatched.nrows()),
        (reference.rows.len(), reference.outputs[0].len())
    );
    for logits in [batched, unbatched] {
        for (row, expected) in logits.mapv(f64::from).outer_iter().zip(&reference.rows) {
            let summary = [row.fold(f64::MIN, |a, &b| a.max(b)), row.mean().unwrap()];
            let actual = reference.columns.iter().map(|&column| row[column]).chain(summary);
            for (actual, expected) in actual.zip(expected) {
                assert!((actual - expected).abs() < 1e-3, "{actual}, expected {expected}");
            }
        }
    }
}

#[test]
fn flan_t5_small_with_gated_gelu_and_an_untied_head_matches() {
    assert_matches_transformers("google/flan-t5-small", "google/flan-t5-small");
}

#[test]
fn flan_t5_base_matches() {
    assert_matches_transformers("google/flan-t5-base", "google/flan-t5-base");
}

#[test]
fn t5_small_with_relu_and_a_tied_head_matches() {
    assert_matches_transformers("google-t5/t5-small", "google-t5/t5-small");
}

#[test]
fn local_model_with_different_encoder_and_decoder_depths_matches() {
    assert_matches_transformers("fixtures/tiny-t5", crate::fixture::TINY_T5);
}
