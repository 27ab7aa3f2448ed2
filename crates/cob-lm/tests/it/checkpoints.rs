//! Variants of a base model's checkpoint: shards, and the configs of T5 and mT5.

use std::fs;
use std::path::Path;

use cob_lm::{BaseModel, LmDevice};
use ndarray::Array2;
use safetensors::SafeTensors;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::fixture::TINY_T5;

pub const SHARDS: [&str; 2] =
    ["model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"];
const INDEX: &str = "model.safetensors.index.json";

/// Writes a copy of the tiny T5 whose weights are split into [`SHARDS`].
pub fn write_sharded_model() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for file in ["config.json", "tokenizer.json"] {
        let content = fs::read(Path::new(TINY_T5).join(file)).unwrap();
        fs::write(directory.path().join(file), content).unwrap();
    }
    let bytes = fs::read(Path::new(TINY_T5).join("model.safetensors")).unwrap();
    let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    let mut weight_map = Map::new();
    for (shard, chunk) in SHARDS.iter().zip(tensors.chunks(tensors.len().div_ceil(2))) {
        weight_map.extend(chunk.iter().map(|(name, _)| (name.clone(), json!(shard))));
        let content = safetensors::serialize(chunk.to_vec(), None).unwrap();
        fs::write(directory.path().join(shard), content).unwrap();
    }
    let index = json!({"metadata": {"total_size": bytes.len()}, "weight_map": weight_map});
    fs::write(directory.path().join(INDEX), index.to_string()).unwrap();
    directory
}

fn compute_logits(directory: &Path) -> Array2<f32> {
    let base = BaseModel::fetch(directory.to_str().unwrap()).unwrap();
    base.load_t5(LmDevice::Cpu)
        .unwrap()
        .compute_logits(&[vec![5, 6, 7, 1]], &[vec![8, 9, 1]])
        .unwrap()
}

#[test]
fn shards_give_the_same_logits_as_one_file() {
    assert_eq!(compute_logits(write_sharded_model().path()), compute_logits(Path::new(TINY_T5)));
}

#[test]
fn invalid_shard_index_is_bad_input() {
    let directory = write_sharded_model();
    for (weight_map, expected) in [
        (json!({}), "weight_map is empty"),
        (json!({"a": "../model.safetensors"}), "not a plain file name"),
        (json!({"a": "absent.safetensors"}), "absent.safetensors"),
        (json!({"a": SHARDS[0]}), "is missing"),
    ] {
        let index = json!({"weight_map": weight_map});
        fs::write(directory.path().join(INDEX), index.to_string()).unwrap();
        let error = BaseModel::fetch(directory.path().to_str().unwrap()).err().unwrap();
        assert!(error.is_bad_input() && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn logits_are_scaled_as_in_the_transformers_that_wrote_the_config() {
    let unscaled = compute_logits(Path::new(TINY_T5));
    let directory = write_sharded_model();
    let path = directory.path().join("config.json");
    let mut base_config: Map<String, Value> =
        serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    base_config.remove("tie_word_embeddings");
    for (model_type, version, fields, is_scaled) in [
        ("t5", "4.57.6", json!({}), true),
        ("t5", "4.57.6", json!({"tie_word_embeddings": false}), false),
        (
            "t5",
            "5.27.1",
            json!({"tie_word_embeddings": true, "scale_decoder_outputs": false}),
            false,
        ),
        ("mt5", "4.57.6", json!({}), false),
        ("mt5", "4.57.6", json!({"tie_word_embeddings": false}), false),
        ("mt5", "4.57.6", json!({"tie_word_embeddings": true}), true),
        ("mt5", "5.27.1", json!({"tie_word_embeddings": true}), false),
    ] {
        let mut config = base_config.clone();
        config.extend(fields.as_object().unwrap().clone());
        config.insert("model_type".into(), model_type.into());
        config.insert("transformers_version".into(), version.into());
        if model_type == "mt5" {
            // The default for mT5 is gated-gelu.
            config.remove("feed_forward_proj");
        }
        fs::write(&path, Value::Object(config).to_string()).unwrap();
        let scale = if is_scaled { 32_f32.sqrt().recip() } else { 1.0 };
        let difference = compute_logits(directory.path()) - &unscaled * scale;
        assert!(difference.iter().all(|x| x.abs() < 1e-4), "{model_type} {version} {fields}");
    }
}
