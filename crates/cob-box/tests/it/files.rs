use std::sync::Arc;

use cob_box::{BoxError, BoxModel, BoxTrainer};
use cob_compute::Device;
use cob_kg::{Engine, EntityId, Hop, Query};

use crate::common::{available_devices, random_model, towns_dataset};

#[test]
fn loaded_model_scores_like_the_saved_model() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("boxes");
    let hop = |entity, hop| Query::Entity(EntityId(entity)).project(Hop::from_index(hop));
    let query = Query::And(vec![hop(1, 2), hop(3, 4)]);
    for device in available_devices() {
        let model = random_model(1, &device);
        model.save(&path).unwrap();
        let loaded = BoxModel::load(&path, &device).unwrap();
        assert_eq!(loaded.score(&[&query]).unwrap(), model.score(&[&query]).unwrap());
    }
    let resumed = BoxTrainer::resume(&path, Arc::new(towns_dataset().observed()), &Device::cpu());
    assert!(resumed.err().unwrap().to_string().contains("not a checkpoint"));
}

#[test]
fn corrupt_file_returns_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("boxes");
    random_model(1, &Device::cpu()).save(&path).unwrap();
    let original = std::fs::read(&path).unwrap();
    let load = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        BoxModel::load(&path, &Device::cpu())
    };
    for length in [0, 7, 8, 100, original.len() - 1] {
        assert!(matches!(load(&original[..length]), Err(BoxError::Read { .. })));
    }
    let header_length = 8 + u64::from_le_bytes(original[..8].try_into().unwrap()) as usize;
    let rejected = (0..header_length).filter(|&index| {
        let mut bytes = original.clone();
        bytes[index] ^= 1;
        load(&bytes).is_err()
    });
    // Only a change to a digit of a constant still gives a valid file.
    assert!(rejected.count() > header_length - 20);
}
